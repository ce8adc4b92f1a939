"""Is `full` DreamerV3? Gives SheepRL our weights, batch and noise, and compares what both compute.

    python benchmarks/parity.py

It runs itself in .venv-sheeprl, and prints the largest relative difference in each quantity. It
fails if one is above 0.001. The batch is cut to 4 sequences of 8 rows; the networks are whole.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import yaml
from gymnasium import spaces
from torch import Tensor, nn

from dreamer_lit.batch import Batch
from dreamer_lit.dreamer.actor_critic import ActorCritic
from dreamer_lit.dreamer.settings import BehaviourSettings, WorldSettings
from dreamer_lit.dreamer.world_model import WorldModel
from dreamer_lit.dreams import lambda_returns
from dreamer_lit.networks import categorical
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter

ROOT = Path(__file__).parent.parent
ROWS, SEQUENCES, ACTIONS, SPREAD, LIMIT = 8, 4, 7, 3.0, 1e-3
FULL = yaml.safe_load((ROOT / "configs/sizes/full.yaml").read_text())["with"]["Dreamer"]["model"]
SIZE, BEHAVIOUR = Architecture(**FULL["size"]), BehaviourSettings(**FULL["behaviour"])
Read = Callable[[Tensor], Tensor]  # from a weight to its value, or to its gradient


def our_networks() -> tuple[WorldModel, ActorCritic]:
    """With every weight moved, since heads that start at 0 would agree on anything."""
    pixels = ObservationAdapter.from_space(spaces.Box(0, 255, (64, 64, 3), np.uint8))
    actions = ActionAdapter.from_space(spaces.Discrete(ACTIONS))
    world = WorldModel(pixels, actions, SIZE, WorldSettings(**FULL["world"]))
    pair = ActorCritic(actions, SIZE, BEHAVIOUR)
    with torch.no_grad():
        for weight in (*world.parameters(), *pair.parameters()):
            weight += 0.02 * torch.randn_like(weight)
        world.reward_head[-1].weight *= 5
    pair.return_scale.spread.fill_(SPREAD)
    return world, pair


def their_networks() -> tuple[Any, Any, Any]:
    import hydra
    from lightning import Fabric
    from omegaconf import OmegaConf
    from sheeprl.algos.dreamer_v3.dreamer_v3 import DreamerV3
    from sheeprl.utils.utils import dotdict

    sizes = {
        "dense_units": SIZE.hidden,
        "mlp_layers": SIZE.head_layers,
        "critic.mlp_layers": SIZE.critic_layers,
        "per_rank_sequence_length": ROWS,
        "world_model.encoder.cnn_channels_multiplier": SIZE.cnn_depth,
        "world_model.recurrent_model.recurrent_state_size": SIZE.deter,
        "world_model.transition_model.hidden_size": SIZE.hidden,
        "world_model.representation_model.hidden_size": SIZE.hidden,
    }
    given = ["exp=dreamer_v3", "env=dummy", "buffer.size=100", "buffer.memmap=False"]
    with hydra.initialize_config_module("sheeprl.configs", version_base="1.3"):
        composed = hydra.compose("config", given + [f"algo.{k}={v}" for k, v in sizes.items()])
    config = dotdict(OmegaConf.to_container(composed, resolve=True))
    fabric = Fabric(accelerator="cpu", devices=1)
    pixels = spaces.Dict({"rgb": spaces.Box(0, 255, (3, 64, 64), np.uint8)})
    built = DreamerV3(fabric, config)
    state, _ = built.build(pixels, spaces.Discrete(ACTIONS), None, tempfile.gettempdir())
    state.moments.high.fill_(SPREAD)
    return state, config, fabric


def latents_first(matrix: Tensor) -> Tensor:
    """Their states have the latents before the recurrent part."""
    return matrix.roll(-SIZE.deter, -1)


def channels_first(rows: Tensor) -> Tensor:
    """Their flat feature maps are [C, H, W], and ours [H, W, C]."""
    return rows.unflatten(0, (16, -1)).transpose(0, 1).flatten(0, 1)


def head(net: nn.Module, read: Read) -> list[Tensor]:
    first, *rest = map(read, net.parameters())
    return [latents_first(first), *rest]


def world_weights(world: WorldModel, read: Read) -> list[Tensor]:
    """In the order and layout of their parameters."""

    def of(*modules: nn.Module) -> list[Tensor]:
        return [read(weight) for module in modules for weight in module.parameters()]

    rssm, decoder = world.rssm, world.decoder.parts["image"]
    (embed,), (gates,), (project, bias) = of(rssm.from_embed), of(rssm.gates), of(decoder.project)
    return [
        *of(world.encoder),
        read(rssm.initial_deter),
        torch.cat(of(rssm.from_stoch, rssm.from_action), 1),
        *of(rssm.input_norm),
        gates.roll(-SIZE.hidden, 1),
        *of(rssm.gate_norm),
        torch.cat([*of(rssm.from_deter), channels_first(embed.T).T], 1),
        *of(rssm.posterior_norm, rssm.to_posterior),
        read(rssm.posterior_bias),
        *of(rssm.prior_net),
        latents_first(channels_first(project)),
        channels_first(bias),
        *of(decoder.layers),
        *head(world.reward_head, read),
        *head(world.continue_head, read),
    ]


@contextmanager
def same_noise(seed: int) -> Iterator[None]:
    """Both sides invert a cumulative sum at the same uniform draws, in the order of their calls."""
    rng, sample = torch.Generator().manual_seed(seed), categorical.sample_one_hot

    def one_hot(probs: Tensor, _: Tensor | None = None) -> Tensor:
        return sample(probs.contiguous(), torch.rand(*probs.shape[:-1], 1, generator=rng))

    with (
        patch("dreamer_lit.networks.categorical.sample_one_hot", one_hot),
        patch("dreamer_lit.networks.actors.sample_one_hot", one_hot),
        patch("torch.multinomial", lambda probs, *_: one_hot(probs).argmax(-1, keepdim=True)),
    ):
        yield


def batches() -> tuple[Batch, dict[str, Tensor]]:
    """Ours and theirs, in which episodes end and begin."""
    shape = (ROWS, SEQUENCES)
    image = torch.randint(256, (ROWS * SEQUENCES, 64, 64, 3), dtype=torch.uint8)
    terminal = torch.zeros(shape, dtype=torch.bool)
    terminal[[2, 5], [0, 3]] = True
    first = terminal.roll(1, 0).index_fill(0, torch.tensor(0), True)
    action = nn.functional.one_hot(torch.randint(ACTIONS, shape), ACTIONS).float()
    reward, index = 5 * torch.randn(shape), torch.arange(len(image)).view(shape)
    theirs = {
        "rgb": image[index].permute(0, 1, 4, 2, 3),
        "actions": action.roll(-1, 0),  # its rows hold the action that follows
        "rewards": reward[..., None],
        "is_first": first[..., None],
        "terminated": terminal[..., None],
    }
    ours = Batch({"image": image}, index, action, reward, first, terminal)
    return ours, {key: value.float() for key, value in theirs.items()}


def gap(ours: Any, theirs: Any) -> float:
    """The largest difference within a tensor, over its largest value; the worst of a list's."""
    if isinstance(ours, list):
        return max(gap(*pair) for pair in zip(ours, theirs, strict=True))
    return ((ours - theirs.view_as(ours)).abs().max() / theirs.abs().max()).item()


def gradients(module: nn.Module) -> list[Tensor]:
    return [weight.grad for weight in module.parameters()]


def compare() -> dict[str, float]:
    from sheeprl.algos.dreamer_v3 import dreamer_v3 as peer

    torch.manual_seed(0)
    (world, pair), (state, config, fabric), (batch, data) = (
        our_networks(),
        their_networks(),
        batches(),
    )
    copies = {state.world_model: world_weights(world, Tensor.detach)}
    copies[state.actor], copies[state.critic], copies[state.target_critic] = (
        head(net, Tensor.detach) for net in (pair.actor, pair.critic, pair.slow_critic)
    )
    with torch.no_grad():
        for module, values in copies.items():
            for weight, value in zip(module.parameters(), values, strict=True):
                assert weight.shape == value.shape, (weight.shape, value.shape)
                weight.copy_(value)

    with same_noise(1):
        losses, features = world.losses(batch)
    with same_noise(1):
        settings = peer.world_model_loss_kwargs(config)
        total, latents, deter, logged = peer.world_model_loss(state.world_model, data, **settings)
    (sum(losses.values()) + total).backward()
    pairs = {
        "states": (latents_first(features), torch.cat([latents.flatten(-2), deter], -1)),
        "image loss": (losses["image"], logged["Loss/observation_loss"]),
        "reward loss": (losses["reward"], logged["Loss/reward_loss"]),
        "continue loss": (losses["continue"], logged["Loss/continue_loss"]),
        "KL losses": (losses["dynamics"] + losses["representation"], logged["Loss/state_loss"]),
        "world model gradients": (
            world_weights(world, lambda weight: weight.grad),
            gradients(state.world_model),
        ),
    }

    starts, terminal = features.detach().flatten(0, 1), batch.terminal.flatten()
    with same_noise(2):
        dream, _ = pair._dream(world, starts, terminal)
    with same_noise(2):
        own = pair.losses(world, starts, terminal)
    # SheepRL rounds a dream's chance of going on to 0 or 1. We keep it, as the paper's graders do.
    unrounded = patch.object(peer.BernoulliSafeMode, "mode", property(lambda self: self.probs))
    with same_noise(2), unrounded, torch.no_grad():
        states, actions, values, returns, weights = peer.imagine(
            *(state.world_model, state.actor, state.critic, latents, deter, data["terminated"]),
            horizon=BEHAVIOUR.horizon - 1,  # it counts steps, and we count states
            gamma=BEHAVIOUR.discount,
            lmbda=config.algo.lmbda,
        )
    actor = peer.actor_loss(
        *(state.actor, states, actions, values, returns, weights, *state.moments(returns, fabric)),
        objective_mix=None,
        is_continuous=False,
        actions_dim=(ACTIONS,),
        ent_coef=config.algo.actor.ent_coef,
    )
    critic = peer.critic_loss(state.critic, state.target_critic, states, returns, weights)
    (own["actor"] + own["critic"] + actor + critic).backward()
    pairs |= {
        "dreamed states": (latents_first(dream.features), states),
        "values": (dream.value, values),
        "returns": (lambda_returns(dream, BEHAVIOUR.discount, BEHAVIOUR.return_lambda), returns),
        "range of returns": (pair.return_scale.spread[0], state.moments.high - state.moments.low),
        "actor loss": (own["actor"], actor),
        "critic loss": (own["critic"], critic),
        "actor gradients": (head(pair.actor, lambda x: x.grad), gradients(state.actor)),
        "critic gradients": (head(pair.critic, lambda x: x.grad), gradients(state.critic)),
    }
    return {name: gap(*both) for name, both in pairs.items()}


if __name__ == "__main__":
    if find_spec("sheeprl") is None:
        from update_speed import peer_python

        python = peer_python(None, ("minigrid", "rich", "psutil"))
        sys.exit(subprocess.call([python, __file__], env=os.environ | {"PYTHONPATH": str(ROOT)}))
    print(json.dumps(gaps := compare(), indent=2))
    sys.exit(not all(each <= LIMIT for each in gaps.values()))
