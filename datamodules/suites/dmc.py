"""DRAGO's cheetah and walker tasks, on dm_control's physics. Only their rewards differ."""

import os
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from dreamer_lit.datamodules.suites.extras import import_extra

ACTION_REPEAT = {"Cheetah": 4, "Walker": 2}
EPISODE_FRAMES = 1000
LEAD_IN_DECISIONS = 100


def _clip(value: float) -> float:
    return min(1.0, max(0.0, value))


def at_least(height: float, bound: float) -> float:
    """1 at or above the bound, falling to 0.1 at half of it."""
    return 1.0 if height >= bound else 0.1 ** ((2 * (bound - height) / bound) ** 2)


def _airborne(physics: Any, bound: float) -> float:
    height = physics.named.data.xpos
    middles = ((height["torso", "z"] + height[foot, "z"]) / 2 for foot in ("ffoot", "bfoot"))
    return sum(at_least(middle, bound) for middle in middles) / 2


def _standing(physics: Any) -> float:
    return (3 * at_least(physics.torso_height(), 1.2) + (1 + physics.torso_upright()) / 2) / 4


def _walking(speed: float) -> Callable[[Any], float]:
    return lambda physics: (
        _standing(physics) * (5 * _clip(physics.horizontal_velocity() / speed) + 1) / 6
    )


REWARDS: dict[str, dict[str, Callable[[Any], float]]] = {
    "Cheetah": {
        "run": lambda physics: _clip(physics.speed() / 10),
        "jump": lambda physics: (
            (5 * _airborne(physics, 1.2) + _clip(2 - 2 * abs(physics.speed()))) / 6
        ),
        "backward": lambda physics: _clip(-physics.speed() / 8),
        "jump_and_run": lambda physics: (
            (_airborne(physics, 0.9) + _clip(physics.speed() / 7.5)) / 2
        ),
        "jump_and_back": lambda physics: (
            (_airborne(physics, 0.9) + _clip(-physics.speed() / 7.5)) / 2
        ),
    },
    "Walker": {
        "run": _walking(8),
        "walk": _walking(1),
        "backward": _walking(-1),
        "stand": _standing,
    },
}


class Locomotion(gymnasium.Env):
    """`lead_in` names a checkpoint whose agent acts before each episode, as in `jump2run`."""

    def __init__(self, body: str, task: str, lead_in: str | None = None) -> None:
        os.environ.setdefault("MUJOCO_GL", "disable")  # states need no renderer
        self.env = import_extra("dm_control.suite", "dmc").load(
            body.lower(), "run", {"time_limit": np.inf}
        )
        self.body, self.reward = body, REWARDS[body][task]
        size = sum(int(np.prod(part.shape)) for part in self.env.observation_spec().values())
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, self.env.action_spec().shape, np.float32)
        self.leader = None
        if lead_in is not None:
            from dreamer_lit.agents.loading import load_policy

            self.leader = load_policy(lead_in)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        if seed is not None:
            self.env.task.random.seed(seed)
        observation = _flat(self.env.reset())
        if self.leader is not None:
            self.leader.reset(seed or 0)
            for _ in range(LEAD_IN_DECISIONS):
                action = self.leader(observation)
                for _ in range(ACTION_REPEAT[self.body]):
                    observation = _flat(self.env.step(action))
        return observation, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        return _flat(self.env.step(action)), float(self.reward(self.env.physics)), False, False, {}


def _flat(time_step: Any) -> np.ndarray:
    return np.concatenate(
        [np.ravel(part) for part in time_step.observation.values()], dtype=np.float32
    )


TASKS = {f"DMC-{body}-{task}-v0": (body, task) for body, tasks in REWARDS.items() for task in tasks}
for _name, (_body, _task) in TASKS.items():
    gymnasium.register(
        _name,
        f"{__name__}:Locomotion",
        max_episode_steps=EPISODE_FRAMES,
        kwargs={"body": _body, "task": _task},
    )
