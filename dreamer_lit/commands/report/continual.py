"""Forgetting, transfer and accuracy for a report, normalised where single-task runs allow."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from dreamer_lit import metrics
from dreamer_lit.commands.report.comparison import Comparison
from dreamer_lit.commands.report.runs import Run
from dreamer_lit.configuration.identity import differences, task_keys
from dreamer_lit.errors import InputError
from dreamer_lit.metrics.continual import ContinualMetric, normalise
from dreamer_lit.runs.folder import Row


class ContinualScores:
    def __init__(self, comparison: Comparison, references: Sequence[Run]) -> None:
        self.comparison, self.tasks = comparison, comparison.tasks
        anchors = [_anchors(task, comparison.runs[0], references) for task in self.tasks]
        self.unanchored = [t for t, found in zip(self.tasks, anchors, strict=True) if found is None]
        self.anchors = None if self.unanchored else torch.tensor(anchors, dtype=torch.float64).T

    def of_run(self, run: Run) -> dict[str, float]:
        """Each score that is defined for this run."""
        rows = [row for row in run.evaluations if row["task"] in self.tasks]
        cycles = _cycles(rows)
        wanted: list[tuple[str, ContinualMetric, list[Row]]] = []
        for number, cycle in enumerate(cycles, 1):
            label = f", cycle {number}" if len(cycles) > 1 else ""
            wanted.append((f"forgetting (earlier tasks){label}", metrics.Forgetting(), cycle))
            wanted.append(
                (f"forgetting (all tasks, ARROW's){label}", metrics.Forgetting("all"), cycle)
            )
            if self.anchors is not None:
                untrained, final, during = self.anchors
                baseline = normalise(during, untrained, final)
                wanted.append(
                    (f"forward transfer{label}", metrics.ForwardTransfer(baseline), cycle)
                )
        wanted += [
            ("zero-shot transfer", metrics.ZeroShot(), rows),
            ("ACC", metrics.AverageAccuracy(), rows),
            ("min-ACC", metrics.MinAccuracy(), rows),
            ("WC-ACC", metrics.WorstCaseAccuracy(), rows),
            ("Max-F", metrics.MaxForgetting(), rows),
            ("recovery", metrics.Recovery(), rows),
        ]
        found = {}
        for name, metric, span in wanted:
            for row in span:
                metric.update(self._scores(row), row["phase"], self.tasks.index(row["task"]))
            if span and (value := metric.compute()).isfinite():
                found[name] = value.item()
        return found

    def sample_efficiency(self) -> dict[str, int | None]:
        """For each arm, the step at which its median curve reaches 85% of the best arm's peak."""
        curves = {arm: self._median_curve(runs) for arm, runs in self.comparison.arms.items()}
        peaks = [float(curve[1].max()) for curve in curves.values() if curve]
        steps = {}
        for arm, curve in curves.items():
            step = metrics.SampleEfficiency(max(peaks))(*curve) if curve else None
            steps[arm] = int(step) if step is not None and step.isfinite() else None
        return steps

    def _scores(self, row: Row) -> Tensor:
        returns = torch.tensor(
            [row["returns"].get(t, torch.nan) for t in self.tasks], dtype=torch.float64
        )
        return returns if self.anchors is None else normalise(returns, *self.anchors[:2])

    def _median_curve(self, runs: Sequence[Run]) -> tuple[Tensor, Tensor] | None:
        """Of the mean over tasks. A task that was not evaluated yet counts as 0."""
        evaluated = [run.evaluations for run in runs if run.evaluations]
        if not evaluated:
            return None
        steps = np.unique([row["env_steps"] for rows in evaluated for row in rows])
        curves = [
            np.interp(
                steps,
                [row["env_steps"] for row in rows],
                [self._scores(row).nan_to_num().mean().item() for row in rows],
            )
            for rows in evaluated
        ]
        return torch.from_numpy(steps), torch.from_numpy(np.median(curves, 0))


def continual_scores(
    comparison: Comparison, references: Sequence[Run], runs: Sequence[Run]
) -> ContinualScores:
    """Without `references`, the runs on one task serve, if they are of one kind for each."""
    if not references and len(comparison.tasks) > 1:
        finished = [run for run in runs if run.complete and run.evaluations]
        with suppress(InputError):
            alone = [run for run in finished if len({row["task"] for row in run.rows}) == 1]
            return ContinualScores(comparison, alone)
    return ContinualScores(comparison, references)


def _anchors(task: str, scored: Run, references: Sequence[Run]) -> tuple[float, ...] | None:
    """A task's single-task return at the start, at the end, and on average."""
    alike = []
    for run in references:
        trained = {row["task"] for row in run.rows}
        if len(trained) != 1 or not run.evaluations:
            raise InputError(f"{run.folder.path} is not an evaluated run on a single task.")
        changed = differences(scored.chain, run.chain)
        if trained == {task} and not any(key.startswith(task_keys(task)) for key in changed):
            if not run.complete:
                raise InputError(f"{run.folder.path} is not finished, so it is no reference.")
            alike.append(run)
    found = []
    for run in alike:
        if changed := differences(alike[0].identity, run.identity):
            raise InputError(
                f"The single-task runs {alike[0].name} and {run.name} differ in "
                f"{next(iter(changed))}. Give one kind for each task."
            )
        curve = [row["returns"][task] for row in run.evaluations]
        found.append((curve[0], run.final_retention(task), fmean(curve)))
    return tuple(np.median(np.array(found), 0).tolist()) if found else None


def _cycles(rows: list[Row]) -> list[list[Row]]:
    """A new cycle begins when a task comes round again."""
    cycles: list[list[Row]] = []
    phases: dict[str, int] = {}
    for row in rows:
        if not cycles or phases.get(row["task"], row["phase"]) != row["phase"]:
            cycles.append([])
            phases = {}
        phases[row["task"]] = row["phase"]
        cycles[-1].append(row)
    return cycles
