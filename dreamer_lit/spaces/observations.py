"""Raw observations as compact frames, and frames as tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from dreamer_lit.batch import Frames
from dreamer_lit.errors import InputError
from dreamer_lit.spaces.fields import (
    Field,
    Kind,
    Layout,
    Path,
    is_text,
    leaves,
    minigrid_field,
    path_name,
    route,
)
from dreamer_lit.spaces.images import TILE


@dataclass(frozen=True)
class ObservationAdapter:
    """Packs an observation into the bytes of one frame: at most an image, symbols and a vector.

    Images are joined by channel, and the other kinds end to end.
    """

    fields: tuple[Field, ...]
    image_size: int = 64
    left_out: tuple[str, ...] = ()

    @classmethod
    def from_space(
        cls,
        space: spaces.Space,
        image_size: int = 64,
        minigrid_pixels: bool = False,
        cells: Mapping[tuple[int, ...], Layout] | None = None,
    ) -> "ObservationAdapter":
        """`cells` has the shapes in which a MiniGrid shows coded cells, if its builder knows."""
        parts = dict(leaves(space))
        if cells is None:
            cells = {parts["image",].shape or (): "minigrid"} if _is_like_minigrid(parts) else {}

        def field(path: Path, part: spaces.Space) -> Field:
            shape = tuple(int(side) for side in part.shape or ())
            if isinstance(part, spaces.Box) and shape[-3:] in cells and part.high.max() == 255:
                return minigrid_field(path, shape, cells[shape[-3:]], minigrid_pixels)
            return route(path, part)

        left_out = [path for path, part in parts.items() if is_text(part)]
        fields = tuple(field(path, part) for path, part in parts.items() if path not in left_out)
        if _has_minigrids_keys(parts) and fields[-1].shows_cells:
            # The papers' agents see the partial view alone; a compass would ease the tasks.
            return cls(fields[-1:], image_size, ("direction", "mission"))
        if not fields:
            raise InputError(f"the observation space {space} holds no numbers to learn from.")
        return cls(fields, image_size, tuple(map(path_name, left_out)))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "ObservationAdapter":
        fields = tuple(Field(**field) for field in saved["fields"])
        return cls(fields, saved["image_size"], saved["left_out"])

    @cached_property
    def _by_kind(self) -> dict[Kind, list[Field]]:
        kinds = sorted({field.kind for field in self.fields})
        return {kind: [field for field in self.fields if field.kind == kind] for kind in kinds}

    def width(self, kind: Kind) -> int:
        """Image channels, or the number of symbols or of vector elements; 0 when absent."""
        return sum(field.width for field in self._by_kind.get(kind, ()))

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """How many values each symbol can take."""
        return tuple(n for field in self._by_kind.get("symbols", ()) for n in field.classes)

    @cached_property
    def frame_dtype(self) -> np.dtype:
        symbol_type = np.uint8 if max(self.classes, default=0) <= 256 else np.int32
        parts = {
            "image": (np.uint8, (self.image_size, self.image_size, self.width("image"))),
            "symbols": (symbol_type, (self.width("symbols"),)),
            "vector": (np.float32, (self.width("vector"),)),
        }
        return np.dtype([(kind, *parts[kind]) for kind in self._by_kind])

    def pack(self, observation: Any, exact: bool = False) -> bytes:
        """Unless `exact`, an image of any size is taken, since a chain's tasks may differ in it."""
        return self.join([field.read(observation, self.image_size, exact) for field in self.fields])

    def join(self, values: Sequence[np.ndarray]) -> bytes:
        """A frame from each field's value."""
        frame = b""
        for dtype, places in self._layout:
            parts = [values[place] for place in places]
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts, -1)
            frame += joined.astype(dtype, copy=False).tobytes()
        return frame

    @cached_property
    def _layout(self) -> list[tuple[np.dtype, list[int]]]:
        """Each kind's type, and the places of its fields."""
        return [
            (self.frame_dtype[kind].base, [i for i, x in enumerate(self.fields) if x.kind == kind])
            for kind in self._by_kind
        ]

    def unpack(self, frames: Sequence[bytes]) -> Frames:
        records = np.frombuffer(b"".join(frames), self.frame_dtype)
        return {kind: torch.from_numpy(records[kind].copy()) for kind in self._by_kind}

    def repack(self, frames: Frames) -> list[bytes]:
        """The inverse of `unpack`."""
        records = np.empty(len(next(iter(frames.values()))), self.frame_dtype)
        for kind in self._by_kind:
            records[kind] = frames[kind].numpy()
        return [record.tobytes() for record in records]

    def matches(self, other: "ObservationAdapter") -> bool:
        """Whether one agent can read both. Images may differ in height and width."""
        ours, theirs = ([field.essentials for field in x.fields] for x in (self, other))
        return self.image_size == other.image_size and ours == theirs

    @property
    def has_mask(self) -> bool:
        return self.fields[-1].layout == "mask"

    def allowed(self, frames: Frames) -> Tensor | None:
        """[..., A] bool: the parts of an action that these frames allow; None if all always are."""
        return frames["symbols"][..., -self.fields[-1].width :].bool() if self.has_mask else None

    def describe(self) -> str:
        notes = [f"{field.name} {field.shape} as {self._route(field)}" for field in self.fields]
        if self.left_out:
            notes.append(f"left out: {', '.join(self.left_out)}")
        return "; ".join(notes)

    def _route(self, field: Field) -> str:
        if field.layout == "words":
            return "words"
        if field.kind == "symbols":
            return f"symbols ({sum(field.classes)} one-hot values)"
        if field.kind == "vector":
            return "vector"
        sides = field.shape[1:] if field.layout == "channels_first" else field.shape[:2]
        height, width = (side * (TILE if field.shows_cells else 1) for side in sides)
        if height == width == self.image_size:
            return "image"
        return f"image (resized from {height}x{width} to {self.image_size}x{self.image_size})"


def _has_minigrids_keys(parts: dict[Any, spaces.Space]) -> bool:
    return set(parts) == {("direction",), ("image",), ("mission",)} and is_text(parts["mission",])


def _is_like_minigrid(parts: dict[Any, spaces.Space]) -> bool:
    """MiniGrid's own space, with an image too small to be a picture of its view."""
    shape = (parts["image",].shape or ()) if _has_minigrids_keys(parts) else ()
    return len(shape) == 3 and shape[2] == 3 and shape[0] < 3 * TILE
