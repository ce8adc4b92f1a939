"""The order in which a chain's tasks are played."""

from abc import ABC, abstractmethod

from dreamer_lit.described import Described
from dreamer_lit.errors import InputError, require_non_negative, require_positive


class Schedule(Described, ABC):
    """The order of a chain's tasks."""

    @abstractmethod
    def phases(self, chain: list[int]) -> list[tuple[int, ...]]:
        """The tasks played in each phase, from the chain as it was listed."""


class Sequential(Schedule):
    """One task a phase.

    Args:
        reverse: Play the chain from its end.
        cycles: How many times to go through the chain.
    """

    def __init__(self, reverse: bool = False, cycles: int = 1) -> None:
        require_positive(cycles=cycles)
        self.reverse, self.cycles = reverse, cycles

    def phases(self, chain: list[int]) -> list[tuple[int, ...]]:
        return [(task,) for task in (chain[::-1] if self.reverse else chain) * self.cycles]


class SingleTask(Schedule):
    """One phase on one task of the chain, counted from 0. The others are still evaluated."""

    def __init__(self, index: int = 0) -> None:
        require_non_negative(index=index)
        self.index = index

    def phases(self, chain: list[int]) -> list[tuple[int, ...]]:
        if self.index >= len(chain):
            raise InputError(f"schedule.index is {self.index}, but there are {len(chain)} tasks.")
        return [(chain[self.index],)]


class Mixed(Schedule):
    """Each environment draws a random task every round, for as many phases as the chain has."""

    def phases(self, chain: list[int]) -> list[tuple[int, ...]]:
        return [tuple(dict.fromkeys(chain))] * len(chain)
