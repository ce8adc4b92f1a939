"""Holds each distinct frame once, large ones compressed without loss."""

import zlib
from collections.abc import Iterable

COMPRESS_ABOVE = 1024  # bytes; smaller frames gain less than it costs
OVERHEAD = 170  # bytes that Python spends on one distinct frame beside its content


def distinct_frames(frames: Iterable[bytes]) -> tuple[list[bytes], list[int]]:
    """Each frame once, and every given frame's place among them."""
    places: dict[bytes, int] = {}
    index = [places.setdefault(frame, len(places)) for frame in frames]
    return list(places), index


class FramePool:
    def __init__(self, frame_bytes: int) -> None:
        self.compresses = frame_bytes > COMPRESS_ABOVE
        self._held: dict[bytes, list] = {}  # content to [the shared object, its users]
        self.bytes = 0

    def __len__(self) -> int:
        return len(self._held)

    def encode(self, frame: bytes, effort: int = 3) -> bytes:
        return zlib.compress(frame, effort) if self.compresses else frame

    def decode(self, stored: bytes) -> bytes:
        return zlib.decompress(stored) if self.compresses else stored

    def hold(self, stored: bytes) -> bytes:
        """The one shared copy of an encoded frame."""
        entry = self._held.get(stored)
        if entry is None:
            entry = self._held[stored] = [stored, 0]
            self.bytes += len(stored) + OVERHEAD
        entry[1] += 1
        return entry[0]

    def release(self, frames: Iterable[bytes]) -> None:
        for stored in frames:
            entry = self._held[stored]
            entry[1] -= 1
            if not entry[1]:
                del self._held[stored]
                self.bytes -= len(stored) + OVERHEAD
