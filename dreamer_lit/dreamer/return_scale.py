"""What advantages are divided by, so that the entropy bonus weighs the same in every task."""

from typing import Any

import torch
from torch import Tensor, nn

SLOTS = 256  # tasks beyond these share them


class ReturnScale(nn.Module):
    """Each task's running 5th to 95th percentile range of returns, and at least `least`."""

    spread: Tensor

    def __init__(self, rate: float, least: float = 1.0) -> None:
        super().__init__()
        self.rate, self.least = rate, least
        self.register_buffer("spread", torch.zeros(SLOTS))

    def forward(self, returns: Tensor, task: Tensor | None = None) -> Tensor:
        """[N], from the returns [H, N] of dreams that each have a `task` [N], or all have one."""
        task = torch.zeros_like(returns[0], dtype=torch.long) if task is None else task % SLOTS
        # Sorted by task, and by size within it. torch.quantile would sync with the host.
        ordered, places = returns.flatten().sort()
        slots, places = task[places % len(task)].sort(stable=True)
        counts = slots.new_zeros(SLOTS).scatter_add_(0, slots, torch.ones_like(slots))
        ends, edge = counts.cumsum(0), (0.05 * (counts - 1)).round().long()
        ranks = torch.stack([ends - counts + edge, ends - 1 - edge]).clamp(0, len(slots) - 1)
        low, high = ordered[places[ranks]]
        self.spread.lerp_((high - low).where(counts > 0, self.spread), self.rate)
        return self.spread[task].clamp(min=self.least)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        if (key := f"{prefix}spread") in state:  # before format 3, all tasks had one
            state[key] = state[key].expand(SLOTS)
        super()._load_from_state_dict(state, prefix, *rest)
