"""ARROW's CoinRun variants, named `CoinRun+NB+RT` and so on, on envpool."""

from typing import Any

import gymnasium
import numpy as np
from dreamer_lit.datamodules.suites.extras import import_extra

from dreamer_lit.errors import InputError

NAME = "CoinRun"
VARIANTS = {
    "NB": ("use_backgrounds", False),
    "RT": ("restrict_themes", True),
    "GA": ("use_generated_assets", True),
    "MA": ("use_monochrome_assets", True),
    "CA": ("center_agent", False),
}


class CoinRun(gymnasium.Env):
    def __init__(self, task_id: str = NAME, **kwargs: Any) -> None:
        variants = task_id.split("+")[1:]
        if unknown := set(variants) - set(VARIANTS):
            raise InputError(f"CoinRun has no variant {min(unknown)!r}; it has {list(VARIANTS)}.")
        self.settings = dict(VARIANTS[variant] for variant in variants) | kwargs
        self.observation_space = gymnasium.spaces.Box(0, 255, (3, 64, 64), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(15)
        self.pool: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        if seed is not None or self.pool is None:  # a pool takes its seed only when it is made
            self.pool = _make_pool(seed or 0, self.settings)
        return self.pool.reset()[0][0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        frame, reward, terminated, truncated, _ = self.pool.step(np.array([action], np.int32))
        return frame[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def close(self) -> None:
        self.pool = None


def _make_pool(seed: int, settings: dict[str, Any]) -> Any:
    try:
        envpool = import_extra("envpool", "procgen")
        return envpool.make_gymnasium("CoinrunHard-v0", num_envs=1, seed=seed, **settings)
    except ImportError as error:
        if "qt" not in str(error).lower():
            raise
        raise InputError(
            "CoinRun needs the system's Qt5. On Debian or Ubuntu: apt-get install libqt5gui5"
        ) from None
