"""Runs on the same tasks, grouped into arms by method."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from dreamer_lit.commands.report.runs import Run
from dreamer_lit.metrics import intervals
from dreamer_lit.metrics.intervals import Estimate


def short_name(task: str) -> str:
    known = re.fullmatch(r"(?:MiniGrid-|ALE/)(.+)-v\d+", task)
    return known[1] if known else task


@dataclass
class Comparison:
    tasks: tuple[str, ...]
    arms: dict[str, list[Run]]

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.arms.values() for run in runs]

    @property
    def uses_fresh(self) -> bool:
        """Fresh returns are the better score, but a comparison needs one that all runs have."""
        return all(run.fresh for run in self.runs)

    @property
    def score_name(self) -> str:
        return "fresh return" if self.uses_fresh else "final retention"

    def score(self, run: Run, task: str) -> float | None:
        return run.fresh.get(task) if self.uses_fresh else run.final_retention(task)

    def passes(self, run: Run) -> bool | None:
        """Whether every task that has a bar is at it. None if no task has one."""
        marks = [(self.score(run, task), bar) for task, bar in run.bars.items() if bar is not None]
        return all(score is not None and score >= bar for score, bar in marks) if marks else None

    def scores(self, arm: str, task: str) -> list[float]:
        return [s for run in self.arms[arm] if (s := self.score(run, task)) is not None]

    def table(self, runs: Sequence[Run]) -> list[list[float]]:
        """[runs, tasks], for the runs that have every score."""
        rows = [[self.score(run, task) for task in self.tasks] for run in runs]
        return [[score for score in row if score is not None] for row in rows if None not in row]

    def paired_differences(self) -> dict[tuple[str, str], list[Estimate]]:
        """For two arms, first minus second on their shared seeds: by task, then over all tasks."""
        found = {}
        for second, first in combinations(self.arms, 2):
            ours, theirs = self._by_seed(first), self._by_seed(second)
            gaps = [
                [a - b for a, b in zip(ours[seed], theirs[seed], strict=True)]
                for seed in ours
                if seed in theirs
            ]
            if gaps:
                by_task = [intervals.mean(column) for column in zip(*gaps, strict=True)]
                found[first, second] = [*by_task, intervals.mean(gaps)]
        return found

    def _by_seed(self, arm: str) -> dict[int, list[float]]:
        seeds = dict.fromkeys(run.seed for run in self.arms[arm] if run.seed is not None)
        tables = {s: self.table([run for run in self.arms[arm] if run.seed == s]) for s in seeds}
        return {
            s: [fmean(c) for c in zip(*table, strict=True)] for s, table in tables.items() if table
        }


def group(runs: Sequence[Run]) -> list[Comparison]:
    comparisons: dict[frozenset[str], Comparison] = {}
    for run in runs:
        if run.tasks:
            comparison = comparisons.setdefault(frozenset(run.tasks), Comparison(run.tasks, {}))
            comparison.arms.setdefault(run.method, []).append(run)
    return list(comparisons.values())
