"""A wrapper that moves one of an environment's numbers as the run goes on."""

import math
from functools import reduce
from numbers import Real
from typing import Any

import gymnasium

from dreamer_lit.errors import InputError, require_positive


class Drift(gymnasium.Wrapper):
    """Moves an attribute in a straight line, from its own value to `to`, and holds it there.

    Args:
        attribute: Of the unwrapped environment, such as `gravity` or `model.opt.gravity.2`.
        to: Its last value.
        steps: The run's step count by which it has that value.
    """

    def __init__(self, env: gymnasium.Env, attribute: str, to: float, steps: int) -> None:
        super().__init__(env)
        require_positive(steps=steps)
        if not (isinstance(to, int | float) and math.isfinite(to)):
            raise InputError(f"Drift's `to` must be a number, but is {to!r}.")
        self.path, self.to, self.steps = attribute.split("."), to, steps
        try:
            start = reduce(_part, self.path, env.unwrapped)
        except (AttributeError, IndexError, KeyError, TypeError):
            start = None
        if not isinstance(start, Real):
            raise InputError(f"{type(env.unwrapped).__name__} has no number {attribute!r}.")
        self.start: float = float(start)

    def set_run_steps(self, steps: int) -> None:
        value = self.start + (self.to - self.start) * min(1, steps / self.steps)
        owner: Any = reduce(_part, self.path[:-1], self.unwrapped)
        if (name := self.path[-1]).isdigit():
            owner[int(name)] = value
        else:
            setattr(owner, name, value)


def _part(owner: Any, name: str) -> Any:
    if name.startswith("__"):  # a stored run may name this wrapper
        raise AttributeError(name)
    return owner[int(name)] if name.isdigit() else getattr(owner, name)
