"""One running environment, as agents and the replay see it."""

import math
import random
import traceback
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from dreamer_lit.datamodules.decisions import mask_in
from dreamer_lit.datamodules.layers import is_known_to_be_stateless, tell_run_steps
from dreamer_lit.datamodules.masks import mask_source
from dreamer_lit.datamodules.settings import Images
from dreamer_lit.datamodules.suites import minigrid
from dreamer_lit.datamodules.tasks import Task

from dreamer_lit.errors import InputError
from dreamer_lit.spaces import ActionAdapter, ChainSpaces, ObservationAdapter, TaskSpaces, View

MAX_REWARD = float(np.finfo(np.float32).max)
STEPS_TO_FIND_A_MASK = 8
_FAILURES = (Exception, SystemExit)

_made: set[str] = set()  # the tasks that this process has made


class Step(NamedTuple):
    frame: bytes
    reward: float  # unscaled, summed over the action's repeats
    terminal: bool
    done: bool  # terminal or truncated
    action: np.ndarray  # as taken, within the task's mask
    success: bool | None = None  # of its episode, if that ends here; None if the task has not said


class Environment:
    """A task's environment that takes action vectors and gives packed frames.

    Without a `view`, it has the task's own spaces, and reads neither masks nor missions.
    """

    def __init__(
        self,
        task: Task,
        images: Images = Images(),
        view: View | None = None,
        as_declared: bool = False,
        **extra: Any,
    ) -> None:
        self.task, self.images = task, images
        self.as_declared = view.own.as_declared if view else as_declared
        try:
            self.env = task.make(self.as_declared, **extra)
            self.view = view or ChainSpaces.join([self.declared()]).views[0]
        except _FAILURES as error:
            hint = " An earlier instance could; with data.workers, each can have its own process."
            doing = "it could not be made:"
            raise self._blame(error, doing, hint * (repr(task) in _made)) from error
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
        except _FAILURES as error:
            raise self._blame(error, "reset raised") from error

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
        except _FAILURES as error:
            raise self._blame(error, "step raised") from error
        return Step(frame, reward, terminated, terminated or truncated, action, self.env.succeeded)

    def follow(self, run_steps: int) -> bool:
        """Tell it the run's step count. Returns whether it listens."""
        try:
            return tell_run_steps(self.env, run_steps)
        except _FAILURES as error:
            raise self._blame(error, "set_run_steps raised") from error

    def declared(self, trained_on: ObservationAdapter | None = None) -> TaskSpaces:
        """What is known of it without playing."""
        given = (self.env.observation_space, self.images.image_size, self.images.minigrid_pixels)
        cells, observations = minigrid.cell_layouts(self.env), None
        if trained_on is not None and cells:
            # Format 1 routed by the declared space alone, and its agents know no other view.
            observations = ObservationAdapter.from_space(*given)
        if not (observations and trained_on and observations.matches(trained_on)):
            observations = ObservationAdapter.from_space(*given, cells)
        is_a_suites = self.task.suite == "minatar" and not self.task.wrappers
        stateless = is_a_suites or is_known_to_be_stateless(self.env)
        return TaskSpaces(
            self.task.name,
            observations,
            ActionAdapter.from_space(self.env.action_space, self.as_declared),
            gives_masks=None,
            mask_in=mask_source(self.env),
            stateless=stateless if self.task.stateless is None else self.task.stateless,
            as_declared=self.as_declared,
        )

    def survey(self, trained_on: ObservationAdapter | None = None) -> TaskSpaces:
        """Its spaces, and what only playing shows: whether it has masks, and which missions."""
        try:
            spaces = self.declared(trained_on)
            has_missions = "mission" in spaces.observations.left_out
            missions = minigrid.missions(self.env) if has_missions else ()
            return replace(spaces, gives_masks=self._gives_masks(), missions=missions)
        except _FAILURES as error:
            raise self._blame(error, "its first episode raised") from error

    def close(self) -> None:
        try:
            self.env.close()
        except _FAILURES as error:  # what it has played stands
            warnings.warn(str(self._blame(error, "close raised")), stacklevel=1)

    def _frame(self, observation: Any, info: Any) -> bytes:
        mask, own = mask_in(info), self.view.own
        if mask is not None and own.gives_masks is False and own.actions.choices:
            raise InputError("it gave its first action_mask late. Give one from `reset` on.")
        if self._has_mask:
            self._allowed = self.view.allowed(mask)
        return self.view.pack(observation, self._allowed, exact=True)

    def _seed_globals(self) -> None:
        """What it draws from the global generators must not depend on where it runs."""
        if self._may_use_globals:
            np.random.seed(seed := (self._seed * 1_000_003 + self._steps) % 2**32)
            random.seed(seed)

    def _gives_masks(self) -> bool:
        if not self.actions.choices:
            return False
        self._seed_globals()
        _, info = self.env.reset(seed=0)
        for action in self.actions.random(STEPS_TO_FIND_A_MASK, np.random.default_rng(0)):
            if mask_in(info) is not None:
                break
            *_, terminated, truncated, info = self.env.step(self.view.to_env(action))
            if terminated or truncated:
                break
        return mask_in(info) is not None

    def _blame(self, error: BaseException, doing: str, hint: str = "") -> InputError:
        """One line: the task, the cause, and where in the environment's code it arose."""
        cause = f"it exited: {error}" if isinstance(error, SystemExit) else str(error)
        if not isinstance(error, InputError | SystemExit):
            place = traceback.extract_tb(error.__traceback__)[-1]
            if isinstance(error, TypeError) and "reset() got an unexpected" in cause:
                hint = " Gymnasium asks for reset(self, *, seed=None, options=None)."
            cause = (
                f"{doing} {type(error).__name__}: {cause} "
                f"({place.filename}, line {place.lineno}).{hint}"
            )
        return InputError(f"Task {self.task.name!r}: {cause}")
