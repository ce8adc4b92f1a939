"""The actor for actions that are masked, or partly discrete and partly continuous."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dreamer_lit.networks.actors import (
    Actor,
    clear_last_outputs,
    gaussian,
    gaussian_terms,
    lift,
    trunk,
)
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.categorical import mixed_probs, most_likely, sample_one_hot
from dreamer_lit.networks.layers import mlp
from dreamer_lit.spaces import ActionAdapter

TINY = 1e-8
FORBIDDEN = -1e9  # a logit


def propose(actor: Any, features: Tensor, allowed: Tensor | None, greedy: bool) -> Tensor:
    """Any actor's action, within its mask."""
    return actor.act(features, greedy, *(() if allowed is None else (allowed,)))


def choose(actor: Any, features: Tensor, allowed: Tensor | None, greedy: bool) -> Tensor:
    """The same, clipped as an environment takes it."""
    return propose(actor, features, allowed, greedy).clamp(-1, 1)


class MaskedActor(Actor):
    """A categorical for each discrete component and a Gaussian for the rest. What is masked is 0.

    A dream has no environment to give a mask, so the actor learns to tell it from the state.
    """

    def __init__(self, actions: ActionAdapter, size: Architecture, masked: bool = True) -> None:
        super().__init__()
        self.components, self.first = actions.components, sum(actions.choices)
        self.size, self.uniform_mix, self.min_std = actions.size, size.uniform_mix, size.min_std
        self.is_differentiable, self.keep_plastic = not actions.choices, size.keep_plastic
        self.net = trunk(size, actions.size + actions.continuous)
        shape = (size.features, size.hidden, 1, actions.size)
        self.mask_head = mlp(*shape, one_hot=size.stoch) if masked else None

    def mask_loss(self, features: Tensor, allowed: Tensor) -> Tensor:
        assert self.mask_head is not None
        logits = self.mask_head(features).float()
        return functional.binary_cross_entropy_with_logits(logits, allowed.float())

    def expected_mask(self, features: Tensor) -> Tensor:
        if self.mask_head is None:
            return features.new_ones(*features.shape[:-1], self.size, dtype=torch.bool)
        return self.mask_head(features.detach()).detach() > 0

    def _distributions(self, features: Tensor, allowed: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each discrete component's probabilities, and the Gaussian's outputs."""
        outputs, probs = self.net(features).float(), []
        for place in self.components:
            logits, legal = outputs[..., place], allowed[..., place]
            mixed = mixed_probs(logits.masked_fill(~legal, FORBIDDEN), self.uniform_mix) * legal
            probs.append(mixed / mixed.sum(-1, keepdim=True).clamp(min=TINY))
        return probs, outputs[..., self.first :]

    def widen(self) -> None:
        clear_last_outputs(self.net, self.size - self.first)

    def _lift(self, probs: Tensor, place: slice, allowed: Tensor) -> Tensor:
        share = self.uniform_mix / probs.shape[-1]
        kept = 1 - share * (~allowed[..., place]).sum(-1, keepdim=True)  # before renormalising
        return lift(probs * kept, share)

    def act(self, features: Tensor, greedy: bool = False, allowed: Tensor | None = None) -> Tensor:
        allowed = self.expected_mask(features) if allowed is None else allowed
        probs, outputs = self._distributions(features, allowed)
        parts = [(most_likely if greedy else sample_one_hot)(each) for each in probs]
        if self.first < self.size:
            mean, std = gaussian(outputs, self.min_std)
            parts.append(mean if greedy else mean + std * torch.randn_like(std))
        return torch.cat(parts, -1) * allowed

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        allowed = self.expected_mask(features)
        probs, outputs = self._distributions(features, allowed)
        logs = [each.clamp(min=TINY).log() for each in probs]
        log_prob = [action[..., at] * log for at, log in zip(self.components, logs, strict=True)]
        entropy = [-each * log for each, log in zip(probs, logs, strict=True)]
        for at, place in enumerate(self.components if self.keep_plastic else ()):
            entropy[at] = entropy[at] + self._lift(probs[at], place, allowed)
        if self.first < self.size:
            terms = gaussian_terms(action[..., self.first :], *gaussian(outputs, self.min_std))
            log_prob, entropy = [*log_prob, terms[0]], [*entropy, terms[1]]
        return (torch.cat(log_prob, -1) * allowed).sum(-1), (torch.cat(entropy, -1) * allowed).sum(
            -1
        )
