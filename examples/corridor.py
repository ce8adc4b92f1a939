"""An environment and a callback of your own. From this folder:

dreamer-lit fit --config corridor.yaml
"""

from typing import Any

import gymnasium
import numpy as np
from dreamer_lit.callbacks import RoundCallback
from dreamer_lit.datamodules import ReplayDataModule
from gymnasium import spaces

from dreamer_lit import Agent


class Corridor(gymnasium.Env):
    """Start in the middle. A lamp says which end pays 1; the other end pays nothing."""

    LENGTH = 7

    def __init__(self, lamps: tuple[int, int] = (0, 1)) -> None:
        self.lamps = lamps  # the lamp that means left, and the one that means right
        self.observation_space = spaces.Dict(
            {"cell": spaces.Discrete(self.LENGTH), "lamp": spaces.MultiBinary(8)}
        )
        self.action_space = spaces.Discrete(3, start=-1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.side, self.cell = int(self.np_random.integers(2)), self.LENGTH // 2
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        self.cell += action
        ends = (0, self.LENGTH - 1)
        return self._observe(), float(self.cell == ends[self.side]), self.cell in ends, False, {}

    def _observe(self) -> dict[str, Any]:
        lit = np.arange(8) // 2 == self.lamps[self.side]
        return {"cell": self.cell, "lamp": lit.astype(np.int8)}


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=20)


class LogWorstTask(RoundCallback):
    """Adds the lowest return among the tasks so far to metrics.jsonl and TensorBoard."""

    def on_round_end(self, agent: Agent, data: ReplayDataModule, rng: np.random.Generator) -> None:
        if returns := data.progress.returns:
            so_far = [returns[data.tasks[task].name] for task in data.tasks_so_far]
            data.progress.record["worst_return"] = min(so_far)
