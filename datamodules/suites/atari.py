"""Atari as ARROW plays it: 18 actions, no sticky actions, pooled frames, random no-op starts."""

from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from dreamer_lit.datamodules.suites.extras import home_package, import_extra
from gymnasium.envs.registration import EnvSpec

ACTION_REPEAT = 4
MAX_NO_OPS = 30
ACTIONS = 18
STANDARD: dict[str, Any] = {
    "frameskip": 1,
    "repeat_action_probability": 0.0,
    "full_action_space": True,
}

_power_on: dict[str, tuple[Any, Any]] = {}  # each game's first state and frame


class NoOpStarts(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, game: str, frameskip: int | tuple[int, int]) -> None:
        super().__init__(env)
        self.game, self.frameskip = game, frameskip
        self.no_op: Any = np.zeros(3, np.float32) if env.action_space.shape else 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        ale = self.unwrapped.ale  # type: ignore[attr-defined]
        if ale.getFloat("repeat_action_probability") > 0 or isinstance(self.frameskip, tuple):
            frame, _ = self.env.reset(seed=seed, options=options)
        else:
            # A seeded reset loads the ROM again, which is slow. The no-ops alone vary the start.
            if self.game not in _power_on:
                first, _ = self.env.reset(seed=0)
                _power_on[self.game] = (ale.cloneState(), first)
            self.env.reset()
            state, frame = _power_on[self.game]
            ale.restoreState(state)
        frames = np.random.default_rng(seed).integers(1, MAX_NO_OPS + 1)
        for _ in range(-(-frames // np.max(self.frameskip))):
            previous, frame = frame, self.env.step(self.no_op)[0]
        return frame, {"previous_frame": previous}


class PooledFrames(gymnasium.Wrapper):
    """Shows the brighter of the last two frames, since some sprites are drawn on only one."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.previous, info = self.env.reset(seed=seed, options=options)
        return np.maximum(self.previous, info["previous_frame"]), {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        frame, reward, terminated, truncated, info = self.env.step(action)
        pooled, self.previous = np.maximum(frame, self.previous), frame
        return pooled, reward, terminated, truncated, info


class EveryAction(gymnasium.ActionWrapper):
    """For a game that has no fire button: an action with fire is its move alone."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        legal = env.unwrapped.get_action_meanings()  # type: ignore[attr-defined]
        names = (register().Action(action).name for action in range(ACTIONS))
        self.moves = [legal.index(name.removesuffix("FIRE") or "NOOP") for name in names]
        self.action_space = gymnasium.spaces.Discrete(ACTIONS)

    def action(self, action: Any) -> int:
        return self.moves[action]


def register() -> Any:
    ale = import_extra("ale_py", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    return ale


def is_game(spec: EnvSpec) -> bool:
    """Whether the id builds a bare game. One that a user's function wraps arrives as it is."""
    return home_package(spec).startswith("ale_py") and not spec.additional_wrappers


def chosen(spec: EnvSpec, kwargs: dict[str, Any]) -> dict[str, Any]:
    """What the user chose: in kwargs, or by an id such as Pong-v0, which means sticky actions."""
    meant = {} if spec.namespace == "ALE" else spec.kwargs
    by_id = {key: meant[key] for key in ("frameskip", "repeat_action_probability") if key in meant}
    return {key: value for key, value in by_id.items() if value != STANDARD[key]} | deepcopy(kwargs)


def make(spec: EnvSpec, kwargs: dict[str, Any]) -> gymnasium.Env:
    given = chosen(spec, kwargs)
    settings = STANDARD | given
    if isinstance(settings["frameskip"], list):
        settings["frameskip"] = tuple(settings["frameskip"])
    env = gymnasium.make(spec.id, disable_env_checker=True, **settings)
    env = NoOpStarts(env, f"{spec.id} {given}", settings["frameskip"])
    if settings["frameskip"] == 1 and len(env.observation_space.shape or ()) > 1:
        env = PooledFrames(env)
    lacks_actions = getattr(env.action_space, "n", ACTIONS) < ACTIONS
    return EveryAction(env) if lacks_actions and "full_action_space" not in given else env
