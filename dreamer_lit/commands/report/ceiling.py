"""A chain's ceiling: the runs that train each of its tasks alone."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean, median
from typing import NamedTuple

from dreamer_lit.commands.report.comparison import Comparison
from dreamer_lit.commands.report.runs import Run
from dreamer_lit.errors import InputError
from dreamer_lit.identity import differences, task_keys
from dreamer_lit.runs.scores import steps_behind

ALONE = "each task alone"
Ceiling = dict[str, list[Run]]  # only the tasks that have such runs


class Anchors(NamedTuple):
    """A task's returns when it is trained alone."""

    untrained: float
    final: float
    during: float


def ceiling_from(comparison: Comparison, references: Sequence[Run]) -> Ceiling:
    for run in references:
        if len(run.trained) != 1 or not run.evaluations:
            raise InputError(f"{run.folder.path} is not an evaluated run on a single task.")
    found = {task: _alone(task, comparison.runs[0], references) for task in comparison.tasks}
    return {task: runs for task, runs in found.items() if runs}


def ceiling_among(comparison: Comparison, runs: Sequence[Run]) -> Ceiling:
    """The runs on one task serve, if every task has some, all of one kind."""
    if any(len(run.trained) > 1 for run in comparison.runs):
        alone = [run for run in runs if run.complete and run.evaluations and len(run.trained) == 1]
        with suppress(InputError):
            if len(found := ceiling_from(comparison, alone)) == len(comparison.tasks):
                return found
    return {}


def final_return(run: Run, task: str) -> float:
    return run.fresh[task] if task in run.fresh else run.final_retention(task) or 0.0


def anchors(task: str, runs: Sequence[Run]) -> Anchors | None:
    """Medians over the runs. None unless they learned the task, since a gain is then no unit."""
    if not runs:
        return None
    found = Anchors(*map(median, zip(*(_anchors_of(run, task) for run in runs), strict=True)))
    bar = runs[0].bars[task]
    return found if found.final > found.untrained and (bar is None or found.final >= bar) else None


def area_alone(task: str, runs: Sequence[Run]) -> float:
    return median(_anchors_of(run, task).during for run in runs)


def _anchors_of(run: Run, task: str) -> Anchors:
    curve = [row["returns"][task] for row in run.evaluations]
    # The first evaluation follows the prefill's updates, in which an easy task is already learned.
    explorer = run.rows[0].get("collected", {}).get("return", curve[0])
    if task in run.by_success:  # a rate has its own floor
        explorer = 0.0
    during = fmean(curve, steps_behind(run.evaluations))
    return Anchors(min(explorer, curve[0]), final_return(run, task), during)


def _alone(task: str, scored: Run, references: Sequence[Run]) -> list[Run]:
    alike = [
        run
        for run in references
        if run.trained == {task}
        and not any(key.startswith(task_keys(task)) for key in differences(scored.chain, run.chain))
    ]
    for run in alike:
        if not run.complete:
            raise InputError(f"{run.folder.path} is not finished, so it is no reference.")
        if changed := differences(alike[0].identity, run.identity):
            raise InputError(
                f"The single-task runs {alike[0].name} and {run.name} differ in "
                f"{next(iter(changed))}. Give one kind for each task."
            )
    return list({run.name if run.seed is None else run.seed: run for run in alike}.values())
