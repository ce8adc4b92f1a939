"""dm_control's tasks from states, and DRAGO's further rewards for its cheetah and walker."""

import logging
import os
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from dreamer_lit.datamodules.suites.extras import import_extra
from gymnasium.envs.registration import EnvSpec

EPISODE_FRAMES = 1000
LEAD_IN_DECISIONS = 100
VIDEO_SIDE = 240


def action_repeat(domain: str) -> int:
    return 4 if domain == "Cheetah" else 2  # DRAGO's for the cheetah, and else the usual one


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


class Control(gymnasium.Env):
    """One of dm_control's tasks, with its observations joined into a vector."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, body: str, task: str, render_mode: str | None = None) -> None:
        # Lqr draws its springs as it is built, and every instance must have the same.
        self.env = _suite().load(body.lower(), task, {"time_limit": np.inf, "random": 0})
        if task == "escape" and render_mode is None:  # it asks for OpenGL to upload its terrain
            kind = type(self.env.physics)
            self.env.physics.__class__ = type(kind.__name__, (kind,), {"contexts": None})
        self.render_mode = render_mode
        size = sum(int(np.prod(part.shape)) for part in self.env.observation_spec().values())
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32)
        bounds = self.env.action_spec()
        low, high = (np.float32(bound) for bound in (bounds.minimum, bounds.maximum))
        self.action_space = gymnasium.spaces.Box(low, high, bounds.shape, np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        if seed is not None:
            self.env.task.random.seed(seed)
        return _flat(self.env.reset()), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        step = self.env.step(action)
        return _flat(step), float(step.reward), step.last(), False, {}

    def render(self) -> Any:
        return self.env.physics.render(VIDEO_SIDE, VIDEO_SIDE, camera_id=0)


class Locomotion(Control):
    """`lead_in` names a checkpoint whose agent acts before each episode, as in `jump2run`."""

    def __init__(
        self, body: str, task: str, lead_in: str | None = None, render_mode: str | None = None
    ) -> None:
        super().__init__(body, "run", render_mode)
        self.body, self.reward = body, REWARDS[body][task]
        self.leader = None
        if lead_in is not None:
            from dreamer_lit.agents.loading import load_policy

            self.leader = load_policy(lead_in)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        observation, _ = super().reset(seed=seed)
        if self.leader is not None:
            self.leader.reset(seed or 0)
            for _ in range(LEAD_IN_DECISIONS):
                action = self.leader(observation)
                for _ in range(action_repeat(self.body)):
                    observation = _flat(self.env.step(action))
        return observation, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        return _flat(self.env.step(action)), float(self.reward(self.env.physics)), False, False, {}


def _suite() -> ModuleType:
    os.environ.setdefault("MUJOCO_GL", "disable")  # states need no renderer
    logging.getLogger("absl").addFilter(_is_news)
    return import_extra("dm_control.suite", "dmc")


def _is_news(record: logging.LogRecord) -> bool:
    """MuJoCo finds dm_control's own model files out of date, once for each instance."""
    return "is deprecated" not in record.getMessage()


def _flat(time_step: Any) -> np.ndarray:
    return np.concatenate(
        [np.ravel(part) for part in time_step.observation.values()], dtype=np.float32
    )


def _register(kind: type[Control], tasks: Iterable[tuple[str, str]]) -> None:
    for body, task in tasks:
        if (name := f"DMC-{body}-{task}-v0") not in gymnasium.registry:
            entry, kwargs = f"{__name__}:{kind.__name__}", {"body": body, "task": task}
            gymnasium.register(name, entry, max_episode_steps=EPISODE_FRAMES, kwargs=kwargs)


def register() -> None:
    """Add the rest of dm_control's tasks. Importing it takes a second, so this waits for a use."""
    _register(Control, ((body.capitalize(), task) for body, task in _suite().ALL_TASKS))


def is_task(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith(f"{__name__}:")


_register(Locomotion, ((body, task) for body, tasks in REWARDS.items() for task in tasks))
