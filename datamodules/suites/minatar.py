"""MinAtar's games, whose package does not register them by itself."""

from typing import Any

import gymnasium
from dreamer_lit.datamodules.suites.extras import import_extra


class SeparateEpisodes(gymnasium.Wrapper):
    """MinAtar's sticky action outlives a reset, so that a seed would not restore an episode."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.unwrapped.game.last_action = 0  # type: ignore[attr-defined]
        return self.env.reset(seed=seed, options=options)


def register() -> None:
    if "MinAtar/Breakout-v1" not in gymnasium.registry:
        import_extra("minatar.gym", "minatar").register_envs()
