"""How often a policy has been in each state. States are given as the heads' features."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

HASH_BITS = 14
LEAST_SPREAD = 1e-3


class Counts(nn.Module):
    visits: Tensor

    def __init__(self, places: int) -> None:
        super().__init__()
        self.register_buffer("visits", torch.zeros(places))

    def place(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def calibrate(self, features: Tensor) -> None:
        """Called with replayed states [N, F], before any visit and after."""

    def add(self, features: Tensor) -> None:
        places = self.place(features)
        self.visits.index_add_(0, places, torch.ones_like(places, dtype=self.visits.dtype))

    def forward(self, features: Tensor) -> Tensor:
        return self.visits[self.place(features)]


class CellCounts(Counts):
    """Exact, for a grid. Its features begin with the coordinates."""

    def __init__(self, grid: Sequence[int]) -> None:
        super().__init__(math.prod(grid))
        self.grid = grid

    def place(self, features: Tensor) -> Tensor:
        place = torch.zeros_like(features[..., 0], dtype=torch.long)
        for axis, count in enumerate(self.grid):
            place = place * count + ((features[..., axis] + 1) * count / 2).round().long()
        return place


class HashCounts(Counts):
    """A pseudo-count by SimHash: states on the same sides of random planes count as one."""

    planes: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__(2**HASH_BITS)
        self.register_buffer("planes", torch.randn(HASH_BITS, width + 1))
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.zeros(width))

    def calibrate(self, features: Tensor) -> None:
        """The first batch lays the planes through the states that occur. They then stay."""
        spread, centre = torch.std_mean(features, 0, correction=0)
        self.centre.copy_(self.centre.where(self.spread > 0, centre))
        self.spread.copy_(self.spread.where(self.spread > 0, spread.clamp(min=LEAST_SPREAD)))

    def place(self, features: Tensor) -> Tensor:
        standard = (features - self.centre) / self.spread.clamp(min=LEAST_SPREAD)
        sides = nn.functional.linear(standard, self.planes[:, :-1], self.planes[:, -1]) > 0
        return (sides << torch.arange(HASH_BITS, device=sides.device)).sum(-1)
