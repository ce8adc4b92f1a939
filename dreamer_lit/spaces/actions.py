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
# Stand-ins for infinity start at the largest int32. MuJoCo's is 1e10.
NO_LIMIT = 2e9
FREE = 2  # in the mask of a MultiBinary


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
    order: tuple[int, ...] = ()  # of the parts in a flat mask, if the Dict's keys are not sorted

    @classmethod
    def from_space(cls, space: spaces.Space, as_declared: bool = False) -> "ActionAdapter":
        """See `TaskSpaces` for `as_declared`."""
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
            if kind == "continuous" and not as_declared:
                low, high = -_opened(-low, -high, space.dtype), _opened(high, low, space.dtype)
        elif isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
            is_dict = isinstance(space, spaces.Dict)
            keys: Any = sorted(space.spaces, key=str) if is_dict else range(len(space))
            parts = tuple(cls.from_space(space[key], as_declared) for key in keys)
            is_unsorted = is_dict and list(space.spaces) != keys and not as_declared
            order = tuple(map(keys.index, space.spaces)) if is_unsorted else ()
            return cls("dict" if is_dict else "tuple", (), "", (), (), tuple(keys), parts, order)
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

    def from_env(self, action: Any) -> np.ndarray:
        """The inverse of `to_env`. A continuous action beyond its range is clipped."""
        vector = np.zeros(self.size, np.float32)
        for key, part, places in zip(self.keys, self.parts, self.part_places, strict=True):
            vector[places] = part.from_env(action[key])
        if self.parts:
            return vector
        value = np.ravel(action).astype(np.float64)
        if self.kind == "continuous" and np.isfinite(value).all():
            start, end = self.bounds
            vector[:] = (2 * (value - start) / np.maximum(end - start, 1e-300) - 1).clip(-1, 1)
        elif self.discrete and ((self.low <= value) & (value <= self.high)).all():
            vector[[place.start for place in self.components] + (value - self.low).astype(int)] = 1
        else:
            raise InputError(f"the action {action} is not in the task's space.")
        return vector

    @cached_property
    def _leaves(self) -> list[tuple["ActionAdapter", np.ndarray]]:
        """Each innermost part and where its vector lies, in the order of `spaces.flatten`."""
        if not self.parts:
            return [(self, np.arange(self.size))]
        return [
            (leaf, np.array(self.part_places[index], int)[places])
            for index in self.order or range(len(self.parts))
            for leaf, places in self.parts[index]._leaves
        ]

    @cached_property
    def mask_places(self) -> list[int]:
        """Where each entry of a flat mask lies in an action vector."""
        return [int(at) for leaf, places in self._leaves if leaf.choices for at in places]

    @property
    def _is_switches(self) -> bool:
        return self.kind == "multiple" and self.dtype == "int8" and set(self.choices) == {2}

    def read_mask(self, given: Any) -> np.ndarray:
        """[A] bool, from a mask in the form that the space's `sample` takes, or a flat one."""
        allowed = np.ones(self.size, bool)
        if given is None or not self.choices:
            return allowed
        if self.kind == "tuple" and _is_nested(given) and len(given) == len(self.parts):
            given = dict(enumerate(given))
        if self.parts and isinstance(given, dict):
            if strays := given.keys() - set(self.keys):
                raise InputError(
                    f"its action mask has the key {strays.pop()!r}, which no action has."
                )
            for key, part, places in zip(self.keys, self.parts, self.part_places, strict=True):
                allowed[places] = part.read_mask(given.get(key))
            return allowed
        flat = _flat(given)
        if len(flat) == sum(self.choices) and ((flat == 0) | (flat == 1)).all():
            allowed[self.mask_places] = flat
            return allowed
        if self._is_switches and len(flat) == len(self.low) and np.isin(flat, (0, 1, FREE)).all():
            return np.stack([flat != 1, flat != 0], -1).ravel()
        widths = [len(leaf.low) if leaf._is_switches else leaf.size for leaf, _ in self._leaves]
        if self.parts and len(flat) == sum(widths):  # as long as a flattened action
            masks = np.split(flat, np.cumsum(widths)[:-1])
            for (leaf, own), mask in zip(self._leaves, masks, strict=True):
                allowed[own] = leaf.read_mask(mask)
            return allowed
        raise InputError(
            f"its action mask must hold a 0 or 1 for each of {sum(self.choices)} choices, "
            f"but is {given!r:.80}."
        )

    def permits(self, action: Any, allowed: np.ndarray) -> bool:
        """Whether a member of the environment's space is within a mask [A]."""
        if self.parts:
            parts = zip(self.keys, self.parts, self.part_places, strict=True)
            return all(part.permits(action[key], allowed[places]) for key, part, places in parts)
        chosen = zip(self.components, np.ravel(action) - self.low, strict=False)
        return all(allowed[place][int(choice)] for place, choice in chosen)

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


def _opened(high: np.ndarray, low: np.ndarray, dtype: Any) -> np.ndarray:
    """Infinity for an upper bound that stands for it. A range that is all far out stays."""
    is_huge = high >= min(NO_LIMIT, float(np.finfo(dtype).max))
    return np.where(is_huge & (low < high / 1000), np.inf, high)


def _is_nested(mask: Any) -> bool:
    return isinstance(mask, list | tuple) and not any(map(np.isscalar, mask)) and len(mask) > 0


def _flat(mask: Any) -> np.ndarray:
    return np.concatenate([_flat(part) for part in mask]) if _is_nested(mask) else np.ravel(mask)
