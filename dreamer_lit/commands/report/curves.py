"""Learning curves, pooled over seeds. The figures and curves.csv both read these."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dreamer_lit.commands.report.continual import ContinualScores
from dreamer_lit.commands.report.runs import Run
from dreamer_lit.runs.folder import Row


class Curve(NamedTuple):
    """A run that has ended counts with its last value."""

    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    seeds: int


class Curves:
    """Those of one section.

    Attributes:
        axis: What a row counts: `env_steps`, or `updates` if no run took a step.
        by_task: Each task's curve for each arm that has one. `overall` has the mean over the tasks.
    """

    def __init__(self, scores: ContinualScores) -> None:
        self.comparison = comparison = scores.comparison
        rows = [row for run in comparison.runs for row in run.rows]
        is_offline = all(row["env_steps"] == 0 and "updates" in row for row in rows)
        self.axis = "updates" if is_offline else "env_steps"
        unit = comparison.unit if scores.anchors is None else "normalised score"
        self.overall_unit = f"mean {unit} over the tasks"
        self.overall = self._by_arm(lambda row: scores.mean_score(row) if row["returns"] else None)
        self.by_task = {task: self._by_arm(partial(_score, task)) for task in comparison.tasks}

    def _by_arm(self, read: Callable[[Row], float | None]) -> dict[str, Curve]:
        pooled = {arm: self._pooled(runs, read) for arm, runs in self.comparison.arms.items()}
        return {arm: curve for arm, curve in pooled.items() if curve}

    def _pooled(self, runs: Sequence[Run], read: Callable[[Row], float | None]) -> Curve | None:
        points = (
            [(row[self.axis], score) for row in run.rows if (score := read(row)) is not None]
            for run in runs
        )
        if not (curves := [np.array(each).T for each in points if each]):
            return None
        steps = np.unique(np.concatenate([own for own, _ in curves]))
        steps = steps[steps >= max(own[0] for own, _ in curves)]
        scores = np.array([np.interp(steps, *curve) for curve in curves])
        return Curve(steps.astype(int), scores.mean(0), scores.min(0), scores.max(0), len(curves))

    def boundaries(self, run: Run) -> tuple[int, ...]:
        return tuple(row[self.axis] for row in run.phase_ends()[:-1])

    @property
    def shared_ends(self) -> list[Row] | None:
        """The rows that end each phase, if every run's phases end at the same counts."""
        runs = self.comparison.runs
        return runs[0].phase_ends() if len(set(map(self.boundaries, runs))) == 1 else None


def _score(task: str, row: Row) -> float | None:
    return row["returns"].get(task)
