"""Cuts sequences out of the replay's chunks, and stacks them into batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from dreamer_lit.datamodules.replay.chunks import NO_CHUNK, Chunk
from dreamer_lit.datamodules.replay.frames import distinct_frames
from dreamer_lit.datamodules.replay.store import Replay
from torch import Tensor

from dreamer_lit.batch import Batch, Stage


class Window(NamedTuple):
    """Consecutive rows of one environment."""

    rows: np.ndarray
    frames: list[bytes]
    chunk: Chunk
    start: int  # counted from the chunk's first row, so it may be negative


def long_enough(catalogue: np.ndarray, length: int) -> np.ndarray:
    """The chunks that a window of this length can be cut from."""
    rows = catalogue["rows"]
    return catalogue[(rows >= length) | ((catalogue["linked"] > 0) & (rows > 0))]


def draw_windows(
    replay: Replay,
    catalogue: np.ndarray,
    count: int,
    length: int,
    rng: np.random.Generator,
    anchored_share: float = 0.0,
) -> list[Window]:
    """Windows from these chunks, uniform over rows; a share is placed over a rewarded row."""
    anchored = rng.binomial(count, anchored_share) if catalogue["rewarded"].any() else 0
    chunks, starts = _by_weight(replay, catalogue, "rewarded", anchored, rng), []
    if chunks:
        paid = [chunk.rows["reward"].nonzero()[0] for chunk in chunks]
        drawn = rng.integers((0, 1), [(len(rows), length) for rows in paid]).tolist()
        starts = [int(rows[which]) - lead for rows, (which, lead) in zip(paid, drawn, strict=True)]
    if plain := _by_weight(replay, catalogue, "rows", count - anchored, rng):
        ends = [min(_latest_start(replay, x, length) + 1, len(x.frames)) for x in plain]
        starts += rng.integers(np.maximum(ends, 1)).tolist()
    return [_cut(replay, *each, length) for each in zip(chunks + plain, starts, strict=True)]


def anchoring_weights(reward: Tensor, rates: np.ndarray, anchored_share: float) -> Tensor:
    """[T, B]: each window's chance under uniform draws, over its chance under `draw_windows`.

    `rates` [B] has the share of rewarded rows in the pool that each window came from.
    """
    paid = reward[1:].count_nonzero(0).numpy()
    excess = np.divide(paid, (len(reward) - 1) * rates, out=np.ones_like(rates), where=rates > 0)
    chances = (1 - anchored_share + anchored_share * excess).clip(min=1e-3)
    return torch.from_numpy(1 / chances).float().repeat(len(reward), 1)


def window_over(
    replay: Replay, chunk: Chunk, row: int, length: int, rng: np.random.Generator
) -> Window:
    """A window that holds this row at a random place, after the row before it if there is one."""
    return _cut(replay, chunk, row - int(rng.integers(1, length)), length)


def stack_windows(
    replay: Replay, windows: Sequence[Window], stage: Stage = "both", burn_in: int = 0
) -> Batch:
    """A batch of the windows, with the `burn_in` rows before each."""
    extras = _extras(windows)
    if not burn_in:
        return _stack(replay, windows, slice(None), stage)._replace(extras=extras)
    longer = [_reach_back(replay, window, burn_in) for window in windows]
    batch = _stack(replay, longer, slice(burn_in, None), stage)
    return batch._replace(burn_in=_stack(replay, longer, slice(burn_in), stage), extras=extras)


def _reach_back(replay: Replay, window: Window, count: int) -> Window:
    """The window and `count` rows before it. Where the replay has fewer, its earliest row is
    repeated and marked as first, so that the memory starts afresh there.
    """
    rows, frames, missing = [window.rows], window.frames, count
    chunk: Chunk | None = window.chunk
    end = window.start
    while chunk is not None and missing:
        if end > 0:
            span = slice(max(0, end - missing), end)
            rows, frames = [chunk.rows[span], *rows], chunk.frames[span] + frames
            missing, end = missing - len(rows[0]), 0
        chunk = replay.chunks.get(chunk.previous)
        end += len(chunk or ())
    joined = np.concatenate([rows[0][:1]] * missing + rows)
    if missing:
        joined["first"][: missing + 1] = True
    return Window(joined, frames[:1] * missing + frames, window.chunk, window.start - count)


def _stack(replay: Replay, windows: Sequence[Window], span: slice, stage: Stage) -> Batch:
    distinct, index = distinct_frames(frame for window in windows for frame in window.frames[span])
    frames = replay.observations.unpack([*map(replay.pool.decode, distinct)])
    rows = np.frombuffer(b"".join(w.rows[span].tobytes() for w in windows), replay.row_dtype)
    rows = rows.reshape(len(windows), -1)
    action, reward, first, terminal = (
        torch.from_numpy(rows[name].swapaxes(0, 1).copy())
        for name in ("action", "reward", "first", "terminal")
    )
    frame_index = torch.from_numpy(np.reshape(index, rows.shape).T.copy())
    batch = Batch(frames, frame_index, action, reward, first, terminal, stage)
    if not replay.levels:
        return batch
    scales = torch.tensor([replay.reward_scale(window.chunk) for window in windows])
    task = torch.tensor([window.chunk.origin.task for window in windows])
    return batch._replace(reward=reward * scales, task=task.repeat(len(reward), 1))


def _extras(windows: Sequence[Window]) -> dict[str, Tensor] | None:
    """The columns that any of the windows' chunks have beside their rows, with NaN for the rest."""
    columns: dict[str, np.ndarray] = {}
    for place, (rows, _, chunk, start) in enumerate(windows):
        for name, values in chunk.extras.items():
            if name not in columns:
                shape = (len(rows), len(windows), *values.shape[1:])
                columns[name] = np.full(shape, np.nan, np.float32)
            columns[name][:, place] = values[start : start + len(rows)]
    return {name: torch.from_numpy(values) for name, values in columns.items()} or None


def _by_weight(
    replay: Replay, catalogue: np.ndarray, weight: str, count: int, rng: np.random.Generator
) -> list[Chunk]:
    if not count:
        return []
    cumulative = catalogue[weight].cumsum()
    chosen = cumulative.searchsorted(rng.integers(cumulative[-1], size=count), side="right")
    return [replay.chunks[serial] for serial in catalogue["serial"][chosen].tolist()]


def _neighbours(replay: Replay, chunk: Chunk) -> tuple[Chunk | None, Chunk | None]:
    following = replay.following.get(chunk.serial, NO_CHUNK)
    return replay.chunks.get(chunk.previous), replay.chunks.get(following)


def _latest_start(replay: Replay, chunk: Chunk, length: int) -> int:
    """Counted from the chunk's first row."""
    after = replay.chunks.get(replay.following.get(chunk.serial, NO_CHUNK))
    return len(chunk.frames) + (0 if after is None else len(after.frames)) - length


def _cut(replay: Replay, chunk: Chunk, start: int, length: int) -> Window:
    """The window that starts as near to `start` as the rows on either side allow."""
    before = after = None
    if not 0 <= start <= len(chunk.frames) - length:
        before, after = _neighbours(replay, chunk)
        start = max(-len(before or ()), min(start, _latest_start(replay, chunk, length)))
    end = start + length
    if start < 0 and before:
        parts = [(before, slice(start, None)), (chunk, slice(end))]
    elif after and end > len(chunk):
        parts = [(chunk, slice(start, None)), (after, slice(end - len(chunk)))]
    else:
        return Window(chunk.rows[start:end], chunk.frames[start:end], chunk, start)
    rows = np.concatenate([part.rows[span] for part, span in parts])
    frames = [frame for part, span in parts for frame in part.frames[span]]
    return Window(rows, frames, chunk, start)
