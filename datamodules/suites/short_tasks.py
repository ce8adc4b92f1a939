"""Tasks of a few steps with a known best return. Each shows one way of failing in silence."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from dreamer_lit.errors import InputError, require_positive


class _Short(gymnasium.Env):
    """Episodes of `length` steps."""

    length = 10
    action_space: spaces.Space = spaces.Discrete(2)

    def show(self) -> np.ndarray:
        raise NotImplementedError

    def pay(self, action: Any) -> float:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.t = 0
        return self.show(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward, self.t = float(self.pay(action)), self.t + 1
        return self.show(), reward, self.t == self.length, False, {}


class Aim(_Short):
    """A step pays more the nearer its action is to `edge`, up to 1, and -1 beyond it. Best 10."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Box(-1, 1, (1,))

    def __init__(self, edge: float = 0.5) -> None:
        self.edge = edge

    def show(self) -> np.ndarray:
        return np.array([self.t / self.length], np.float32)

    def pay(self, action: np.ndarray) -> float:
        return max(0, 1 + action[0] - self.edge) if action[0] <= self.edge else -1


class Sign(_Short):
    """Element `place` lies above or below `centre`, and naming the side pays. Best 10 prizes."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))

    def __init__(
        self, size: float = 1.0, centre: float = 0.0, place: int = 0, prize: float = 1.0
    ) -> None:
        self.size, self.centre, self.place, self.prize = size, centre, place, prize

    def show(self) -> np.ndarray:
        self.side, seen = int(self.np_random.integers(2)), np.zeros(2, np.float32)
        distance = self.size * self.np_random.uniform(0.5, 1.5)
        seen[self.place] = self.centre + (2 * self.side - 1) * distance
        return seen

    def pay(self, action: int) -> float:
        return self.prize * (action == self.side)


class Cue(_Short):
    """Only the first frame shows a side, which must be named `wait` steps later. Best 1."""

    def __init__(self, wait: int = 5, kind: str = "vector") -> None:
        require_positive(wait=wait)
        kinds: dict[str, spaces.Space] = {
            "vector": spaces.Box(-1, 1, (2,)),
            "symbols": spaces.MultiDiscrete([3, wait + 2]),
            "image": spaces.Box(0, 255, (16, 16, 3), np.uint8),
        }
        if kind not in kinds:
            raise InputError(f"kind must be one of {', '.join(kinds)}, but is {kind!r}.")
        self.length, self.kind, self.observation_space = wait + 1, kind, kinds[kind]

    def show(self) -> np.ndarray:
        if self.t == 0:
            self.side = int(self.np_random.integers(2))
        shown = 0 if self.t else 1 + self.side
        if self.kind == "image":
            picture = np.zeros((16, 16, 3), np.uint8)
            picture[:8, :8, shown], picture[12:, : self.t + 1] = 255 * bool(shown), 255
            return picture
        if self.kind == "symbols":
            return np.array([shown, self.t])
        return np.array([(0, -1, 1)[shown], self.t / self.length], np.float32)

    def pay(self, action: int) -> float:
        return self.t == self.length - 1 and action == self.side


for _kind in (Aim, Sign, Cue):
    gymnasium.register(f"Optimum-{_kind.__name__}-v0", f"{__name__}:{_kind.__name__}")
