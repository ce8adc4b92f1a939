"""One running environment, as agents and the replay see it."""

import math
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from dreamer_lit.datamodules.settings import Images
from dreamer_lit.datamodules.suites import minigrid
from dreamer_lit.datamodules.tasks import Task

from dreamer_lit.errors import InputError
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter

MAX_REWARD = float(np.finfo(np.float32).max)


class Step(NamedTuple):
    frame: bytes
    reward: float  # unscaled, summed over the action's repeats
    terminal: bool
    done: bool  # terminal or truncated


class Environment:
    """A task's environment that takes action vectors and gives packed frames."""

    def __init__(
        self,
        task: Task,
        images: Images = Images(),
        trained_on: ObservationAdapter | None = None,
        **extra: Any,
    ) -> None:
        self.task = task
        try:
            self.env: gymnasium.Env = task.make(**extra)
            self.observations = _route(self.env, images, trained_on)
            self.actions = ActionAdapter.from_space(self.env.action_space)
        except (InputError, SystemExit) as error:
            raise self._blame(error) from None
        except Exception as error:
            raise self._blame(f"it could not be made: {type(error).__name__}: {error}") from error

    def reset(self, seed: int) -> bytes:
        try:
            return self.observations.pack(self.env.reset(seed=seed)[0], exact=True)
        except (InputError, SystemExit) as error:
            raise self._blame(error) from None

    def step(self, action: np.ndarray) -> Step:
        try:
            observation, paid, terminated, truncated, _ = self.env.step(self.actions.to_env(action))
            reward = float(paid)
            if not abs(reward * self.task.reward_scale) <= MAX_REWARD:
                raise InputError(f"its reward is {'NaN' if math.isnan(reward) else 'infinite'}.")
            frame = self.observations.pack(observation, exact=True)
        except (InputError, SystemExit) as error:
            raise self._blame(error) from None
        return Step(frame, reward, terminated, terminated or truncated)

    def close(self) -> None:
        self.env.close()

    def _blame(self, cause: object) -> InputError:
        exited = "it exited: " if isinstance(cause, SystemExit) else ""
        return InputError(f"Task {self.task.name!r}: {exited}{cause}")


def _route(
    env: gymnasium.Env, images: Images, trained_on: ObservationAdapter | None
) -> ObservationAdapter:
    given = (env.observation_space, images.image_size, images.minigrid_pixels)
    cells = minigrid.cell_layouts(env)
    if trained_on is not None and cells:
        # Format 1 routed by the declared space alone, and its agents know no other view.
        declared = ObservationAdapter.from_space(*given)
        if declared.matches(trained_on):
            return declared
    return ObservationAdapter.from_space(*given, cells)
