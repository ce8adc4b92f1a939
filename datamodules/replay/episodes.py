"""Episodes within the replay, for the arms that need to know which ones went well."""

import numpy as np
from dreamer_lit.datamodules.replay.chunks import Chunk
from dreamer_lit.datamodules.replay.store import Replay


def rows_of_good_episodes(
    replay: Replay, catalogue: np.ndarray, above: float
) -> list[tuple[Chunk, np.ndarray]]:
    """For each chunk, the rows of episodes whose stored rewards sum to more than `above`."""
    chunks = [replay.chunks[serial] for serial in catalogue["serial"].tolist()]
    if not chunks:
        return []
    rows = np.concatenate([chunk.rows[: len(chunk)] for chunk in chunks])
    _, episode = np.unique(rows["episode"], return_inverse=True)
    good = (np.bincount(episode, rows["reward"]) > above)[episode]
    by_chunk = np.split(good, np.cumsum([len(chunk) for chunk in chunks])[:-1])
    return [
        (c, np.flatnonzero(mask)) for c, mask in zip(chunks, by_chunk, strict=True) if mask.any()
    ]


def newest_good_frames(
    replay: Replay, catalogue: np.ndarray, above: float, count: int
) -> list[bytes]:
    """The frames of the `count` newest such episodes."""
    frames: dict[int, list[bytes]] = {}
    for chunk, rows in rows_of_good_episodes(replay, catalogue, above):
        for row, episode in zip(rows.tolist(), chunk.rows["episode"][rows].tolist(), strict=True):
            frames.setdefault(episode, []).append(chunk.frames[row])
    return [replay.pool.decode(f) for episode in sorted(frames)[-count:] for f in frames[episode]]
