"""Brings each task's rewards to about 1 as batches are made. The replay keeps them as paid."""

from collections.abc import Collection
from dataclasses import astuple, dataclass

LEFT_ALONE = 8.0  # a task's first rewards, if their size is within this factor of 1
OUTGROWN = 30.0  # and its later ones, within this factor of the size that its scale expects


@dataclass
class _Paid:
    """The sizes of one task's rewards, zeros aside."""

    count: int = 0
    total: float = 0.0
    largest: float = 0.0
    scale: float | None = None

    def settle(self) -> None:
        # Many tiny costs must not blow up a rare prize.
        usual = max(self.total / self.count, self.largest / OUTGROWN)
        limit = LEFT_ALONE if self.scale is None else OUTGROWN
        self.scale = self.scale or 1.0
        if not 1 / limit <= usual * self.scale <= limit:
            self.scale = 1 / usual


class RewardLevels:
    """A scale for each task. It seldom moves, since the reward head and critic must follow it.

    Args:
        exempt: The tasks that have a `reward_scale` of their own.
    """

    def __init__(self, exempt: Collection[int] = ()) -> None:
        self.exempt = exempt
        self._paid: dict[int, _Paid] = {}

    def note(self, task: int, reward: float) -> None:
        if (size := abs(float(reward))) > 1e-30 and task not in self.exempt:
            paid = self._paid.setdefault(task, _Paid())
            paid.count, paid.total = paid.count + 1, paid.total + size
            paid.largest = max(paid.largest, size)

    def settle(self) -> None:
        for paid in self._paid.values():
            paid.settle()

    def scale(self, task: int) -> float:
        return (task in self._paid and self._paid[task].scale) or 1.0

    def state_dict(self) -> dict[int, tuple]:
        return {task: astuple(paid) for task, paid in self._paid.items()}

    def load_state_dict(self, state: dict[int, tuple]) -> None:
        self._paid = {task: _Paid(*paid) for task, paid in state.items()}
