"""Atari as ARROW plays it: 18 actions, no sticky actions, pooled frames, random no-op starts."""

from typing import Any

import gymnasium
import numpy as np

from dreamer_lit.datamodules.suites.extras import import_extra

ACTION_REPEAT = 4
MAX_NO_OPS = 30


class PooledFrames(gymnasium.Wrapper):
    """Shows the brighter of the last two frames, since some sprites are drawn on only one."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.previous, info = self.env.reset(seed=seed, options=options)
        frame = self.previous
        for _ in range(np.random.default_rng(seed).integers(1, MAX_NO_OPS + 1)):
            frame, *_, info = self.step(0)
        return frame, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        frame, reward, terminated, truncated, info = self.env.step(action)
        pooled, self.previous = np.maximum(frame, self.previous), frame
        return pooled, reward, terminated, truncated, info


def register() -> None:
    ale = import_extra("ale_py", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)


def make(task_id: str, **kwargs: Any) -> gymnasium.Env:
    settings = {"frameskip": 1, "repeat_action_probability": 0.0, "full_action_space": True}
    return PooledFrames(gymnasium.make(task_id, disable_env_checker=True, **settings | kwargs))
