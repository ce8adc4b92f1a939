"""A chunk is a run of consecutive rows from one environment, and one file on disk."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from dreamer_lit.datamodules.replay.frames import distinct_frames

from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.versions import FORMAT_VERSION, NewerFormat, check_version

NO_CHUNK = -1


class Origin(NamedTuple):
    """Where a chunk's rows came from. No network sees any of this."""

    lane: int
    task: int
    phase: int
    prefill: bool


def row_dtype(action_size: int) -> np.dtype:
    return np.dtype(
        [
            ("action", "<f4", (action_size,)),
            ("reward", "<f4"),
            ("episode", "<i8"),
            ("first", "?"),
            ("terminal", "?"),
        ]
    )


@dataclass
class Chunk:
    serial: int
    origin: Origin
    rows: np.ndarray  # of `row_dtype`; only the first len(frames) are filled
    frames: list[bytes] = field(default_factory=list)
    previous: int = NO_CHUNK  # the chunk that this one continues
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # a source's own; never stored

    def __len__(self) -> int:
        return len(self.frames)

    def to_bytes(self) -> bytes:
        distinct, index = distinct_frames(self.frames)
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            format_version=FORMAT_VERSION,
            header=np.array([self.serial, self.previous, *self.origin], np.int64),
            rows=self.rows[: len(self)],
            frame_index=np.array(index, np.int32),
            frame_ends=np.cumsum([len(frame) for frame in distinct], dtype=np.int64),
            frames=np.frombuffer(b"".join(distinct), np.uint8),
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, source: object) -> "Chunk":
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
                check_version(int(arrays["format_version"]), source)
                serial, previous, lane, task, phase, prefill = arrays["header"].tolist()
                content, ends = arrays["frames"].tobytes(), arrays["frame_ends"].tolist()
                distinct = [content[a:b] for a, b in zip([0, *ends], ends, strict=False)]
                frames = [distinct[i] for i in arrays["frame_index"]]
                origin = Origin(lane, task, phase, bool(prefill))
                return cls(serial, origin, arrays["rows"], frames, previous)
        except NewerFormat:
            raise
        except Exception:  # zipfile and NumPy fail in a dozen ways
            raise InputError(f"The replay file {source} is damaged.") from None


class ChunkFiles:
    """A folder of sealed chunks. Each is written once, so a save costs only what is new."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writes = True  # under DDP, only on the first rank

    def path(self, serial: int) -> Path:
        return self.folder / f"{serial:08d}.npz"

    def write(self, chunk: Chunk) -> None:
        if not self.writes:
            return
        if os.path.lexists(path := self.path(chunk.serial)) and not self._is_chunk(chunk.serial):
            raise InputError(f"{path} was not written by dreamer-lit. Move it.")
        write_atomically(path, chunk.to_bytes())

    def read(self, serial: int) -> Chunk:
        path = self.path(serial)
        if not path.is_file():
            raise InputError(f"The replay file {path} is missing.")
        if (chunk := Chunk.from_bytes(path.read_bytes(), path)).serial != serial:
            raise InputError(f"The replay file {path} holds another file's rows.")
        return chunk

    def strays(self, needed: set[int]) -> set[int]:
        """The chunks in the folder other than these. A file that is no chunk is not ours."""
        named = {int(path.stem) for path in self.folder.glob("*.npz") if path.stem.isdecimal()}
        return set(filter(self._is_chunk, named - needed))

    def _is_chunk(self, serial: int) -> bool:
        try:
            return self.read(serial).serial == serial
        except InputError:
            return False
