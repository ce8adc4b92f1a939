"""How a raw state is shown to TD-MPC's networks. Nothing here has weights."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dreamer_lit.errors import InputError
from dreamer_lit.networks.layers import symlog


class Features(nn.Module):
    """A continuous state, with its large values squashed."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def nearest(self, state: Tensor) -> Tensor:
        """The closest state that can occur."""
        return state

    def forward(self, state: Tensor) -> Tensor:
        return symlog(state)


class GridFeatures(Features):
    """A state rounded to its grid, with a one-hot of each element.

    From coordinates alone, a narrow network cannot tell a wall from the cell beside it.
    """

    last: Tensor
    spacing: Tensor
    offsets: Tensor

    def __init__(self, grid: Sequence[int]) -> None:
        super().__init__(sum(grid) + len(grid))
        counts = torch.tensor(grid)
        self.register_buffer("last", counts - 1.0, persistent=False)
        self.register_buffer("spacing", 2 / counts, persistent=False)
        self.register_buffer("offsets", len(grid) + counts.cumsum(0) - counts, persistent=False)

    def _cell(self, state: Tensor) -> Tensor:
        position = (state.detach().nan_to_num() + 1) / self.spacing
        return position.round().clamp(min=0).minimum(self.last)

    def nearest(self, state: Tensor) -> Tensor:
        return self._cell(state) * self.spacing - 1

    def forward(self, state: Tensor) -> Tensor:
        cell = self._cell(state)
        features = nn.functional.pad(cell * self.spacing - 1, (0, self.size - len(self.last)))
        return features.scatter_(-1, cell.long() + self.offsets, 1.0)


class Coordinates(GridFeatures):
    """A state rounded to its grid, and no more."""

    def __init__(self, grid: Sequence[int]) -> None:
        super().__init__(grid)
        self.size = len(grid)

    def forward(self, state: Tensor) -> Tensor:
        return self.nearest(state)


def make_features(state_size: int, grid: Sequence[int] | None, raw: bool = False) -> Features:
    if grid is None:
        return Features(state_size)
    if len(grid) != state_size:
        raise InputError(
            f"learner.grid has {len(grid)} entries, but a state has {state_size} elements. "
            "Give one for each, or null."
        )
    return Coordinates(grid) if raw else GridFeatures(grid)
