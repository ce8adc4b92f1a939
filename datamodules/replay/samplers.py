"""Which of the kept rows a training batch is drawn from."""

from abc import ABC, abstractmethod

import numpy as np

from dreamer_lit.described import Described
from dreamer_lit.errors import require_fraction

RECENT_ROWS = 0.2


class Sampler(Described, ABC):
    """Splits a batch among pools of chunks.

    Args:
        anchored_share: The share of each pool's sequences that are placed over one of its
            rewarded rows. Rare rewards are then learned early.
    """

    def __init__(self, anchored_share: float = 0.45) -> None:
        require_fraction(anchored_share=anchored_share)
        self.anchored_share = anchored_share

    @abstractmethod
    def pools(
        self, catalogue: np.ndarray, current: tuple[int, ...]
    ) -> list[tuple[float, np.ndarray]]:
        """Parts of `Replay.catalogue()` with their weights, given the tasks now being played."""


class UniformSampler(Sampler):
    """Every kept row is equally likely. It reads no task or phase label."""

    def pools(
        self, catalogue: np.ndarray, current: tuple[int, ...]
    ) -> list[tuple[float, np.ndarray]]:
        return [(1.0, catalogue)]


class BalancedSampler(Sampler):
    """Every task so far is equally likely, however many rows it has.

    Args:
        current_share: The share of sequences set aside for the current task, on top of its part.
        recent_share: The share of the current task's sequences that come from its newest fifth.
            What a better policy has just found is then learned sooner.
    """

    def __init__(
        self,
        anchored_share: float = 0.45,
        current_share: float = 0.35,
        recent_share: float | None = None,
    ) -> None:
        super().__init__(anchored_share)
        require_fraction(current_share=current_share, recent_share=recent_share or 0)
        self.current_share, self.recent_share = current_share, recent_share

    def pools(
        self, catalogue: np.ndarray, current: tuple[int, ...]
    ) -> list[tuple[float, np.ndarray]]:
        tasks = np.unique(catalogue["task"]).tolist()
        playing, pools = [task for task in tasks if task in current] or tasks, []
        for task in tasks:
            share = (1 - self.current_share) / len(tasks)
            share += self.current_share * (task in playing) / len(playing)
            if not share:
                continue
            own = catalogue[catalogue["task"] == task]
            recent = (self.recent_share or 0) * (task in current)
            pools.append((share * (1 - recent), own))
            if recent:
                pools.append((share * recent, newest(own)))
        return pools


def newest(pool: np.ndarray) -> np.ndarray:
    order = pool["serial"].argsort()
    rows_so_far = pool["rows"][order].cumsum()
    return pool[order[rows_so_far > (1 - RECENT_ROWS) * rows_so_far[-1]]]
