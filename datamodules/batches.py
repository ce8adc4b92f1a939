"""Draws training batches from the replay, and from any sources that callbacks add."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from dreamer_lit.datamodules.replay.samplers import Sampler
from dreamer_lit.datamodules.replay.sequences import (
    anchoring_weights,
    draw_windows,
    long_enough,
    stack_windows,
)
from dreamer_lit.datamodules.replay.store import Replay
from dreamer_lit.datamodules.settings import Batches

from dreamer_lit.batch import Batch, Stage
from dreamer_lit.errors import InputError, require_fraction

Source = Callable[[int, np.random.Generator], Batch]
"""Gives this many sequences, each of `sequence_length` rows."""


class Rows(NamedTuple):
    """Sequences from elsewhere, which are sampled as their tasks' own rows but never stored."""

    batch: Batch
    tasks: Sequence[int]  # one for each sequence
    prefill: Sequence[bool]  # whether each stands for exploring, and not for the agent's play


@dataclass
class BatchDrawer:
    replay: Replay
    sampler: Sampler
    shape: Batches
    sources: dict[str, tuple[Source, float]] = field(default_factory=dict)

    lent: dict[str, list[int]] = field(default_factory=dict)  # each source's chunks in the replay

    def remove_source(self, name: str) -> None:
        self.sources.pop(name, None)
        self.replay.drop_generated(self.lent.pop(name, ()))

    def add_source(self, name: str, source: Source | Rows, share: float | None) -> None:
        if isinstance(source, Rows) != (share is None):
            raise InputError(f"The source {name!r} must be Rows, or a function with a share.")
        if isinstance(source, Rows):
            self.remove_source(name)
            self.lent[name] = self.replay.add_generated(*source)
            return
        assert share is not None
        require_fraction(share=share)
        sources = self.sources | {name: (source, share)}
        if sum(self._count(share) for _, share in sources.values()) >= self.shape.batch_size:
            raise InputError(f"With the source {name!r}, the replay has no sequence in a batch.")
        if share and not self._count(share):
            raise InputError(f"The source {name!r} has too small a share to get one sequence.")
        self.sources = sources

    def _count(self, share: float) -> int:
        return round(share * self.shape.batch_size)

    def catalogue(self, buffer: str | None = None) -> np.ndarray:
        catalogue = long_enough(self.replay.catalogue(), self.shape.sequence_length)
        if buffer is None:
            return catalogue
        is_held = np.isin(catalogue["serial"], self.replay.retention.buffers()[buffer][1])
        return catalogue[is_held | (catalogue["generated"] > 0)]

    def from_pool(
        self, pool: np.ndarray, count: int, rng: np.random.Generator, anchored_share: float
    ) -> Batch:
        length = self.shape.sequence_length
        windows = draw_windows(self.replay, pool, count, length, rng, anchored_share)
        return stack_windows(self.replay, windows, burn_in=self.shape.burn_in)

    def draw(self, current: tuple[int, ...], rng: np.random.Generator, stage: Stage) -> Batch:
        counts = {name: self._count(share) for name, (_, share) in self.sources.items()}
        batch = self._replayed(self.shape.batch_size - sum(counts.values()), current, rng, stage)
        for name in filter(counts.get, counts):
            added, wanted = (
                self.sources[name][0](counts[name], rng),
                (len(batch.first), counts[name]),
            )
            if added.first.shape != wanted:
                raise InputError(
                    f"The source {name!r} gave [rows, sequences] of {tuple(added.first.shape)}, "
                    f"but {wanted} were asked for."
                )
            batch = batch.join(added)
        return batch._replace(largest_reward=batch.reward.abs().max().item())

    def _replayed(
        self, count: int, current: tuple[int, ...], rng: np.random.Generator, stage: Stage
    ) -> Batch:
        """From one buffer, chosen by its share, and split by the sampler."""
        buffer, length = None, self.shape.sequence_length
        if buffers := self.replay.retention.buffers():
            shares = [share for share, _ in buffers.values()]
            buffer = list(buffers)[rng.choice(len(buffers), p=shares)]
        if not len(catalogue := self.catalogue(buffer)):  # its files may have been lost
            catalogue = self.catalogue()
        if not len(catalogue):
            raise InputError(
                f"The replay holds no sequence of {length} rows. Give every phase a prefill, or "
                "raise the replay's capacity."
            )
        weights, pools = zip(*self.sampler.pools(catalogue, current), strict=True)
        counts = rng.multinomial(count, np.divide(weights, sum(weights)))
        anchored = self.sampler.anchored_share
        windows = [
            window
            for pool, drawn in zip(pools, counts, strict=True)
            for window in draw_windows(self.replay, pool, drawn, length, rng, anchored)
        ]
        batch = stack_windows(self.replay, windows, stage, self.shape.burn_in)
        if not (anchored and self.shape.weighted):
            return batch
        rates = np.repeat([pool["rewarded"].sum() / pool["rows"].sum() for pool in pools], counts)
        return batch._replace(weight=anchoring_weights(batch.reward, rates, anchored))
