"""Which of the kept rows a training batch is drawn from."""

from abc import ABC, abstractmethod

import numpy as np

from dreamer_lit.described import Described
from dreamer_lit.errors import require_fraction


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
    """

    def __init__(self, anchored_share: float = 0.45, current_share: float = 0.35) -> None:
        super().__init__(anchored_share)
        require_fraction(current_share=current_share)
        self.current_share = current_share

    def pools(
        self, catalogue: np.ndarray, current: tuple[int, ...]
    ) -> list[tuple[float, np.ndarray]]:
        tasks = np.unique(catalogue["task"]).tolist()
        playing = [task for task in tasks if task in current] or tasks
        return [
            (
                (1 - self.current_share) / len(tasks)
                + self.current_share * (task in playing) / len(playing),
                catalogue[catalogue["task"] == task],
            )
            for task in tasks
        ]
