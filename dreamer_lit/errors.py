"""Errors that the command line prints as one message, and the checks that raise them."""

import difflib
import math
from collections.abc import Callable, Iterable


class InputError(ValueError):
    """A setting, file or environment that cannot be used. The message says why."""


class TrainingError(RuntimeError):
    """Training cannot go on, for example after a NaN. The last checkpoint is still good."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, or nothing when none is near."""
    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""


def require_positive(**values: float | None) -> None:
    _require(values, lambda value: value > 0, "above 0")


def require_non_negative(**values: float | None) -> None:
    _require(values, lambda value: value >= 0, "0 or more")


def require_fraction(**values: float | None) -> None:
    _require(values, lambda value: 0 <= value <= 1, "between 0 and 1")


def require_at_least(least: int, **values: float | None) -> None:
    _require(values, lambda value: value >= least, f"at least {least}")


def _require(values: dict[str, float | None], holds: Callable[[float], bool], rule: str) -> None:
    for name, value in values.items():
        if value is not None and not (math.isfinite(value) and holds(value)):
            raise InputError(f"{name} must be {rule}, but is {value}.")
