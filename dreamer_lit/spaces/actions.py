"""Actions as flat float vectors: joined one-hots when discrete, [-1, 1] when continuous."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from dreamer_lit.errors import InputError

MAX_CHOICES = 4096


@dataclass(frozen=True)
class ActionAdapter:
    """Maps an agent's action vector into an environment's space. Holds primitives only."""

    kind: Literal["single", "multiple", "continuous"]
    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]  # a component each, inclusive
    high: tuple[float, ...]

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
        else:
            raise InputError(
                f"the action space {space} is not supported. "
                "Use Discrete, MultiDiscrete, MultiBinary or Box."
            )
        bounds = (tuple(np.ravel(bound).tolist()) for bound in (low, high))
        adapter = cls(kind, tuple(space.shape or ()), str(space.dtype), *bounds)
        if adapter.discrete and adapter.size > MAX_CHOICES:
            raise InputError(
                f"the action space {space} has more than {MAX_CHOICES} choices. Use a float Box."
            )
        return adapter

    @property
    def discrete(self) -> bool:
        return self.kind != "continuous"

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """How many values each discrete component has."""
        return tuple(int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True))

    @cached_property
    def size(self) -> int:
        return sum(self.choices) if self.discrete else len(self.low)

    def to_env(self, action: np.ndarray) -> Any:
        """One action vector [A] as a member of the environment's space."""
        if self.kind == "single":
            return int(self.low[0]) + int(action.argmax())
        low, high = np.array(self.low), np.array(self.high)
        if self.kind == "multiple":
            parts = np.split(action, np.cumsum(self.choices)[:-1])
            value = low + [part.argmax() for part in parts]
        else:
            # An open side lies 2 beyond the closed one; two open sides are -1 and 1.
            start = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
            end = np.where(np.isfinite(high), high, start + 2)
            share = (action.astype(np.float64).clip(-1, 1) + 1) / 2
            value = (start * (1 - share) + end * share).clip(low, high)
        return value.astype(self.dtype).reshape(self.shape)

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform action vectors [count, A]."""
        if not self.discrete:
            return rng.uniform(-1, 1, (count, self.size)).astype(np.float32)
        parts = [np.arange(n) == rng.integers(n, size=(count, 1)) for n in self.choices]
        return np.concatenate(parts, -1, dtype=np.float32)

    def describe(self) -> str:
        if self.discrete:
            return f"discrete, {' x '.join(map(str, self.choices))} choices from {list(self.low)}"
        return f"continuous, from {list(self.low)} to {list(self.high)}"
