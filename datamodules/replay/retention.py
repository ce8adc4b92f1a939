"""Which sealed chunks the replay keeps."""

import heapq
import re
from collections import deque
from collections.abc import Collection
from typing import Any

import numpy as np
import torch

from dreamer_lit.described import Described
from dreamer_lit.errors import InputError, require_at_least

LONG_TERM = "long_term"


class Retention(Described):
    """Keeps everything. Subclasses name the chunks to drop.

    Attributes:
        capacity: The most rows kept, or None. With a capacity, chunks are sampled only once
            sealed and one at a time, so that nothing is learned from rows outside the budget.
        window: How many of the newest chunks are sure to be kept, if not all. The replay offers
            no more than these between two updates.
    """

    capacity: int | None = None
    chunk_length: int = 512

    @property
    def window(self) -> int | None:
        return None

    def offer(self, serial: int, rng: np.random.Generator) -> Collection[int]:
        """Take a newly sealed chunk, and return the chunks that are no longer kept."""
        return ()

    def end_phase(self, held: Collection[int]) -> Collection[int]:
        """The chunks to drop between two phases."""
        return ()

    def buffers(self) -> dict[str, tuple[float, list[int]]]:
        """Each buffer's share of the batches and its chunks. Empty if all chunks are one pool."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class Unbounded(Retention):
    """Never forgets a row."""


class CurrentPhase(Retention):
    """Forgets every row at each task switch, on disk too."""

    def end_phase(self, held: Collection[int]) -> Collection[int]:
        return list(held)


class Fifo(Retention):
    """Keeps the newest chunks.

    Args:
        capacity: Rows kept, rounded down to whole chunks.
        chunk_length: Rows in a chunk.
    """

    def __init__(self, capacity: int = 32_768, chunk_length: int = 64) -> None:
        require_at_least(2, chunk_length=chunk_length)
        require_at_least(chunk_length, capacity=capacity)
        self.capacity, self.chunk_length = capacity, chunk_length
        self.recent_slots = capacity // chunk_length
        self.recent: deque[int] = deque()

    @property
    def window(self) -> int | None:
        return self.recent_slots or None

    def offer(self, serial: int, rng: np.random.Generator) -> Collection[int]:
        self.recent.append(serial)
        return [self.recent.popleft()] if len(self.recent) > self.recent_slots else []

    def buffers(self) -> dict[str, tuple[float, list[int]]]:
        return {"fifo": (1.0, list(self.recent))}

    def state_dict(self) -> dict[str, Any]:
        return {"recent": torch.tensor(self.recent, dtype=torch.int64)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.recent = deque(state["recent"].tolist())


class FifoAndReservoir(Fifo):
    """ARROW: a FIFO for the recent past, and a reservoir that is uniform over all history.

    Every chunk is offered to both. It draws a random key, and the reservoir keeps the highest keys.

    Args:
        capacity: Rows kept in the two together, rounded down to whole chunks.
        chunk_length: Rows in a chunk.
        ratio: FIFO to reservoir, such as 25-75. It splits both the capacity and the batches.
    """

    def __init__(
        self, capacity: int = 32_768, chunk_length: int = 64, ratio: str = "50-50"
    ) -> None:
        super().__init__(capacity, chunk_length)
        parts = re.fullmatch(r"(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)", ratio.strip())
        if not parts or not float(parts[1]) + float(parts[2]):
            raise InputError(f"ratio must be two shares, FIFO first, such as 25-75; not {ratio!r}.")
        share = float(parts[1]) / (float(parts[1]) + float(parts[2]))
        slots = self.recent_slots
        self.recent_slots = round(share * slots)
        self.reservoir_slots = slots - self.recent_slots
        if 0 < share < 1 and not (self.recent_slots and self.reservoir_slots):
            raise InputError(f"A ratio of {ratio} leaves one buffer no slot. Raise the capacity.")
        self.reservoir: list[tuple[float, int]] = []  # a heap of (key, chunk), lowest key first

    def offer(self, serial: int, rng: np.random.Generator) -> Collection[int]:
        leaving = set(super().offer(serial, rng))
        heapq.heappush(self.reservoir, (float(rng.standard_normal()), serial))
        if len(self.reservoir) > self.reservoir_slots:
            leaving.add(heapq.heappop(self.reservoir)[1])
        return sorted(leaving.difference(self.recent, (kept for _, kept in self.reservoir)))

    def buffers(self) -> dict[str, tuple[float, list[int]]]:
        share = self.recent_slots / (self.recent_slots + self.reservoir_slots)
        return {
            "fifo": (share, list(self.recent)),
            LONG_TERM: (1 - share, [serial for _, serial in self.reservoir]),
        }

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"reservoir": list(self.reservoir)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.reservoir = list(state["reservoir"])
