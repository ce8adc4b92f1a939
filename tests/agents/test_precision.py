"""Mixed precision, and what the GPU path needs that a CPU can check."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins import MixedPrecision
from support import (
    TWO_TASKS,
    checkpoint,
    collected,
    finite_losses,
    fit,
    rows,
    same_weights,
    tasks,
    tiny_dreamer,
    toy,
)

from dreamer_lit import Dreamer, callbacks, load_agent
from dreamer_lit.dreamer.compiled import CompiledUpdate
from dreamer_lit.kernels import library
from dreamer_lit.networks.convolutions import ImageDecoder
from dreamer_lit.networks.layers import mlp
from dreamer_lit.settings import Architecture, BehaviourSettings, WorldSettings

BF16 = "--trainer.precision=bf16-mixed"


@pytest.mark.parametrize("method", ["dream_rehearsal", "real_cloning", "frozen_heads", "sac"])
def test_every_callback_works_in_bf16(tmp_path, method):
    fit(tmp_path, f"--config={method}", tasks(toy("Counter", "a"), toy("Counter", "b")), BF16)
    assert finite_losses(tmp_path) and ("rehearsal" in rows(tmp_path)[-1]["losses"]) == (
        method[0] in "dr"
    )
    assert any("gauge" in row for row in rows(tmp_path)) == (method != "sac")
    for optimizer in checkpoint(tmp_path)["optimizer_states"]:
        assert len(optimizer["state"]) == len(optimizer["param_groups"][0]["params"])


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_huge_rewards_and_observations(tmp_path, precision):
    chain = tasks(*(toy(name=name, sees="huge", does="open", reward=1e6) for name in "ab"))
    assert finite_losses(fit(tmp_path, chain, f"--trainer.precision={precision}"))


def test_sensitive_maths_stays_in_fp32():
    data = collected(["DoorKey-5x5"], minigrid_pixels=True)
    agent, batch = tiny_dreamer(data), data.sample(np.random.default_rng(0))
    with torch.autocast("cpu", torch.bfloat16):
        state, posterior = agent.world_model.observe(batch)
        results = [
            *state,
            posterior,
            *agent.dream(state.features[0], 3),
            *agent.update(batch).values(),
        ]
    assert {tensor.dtype for tensor in results} == {torch.float32}


@pytest.mark.parametrize(
    "build, shape",
    [(lambda: mlp(8, 16, 2), (4096, 8)), (lambda: ImageDecoder(8, 32, 3, 8), (32, 8))],
    ids=["dense", "convolutions"],
)
def test_bf16_gradients_are_near_those_of_fp32(build, shape):
    network, inputs, gradients = build(), torch.randn(shape), []
    for mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            loss = (network(inputs).float() - 1).square().mean()
        gradients.append(torch.autograd.grad(loss, list(network.parameters())))
    for exact, rounded in zip(*gradients, strict=True):
        assert (rounded - exact).norm() < 0.03 * exact.norm()


class Gradients(Callback):
    """Each optimiser's gradients as Adam gets them, and how many steps it really took."""

    def __init__(self):
        self.seen, self.optimizers = {}, {}

    def on_before_optimizer_step(self, trainer, pl_module, optimizer):
        def record(optimizer, *_):
            hook.remove()
            weights = optimizer.param_groups[0]["params"]
            name = next((n for n, o in pl_module.named_optimizers.items() if o is optimizer), "own")
            self.optimizers[name] = optimizer
            self.seen.setdefault(name, []).append(torch.cat([p.grad.flatten() for p in weights]))

        hook = optimizer.register_step_post_hook(record)


def gradients_under(precision):
    """Twelve updates from pixels, at rates so low that every precision meets the same weights."""
    size = Architecture(deter=32, hidden=32, latents=2, classes=2, cnn_depth=8, bins=21)
    agent = Dreamer(size, WorldSettings(1e-12, clip=5.0), BehaviourSettings(1e-12, starts=None))
    entries = [toy(name=name, sees="rgb56") for name in "ab"]
    counts = {"pretrain_updates": 5, "prefill_updates": 5, "batch_size": 2, "image_size": 32}
    data = ReplayDataModule(entries, num_envs=1, steps_per_round=16, prefill_steps=16, **counts)
    data.setup()
    torch.manual_seed(0)
    agent.build(data.observations, data.actions)
    for head in (agent.world_model.reward_head, agent.actor_critic.critic):
        head[-1].weight.data.normal_(0, 0.01)  # else the actor has no advantage to learn from
    agent.world_model.rssm.prior_net[-1].bias.data.normal_()  # else its first latents are a tie
    slots = [callbacks.DreamRehearsal(1), callbacks.FixedBudget(16), watcher := Gradients()]
    scaler = torch.amp.GradScaler("cpu") if precision == "16-mixed" else None
    plugins = [MixedPrecision(precision, "cpu", scaler)] if precision != "32-true" else []
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(accelerator="cpu", max_epochs=-1, callbacks=slots, plugins=plugins, **quiet)
    trainer.fit(agent, data)
    return agent, watcher


@pytest.mark.parametrize(("precision", "tolerance"), [("16-mixed", 0.01), ("bf16-mixed", 0.05)])
def test_each_optimiser_takes_its_steps_with_the_gradients_of_fp32(precision, tolerance):
    (agent, mixed), (_, exact) = gradients_under(precision), gradients_under("32-true")
    steps = {
        name: int(next(iter(o.state.values()))["step"]) for name, o in mixed.optimizers.items()
    }
    assert steps == {"world_model": 12, "actor": 12, "critic": 12, "own": 1}
    for name in agent.named_optimizers:
        pairs = zip(mixed.seen[name], exact.seen[name], strict=True)
        # Rounding now and then flips a sampled latent, which is another gradient altogether.
        assert np.median([(a - b).norm() / b.norm() for a, b in pairs]) < tolerance, name
    assert mixed.seen["world_model"][0].norm() == pytest.approx(5, rel=1e-3)  # clipped unscaled
    if precision == "16-mixed":
        scales = {name: saved["scale"] for name, saved in agent.loss_scales.state_dict().items()}
        assert len(scales) == 4 and scales["actor"] > 16 * scales["world_model"]


@pytest.mark.parametrize("does", ["multi", "open"])
def test_an_update_reads_no_value_and_strays_to_no_device(does):
    data = collected([toy(sees="nested", does=does)])
    agent, batch = tiny_dreamer(data, context=2).to("meta"), data.sample(np.random.default_rng(0))
    agent.named_optimizers = {
        name: torch.optim.SGD(agent.parameters()) for name in agent.named_optimizers
    }
    staged = agent.transfer_batch_to_device(batch, agent.device, 0)
    assert all(len(frames) == batch.reward.numel() for frames in staged.frames.values())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *args, **kwargs: torch.enable_grad(), raising=True)
        assert all(loss.is_meta for loss in agent.update(staged).values())


def test_the_losses_trace_without_a_graph_break():
    data = collected([toy(sees="nested")], sequence_length=2)
    agent, batch = tiny_dreamer(data, horizon=2), data.sample(np.random.default_rng(0)).dense()

    def losses(batch):
        world, features = agent.world_model.losses(batch)
        return world | agent.actor_critic.losses(agent.world_model, features[0], batch.terminal[0])

    results = []
    for function in (losses, torch.compile(losses, backend="eager", fullgraph=True)):
        torch.manual_seed(0)
        results.append(function(batch))
    torch.testing.assert_close(*results)


def test_one_process_compiles_many_agents_to_the_same_updates(monkeypatch):
    traced = []

    def backend(graph, inputs):
        traced.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    monkeypatch.setattr(library, "library", lambda: None)
    for batch_size in (2, 3, 4):
        data = collected([toy()], batch_size=batch_size)
        agent, batch = tiny_dreamer(data), data.sample(np.random.default_rng(0)).dense()
        twin = copy.deepcopy(agent)
        twin.configure_optimizers()
        for update in (agent.update, CompiledUpdate(twin)):
            torch.manual_seed(0)
            update(batch)
        torch.testing.assert_close(twin.state_dict(), agent.state_dict())
    count = len(traced)
    twin.filter(batch._replace(burn_in=None), sample=False)
    assert len(traced) == count > torch.compiler.config.recompile_limit


def test_compile_falls_back_on_a_cpu_and_shares_its_checkpoints(smoke_run, tmp_path):
    fit(tmp_path, TWO_TASKS, "--trainer.max_epochs=2")
    with pytest.warns(UserWarning, match="running eagerly"):
        fit(tmp_path, "--trainer.max_epochs=-1", "--model.compile=true")
    loaded = load_agent(tmp_path / "checkpoints" / "last.ckpt")
    assert same_weights(loaded.state_dict(), checkpoint(smoke_run)["state_dict"])
