"""Scalar prediction as classification over bins that are spaced in symlog units."""

import math

import torch
from torch import Tensor, nn

from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.layers import symexp, symlog

WIDEST = 88.0  # in symlog units; beyond it, float32 overflows
TAIL_POWER = 3.0
LARGEST_HANDICAP = 4.0  # in logits, for a bin within the range that has been seen


class TwoHot(nn.Module):
    """Bins from -limit to limit in symlog space.

    `power` 1 spaces them evenly, as DreamerV3 does. A higher power packs them near zero, so that
    few bins serve both small and huge returns. Targets are shared, and means taken, between the
    bins' own values unless `in_symlog`.
    """

    bins: Tensor
    offsets: Tensor

    def __init__(
        self, count: int, limit: float, power: float = 1.0, in_symlog: bool = False
    ) -> None:
        super().__init__()
        even = torch.arange(1 - count, count, 2, dtype=torch.float64) / (count - 1)  # an exact 0
        bins = limit * even.sign() * even.abs() ** power
        self.edge, self.in_symlog = limit, in_symlog
        self.register_buffer("bins", (bins if in_symlog else symexp(bins)).float(), False)
        # A far bin starts all but impossible: a trace of probability there would swamp the mean.
        self.register_buffer("offsets", (-TAIL_POWER * (not in_symlog) * bins.abs()).float(), False)

    @classmethod
    def of(cls, size: Architecture) -> "TwoHot":
        return cls(size.bins, size.bin_limit, size.bin_power, size.mean_of_symlogs)

    def cover(self, largest: float) -> None:
        """Move the two outermost bins out, if they do not reach this far."""
        edge = min(math.log1p(largest), WIDEST)
        if edge > self.edge:
            self.edge, outermost = edge, edge if self.in_symlog else math.expm1(edge)
            self.bins[0], self.bins[-1] = -outermost, outermost

    def expect(self, largest: float) -> None:
        """Values of this size occur, so their bins must not take long to become likely."""
        self.cover(largest)
        size = self.bins.abs()
        reach = size.where(size >= largest, size.max()).min()
        self.offsets.copy_(
            self.offsets.where(size > reach, self.offsets.clamp(min=-LARGEST_HANDICAP))
        )

    def neighbours(self, value: Tensor) -> tuple[Tensor, Tensor]:
        """[...] to the two bins [..., 2] on either side, and their shares by nearness."""
        position = symlog(value.float()) if self.in_symlog else value.float()
        position = position.clamp(self.bins[0], self.bins[-1])
        upper = torch.bucketize(position, self.bins).clamp(1, len(self.bins) - 1)
        below, above = self.bins[upper - 1], self.bins[upper]
        share = (position - below) / (above - below)
        return torch.stack([upper - 1, upper], -1), torch.stack([1 - share, share], -1)

    @torch.no_grad()
    def mean(self, logits: Tensor) -> Tensor:
        return self.differentiable_mean(logits)

    def differentiable_mean(self, logits: Tensor) -> Tensor:
        return self.expectation(self.probs(logits))

    def probs(self, logits: Tensor) -> Tensor:
        return (logits.float() + self.offsets).softmax(-1)

    def expectation(self, probs: Tensor) -> Tensor:
        with torch.autocast(probs.device.type, enabled=False):
            mean = probs @ self.bins
        return symexp(mean) if self.in_symlog else mean

    def loss(self, logits: Tensor, *targets: Tensor) -> Tensor:
        """The cross-entropy of logits [..., bins], summed over the targets, each [...]."""
        places, shares = (part.flatten(-2) for part in self.neighbours(torch.stack(targets, -1)))
        log_probs = (logits.float() + self.offsets).log_softmax(-1)
        return -(shares * log_probs.gather(-1, places)).sum(-1)
