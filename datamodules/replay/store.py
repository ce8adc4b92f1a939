"""The replay: takes rows from several environments, and keeps them in chunks."""

import warnings
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from dreamer_lit.datamodules.replay.chunks import NO_CHUNK, Chunk, ChunkFiles, Origin, row_dtype
from dreamer_lit.datamodules.replay.frames import FramePool
from dreamer_lit.datamodules.replay.retention import Retention
from dreamer_lit.datamodules.replay.rewards import RewardLevels

from dreamer_lit.batch import Batch
from dreamer_lit.errors import InputError
from dreamer_lit.randomness import generator
from dreamer_lit.runs.versions import NewerFormat
from dreamer_lit.spaces import ObservationAdapter

POINTER_BYTES = 8
NO_PHASE = -1
MOST_NAMED = 20  # damaged files in one message
_FIELDS = ("serial", "rows", "rewarded", "linked", "generated", *Origin._fields)
_CATALOGUE = np.dtype([(name, np.int64) for name in _FIELDS])


class Replay:
    """Each environment fills an open chunk. A full one is sealed and offered to the retention.

    Chunks that would push out others which no update could draw yet wait their turn.

    Attributes:
        is_trained_on: Whether updates are coming, and so chunks may wait for them.
        levels: If given, batches have levelled rewards, and say which task each row is of.
    """

    def __init__(
        self,
        observations: ObservationAdapter,
        action_size: int,
        retention: Retention,
        seed: int,
        shortest: int = 1,
        levels: RewardLevels | None = None,
    ) -> None:
        self.levels = levels
        self.observations, self.retention, self.seed = observations, retention, seed
        self.shortest = shortest if self.bounded else 1  # unbounded chunks link up instead
        self.row_dtype = row_dtype(action_size)
        self.pool = FramePool(observations.frame_dtype.itemsize)
        self.chunks: dict[int, Chunk] = {}  # every chunk that can be sampled
        self.following: dict[int, int] = {}
        self.is_trained_on = False
        self._open: dict[int, Chunk] = {}  # by lane
        self._episodes: dict[int, int] = {}  # by lane
        self._ends: dict[int, Chunk] = {}  # by lane: the last rows before its open chunk
        self._waiting: deque[Chunk] = deque()
        self._unseen = 0  # chunks offered since the last update
        self._pause = 0  # updates until the next waiting chunks are offered
        self._next_serial = self._next_episode = 0
        self._entries: dict[int, tuple[int, ...]] = {}  # catalogue entries of sealed chunks
        self._sealed_catalogue: np.ndarray | None = None
        self._on_disk: set[int] = set()
        self._generated = np.array([], _CATALOGUE)  # their serials lie below NO_CHUNK
        self._last_lent = NO_CHUNK

    @property
    def bounded(self) -> bool:
        return self.retention.capacity is not None

    def __len__(self) -> int:
        return int(self.catalogue(generated=False)["rows"].sum())

    @property
    def bytes_per_row(self) -> int:
        """Memory for one row, its frame left out."""
        return self.row_dtype.itemsize + POINTER_BYTES

    def reward_scale(self, chunk: Chunk) -> float:
        """From a chunk's rewards to a batch's. Generated ones are in a batch's units already."""
        return self.levels.scale(chunk.origin.task) if self.levels and chunk.serial >= 0 else 1.0

    def begin_stream(self, origin: Origin) -> None:
        """Rows added to this lane from now on do not continue the earlier ones."""
        if origin.lane in self._open:
            self.end_stream(origin.lane)
        self._open_chunk(origin, NO_CHUNK)

    def end_streams(self) -> None:
        for lane in sorted(self._open):
            self.end_stream(lane)

    def end_stream(self, lane: int) -> None:
        """A last chunk that is too short to sample starts again a few rows earlier."""
        chunk, before = self._open.pop(lane), self._ends.pop(lane, None)
        if before and 0 < len(chunk) < self.shortest:
            rows = slice(len(chunk) - self.shortest, None)
            chunk.rows = np.concatenate([before.rows[rows], chunk.rows[: len(chunk)]])
            chunk.frames = [*map(self.pool.hold, before.frames[rows]), *chunk.frames]
        self._seal(chunk)

    def before_update(self, updates_left: int) -> None:
        """Offer waiting chunks, so that each portion has its share of the round's updates."""
        if self.levels:
            self.levels.settle()
        if self._waiting and not self._pause:
            while self._waiting and self._has_room():
                self._offer(self._waiting.popleft())
            self._pause = updates_left * self._unseen // (self._unseen + len(self._waiting))
        self._unseen, self._pause = 0, max(0, self._pause - 1) if self._waiting else 0

    @property
    def waiting_portions(self) -> int:
        """The fewest updates that could see every waiting chunk."""
        return -(-len(self._waiting) // (self.retention.window or 1))

    def _has_room(self) -> bool:
        window = self.retention.window
        return not (self.is_trained_on and window) or self._unseen < window

    def end_phase(self) -> bool:
        """Whether the retention dropped rows for the phase's end."""
        self.end_streams()
        self.drop_generated()
        leaving = self.retention.end_phase(self.chunks)
        self._drop(leaving)
        return bool(leaving)

    def add(
        self,
        lane: int,
        frame: bytes,
        action: np.ndarray | float = 0.0,
        reward: float = 0.0,
        first: bool = False,
        terminal: bool = False,
    ) -> None:
        if first:
            self._episodes[lane] = self._next_episode
            self._next_episode += 1
        chunk = self._open[lane]
        if reward and self.levels:
            self.levels.note(chunk.origin.task, reward)
        chunk.rows[len(chunk)] = (action, reward, self._episodes[lane], first, terminal)
        chunk.frames.append(self.pool.hold(self.pool.encode(frame)))
        if len(chunk) == self.retention.chunk_length:
            self._seal(chunk)
            if self.shortest > 1:
                end = slice(1 - self.shortest, None)
                self._ends[lane] = Chunk(NO_CHUNK, chunk.origin, chunk.rows[end], chunk.frames[end])
            self._open_chunk(chunk.origin, NO_CHUNK if self.bounded else chunk.serial)

    def add_generated(
        self, batch: Batch, tasks: Sequence[int], prefill: Sequence[bool]
    ) -> list[int]:
        """Lend it a chunk for each sequence. Returns their serials, for `drop_generated`."""
        frames = [self.pool.encode(frame, 0) for frame in self.observations.repack(batch.frames)]
        entries = []
        for lane, index in enumerate(batch.frame_index.T.tolist()):
            self._last_lent = serial = self._last_lent - 1
            rows = np.zeros(len(index), self.row_dtype)
            for name in ("action", "reward", "first", "terminal"):
                rows[name] = getattr(batch, name)[:, lane].numpy()
            rows["episode"] = serial * 2**32 + rows["first"].cumsum()
            origin = Origin(lane, tasks[lane], NO_PHASE, prefill[lane])
            self.chunks[serial] = Chunk(serial, origin, rows, [frames[row] for row in index])
            extras = (batch.extras or {}).items()
            self.chunks[serial].extras = {name: x[:, lane].numpy() for name, x in extras}
            entries.append(_entry(self.chunks[serial]))
        self._generated = np.concatenate([self._generated, np.array(entries, _CATALOGUE)])
        return [entry[0] for entry in entries]

    def drop_generated(self, serials: Sequence[int] | None = None) -> None:
        held = self._generated["serial"]
        leaves = np.isin(held, held if serials is None else serials)
        for serial in held[leaves].tolist():
            del self.chunks[serial]
        self._generated = self._generated[~leaves]

    def catalogue(self, generated: bool = True) -> np.ndarray:
        """A record for each chunk that can be sampled, in a fixed order.

        Fields: `serial`, `rows`, `rewarded` (rows that paid), `linked` (continues another chunk),
        `generated`, `lane`, `task`, `phase`, `prefill`.
        """
        if self._sealed_catalogue is None:
            self._sealed_catalogue = np.array(sorted(self._entries.values()), _CATALOGUE)
        growing = [] if self.bounded else [_entry(c) for _, c in sorted(self._open.items())]
        lent = self._generated if generated else self._generated[:0]
        return np.concatenate([self._sealed_catalogue, np.array(growing, _CATALOGUE), lent])

    def _open_chunk(self, origin: Origin, previous: int) -> None:
        rows = np.zeros(self.retention.chunk_length, self.row_dtype)
        self._track_open(Chunk(self._next_serial, origin, rows, previous=previous))
        self._next_serial += 1

    def _track_open(self, chunk: Chunk) -> None:
        self._open[chunk.origin.lane] = chunk
        if not self.bounded:
            self._track(chunk)

    def _track(self, chunk: Chunk) -> None:
        self.chunks[chunk.serial] = chunk
        if chunk.previous != NO_CHUNK:
            self.following[chunk.previous] = chunk.serial

    def _keep(self, chunk: Chunk) -> None:
        self._track(chunk)
        self._entries[chunk.serial] = _entry(chunk)
        self._sealed_catalogue = None

    def _seal(self, chunk: Chunk) -> None:
        chunk.rows = chunk.rows[: len(chunk)].copy()
        chunk.rows.flags.writeable = False
        if len(chunk) < self.shortest:  # empty, or a whole stream that is shorter than a sequence
            self._keep(chunk)
            self._drop([chunk.serial])
        elif self._waiting or not self._has_room():
            self._waiting.append(chunk)
        else:
            self._offer(chunk)

    def _offer(self, chunk: Chunk) -> None:
        self._keep(chunk)
        self._unseen += 1
        rng = generator(self.seed, "retention", chunk.serial)
        self._drop(self.retention.offer(chunk.serial, rng))

    def _drop(self, serials: Iterable[int]) -> None:
        for serial in serials:
            if chunk := self.chunks.pop(serial, None):
                self.pool.release(chunk.frames)
            self._entries.pop(serial, None)
            self._sealed_catalogue = None

    def save(self, files: ChunkFiles) -> set[int]:
        """Write the sealed chunks that are not on disk yet. Returns all that are needed there."""
        for serial in sorted(self._entries.keys() - self._on_disk):
            files.write(self.chunks[serial])
        self._on_disk = set(self._entries)
        return set(self._on_disk)

    def state_dict(self) -> dict[str, Any]:
        """Names the chunks that are on disk, and holds the rest itself."""

        def embedded(chunks: Iterable[Chunk]) -> list[torch.Tensor]:
            return [torch.frombuffer(bytearray(c.to_bytes()), dtype=torch.uint8) for c in chunks]

        unsaved = sorted(self._entries.keys() - self._on_disk)
        return {
            "on_disk": torch.tensor(sorted(self._on_disk & self._entries.keys()), dtype=torch.long),
            "sealed": embedded(self.chunks[serial] for serial in unsaved),
            "open": embedded(self._open.values()),
            "ends": embedded(self._ends.values()),
            "waiting": embedded(self._waiting),
            "unseen": self._unseen,
            "episodes": dict(self._episodes),
            "counters": (self._next_serial, self._next_episode),
            "retention": self.retention.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any], files: ChunkFiles | None = None) -> None:
        def embedded(key: str) -> list[Chunk]:
            return [Chunk.from_bytes(t.numpy().tobytes(), "in the checkpoint") for t in state[key]]

        stored = _read(files, state["on_disk"].tolist())
        self._on_disk = {chunk.serial for chunk in stored}
        sealed, still_open = stored + embedded("sealed"), embedded("open")
        present = {chunk.serial for chunk in sealed + still_open}
        for chunk in sealed + still_open:
            chunk.previous = chunk.previous if chunk.previous in present else NO_CHUNK
        for chunk in sealed:
            self._keep(self._share_frames(chunk))
        self._ends = {chunk.origin.lane: chunk for chunk in embedded("ends")}
        self._waiting = deque(map(self._share_frames, embedded("waiting")))
        self._unseen = state["unseen"]
        for chunk in still_open:
            spare = np.zeros(self.retention.chunk_length - len(chunk), self.row_dtype)
            chunk.rows = np.concatenate([chunk.rows, spare])
            self._track_open(self._share_frames(chunk))
        self._episodes = dict(state["episodes"])
        self._next_serial, self._next_episode = state["counters"]
        self.retention.load_state_dict(state["retention"])

    def _share_frames(self, chunk: Chunk) -> Chunk:
        chunk.frames = [self.pool.hold(frame) for frame in chunk.frames]
        return chunk


def _entry(chunk: Chunk) -> tuple[int, ...]:
    rewarded = int(np.count_nonzero(chunk.rows["reward"]))
    is_linked, is_generated = chunk.previous != NO_CHUNK, chunk.serial < NO_CHUNK
    return (chunk.serial, len(chunk), rewarded, is_linked, is_generated, *chunk.origin)


def _read(files: ChunkFiles | None, serials: list[int]) -> list[Chunk]:
    """A file that is damaged or missing costs its own rows, and is left where it is."""
    if not serials:
        return []
    if files is None:
        raise InputError("This checkpoint's replay is in its run folder. Add a RunRecorder.")
    chunks, faults = [], []
    for serial in serials:
        try:
            chunks.append(files.read(serial))
        except NewerFormat:
            raise
        except InputError as fault:
            faults.append(str(fault))
    if not files.folder.is_dir():
        raise InputError(
            f"The replay folder {files.folder} is missing. Restore it, or go on without "
            "it by giving --ckpt_path and a new --run_dir."
        )
    if faults:
        warnings.warn(
            f"{' '.join(faults[:MOST_NAMED])} Going on without the rows of {len(faults)} of "
            f"{len(serials)} replay files.",
            stacklevel=1,
        )
    return chunks
