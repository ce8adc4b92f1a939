"""One running environment, and the check that a chain can share an agent."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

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
        self, task: Task, image_size: int = 64, minigrid_pixels: bool = False, **extra: Any
    ) -> None:
        self.task = task
        self.decisions = 0
        try:
            self.env: gymnasium.Env = task.make(**extra)
            space = self.env.observation_space
            self.observations = ObservationAdapter.from_space(space, image_size, minigrid_pixels)
            self.actions = ActionAdapter.from_space(self.env.action_space)
        except InputError as error:
            raise self._blame(error) from None
        except Exception as error:
            raise self._blame(f"it could not be made: {type(error).__name__}: {error}") from error

    def reset(self, seed: int) -> bytes:
        self.decisions = 0
        try:
            result = self.env.reset(seed=seed)
            if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
                raise InputError("reset must return (observation, info), as Gymnasium asks.")
            return self.observations.pack(result[0], exact=True)
        except InputError as error:
            raise self._blame(error) from None

    def step(self, action: np.ndarray) -> Step:
        total = 0.0
        try:
            for _ in range(self.task.action_repeat):
                result: Any = self.env.step(self.actions.to_env(action))
                if len(result) != 5:
                    raise InputError("step must return five values, as Gymnasium asks.")
                observation, reward, terminated, truncated, _ = result
                total += (
                    reward if type(reward) in (int, float) else np.asarray(reward, float).item()
                )
                if terminated or truncated:
                    break
            if not abs(total * self.task.reward_scale) <= MAX_REWARD:
                raise InputError(f"its reward is {'NaN' if math.isnan(total) else 'infinite'}.")
            frame = self.observations.pack(observation, exact=True)
        except InputError as error:
            raise self._blame(error) from None
        self.decisions += 1
        done = terminated or truncated or self.decisions == self.task.time_limit
        return Step(frame, total, bool(terminated), bool(done))

    def close(self) -> None:
        self.env.close()

    def _blame(self, cause: object) -> InputError:
        return InputError(f"Task {self.task.name!r}: {cause}")


def check_chain(environments: Sequence[Environment]) -> None:
    first = environments[0]
    for other in environments[1:]:
        ours: ActionAdapter | ObservationAdapter
        theirs: ActionAdapter | ObservationAdapter
        if other.actions != first.actions:
            kind, ours, theirs = "actions", first.actions, other.actions
        elif not other.observations.matches(first.observations):
            kind, ours, theirs = "observations", first.observations, other.observations
        else:
            continue
        raise InputError(
            f"Tasks {first.task.name!r} and {other.task.name!r} cannot share one agent: their "
            f"{kind} differ ({ours.describe()}; against {theirs.describe()}). "
            "Wrap them to the same spaces, or train them in separate runs."
        )


def random_frames(environment: Environment, count: int, rng: np.random.Generator) -> list[bytes]:
    """Frames of random play, to find a broken environment before training does."""
    frames = [environment.reset(0)]
    for action in environment.actions.random(count - 1, rng):
        step = environment.step(action)
        frames.append(environment.reset(len(frames)) if step.done else step.frame)
    return frames
