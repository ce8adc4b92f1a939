"""Routing: which leaves of an observation space are images, symbols or vectors."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from dreamer_lit.errors import InputError
from dreamer_lit.spaces.images import (
    DIRECTIONS,
    MINIGRID_CLASSES,
    render_minigrid_view,
    resize_by_area,
)

Kind = Literal["image", "symbols", "vector"]
Layout = Literal["plain", "grey", "channels_first", "minigrid", "whole_minigrid", "words", "mask"]
Path = tuple[str | int, ...]

MIN_IMAGE_SIDE = 16
MAX_IMAGE_CHANNELS = 4
MAX_BOX_CLASSES = 64  # an integer Box with a wider range holds quantities, not symbols
MAX_ONE_HOT_WIDTH = 2**16
MISSION_WORDS = (
    "a after and ball behind blue box door fetch front get go green grey in key left must next "
    "object of on open pick purple put red right the then to up yellow you your"
)


@dataclass(frozen=True)
class Field:
    """One leaf of an observation. Holds primitives only."""

    path: Path
    kind: Kind
    shape: tuple[int, ...]
    layout: Layout = "plain"
    low: tuple[int, ...] = ()  # symbols only: each element's first value and number of values
    classes: tuple[int, ...] = ()
    words: tuple[str, ...] = ()  # a mission's vocabulary; 0 stands for no word

    @property
    def name(self) -> str:
        return path_name(self.path)

    @property
    def width(self) -> int:
        """Channels of an image; elements of anything else."""
        if self.kind != "image":
            return int(np.prod(self.shape))
        if self.layout == "grey":
            return 1
        return self.shape[0 if self.layout == "channels_first" else -1]

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.low), np.array(self.classes, np.uint64)

    @cached_property
    def _byte_limits(self) -> bytes:
        """Each element's highest value, if there are few, and all are bytes that start at 0."""
        fits = not any(self.low) and max(self.classes) <= 256 and len(self.classes) <= 1024
        return bytes(count - 1 for count in self.classes) if fits else b""

    def read(self, observation: Any, image_size: int, exact: bool) -> np.ndarray:
        """This leaf of a raw observation, checked, as [S, S, C] or flat."""
        try:
            for key in self.path:
                observation = observation[key]
        except (KeyError, IndexError, TypeError):
            raise InputError(f"the observation has no key {self.name!r}.") from None
        if self.layout == "words":
            return self._spell(observation)
        try:
            value = np.asarray(observation)
        except ValueError:
            raise InputError(f"{self.name!r} is no array of shape {self.shape}.") from None
        resizable = not exact and self.kind == "image" and value.ndim == len(self.shape)
        if value.shape != self.shape and not resizable:
            raise InputError(
                f"{self.name!r} has shape {value.shape}, but {self.shape} is declared."
            )
        if value.dtype.kind not in "biuf":
            raise InputError(f"{self.name!r} holds {value.dtype.name}, not numbers.")
        if value.dtype.kind == "f" and not (np.abs(value) <= np.finfo(np.float32).max).all():
            raise InputError(f"{self.name!r} holds NaN or an infinite value.")
        if self.kind == "image":
            return resize_by_area(self._channels_last(self._as_bytes(value)), image_size)
        if self.kind == "vector":
            return value.ravel()
        low, classes = self._bounds
        limits = self._byte_limits
        if limits and value.dtype == np.uint8 and _are_symbols(value.tobytes(), limits):
            return value.ravel()
        if value.dtype.kind == "f" and (value % 1).any():
            raise InputError(
                f"{self.name!r} holds fractions ({value.dtype.name}), but its space declares "
                "integers."
            )
        symbols = value.ravel().astype(np.int64) - low
        if np.count_nonzero(symbols.view(np.uint64) >= classes):  # as unsigned, negatives are huge
            raise InputError(f"{self.name!r} holds a value outside its declared range.")
        return symbols

    @property
    def essentials(self) -> "Field":
        """Equal for leaves that one input of an agent can take. Images may differ in size."""
        path = self.path or ("image",) * self.shows_cells  # with or without ImgObsWrapper
        return replace(self, path=path, shape=(self.width,) if self.kind == "image" else self.shape)

    def _spell(self, mission: Any) -> np.ndarray:
        words = words_of(str(mission))
        if len(words) > self.width:
            raise InputError(f"the mission {mission!r} is longer than {self.width} words.")
        if unknown := [word for word in words if word not in self.words]:
            raise InputError(f"the mission {mission!r} has a new word, {unknown[0]!r}.")
        return np.array(
            [1 + self.words.index(word) for word in words] + [0] * (self.width - len(words))
        )

    @property
    def shows_cells(self) -> bool:
        """Whether it is MiniGrid's partial view or whole grid, as three codes for each cell."""
        return self.layout.endswith("minigrid")

    def _as_bytes(self, image: np.ndarray) -> np.ndarray:
        if image.dtype == np.uint8:
            return image
        if image.dtype.kind not in "iu" or image.min() < 0 or image.max() > 255:
            raise InputError(
                f"{self.name!r} holds {image.dtype.name} from {image.min():g} to {image.max():g}, "
                "but its space declares uint8 pixels from 0 to 255. Make the two agree."
            )
        return image.astype(np.uint8)

    def _channels_last(self, image: np.ndarray) -> np.ndarray:
        if self.shows_cells:
            return render_minigrid_view(image, whole=self.layout == "whole_minigrid")
        if self.layout == "grey":
            return image[..., None]
        return image.transpose(1, 2, 0) if self.layout == "channels_first" else image


# A grid world's frames repeat, and NumPy's check costs as much as its step.
@lru_cache(maxsize=4096)
def _are_symbols(values: bytes, limits: bytes) -> bool:
    return bool((np.frombuffer(values, "B") <= np.frombuffer(limits, "B")).all())


def path_name(path: Path) -> str:
    return ".".join(map(str, path)) or "observation"


def leaves(space: spaces.Space, path: Path = ()) -> Iterator[tuple[Path, spaces.Space]]:
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces, key=str):
            yield from leaves(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from leaves(part, (*path, index))
    else:
        yield path, space


def is_text(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Text) or (space.dtype is not None and space.dtype.kind == "U")


def minigrid_field(path: Path, shape: tuple[int, ...], layout: Layout, pixels: bool) -> Field:
    if pixels and len(shape) > 3:
        raise InputError("stacked MiniGrid views cannot be drawn. Set data.minigrid_pixels=false.")
    if pixels:
        return Field(path, "image", shape, layout)
    classes = np.broadcast_to(MINIGRID_CLASSES, shape).copy()
    if layout == "whole_minigrid":
        classes[..., 2] = DIRECTIONS  # the agent's own cell has its direction there
    return _symbols(path, shape, np.zeros(shape), classes, layout)


def words_of(mission: str) -> list[str]:
    return re.findall(r"\w+", mission.lower())


def mission_field(missions: Iterable[str]) -> Field:
    """A symbol for each word, with room for the missions of MiniGrid that a sample has missed."""
    sentences = [words_of(mission) for mission in missions]
    lengths = {len(sentence) for sentence in sentences}
    length = max(lengths) + 2 * (max(lengths) - min(lengths))
    words = tuple(sorted({*MISSION_WORDS.split(), *(w for each in sentences for w in each)}))
    classes = (len(words) + 1,) * length
    return Field(("mission",), "symbols", (length,), "words", (0,) * length, classes, words)


def route(path: Path, space: spaces.Space) -> Field:
    shape = tuple(int(side) for side in space.shape or ())
    if isinstance(space, spaces.Discrete):
        return _symbols(path, shape, space.start, space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return _symbols(path, shape, space.start, space.nvec)
    if isinstance(space, spaces.MultiBinary):
        return _symbols(path, shape, np.zeros(shape), np.full(shape, 2))
    if not isinstance(space, spaces.Box):
        raise InputError(
            f"{path_name(path)!r} is a {type(space).__name__}, which is not supported. Use Box, "
            "Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of those."
        )
    if not np.issubdtype(space.dtype, np.floating):
        classes = space.high.astype(float) - space.low.astype(float) + 1
        if classes.max() <= MAX_BOX_CLASSES and classes.sum() <= MAX_ONE_HOT_WIDTH:
            return _symbols(path, shape, space.low, classes)
        if space.dtype == np.uint8 and space.high.max() == 255 and (layout := _layout(shape)):
            return Field(path, "image", shape, layout)
    return Field(path, "vector", shape)


def _layout(shape: tuple[int, ...]) -> Layout | None:
    if len(shape) == 2 and min(shape) >= MIN_IMAGE_SIDE:
        return "grey"
    if len(shape) == 3 and shape[2] <= MAX_IMAGE_CHANNELS and min(shape[:2]) >= MIN_IMAGE_SIDE:
        return "plain"
    if len(shape) == 3 and shape[0] <= MAX_IMAGE_CHANNELS and min(shape[1:]) >= MIN_IMAGE_SIDE:
        return "channels_first"
    return None


def _symbols(
    path: Path, shape: tuple[int, ...], low: Any, classes: Any, layout: Layout = "plain"
) -> Field:
    if np.sum(classes, dtype=float) > MAX_ONE_HOT_WIDTH:
        raise InputError(
            f"{path_name(path)!r} has more than {MAX_ONE_HOT_WIDTH} symbols. Declare it as a Box."
        )
    low, classes = (tuple(np.ravel(part).astype(int).tolist()) for part in (low, classes))
    return Field(path, "symbols", shape, layout, low, classes)
