"""DreamerV3 as a LightningModule."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.parts import Part, Predictions
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Batch, Frames, Position
from dreamer_lit.dreamer.actor_critic import ActorCritic
from dreamer_lit.dreamer.compiled import CompiledUpdate
from dreamer_lit.dreamer.parts import MakeActor, MakeCoder, MakeDynamics, Parts, standard_actor
from dreamer_lit.dreamer.settings import BehaviourSettings, WorldSettings
from dreamer_lit.dreamer.world_model import WorldModel
from dreamer_lit.dreams import Dream
from dreamer_lit.errors import InputError
from dreamer_lit.networks.actors import Actor, in_fine_steps, with_noise
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.layers import move_towards
from dreamer_lit.networks.masked_actor import MaskedActor, choose
from dreamer_lit.networks.rssm import MakeHead

MOST_REWARDS_IN_A_RETURN = 10_000  # stands in for 1 / (1 - discount) as the discount nears 1
DECODED_AT_ONCE = 256


class Dreamer(Agent):
    """DreamerV3: a world model learned from replay, and an actor and critic learned in dreams.

    Args:
        size: Widths and depths of the networks.
        world: How the world model learns.
        behaviour: How the actor and critic learn.
        compile: As `cuda_graphs`, and with the recurrent steps compiled.
        encoder: A class to use in place of the standard one, as are the five that follow.
        decoder: Predicts observations from a state.
        dynamics: The recurrent model.
        prior: Predicts the next latents from the recurrent state.
        actor: Chooses actions.
        critic: Predicts a state's value.
        cuda_graphs: On a GPU, replay each update, and rehearsal's dreams, as one CUDA graph.

    Attributes:
        late_starts: Marks a batch's rows [T, B] from which to dream only if no others are left.
    """

    family = "dreamer"
    transferable = tuple(
        f"world_model.{part}." for part in ("encoder", "rssm", "decoder", "continue_head")
    )

    def __init__(
        self,
        size: Architecture = Architecture(),
        world: WorldSettings = WorldSettings(),
        behaviour: BehaviourSettings = BehaviourSettings(),
        compile: bool = False,
        encoder: MakeCoder | None = None,
        decoder: MakeCoder | None = None,
        dynamics: MakeDynamics | None = None,
        prior: MakeHead | None = None,
        actor: MakeActor | None = None,
        critic: MakeHead | None = None,
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__()
        self.size, self.world, self.behaviour = size, world, behaviour
        given: Any = zip(
            Parts._fields, (encoder, decoder, dynamics, prior, actor, critic), strict=True
        )
        self.makers = Parts(**{name: part for name, part in given if part is not None})
        self.compiles, self.wants_graphs = compile, compile or cuda_graphs
        self.late_starts: Callable[[Batch], Tensor] | None = None
        self.largest_reward = 0.0
        self._compiled: CompiledUpdate | None = None

    def build_networks(self) -> None:
        self.world_model, self.actor_critic = self._new_world_model(), self._new_actor_critic()
        if self.observations.has_mask and not isinstance(self.actor, MaskedActor):
            raise InputError("These tasks mask actions, so model.actor must extend MaskedActor.")

    def _new_world_model(self) -> WorldModel:
        return WorldModel(self.observations, self.actions, self.size, self.world, self.makers)

    def _new_actor_critic(self) -> ActorCritic:
        makers = self.makers
        if self.observations.has_mask and makers.actor is standard_actor:
            makers = makers._replace(actor=MaskedActor)
        return ActorCritic(self.actions, self.size, self.behaviour, makers)

    def reinitialise(self, parts: Collection[str]) -> None:
        if "world_model" in parts:
            self.world_model.load_state_dict(self._new_world_model().state_dict())
        if "behaviour" in parts:
            self.actor_critic.load_state_dict(self._new_actor_critic().state_dict())

    def parts(self) -> dict[Part, list[nn.Module]]:
        pair = self.actor_critic
        return {"world_model": [self.world_model], "actor": [pair.actor], "critic": [pair.critic]}

    def learned_model(self) -> nn.Module:
        return self.world_model

    def model_log_likelihoods(self, batch: Batch) -> Iterator[Tensor]:
        for index in range(batch.reward.shape[1]):
            losses, _ = self.world_model.losses(batch.sequence(index))
            yield -torch.stack(list(losses.values())).sum()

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

    head = actor

    @property
    def discount(self) -> float:
        return self.behaviour.discount

    @property
    def actor_clip(self) -> float:
        return self.behaviour.clip

    @property
    def embedding_size(self) -> int:
        return self.world_model.encoder.size

    def on_train_start(self) -> None:
        super().on_train_start()
        self._compiled = CompiledUpdate(self) if self.compiles and self._graphs else None

    def on_round_start(self, position: Position) -> None:
        """An actor that the last task has made narrow would try nothing new in its dreams."""
        is_new_task = position.phase and self.trainer.datamodule.is_prefill_round  # type: ignore[attr-defined]
        if is_new_task and self.size.keep_plastic and "actor" not in self.frozen:
            self.actor.widen()

    def expect_rewards(self, largest: float) -> None:
        """Have the two-hot bins reach rewards of this size, and their returns."""
        if largest > self.largest_reward:
            self.largest_reward = largest
            share = max(1 - self.behaviour.discount, 1 / MOST_REWARDS_IN_A_RETURN)
            self.world_model.two_hot.expect(largest)
            self.actor_critic.two_hot.cover(largest / share)

    def description(self) -> dict[str, Any]:
        return super().description() | {"largest_reward": self.largest_reward}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self.expect_rewards(checkpoint["agent"].get("largest_reward", 0.0))

    def measure(self, vectors: Tensor, is_new: bool = True) -> None:
        if "world_model" not in self.frozen:
            super().measure(vectors, is_new)

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        self.expect_rewards(batch.largest_reward)
        if self.global_step == 0 and hasattr(self.world_model.decoder, "start_at_base_rates"):
            self.world_model.decoder.start_at_base_rates(batch.dense().frames)
        super().on_train_batch_start(batch, index)

    def run_update(self, batch: Batch) -> dict[str, Tensor]:
        return self.graphed_update("update", self._compiled or self.update, batch, self.late_starts)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        features = None
        if batch.stage != "behaviour" and "world_model" not in self.frozen:
            losses, features = self.world_model.losses(batch)
            losses = self.learn(["model"], losses, "world_model", batch, features)
            features = features.detach()
        if batch.stage != "world":
            losses |= self.update_behaviour(batch, features)
        return losses

    def update_behaviour(self, batch: Batch, features: Tensor | None) -> dict[str, Tensor]:
        """One step of the actor and the critic, on dreams from a batch's states [T, B, F]."""
        rewards = self.rewards if self.added_rewards else None
        starts, terminal, task = self._dream_starts(batch, features)
        losses = self.actor_critic.losses(self.world_model, starts, terminal, rewards, task)
        allowed = self.observations.allowed(batch.frames)
        if features is None:
            has_added = any(term.to != "model" for term in self.added_losses.values())
            is_read = allowed is not None or self.behaviour.replay_critic or has_added
            features = self.filter(batch) if is_read else starts
        if allowed is not None and isinstance(self.actor, MaskedActor):
            losses["mask"] = self.actor.mask_loss(features, allowed[batch.frame_index])
        if self.behaviour.replay_critic:
            paid = self._with_added_rewards(batch, features)
            losses["critic"] = losses["critic"] + self.actor_critic.replay_loss(features, paid)
        of_actor: dict[str, Tensor] = {
            name: losses[name] for name in ("actor", "mask") if name in losses
        }
        with in_fine_steps(self.actor, losses["entropy"] / self.actions.size):
            losses |= self.learn(["actor"], of_actor, "actor", batch, features)
        losses |= self.learn(["critic"], {"critic": losses["critic"]}, "critic", batch, features)
        pair = self.actor_critic
        move_towards(pair.slow_critic, pair.critic, self.behaviour.slow_rate)
        return losses

    def _with_added_rewards(self, batch: Batch, features: Tensor) -> Batch:
        if not self.added_rewards:
            return batch
        paid = self.rewards(batch._replace(weight=None).transitions(features))
        return batch._replace(reward=torch.cat([batch.reward[:1], paid.view_as(batch.reward[1:])]))

    def _dream_starts(self, batch: Batch, features: Tensor | None) -> tuple[Tensor, ...]:
        """States [N, F], whether each ended its episode, and its task."""
        terminal = batch.terminal
        task = torch.zeros_like(batch.frame_index) if batch.task is None else batch.task
        late = self.late_starts(batch) if self.late_starts else torch.zeros_like(terminal)
        if context := self.behaviour.context:
            if context > len(terminal):
                raise InputError("behaviour.context must not exceed data.sequence_length.")
            first = batch.first.clone()
            first[::context].fill_(True)
            rows = slice(context - 1, None, context)
            features = self.filter(batch._replace(first=first))[rows]
            terminal, task, late = terminal[rows], task[rows], late[rows]
        elif features is None:
            features = self.filter(batch)
        features, terminal, task = (part.flatten(0, 1) for part in (features, terminal, task))
        if self.behaviour.starts is None:
            return features, terminal, task
        # Last come the rows from which a dream teaches nothing.
        rank = torch.maximum(2 * terminal, late.flatten())
        order = (torch.rand_like(features[:, 0]) + rank).argsort()[: self.behaviour.starts]
        return features[order], terminal[order], task[order]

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

    @torch.no_grad()
    def predict(self, states: Tensor, batch: Batch) -> Predictions:
        reward, continues = self.world_model.outcome(states, batch.action.to(self.device))
        return Predictions(reward, 1 - continues, self.actor_critic.value(states))

    @torch.no_grad()
    def model_error(self, states: Tensor, batch: Batch) -> float:
        """The decoder's loss."""
        total, batch = 0.0, batch.to(self.device)
        columns = (x[:, 0].split(DECODED_AT_ONCE) for x in (states, batch.frame_index))
        for part, index in zip(*columns, strict=True):
            losses = self.world_model.decoder.losses(part, batch.frames, index)
            total += len(part) * float(sum(losses.values()))
        return total / len(states)

    def embed(self, frames: Frames) -> Tensor:
        return self.world_model.encoder(frames)

    def initial_state(self, count: int) -> PolicyState:
        return {
            "features": torch.zeros(count, self.world_model.rssm.feature_size, device=self.device),
            "action": torch.zeros(count, self.actions.size, device=self.device),
        }

    @torch.no_grad()
    def perceive(self, frames: Frames, first: Tensor, state: PolicyState) -> tuple[Tensor, Tensor]:
        """Features [N, F] after one more observation, and that observation's embedding."""
        rssm, embed = self.world_model.rssm, self.embed(frames)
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
        return self.decide(self.actor, features, frames, first, state, greedy)

    def decide(
        self,
        head: nn.Module,
        seen: Tensor,
        frames: Frames,
        first: Tensor,
        state: PolicyState,
        greedy: bool,
    ) -> tuple[Tensor, PolicyState]:
        action = choose(head, seen, allowed := self.observations.allowed(frames), greedy)
        if self.actions.continuous and self.behaviour.action_noise and not greedy:
            action = with_noise(action, self.actions.continuous, self.behaviour.action_noise)
            action = action if allowed is None else action * allowed
        return action, {"features": seen, "action": action}
