"""Policies over action vectors. Sampling and likelihoods are in fp32."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.categorical import mixed_probs, most_likely, sample_one_hot
from dreamer_lit.networks.layers import MLP, mlp
from dreamer_lit.spaces import ActionAdapter

MAX_STD = 1.0
OUTPUT_SCALE = 1e-2  # a new actor is close to uniform
LIFT = 3.0  # beside the entropy
FINE_STD = 0.06  # about how far one full step of Adam moves a Gaussian's mean


class Actor(nn.Module):
    """A policy over action vectors, which reads a state's features.

    Attributes:
        is_differentiable: Whether a sample has a gradient.
    """

    is_differentiable = False

    def act(self, features: Tensor, greedy: bool = False) -> Tensor:
        """[..., F] to an action [..., A]: a sample, or the most likely one."""
        raise NotImplementedError

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def widen(self) -> None:
        """Give any Gaussian the spread that it began with, and leave its mean alone."""


@runtime_checkable
class Categorical(Protocol):
    def probs(self, features: Tensor) -> list[Tensor]:
        """Of each discrete component's choices."""


class DiscreteActor(Actor):
    """One categorical for each component of the action."""

    def __init__(self, actions: ActionAdapter, size: Architecture) -> None:
        super().__init__()
        self.net = trunk(size, actions.size)
        self.choices, self.uniform_mix = actions.choices, size.uniform_mix
        self.keep_plastic = size.keep_plastic

    def probs(self, features: Tensor) -> list[Tensor]:
        parts = self.net(features).split(self.choices, -1)
        return [mixed_probs(part, self.uniform_mix) for part in parts]

    def act(self, features: Tensor, greedy: bool = False) -> Tensor:
        if greedy:
            parts = self.net(features).split(self.choices, -1)
            return torch.cat([most_likely(part.float()) for part in parts], -1)
        noise = torch.rand(len(self.choices), *features.shape[:-1], 1, device=features.device)
        pairs = zip(self.probs(features), noise.unbind(), strict=True)
        return torch.cat([sample_one_hot(*pair) for pair in pairs], -1)

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        parts = self.probs(features)
        probs = torch.cat(parts, -1)
        log_probs = probs.log()
        entropy = -(probs * log_probs).sum(-1)
        for part in parts if self.keep_plastic else ():
            entropy = entropy + lift(part, self.uniform_mix / part.shape[-1]).sum(-1)
        return (action * log_probs).sum(-1), entropy


class ContinuousActor(Actor):
    """A Gaussian with a bounded mean and spread. Whoever uses a sample clips it to [-1, 1]."""

    is_differentiable = True

    def __init__(self, actions: ActionAdapter, size: Architecture) -> None:
        super().__init__()
        self.net = trunk(size, 2 * actions.size)
        self.min_std, self.continuous = size.min_std, actions.size

    def mean_and_std(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return gaussian(self.net(features), self.min_std)

    def act(self, features: Tensor, greedy: bool = False) -> Tensor:
        mean, std = self.mean_and_std(features)
        return mean if greedy else mean + std * torch.randn_like(std)

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        log_prob, entropy = gaussian_terms(action, *self.mean_and_std(features))
        return log_prob.sum(-1), entropy.sum(-1)

    def widen(self) -> None:
        clear_last_outputs(self.net, self.continuous)


def lift(probs: Tensor, floor: Tensor | float) -> Tensor:
    """Zeros, whose gradient raises each logit that gives its choice less than the uniform `floor`.

    Pushing one lower gains nothing. It only makes every other gradient vanish, the entropy's too,
    so that the next task could not change the choice.
    """
    own = (probs - floor).clamp(min=1e-9)
    shortfall = LIFT * (floor / own).log().clamp(min=0).square()
    return shortfall.detach() - shortfall


def gaussian(outputs: Tensor, min_std: float) -> tuple[Tensor, Tensor]:
    mean, spread = outputs.float().chunk(2, -1)
    return mean.tanh(), min_std + (MAX_STD - min_std) * (spread + 2).sigmoid()


def gaussian_terms(action: Tensor, mean: Tensor, std: Tensor) -> tuple[Tensor, Tensor]:
    """Each component's log-likelihood and entropy."""
    normaliser = std.log() + 0.5 * math.log(2 * math.pi)
    return -0.5 * ((action - mean) / std).square() - normaliser, normaliser + 0.5


@contextmanager
def in_fine_steps(actor: Actor, entropy: Tensor) -> Iterator[None]:
    """Shorten a step taken within, as far as a Gaussian of this entropy is narrow.

    Adam's steps have one size, and would toss a narrow policy about beside a cliff.
    """
    if not actor.is_differentiable:
        yield
        return
    weights = [weight.detach() for weight in actor.parameters()]
    before = torch._foreach_mul(weights, 1.0)
    yield
    std = (entropy - 0.5).exp() / math.sqrt(2 * math.pi)
    undone = (1 - std / FINE_STD).clamp(min=0)
    for weight, earlier in zip(weights, before, strict=True):
        weight.lerp_(earlier, undone)


def with_noise(action: Tensor, continuous: int, size: float) -> Tensor:
    """Actions [N, A] with noise on their last components, clipped as an environment takes them."""
    noise = size * torch.randn_like(action[:, -continuous:])
    return (action + nn.functional.pad(noise, (action.shape[1] - continuous, 0))).clamp(-1, 1)


@torch.no_grad()
def clear_last_outputs(net: nn.Module, count: int) -> None:
    *_, last = net.modules()
    if isinstance(last, nn.Linear):
        for weight in last.parameters():
            weight[len(weight) - count :] = 0


def trunk(size: Architecture, outputs: int) -> MLP:
    return mlp(size.features, size.hidden, size.actor_layers, outputs, OUTPUT_SCALE, size.stoch)
