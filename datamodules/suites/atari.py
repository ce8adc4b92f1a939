"""Atari as ARROW plays it: 18 actions, no sticky actions, pooled frames, random no-op starts."""

from typing import Any

import gymnasium
import numpy as np

from dreamer_lit.datamodules.suites.extras import import_extra

ACTION_REPEAT = 4
MAX_NO_OPS = 30

_power_on: dict[str, tuple[Any, np.ndarray]] = {}  # each game's first state and frame


class PooledFrames(gymnasium.Wrapper):
    """Shows the brighter of the last two frames, since some sprites are drawn on only one."""

    def __init__(self, env: gymnasium.Env, game: str) -> None:
        super().__init__(env)
        self.game = game

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        ale = self.unwrapped.ale  # type: ignore[attr-defined]
        if ale.getFloat("repeat_action_probability") > 0:
            self.previous, _ = self.env.reset(seed=seed, options=options)
        else:
            # A seeded reset loads the ROM again, which is slow. The no-ops alone vary the start.
            if self.game not in _power_on:
                first, _ = self.env.reset(seed=0)
                _power_on[self.game] = (ale.cloneState(), first)
            self.env.reset()
            state, self.previous = _power_on[self.game]
            ale.restoreState(state)
        frame = self.previous
        for _ in range(np.random.default_rng(seed).integers(1, MAX_NO_OPS + 1)):
            frame = self.step(0)[0]
        return frame, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        frame, reward, terminated, truncated, info = self.env.step(action)
        pooled, self.previous = np.maximum(frame, self.previous), frame
        return pooled, reward, terminated, truncated, info


def register() -> None:
    ale = import_extra("ale_py", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)


def make(task_id: str, **kwargs: Any) -> gymnasium.Env:
    settings: dict[str, Any] = {
        "frameskip": 1,
        "repeat_action_probability": 0.0,
        "full_action_space": True,
    }
    env = gymnasium.make(task_id, disable_env_checker=True, **settings | kwargs)
    return PooledFrames(env, f"{task_id} {kwargs}")
