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
    """Repeats each action while it is allowed, sums its rewards, and cuts a long episode.

    Attributes:
        succeeded: Whether the episode is a success if it ends now; None if it has not said.
    """

    succeeded: bool | None = None

    def __init__(self, env: gymnasium.Env, repeat: int, limit: int | None) -> None:
        super().__init__(env)
        self.repeat, self.limit, self.decisions = repeat, limit, 0
        self._has_won = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.decisions, self.succeeded, self._has_won = 0, None, False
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
            if info and isinstance(info, dict):
                self._note_success(info)
            if terminated or truncated or (left and self._forbids(action, mask_in(info))):
                break
        self.decisions += 1
        truncated = truncated or self.decisions == self.limit
        return observation, total, bool(terminated), bool(truncated), info

    def _note_success(self, info: dict[str, Any]) -> None:
        """By their suites' own rules, `success` counts at any step, and `is_success` at the end."""
        reached, holds = _flag(info.get("success")), _flag(info.get("is_success"))
        self._has_won |= bool(reached)
        if reached is not None or holds is not None:
            self.succeeded = self._has_won or bool(holds)

    @cached_property
    def _actions(self) -> ActionAdapter:
        return ActionAdapter.from_space(self.action_space)

    def _forbids(self, action: Any, mask: Any) -> bool:
        return mask is not None and not self._actions.permits(action, self._actions.read_mask(mask))


def _flag(value: Any) -> bool | None:
    """It may be a bool, a number or an array of one. Partial progress is no success."""
    if value is None or (
        not np.isscalar(value) and getattr(value, "shape", None) not in ((), (1,))
    ):
        return None
    return None if isinstance(value, str | bytes) else bool(value >= 1)


def mask_in(info: Any) -> Any:
    return info.get(MASK_KEY) if isinstance(info, dict) else None
