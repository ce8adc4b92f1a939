"""A report's tables of what `PredictionMap` logged in the four rooms."""

from statistics import fmean
from typing import Any

from dreamer_lit.commands.report.comparison import Comparison
from dreamer_lit.commands.report.tables import Table, table, with_interval
from dreamer_lit.metrics import intervals

ROOMS = [f"room {room}" for room in (1, 2, 3, 4)]


def _logged(comparison: Comparison) -> dict[tuple[str, int], list[dict[str, Any]]]:
    """For each arm and phase, every seed's entry."""
    found: dict[tuple[str, int], list[dict[str, Any]]] = {}
    for arm, runs in comparison.arms.items():
        for row in (row for run in runs for row in run.rows if "prediction_map" in row):
            found.setdefault((arm, row["phase"]), []).append(row["prediction_map"])
    return found


def accuracy(comparison: Comparison) -> Table:
    rows = [
        [
            *key,
            *(
                with_interval(intervals.mean([seed[kind][room] for seed in seeds]))
                for kind in ("accuracy", "blocked_accuracy")
                for room in ROOMS
            ),
        ]
        for key, seeds in _logged(comparison).items()
    ]
    columns = ("method", "after phase", *ROOMS, *(f"{room}, blocked" for room in ROOMS))
    note = (
        "The share of a room's state-action pairs whose next state is exact after rounding. "
        "Blocked pairs are the moves into a wall or an obstacle: only they differ between rooms."
    )
    return table("Exact predictions", columns, rows, note)


def errors(comparison: Comparison) -> Table:
    rows = []
    for key, seeds in _logged(comparison).items():
        if by_seed := [seed["error"] for seed in seeds if "error" in seed]:
            means = [f"{fmean(seed[room] for seed in by_seed):.1e}" for room in ROOMS]
            shares = [seed["went_back"] for seed in seeds if "went_back" in seed]
            rows.append([*key, *means, with_interval(intervals.mean(shares)) if shares else None])
    note = (
        "The mean squared error of one step, over all of a room's state-action pairs. "
        "Last is the share of the reviewer's episodes that entered an earlier task's room."
    )
    return table("Prediction error", ("method", "after phase", *ROOMS, "went back"), rows, note)
