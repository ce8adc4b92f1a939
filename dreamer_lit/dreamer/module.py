"""DreamerV3 as a LightningModule."""

import warnings
from dataclasses import asdict
from typing import Any, Self

import torch
from torch import Tensor, nn

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.cuda_graphs import GraphedUpdate
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Batch, Frames
from dreamer_lit.dreamer.actor_critic import ActorCritic
from dreamer_lit.dreamer.compiled import CompiledUpdate
from dreamer_lit.dreamer.dreams import Dream
from dreamer_lit.dreamer.settings import Architecture, BehaviourSettings, WorldSettings
from dreamer_lit.dreamer.world_model import WorldModel
from dreamer_lit.errors import InputError
from dreamer_lit.networks.actors import Actor
from dreamer_lit.networks.layers import move_towards


class Dreamer(Agent):
    """DreamerV3: a world model learned from replay, and an actor and critic learned in dreams.

    Args:
        size: Widths and depths of the networks.
        world: How the world model learns.
        behaviour: How the actor and critic learn.
        compile: On a GPU, compile the recurrent steps and replay each update as a CUDA graph.
    """

    transferable = tuple(
        f"world_model.{part}." for part in ("encoder", "rssm", "decoder", "continue_head")
    )

    def __init__(
        self,
        size: Architecture = Architecture(),
        world: WorldSettings = WorldSettings(),
        behaviour: BehaviourSettings = BehaviourSettings(),
        compile: bool = False,
    ) -> None:
        super().__init__()
        self.size, self.world, self.behaviour = size, world, behaviour
        self.compiles = compile
        self._graphed: GraphedUpdate | None = None

    def settings(self) -> dict[str, Any]:
        return {name: asdict(getattr(self, name)) for name in ("size", "world", "behaviour")}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(
            Architecture(**settings["size"]),
            WorldSettings(**settings["world"]),
            BehaviourSettings(**settings["behaviour"]),
        )

    def build_networks(self) -> None:
        self.world_model = WorldModel(self.observations, self.actions.size, self.size, self.world)
        features = self.world_model.rssm.feature_size
        self.actor_critic = ActorCritic(features, self.actions, self.size, self.behaviour)

    def build_optimizers(self) -> dict[str, torch.optim.Optimizer]:
        def adam(part: nn.Module, settings: WorldSettings | BehaviourSettings) -> torch.optim.Adam:
            rates = (settings.learning_rate, settings.clip, settings.adam_eps, settings.adam_betas)
            return self.adam(part, *rates)

        return {
            "world_model": adam(self.world_model, self.world),
            "actor": adam(self.actor, self.behaviour),
            "critic": adam(self.actor_critic.critic, self.behaviour),
        }

    @property
    def actor(self) -> Actor:
        return self.actor_critic.actor

    def on_train_start(self) -> None:
        super().on_train_start()
        self._graphed = None
        if self.compiles and self.device.type == "cuda":
            self._graphed = GraphedUpdate(self, CompiledUpdate(self))
        elif self.compiles:
            warnings.warn("model.compile needs a CUDA device; running eagerly.", stacklevel=1)

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        if self._data.progress.updates == 0:
            self.world_model.decoder.start_at_base_rates(batch.dense().frames)

    def run_update(self, batch: Batch) -> dict[str, Tensor]:
        return self._graphed(batch) if self._graphed else self.update(batch)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        features = None
        if batch.stage != "behaviour" and "world_model" not in self.frozen:
            losses, features = self.world_model.losses(batch)
            self.optimize(torch.stack(list(losses.values())).sum(), "world_model")
        if batch.stage != "world":
            losses |= self.update_behaviour(*self._dream_starts(batch, features))
        return losses

    def update_behaviour(self, starts: Tensor, terminal: Tensor) -> dict[str, Tensor]:
        """One step of the actor and the critic on dreams from starts [N, F]."""
        losses = self.actor_critic.losses(self.world_model, starts, terminal)
        self.optimize(losses["actor"], "actor")
        self.optimize(losses["critic"], "critic")
        pair = self.actor_critic
        move_towards(pair.slow_critic, pair.critic, self.behaviour.slow_rate)
        return losses

    def _dream_starts(self, batch: Batch, features: Tensor | None) -> tuple[Tensor, Tensor]:
        terminal = batch.terminal
        if context := self.behaviour.context:
            if context > len(terminal):
                raise InputError("behaviour.context must not exceed data.sequence_length.")
            first = batch.first.clone()
            first[::context].fill_(True)
            features = self.filter(batch._replace(first=first))[context - 1 :: context]
            terminal = terminal[context - 1 :: context]
        elif features is None:
            features = self.filter(batch)
        features, terminal = features.flatten(0, 1), terminal.flatten()
        if self.behaviour.starts is None:
            return features, terminal
        # Adding `terminal` sorts those rows last: a dream from one teaches nothing.
        order = (torch.rand_like(features[:, 0]) + terminal).argsort()[: self.behaviour.starts]
        return features[order], terminal[order]

    @torch.no_grad()
    def filter(self, batch: Batch, sample: bool = True) -> Tensor:
        """Posterior features [T, B, F] of a batch; most likely latents unless `sample`."""
        with self.precision():
            return self.world_model.observe(batch.to(self.device), sample)[0].features

    def dream(
        self, starts: Tensor, horizon: int, siblings: int = 1, rival: Actor | None = None
    ) -> Dream:
        """`siblings` dreams of `horizon` states from each of starts [N, F]; half by any `rival`."""
        with self.precision():
            return self.actor_critic.dream(self.world_model, starts, horizon, siblings, rival)

    def initial_state(self, count: int) -> PolicyState:
        return {
            "features": torch.zeros(count, self.world_model.rssm.feature_size, device=self.device),
            "action": torch.zeros(count, self.actions.size, device=self.device),
        }

    @torch.no_grad()
    def perceive(self, frames: Frames, first: Tensor, state: PolicyState) -> tuple[Tensor, Tensor]:
        """Features [N, F] after one more observation, and that observation's embedding."""
        rssm, embed = self.world_model.rssm, self.world_model.encoder(frames)
        previous = rssm.split(state["features"])
        posterior, _ = rssm.observe(
            rssm.from_embed(embed)[None], state["action"][None], first[None], previous
        )
        return posterior.features[0], embed

    @torch.no_grad()
    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        features, _ = self.perceive(frames, first, state)
        action = self.actor.act(features, greedy).clamp(-1, 1)
        return action, {"features": features, "action": action}
