"""Policies over action vectors. Sampling and likelihoods are in fp32."""

import math

import torch
from torch import Tensor, nn

from dreamer_lit.networks.categorical import mixed_probs, most_likely, sample_logits
from dreamer_lit.networks.layers import MLP, mlp
from dreamer_lit.spaces import ActionAdapter

MIN_STD, MAX_STD = 0.1, 1.0
OUTPUT_SCALE = 1e-2  # a new actor is close to uniform


class Actor(nn.Module):
    def act(self, features: Tensor, greedy: bool = False) -> Tensor:
        """[..., F] to an action [..., A]: a sample, or the most likely one."""
        raise NotImplementedError

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError


class DiscreteActor(Actor):
    """One categorical for each component of the action."""

    def __init__(self, net: MLP, choices: tuple[int, ...], uniform_mix: float) -> None:
        super().__init__()
        self.net = net
        self.choices, self.uniform_mix = choices, uniform_mix

    def probs(self, features: Tensor) -> list[Tensor]:
        parts = self.net(features).split(self.choices, -1)
        return [mixed_probs(part, self.uniform_mix) for part in parts]

    def act(self, features: Tensor, greedy: bool = False) -> Tensor:
        parts = self.net(features).split(self.choices, -1)
        if greedy:
            return torch.cat([most_likely(part.float()) for part in parts], -1)
        noise = torch.rand(len(parts), *features.shape[:-1], 1, device=features.device)
        pairs = zip(parts, noise.unbind(), strict=True)
        return torch.cat([sample_logits(*pair, self.uniform_mix) for pair in pairs], -1)

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        probs = torch.cat(self.probs(features), -1)
        log_probs = probs.log()
        return (action * log_probs).sum(-1), -(probs * log_probs).sum(-1)


class ContinuousActor(Actor):
    """A Gaussian with a bounded mean and spread. Whoever uses a sample clips it to [-1, 1]."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def mean_and_std(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self.net(features).float().chunk(2, -1)
        return mean.tanh(), MIN_STD + (MAX_STD - MIN_STD) * (spread + 2).sigmoid()

    def act(self, features: Tensor, greedy: bool = False) -> Tensor:
        mean, std = self.mean_and_std(features)
        return mean if greedy else mean + std * torch.randn_like(std)

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        mean, std = self.mean_and_std(features)
        normaliser = std.log() + 0.5 * math.log(2 * math.pi)
        log_prob = -0.5 * ((action - mean) / std).square() - normaliser
        return log_prob.sum(-1), (normaliser + 0.5).sum(-1)


def make_actor(
    space: ActionAdapter, features: int, one_hot: int, hidden: int, layers: int, uniform_mix: float
) -> Actor:
    outputs = space.size if space.discrete else 2 * space.size
    net = mlp(features, hidden, layers, outputs, OUTPUT_SCALE, one_hot)
    if space.discrete:
        return DiscreteActor(net, space.choices, uniform_mix)
    return ContinuousActor(net)
