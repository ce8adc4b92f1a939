"""Policies for a phase's prefill. They need no model and never touch the actor."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import mul, truediv

import numpy as np

from dreamer_lit.described import Described
from dreamer_lit.errors import InputError
from dreamer_lit.spaces import ActionAdapter

Chooser = Callable[[Sequence[bytes], Sequence[bool]], np.ndarray]
"""From each environment's frame, and whether its episode just began, to actions [N, A]."""


class Explorer(Described, ABC):
    """Who acts during a prefill."""

    @abstractmethod
    def start(self, actions: ActionAdapter, count: int, rng: np.random.Generator) -> Chooser:
        """A chooser for one prefill of `count` environments."""


class UniformExplorer(Explorer):
    """Uniform random actions, as in the papers."""

    def start(self, actions: ActionAdapter, count: int, rng: np.random.Generator) -> Chooser:
        return lambda frames, first: actions.random(count, rng)


class PersistentExplorer(Explorer):
    """Holds each random action for n steps, with odds of 1 / n^2 (Dabney et al., 2021).

    It finds rewards that lie many steps in one direction, where uniform actions only dither.
    """

    LONGEST_HOLD = 100

    def start(self, actions: ActionAdapter, count: int, rng: np.random.Generator) -> Chooser:
        held, left = actions.random(count, rng), np.zeros(count, int)

        def choose(frames: Sequence[bytes], first: Sequence[bool]) -> np.ndarray:
            due = (left == 0) | np.asarray(first)
            held[due] = actions.random(count, rng)[due]
            left[due] = rng.zipf(2, due.sum()).clip(max=self.LONGEST_HOLD)
            left[:] -= 1
            return held.copy()

        return choose


class WeightedExplorer(Explorer):
    """Random actions of a Discrete space, each with its own odds.

    Args:
        odds: One for each action. They need not add up to 1.
    """

    def __init__(self, odds: list[float]) -> None:
        if not np.isfinite(odds).all() or min(odds, default=0) < 0 or not any(odds):
            raise InputError(f"odds must be finite, not negative and not all 0, but are {odds}.")
        self.odds = odds

    def start(self, actions: ActionAdapter, count: int, rng: np.random.Generator) -> Chooser:
        if actions.kind != "single" or actions.size != len(self.odds):
            raise InputError(
                f"WeightedExplorer has {len(self.odds)} odds, so the tasks' actions must be "
                f"Discrete({len(self.odds)}). Give other odds, or use NoveltyExplorer."
            )
        chances = np.divide(self.odds, sum(self.odds))
        return lambda frames, first: rng.multinomial(1, chances, count).astype(np.float32)


class NoveltyExplorer(UniformExplorer):
    """Avoids actions known to lead to frames already seen in this episode, or to do nothing.

    It is uniform for actions other than Discrete, and where frames never repeat.
    """

    def start(self, actions: ActionAdapter, count: int, rng: np.random.Generator) -> Chooser:
        if actions.kind != "single":
            return super().start(actions, count, rng)
        return _NoveltySearch(actions.size, count, rng)


class _NoveltySearch:
    REVISIT_POWER = 3

    def __init__(self, choices: int, count: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.leads_to: dict[int, dict[int, int]] = {}
        self.tried, self.changed = [1] * choices, [1] * choices
        self.visits: list[Counter[int]] = [Counter() for _ in range(count)]
        self.last = [(0, 0)] * count

    def __call__(self, frames: Sequence[bytes], first: Sequence[bool]) -> np.ndarray:
        actions = np.zeros((len(frames), len(self.tried)), np.float32)
        for lane, frame in enumerate(map(hash, frames)):  # hashes: images are too large to keep
            if first[lane]:
                self.visits[lane].clear()
            else:
                self._learn(*self.last[lane], frame)
            self.visits[lane][frame] += 1
            action = self._choose(frame, self.visits[lane])
            self.last[lane] = (frame, action)
            actions[lane, action] = 1
        return actions

    def _learn(self, before: int, action: int, after: int) -> None:
        self.leads_to.setdefault(before, {})[action] = after
        self.tried[action] += 1
        self.changed[action] += before != after

    def _choose(self, frame: int, visits: Counter[int]) -> int:
        change_rate = [*map(truediv, self.changed, self.tried)]
        promise = change_rate.copy()
        for action, after in self.leads_to.get(frame, {}).items():
            promise[action] = (1 + visits[after]) ** -self.REVISIT_POWER
        cumulative = [*accumulate(map(mul, promise, change_rate))]
        return bisect_left(cumulative, self.rng.random() * cumulative[-1])


class DiscoveryExplorer(Explorer):
    """Learns which action, beside which symbol, shows a symbol that is new to the episode.

    So it picks up a key that it faces, and does not drop it. It is for grids of symbols, and
    needs Discrete actions.
    """

    def start(self, actions: ActionAdapter, count: int, rng: np.random.Generator) -> Chooser:
        if actions.kind != "single":
            raise InputError("DiscoveryExplorer needs Discrete actions. Use PersistentExplorer.")
        return _DiscoverySearch(actions.size, count, rng)


class _DiscoverySearch:
    """A cue is one value at one place of a frame's bytes."""

    SHARPNESS, NO_EFFECT, LARGEST_FRAME = 3, 1e-6, 2048

    def __init__(self, choices: int, count: int, rng: np.random.Generator) -> None:
        self.choices, self.rng = choices, rng
        self.leads_to: dict[int, dict[int, int]] = {}
        self.visits: list[Counter[int]] = [Counter() for _ in range(count)]
        self.last: dict[int, tuple[int, np.ndarray, int]] = {}

    def _make_tables(self, size: int) -> None:
        if size > self.LARGEST_FRAME:
            raise InputError(
                f"DiscoveryExplorer takes frames of up to {self.LARGEST_FRAME} bytes, but these "
                f"have {size}. Use NoveltyExplorer."
            )
        self.places = 256 * np.arange(size)
        self.seen = np.zeros((len(self.visits), 256 * size), bool)
        # An action that was never tried beside a cue is taken to be sure of a discovery.
        self.tried, self.found = np.ones((2, 256 * size, self.choices), np.float32)

    def __call__(self, frames: Sequence[bytes], first: Sequence[bool]) -> np.ndarray:
        if not self.last:
            self._make_tables(len(frames[0]))
        actions = np.zeros((len(frames), self.choices), np.float32)
        for lane, packed in enumerate(frames):
            frame, cues = hash(packed), self.places + np.frombuffer(packed, np.uint8)
            if first[lane]:
                self.visits[lane].clear()
                self.seen[lane] = False
            else:
                before, earlier_cues, action = self.last[lane]
                self.leads_to.setdefault(before, {})[action] = frame
                self.tried[earlier_cues, action] += 1
                self.found[earlier_cues, action] += not self.seen[lane, cues].all()
            self.visits[lane][frame] += 1
            self.seen[lane, cues] = True
            action = self._choose(frame, cues, self.visits[lane])
            self.last[lane] = (frame, cues, action)
            actions[lane, action] = 1
        return actions

    def _choose(self, frame: int, cues: np.ndarray, visits: Counter[int]) -> int:
        promise = (self.found[cues] / self.tried[cues]).max(0).astype(float) ** self.SHARPNESS
        for action, after in self.leads_to.get(frame, {}).items():
            revisit = (1 + visits[after]) ** -self.SHARPNESS
            promise[action] *= self.NO_EFFECT if after == frame else revisit
        cumulative = promise.cumsum()
        return int(cumulative.searchsorted(self.rng.random() * cumulative[-1]))
