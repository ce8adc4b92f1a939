"""The papers' reads of a run, from its per-round rows."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from dreamer_lit.runs.folder import Row

FINAL_ROUNDS = 3


def scores_in(figures: Mapping[str, Any]) -> dict[str, float]:
    """Each task's return, or its success rate if it is scored by that."""
    success = figures.get("success", {})
    named = (task for task in figures.get("by_success", ()) if task in success)
    return figures["returns"] | {task: success[task] for task in named}


def scored(rows: Sequence[Row]) -> list[Row]:
    """With scores as `returns`, which the reads below take, and the returns as `paid`."""
    return [
        x | {"returns": scores_in(x), "paid": x["returns"]} if x.get("by_success") else x
        for x in rows
    ]


def fresh_scores(summary: Mapping[str, Any]) -> dict[str, float]:
    returns, success = (summary.get(key) or {} for key in ("fresh_return", "fresh_success"))
    return scores_in({**summary, "returns": returns, "success": success})


def final_retention(rows: Sequence[Row], task: str) -> float | None:
    """The mean of the task's last three evaluations."""
    returns = [row["returns"][task] for row in rows if task in row["returns"]]
    return fmean(returns[-FINAL_ROUNDS:]) if returns else None


def steps_behind(evaluations: Sequence[Row]) -> list[int]:
    """For each evaluation, the steps since the one before it, which it stands for in an area."""
    steps = [0, *(row["env_steps"] for row in evaluations)]
    return [after - before for before, after in pairwise(steps)]


def learning_area(rows: Sequence[Row], task: str) -> float | None:
    """The task's mean return over the steps that trained it."""
    evaluations = [row for row in rows if task in row["returns"]]
    pairs = zip(evaluations, steps_behind(evaluations), strict=True)
    own = [(row["returns"][task], steps) for row, steps in pairs if row["task"] == task and steps]
    return fmean(*zip(*own, strict=True)) if own else None


def verdict(returns: Mapping[str, float | None], bars: Mapping[str, float | None]) -> bool | None:
    """False if any task is below its bar, True if all are at theirs, and else None."""
    scores = ((returns.get(task), bar) for task, bar in bars.items())
    marks = [None if score is None or bar is None else score >= bar for score, bar in scores]
    return False if False in marks else None if None in marks else True


def stability(rows: Sequence[Row], task: str, bar: float | None) -> float | None:
    """The share of rounds at the bar, among those after the task's own first phase."""
    own = next((row["phase"] for row in rows if row["task"] == task), None)
    if own is None or bar is None:
        return None
    later = [row["returns"] for row in rows if row["phase"] > own and task in row["returns"]]
    return fmean(returns[task] >= bar for returns in later) if later else None


def share_below(rows: Sequence[Row], task: str, bar: float | None, during: str) -> float | None:
    """Of the rounds that train another task after this one, the share with this below its bar."""
    own = next((row["phase"] for row in rows if row["task"] == task), None)
    rounds = [row for row in rows if row["task"] == during or row["phase"] == own]
    return None if (held := stability(rounds, task, bar)) is None else 1 - held
