"""Forgetting, transfer and accuracy for a report, normalised where single-task runs allow."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dreamer_lit import metrics
from dreamer_lit.commands.report.ceiling import Ceiling, anchors, area_alone
from dreamer_lit.commands.report.comparison import Comparison
from dreamer_lit.commands.report.runs import Run
from dreamer_lit.metrics.continual import ContinualMetric, normalise
from dreamer_lit.runs.folder import Row
from dreamer_lit.runs.scores import steps_behind


class ContinualScores:
    def __init__(self, comparison: Comparison, ceiling: Ceiling) -> None:
        self.comparison, self.tasks, self.ceiling = comparison, comparison.tasks, ceiling
        self.anchors: Tensor | None = None
        # Success rates share a unit already, and are left as they are.
        self.are_rates = all(task in comparison.runs[0].by_success for task in self.tasks)
        if self.are_rates:
            self.unanchored = [task for task in self.tasks if task not in ceiling]
            return
        known = [anchors(task, ceiling.get(task, ())) for task in self.tasks]
        self.unanchored = [t for t, found in zip(self.tasks, known, strict=True) if found is None]
        if not self.unanchored:
            self.anchors = torch.tensor(known, dtype=torch.float64).T

    def _forward_transfer(self) -> ContinualMetric:
        if self.anchors is None:
            areas = [area_alone(task, self.ceiling[task]) for task in self.tasks]
            return metrics.ForwardTransfer(torch.tensor(areas), of_success=True)
        untrained, final, during = self.anchors
        return metrics.ForwardTransfer(normalise(during, untrained, final))

    @cached_property
    def by_arm(self) -> dict[str, list[dict[str, float]]]:
        """Each run's scores. Every table and file of a report reads these."""
        return {arm: list(map(self.of_run, runs)) for arm, runs in self.comparison.arms.items()}

    def of_run(self, run: Run) -> dict[str, float]:
        """Each score that is defined for this run."""
        pairs = zip(run.evaluations, steps_behind(run.evaluations), strict=True)
        rows = [row | {"steps": steps} for row, steps in pairs if row["task"] in self.tasks]
        cycles = _cycles(rows)
        wanted: list[tuple[str, ContinualMetric, list[Row]]] = []
        for number, cycle in enumerate(cycles, 1):
            label = f", cycle {number}" if len(cycles) > 1 else ""
            is_last = run.fresh and number == len(cycles)
            final = self._scores({"returns": run.fresh}) if is_last else None
            wanted += [
                (f"forgetting (earlier tasks){label}", metrics.Forgetting(final=final), cycle),
                (
                    f"forgetting (all tasks, ARROW's){label}",
                    metrics.Forgetting("all", final),
                    cycle,
                ),
            ]
            if not self.unanchored:
                wanted.append((f"forward transfer{label}", self._forward_transfer(), cycle))
        wanted += [
            ("zero-shot transfer", metrics.ZeroShot(), rows),
            ("ACC", metrics.AverageAccuracy(), rows),
            ("min-ACC", metrics.MinAccuracy(), rows),
            ("WC-ACC", metrics.WorstCaseAccuracy(), rows),
            ("Max-F", metrics.MaxForgetting(), rows),
            ("recovery", metrics.Recovery(), rows),
        ]
        found, scores = {}, {id(row): self._scores(row) for row in rows}
        for name, metric, span in wanted:
            for row in span:
                task = self.tasks.index(row["task"])
                metric.update(scores[id(row)], row["phase"], task, row["steps"])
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

    def mean_score(self, row: Row) -> float:
        """Over the tasks. One that was not evaluated yet counts as 0."""
        return self._scores(row).nan_to_num().mean().item()

    def _median_curve(self, runs: Sequence[Run]) -> tuple[Tensor, Tensor] | None:
        evaluated = [run.evaluations for run in runs if run.evaluations]
        if not evaluated:
            return None
        steps = np.unique([row["env_steps"] for rows in evaluated for row in rows])
        curves = [
            np.interp(
                steps,
                [row["env_steps"] for row in rows],
                list(map(self.mean_score, rows)),
            )
            for rows in evaluated
        ]
        return torch.from_numpy(steps), torch.from_numpy(np.median(curves, 0))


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
