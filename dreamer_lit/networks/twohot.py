"""Scalar prediction as classification over symlog bins."""

import torch
from torch import Tensor, nn

from dreamer_lit.networks.layers import symexp, symlog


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
        self.register_buffer("bins", bins.float(), persistent=False)

    def encode(self, value: Tensor) -> Tensor:
        """[...] to [..., bins]: weight on the two neighbouring bins, by nearness."""
        position = symlog(value.float()).clamp(self.bins[0], self.bins[-1])[..., None]
        upper = torch.bucketize(position, self.bins).clamp(1, len(self.bins) - 1)
        share = (position - self.bins[upper - 1]) / (self.bins[upper] - self.bins[upper - 1])
        weights = position.new_zeros(*value.shape, len(self.bins))
        return weights.scatter_(-1, upper - 1, 1 - share).scatter_(-1, upper, share)

    def mean(self, logits: Tensor) -> Tensor:
        with torch.autocast(logits.device.type, enabled=False):
            return symexp(logits.float().softmax(-1) @ self.bins)

    def loss(self, logits: Tensor, weights: Tensor) -> Tensor:
        """Cross-entropy against encoded targets, or against a weighted sum of them."""
        return -(weights * logits.float().log_softmax(-1)).sum(-1)
