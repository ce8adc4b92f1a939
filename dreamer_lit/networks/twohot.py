"""Scalar prediction as classification over symlog bins."""

import math

import torch
from torch import Tensor, nn

from dreamer_lit.networks.layers import symexp, symlog

WIDEST = 88.0  # in symlog units; beyond it, float32 overflows


class TwoHot(nn.Module):
    """Bins from -limit to limit in symlog space.

    `power` 1 spaces them evenly, as DreamerV3 does. A higher power packs them near zero, so that
    few bins serve both small and huge returns.
    """

    bins: Tensor

    def __init__(self, count: int, limit: float, power: float = 1.0) -> None:
        super().__init__()
        even = torch.linspace(-1, 1, count, dtype=torch.float64)
        bins = limit * even.sign() * even.abs() ** power
        self.edge = limit
        self.register_buffer("bins", bins.float(), persistent=False)

    def cover(self, largest: float) -> None:
        """Move the two outermost bins out, if they do not reach this far."""
        edge = min(math.log1p(largest), WIDEST)
        if edge > self.edge:
            self.edge = edge
            self.bins[0], self.bins[-1] = -edge, edge

    def neighbours(self, value: Tensor) -> tuple[Tensor, Tensor]:
        """[...] to the two bins [..., 2] on either side, and their shares by nearness."""
        position = symlog(value.float()).clamp(self.bins[0], self.bins[-1])
        upper = torch.bucketize(position, self.bins).clamp(1, len(self.bins) - 1)
        below, above = self.bins[upper - 1], self.bins[upper]
        share = (position - below) / (above - below)
        return torch.stack([upper - 1, upper], -1), torch.stack([1 - share, share], -1)

    @torch.no_grad()
    def mean(self, logits: Tensor) -> Tensor:
        with torch.autocast(logits.device.type, enabled=False):
            return symexp(logits.float().softmax(-1) @ self.bins)

    def loss(self, logits: Tensor, *targets: Tensor) -> Tensor:
        """The cross-entropy of logits [..., bins], summed over the targets, each [...]."""
        places, shares = (part.flatten(-2) for part in self.neighbours(torch.stack(targets, -1)))
        return -(shares * logits.float().log_softmax(-1).gather(-1, places)).sum(-1)
