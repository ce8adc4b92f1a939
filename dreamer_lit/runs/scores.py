"""The papers' reads of a run, from its per-round rows."""

from collections.abc import Sequence
from statistics import fmean

from dreamer_lit.runs.folder import Row

FINAL_ROUNDS = 3


def final_retention(rows: Sequence[Row], task: str) -> float | None:
    """The mean of the task's last three evaluations."""
    returns = [row["returns"][task] for row in rows if task in row["returns"]]
    return fmean(returns[-FINAL_ROUNDS:]) if returns else None


def learning_area(rows: Sequence[Row], task: str) -> float | None:
    """The mean of the task's evaluations in the rounds that trained it."""
    own = [row["returns"][task] for row in rows if row["task"] == task and task in row["returns"]]
    return fmean(own) if own else None


def stability(rows: Sequence[Row], task: str, bar: float | None) -> float | None:
    """The share of rounds at the bar, among those after the task's own first phase."""
    own = next((row["phase"] for row in rows if row["task"] == task), None)
    if own is None or bar is None:
        return None
    later = [row["returns"] for row in rows if row["phase"] > own and task in row["returns"]]
    return fmean(returns[task] >= bar for returns in later) if later else None
