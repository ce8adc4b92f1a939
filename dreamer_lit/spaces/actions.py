"""Actions as flat float vectors: the discrete components' one-hots, then the rest in [-1, 1]."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from dreamer_lit.errors import InputError

MAX_CHOICES = 4096


@dataclass(frozen=True)
class ActionAdapter:
    """Maps an agent's action vector into an environment's space. Holds primitives only."""

    kind: Literal["single", "multiple", "continuous", "dict", "tuple"]
    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]  # a component each, inclusive
    high: tuple[float, ...]
    keys: tuple[str | int, ...] = ()  # of a Dict's or Tuple's parts
    parts: tuple["ActionAdapter", ...] = ()

    @classmethod
    def from_space(cls, space: spaces.Space) -> "ActionAdapter":
        kind: Literal["single", "multiple", "continuous"] = "multiple"
        low: Any
        high: Any
        if isinstance(space, spaces.Discrete):
            kind, low, high = "single", space.start, space.start + space.n - 1
        elif isinstance(space, spaces.MultiDiscrete):
            low, high = space.start, space.start + space.nvec - 1
        elif isinstance(space, spaces.MultiBinary):
            low, high = np.zeros(space.shape, int), np.ones(space.shape, int)
        elif isinstance(space, spaces.Box):
            low, high = space.low, space.high
            kind = "continuous" if np.issubdtype(space.dtype, np.floating) else "multiple"
        elif isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
            is_dict = isinstance(space, spaces.Dict)
            keys: Any = sorted(space.spaces, key=str) if is_dict else range(len(space))
            parts = tuple(cls.from_space(space[key]) for key in keys)
            return cls("dict" if is_dict else "tuple", (), "", (), (), tuple(keys), parts)
        else:
            raise InputError(
                f"the action space {space} is not supported. Use Discrete, MultiDiscrete, "
                "MultiBinary, Box, or a Dict or Tuple of those."
            )
        bounds = (tuple(np.ravel(bound).tolist()) for bound in (low, high))
        adapter = cls(kind, tuple(space.shape or ()), str(space.dtype), *bounds)
        if adapter.discrete and adapter.size > MAX_CHOICES:
            raise InputError(
                f"the action space {space} has more than {MAX_CHOICES} choices. Use a float Box."
            )
        return adapter

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "ActionAdapter":
        parts: Any = tuple(map(cls.from_dict, saved.get("parts", ())))
        return cls(**saved | {"parts": parts})

    @property
    def discrete(self) -> bool:
        return not self.continuous

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """How many values each discrete component has."""
        if self.kind == "continuous":
            return ()
        own = (int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True))
        return (*own, *(n for part in self.parts for n in part.choices))

    @cached_property
    def continuous(self) -> int:
        """How many continuous components there are."""
        own = len(self.low) if self.kind == "continuous" else 0
        return own + sum(part.continuous for part in self.parts)

    @cached_property
    def size(self) -> int:
        return sum(self.choices) + self.continuous

    @cached_property
    def components(self) -> list[slice]:
        """Where each discrete component's one-hot lies."""
        return [slice(*ends) for ends in pairwise(accumulate(self.choices, initial=0))]

    @cached_property
    def part_places(self) -> list[list[int]]:
        """Where each part's own vector lies."""
        discrete, continuous = iter(range(self.size)), iter(range(sum(self.choices), self.size))
        return [
            [*islice(discrete, sum(part.choices)), *islice(continuous, part.continuous)]
            for part in self.parts
        ]

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """What -1 and 1 stand for. An open side lies 2 beyond the closed one; two are -1 and 1."""
        low, high = np.array(self.low), np.array(self.high)
        start = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
        return start, np.where(np.isfinite(high), high, start + 2)

    def nest(self, values: Iterable[Any]) -> Any:
        """One value for each part, as a Dict's or a Tuple's member."""
        return dict(zip(self.keys, values, strict=True)) if self.kind == "dict" else tuple(values)

    def to_env(self, action: np.ndarray) -> Any:
        """One action vector [A] as a member of the environment's space."""
        if self.parts:
            pairs = zip(self.parts, self.part_places, strict=True)
            return self.nest(part.to_env(action[places]) for part, places in pairs)
        if self.kind == "single":
            return int(self.low[0]) + int(action.argmax())
        if self.kind == "multiple":
            value = np.add(self.low, [action[place].argmax() for place in self.components])
        else:
            (start, end), share = self.bounds, (action.astype(np.float64).clip(-1, 1) + 1) / 2
            value = (start * (1 - share) + end * share).clip(self.low, self.high)
        return value.astype(self.dtype).reshape(self.shape)

    def read_mask(self, given: Any) -> np.ndarray:
        """[A] bool, from a mask in the form that the space's `sample` takes, or a flat one."""
        allowed = np.ones(self.size, bool)
        if given is None:
            return allowed
        if self.parts and isinstance(given, dict | tuple):
            masks = given if isinstance(given, dict) else dict(enumerate(given))
            if strays := masks.keys() - set(self.keys):
                raise InputError(
                    f"its action mask has the key {strays.pop()!r}, which no action has."
                )
            for key, part, places in zip(self.keys, self.parts, self.part_places, strict=True):
                allowed[places] = part.read_mask(masks.get(key))
            return allowed
        flat = np.concatenate(
            [np.ravel(part) for part in (given if _is_ragged(given) else [given])]
        )
        if len(flat) != sum(self.choices) or not ((flat == 0) | (flat == 1)).all():
            raise InputError(
                f"its action mask must hold a 0 or 1 for each of {sum(self.choices)} choices, "
                f"but is {given!r:.80}."
            )
        allowed[: len(flat)] = flat
        return allowed

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform action vectors [count, A]."""
        parts = [np.arange(n) == rng.integers(n, size=(count, 1)) for n in self.choices]
        rest = rng.uniform(-1, 1, (count, self.continuous))
        return np.concatenate([*parts, rest], -1, dtype=np.float32)

    def describe(self) -> str:
        if self.parts:
            pairs = zip(self.keys, self.parts, strict=True)
            return f"{{{'; '.join(f'{key}: {part.describe()}' for key, part in pairs)}}}"
        if self.discrete:
            return f"discrete, {' x '.join(map(str, self.choices))} choices from {list(self.low)}"
        return f"continuous, from {list(self.low)} to {list(self.high)}"


def _is_ragged(mask: Any) -> bool:
    return isinstance(mask, list | tuple) and len(mask) > 0
