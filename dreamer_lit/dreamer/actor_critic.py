"""Behaviour learned from dreams: an actor, and a two-hot critic."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Batch, Transitions
from dreamer_lit.dreamer.parts import Parts
from dreamer_lit.dreamer.return_scale import ReturnScale
from dreamer_lit.dreamer.settings import BehaviourSettings
from dreamer_lit.dreamer.world_model import WorldModel
from dreamer_lit.dreams import Dream, dream_siblings, lambda_returns, replayed_returns, step_weights
from dreamer_lit.networks.actors import Actor
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.layers import held_fixed
from dreamer_lit.networks.rssm import Bend
from dreamer_lit.networks.twohot import TwoHot
from dreamer_lit.spaces import ActionAdapter


def _latent_noise(world: WorldModel, starts: Tensor, horizon: int) -> Tensor:
    return torch.rand(horizon - 1, len(starts), world.rssm.noise_width, 1, device=starts.device)


def _outcomes(
    world: WorldModel, features: Tensor, action: Tensor, terminal: Tensor
) -> tuple[Tensor, Tensor]:
    """A dream's rewards and continuations [H, N]. A start earns none, and its ending is known."""
    reward, continues = world.outcome(features[1:], action[:-1])
    return functional.pad(reward, (0, 0, 1, 0)), torch.cat([~terminal[None], continues])


class ActorCritic(nn.Module):
    def __init__(
        self,
        actions: ActionAdapter,
        size: Architecture,
        settings: BehaviourSettings,
        parts: Parts = Parts(),
    ) -> None:
        super().__init__()
        self.settings = settings
        mix = size.uniform_mix ** (1 / settings.temperature) if settings.mixed_dreams else 0.0
        self.bend = Bend(settings.temperature, mix)
        self.actor, self.critic = parts.actor(actions, size), parts.critic(size)
        self.slow_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.two_hot = TwoHot.of(size)
        self.return_scale = ReturnScale(settings.return_scale_rate, settings.least_spread)

    def value(self, features: Tensor) -> Tensor:
        return self.two_hot.mean(self.critic(features))

    @torch.no_grad()
    def roll_out(
        self,
        world: WorldModel,
        starts: Tensor,
        horizon: int,
        siblings: int = 1,
        rival: Actor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Features [H, N * siblings, F] and actions of the sampling actor, from starts [N, F].

        A start's siblings lie side by side and share their latent noise: only actions differ.
        A `rival` actor dreams the second half of them.
        """
        noise = _latent_noise(world, starts, horizon)

        def by(actor: Actor, each: int) -> tuple[Tensor, Tensor]:
            repeated = starts.repeat_interleave(each, 0)
            return world.rssm.imagine(repeated, actor, noise.repeat_interleave(each, 1), self.bend)

        return dream_siblings(by, self.actor, rival, siblings)

    @torch.no_grad()
    def dream(
        self,
        world: WorldModel,
        starts: Tensor,
        horizon: int,
        siblings: int = 1,
        rival: Actor | None = None,
    ) -> Dream:
        features, action = self.roll_out(world, starts, horizon, siblings, rival)
        arrived_by = functional.pad(action[:-1], (0, 0, 0, 0, 1, 0))  # a start's is not known
        return Dream(features, action, *world.outcome(features, arrived_by), self.value(features))

    def losses(
        self,
        world: WorldModel,
        starts: Tensor,
        terminal: Tensor,
        rewards: Callable[[Transitions], Tensor] | None = None,
        task: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """Actor and critic losses from starts [N, F], of which `terminal` [N] ended episodes.

        `rewards` gives what the dreamed steps pay, if that is not the reward head's word alone.
        With each start's `task` [N], every task has its own range of returns.
        """
        settings = self.settings
        discounting = (settings.discount, settings.return_lambda)
        pathwise = settings.pathwise if self.actor.is_differentiable else 0.0
        live, logits = (self._live_dream if pathwise else self._dream)(world, starts, terminal)
        own_returns = lambda_returns(live, *discounting)
        with torch.no_grad():
            dream, returns = Dream(*(part.detach() for part in live)), own_returns.detach()
            if rewards:
                paid = rewards(dream.transitions()).view_as(dream.reward[1:])
                dream = dream._replace(reward=torch.cat([dream.reward[:1], paid]))
                returns = lambda_returns(dream, *discounting)
            weights = step_weights(dream, settings.discount)
            scale = self.return_scale(returns, task)
            advantage = (1 - pathwise) * (returns - dream.value[:-1])
            if rewards:  # what they add has no gradient, so REINFORCE takes all of it
                added = returns - own_returns
                advantage += pathwise * (added - added.mean(1, keepdim=True))
            slow_value = self.two_hot.mean(self.slow_critic(dream.features[:-1]))

        log_prob, entropy = self.actor.log_prob_and_entropy(dream.features[:-1], dream.action[:-1])
        gain = log_prob * (advantage / scale) + pathwise * own_returns / scale
        return {
            "actor": -(weights * (gain + settings.entropy * entropy)).mean(),
            "critic": (weights * self.two_hot.loss(logits, returns, slow_value)).mean(),
            "entropy": entropy.detach().mean(),
            "value": dream.value.mean(),
        }

    def replay_loss(self, features: Tensor, batch: Batch) -> Tensor:
        """The critic's loss on a batch's own returns, from its posterior features [T, B, F]."""
        settings, logits = self.settings, self.critic(features)
        value = self.two_hot.mean(logits)
        returns = replayed_returns(batch, value, settings.discount, settings.return_lambda)
        weight = ~batch.first[1:] * (1.0 if batch.weight is None else batch.weight[1:])
        return settings.replay_critic * (weight * self.two_hot.loss(logits[:-1], returns)).mean()

    def _dream(self, world: WorldModel, starts: Tensor, terminal: Tensor) -> tuple[Dream, Tensor]:
        """A dream, and the critic's logits for all its states but the last."""
        features, action = self.roll_out(world, starts, self.settings.horizon)
        torch.clear_autocast_cache()  # it holds casts of the actor's weights that have no gradient
        logits = self.critic(features[:-1])
        with torch.no_grad():
            value = torch.cat([self.two_hot.mean(logits), self.value(features[-1:])])
            outcomes = _outcomes(world, features, action, terminal)
            return Dream(features, action, *outcomes, value), logits

    def _live_dream(
        self, world: WorldModel, starts: Tensor, terminal: Tensor
    ) -> tuple[Dream, Tensor]:
        """The same, with a gradient from its rewards, endings and values back to its actions."""
        with held_fixed(world, self.critic):
            noise = _latent_noise(world, starts, self.settings.horizon)
            features, action = world.rssm.imagine(starts, self.actor, noise, self.bend)
            outcomes = _outcomes(world, features, action, terminal)
            value = self.two_hot.differentiable_mean(self.critic(features))
        return Dream(features, action, *outcomes, value), self.critic(features[:-1].detach())
