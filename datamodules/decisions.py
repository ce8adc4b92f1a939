"""The outermost wrapper of every task, in which one step is one decision."""

import copy
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from dreamer_lit.errors import InputError
from dreamer_lit.spaces import ActionAdapter
from dreamer_lit.spaces.views import MASK_KEY


class Decisions(gymnasium.Wrapper):
    """Repeats each action while it is allowed, sums its rewards, and cuts a long episode."""

    def __init__(self, env: gymnasium.Env, repeat: int, limit: int | None) -> None:
        super().__init__(env)
        self.repeat, self.limit, self.decisions = repeat, limit, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.decisions = 0
        result = self.env.reset(seed=seed, **({"options": options} if options else {}))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError("reset must return (observation, info), as Gymnasium asks.")
        return result

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        total = 0.0
        for left in reversed(range(self.repeat)):
            result: Any = self.env.step(copy.copy(action) if self.repeat > 1 else action)
            if len(result) != 5:
                raise InputError("step must return five values, as Gymnasium asks.")
            observation, reward, terminated, truncated, info = result
            total += reward if type(reward) in (int, float) else np.asarray(reward, float).item()
            if terminated or truncated or (left and self._forbids(action, mask_in(info))):
                break
        self.decisions += 1
        truncated = truncated or self.decisions == self.limit
        return observation, total, bool(terminated), bool(truncated), info

    @cached_property
    def _actions(self) -> ActionAdapter:
        return ActionAdapter.from_space(self.action_space)

    def _forbids(self, action: Any, mask: Any) -> bool:
        return mask is not None and not self._actions.permits(action, self._actions.read_mask(mask))


def mask_in(info: Any) -> Any:
    return info.get(MASK_KEY) if isinstance(info, dict) else None
