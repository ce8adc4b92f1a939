"""One running environment, as agents and the replay see it."""

import math
import random
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from dreamer_lit.datamodules.settings import Images
from dreamer_lit.datamodules.suites import minigrid
from dreamer_lit.datamodules.tasks import Task

from dreamer_lit.errors import InputError
from dreamer_lit.spaces import ActionAdapter, ChainSpaces, ObservationAdapter, TaskSpaces, View

MAX_REWARD = float(np.finfo(np.float32).max)
MASK = "action_mask"
STEPS_TO_FIND_A_MASK = 8
RESETS_TO_FIND_A_CHANGE, RESETS_TO_LEARN_MISSIONS = 24, 200

_made: set[str] = set()  # the tasks that this process has made


class Step(NamedTuple):
    frame: bytes
    reward: float  # unscaled, summed over the action's repeats
    terminal: bool
    done: bool  # terminal or truncated
    action: np.ndarray  # as taken, within the task's mask


class Environment:
    """A task's environment that takes action vectors and gives packed frames.

    Without a `view`, it has the task's own spaces, and reads neither masks nor missions.
    """

    def __init__(
        self, task: Task, images: Images = Images(), view: View | None = None, **extra: Any
    ) -> None:
        self.task, self.images = task, images
        try:
            self.env: gymnasium.Env = task.make(**extra)
            self.view = view or ChainSpaces.join([self._declared(None)]).views[0]
        except (InputError, SystemExit) as error:
            raise self._blame(error) from None
        except Exception as error:
            hint = ". An earlier instance could; with data.workers, each can have its own process."
            cause = f"{type(error).__name__}: {error}{hint * (repr(task) in _made)}"
            raise self._blame(f"it could not be made: {cause}") from error
        _made.add(repr(task))
        self.observations, self.actions = self.view.observations, self.view.actions
        self._has_mask = self.observations.has_mask
        self._may_use_globals = bool(task.wrappers) or not task.is_known_to_be_separate
        self._seed = self._steps = 0
        self._allowed: np.ndarray | None = None

    def reset(self, seed: int) -> bytes:
        self._seed, self._steps = seed, 0
        try:
            self._seed_globals()
            return self._frame(*self.env.reset(seed=seed))
        except (InputError, SystemExit) as error:
            raise self._blame(error) from None

    def step(self, action: np.ndarray) -> Step:
        self._steps += 1
        try:
            if self._allowed is not None:
                action = self.view.within(action, self._allowed, (self._seed, self._steps))
            self._seed_globals()
            observation, paid, terminated, truncated, info = self.env.step(self.view.to_env(action))
            reward = float(paid)
            if not abs(reward * self.task.reward_scale) <= MAX_REWARD:
                raise InputError(f"its reward is {'NaN' if math.isnan(reward) else 'infinite'}.")
            frame = self._frame(observation, info)
        except (InputError, SystemExit) as error:
            raise self._blame(error) from None
        return Step(frame, reward, terminated, terminated or truncated, action)

    def survey(self, trained_on: ObservationAdapter | None = None) -> TaskSpaces:
        """Its spaces, and what only playing shows: whether it has masks, and which missions."""
        try:
            spaces = self._declared(trained_on)
            missions = self._missions() if "mission" in spaces.observations.left_out else ()
            return replace(spaces, gives_masks=self._gives_masks(), missions=missions)
        except (InputError, SystemExit) as error:
            raise self._blame(error) from None

    def close(self) -> None:
        self.env.close()

    def _frame(self, observation: Any, info: Any) -> bytes:
        mask = _mask_in(info)
        if (
            mask is not None
            and self.view.own.gives_masks is False
            and self.view.own.actions.choices
        ):
            raise InputError(f"it gave its first {MASK} late. Give one from `reset` on.")
        if self._has_mask:
            self._allowed = self.view.allowed(mask)
        return self.view.pack(observation, self._allowed, exact=True)

    def _seed_globals(self) -> None:
        """What it draws from the global generators must not depend on where it runs."""
        if self._may_use_globals:
            np.random.seed(seed := (self._seed * 1_000_003 + self._steps) % 2**32)
            random.seed(seed)

    def _declared(self, trained_on: ObservationAdapter | None) -> TaskSpaces:
        given = (self.env.observation_space, self.images.image_size, self.images.minigrid_pixels)
        cells, observations = minigrid.cell_layouts(self.env), None
        if trained_on is not None and cells:
            # Format 1 routed by the declared space alone, and its agents know no other view.
            observations = ObservationAdapter.from_space(*given)
        if not (observations and trained_on and observations.matches(trained_on)):
            observations = ObservationAdapter.from_space(*given, cells)
        actions = ActionAdapter.from_space(self.env.action_space)
        return TaskSpaces(self.task.name, observations, actions, gives_masks=None)

    def _missions(self) -> tuple[str, ...]:
        if minigrid.cell_layouts(self.env) is None:
            return ()
        found = set()
        for seed in range(RESETS_TO_LEARN_MISSIONS):
            found.add(str(self.env.reset(seed=seed)[0]["mission"]))
            if seed == RESETS_TO_FIND_A_CHANGE and len(found) == 1:
                break
        return tuple(sorted(found))

    def _gives_masks(self) -> bool:
        if not self.actions.choices:
            return False
        self._seed_globals()
        _, info = self.env.reset(seed=0)
        for action in self.actions.random(STEPS_TO_FIND_A_MASK, np.random.default_rng(0)):
            if _mask_in(info) is not None:
                break
            *_, terminated, truncated, info = self.env.step(self.view.to_env(action))
            if terminated or truncated:
                break
        return _mask_in(info) is not None

    def _blame(self, cause: object) -> InputError:
        exited = "it exited: " if isinstance(cause, SystemExit) else ""
        return InputError(f"Task {self.task.name!r}: {exited}{cause}")


def _mask_in(info: Any) -> Any:
    return info.get(MASK) if isinstance(info, dict) else None
