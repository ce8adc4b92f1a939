"""Runs on the same tasks, grouped into arms of like runs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, count
from statistics import fmean

from dreamer_lit.commands.report.runs import Run
from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.identity import Identity, differences, in_words
from dreamer_lit.metrics import intervals
from dreamer_lit.metrics.intervals import Estimate

MOST_DIFFERENCES = 4  # in one label


def short_name(task: str) -> str:
    known = re.fullmatch(r"(?:MiniGrid-|ALE/)(.+)-v\d+", task)
    return known[1] if known else task


@dataclass
class Comparison:
    tasks: tuple[str, ...]
    arms: dict[str, list[Run]]
    title: str
    complete: bool

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.arms.values() for run in runs]

    @property
    def uses_fresh(self) -> bool:
        """Fresh returns are the better score, but a comparison needs one that all runs have."""
        return all(run.fresh for run in self.runs)

    @property
    def by_success(self) -> list[str]:
        return max((run.by_success for run in self.runs), key=len)

    @property
    def unit(self) -> str:
        """What its tasks are scored by."""
        count = len(self.by_success)
        return "return" if not count else "success rate" if count == len(self.tasks) else "score"

    @property
    def score_name(self) -> str:
        name = f"fresh {self.unit}" if self.uses_fresh else "final retention"
        return name if self.complete else f"{name.replace('final', 'latest')} so far"

    def renamed(self, names: dict[str, str]) -> "Comparison":
        """With only these arms, in this order."""
        arms = {new: self.arms[old] for old, new in names.items() if old in self.arms}
        return replace(self, arms=arms)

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
    """Returns compare only on the same tasks, and those of unfinished runs with no final ones."""
    sections: dict[str, list[Run]] = {}
    for run in runs:
        if run.tasks:
            sections.setdefault(repr((run.complete, sorted(run.chain.items()))), []).append(run)
    comparisons = []
    for alike in sections.values():
        first = alike[0]
        namesakes = [run.chain for run in runs if run.tasks == first.tasks]
        title = ", ".join(map(short_name, first.tasks)) + _what_differs(first.chain, namesakes)
        title += "" if first.complete else ": not finished"
        comparisons.append(Comparison(first.tasks, arms_of(alike), title, first.complete))
    return sorted(comparisons, key=lambda comparison: not comparison.complete)


def chosen_names(
    arms: list[str] | dict[str, str], comparisons: Sequence[Comparison]
) -> dict[str, str]:
    """From each arm that the user chose to the name that it is shown by."""
    names = arms if isinstance(arms, dict) else {arm: arm for arm in arms}
    known = list(dict.fromkeys(arm for each in comparisons for arm in each.arms))
    for arm in names:
        if arm not in known:
            hint = suggestion(arm, known) or f" They are {', '.join(known)}."
            raise InputError(f"No arm is named {arm!r}.{hint}")
    if not names or len(set(names.values())) < len(names):
        raise InputError("--arms must give one arm or more, each with a name of its own.")
    return names


def arms_of(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Like runs, by a label: their method, and whatever sets them apart from others of its name."""
    pooled: dict[tuple[str, bool, str, int], list[Run]] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    for run in runs:
        steps = {} if run.complete else {"steps": _steps(run)}
        key = (run.method, run.complete, repr(sorted((run.identity | steps).items())))
        # One seed that was run twice, such as on two machines, is still not two seeds.
        seen[*key, run.seed] += run.seed is not None
        pooled.setdefault((*key, max(1, seen[*key, run.seed])), []).append(run)
    arms: dict[str, list[Run]] = {}
    for first, *rest in pooled.values():
        namesakes = [run.identity for run in runs if run.method == first.method]
        label = first.method + _what_differs(first.identity, namesakes)
        if first.identity.get("data.task_label") and "task_label" not in label:
            label += " (task label)"
        if not first.complete:
            label += f" (unfinished, {_steps(first):,} steps)"
        numbered = (f"{label} #{number}" for number in count(2))  # labels leave out long details
        arms[next(x for x in chain([label], numbered) if x not in arms)] = [first, *rest]
    return arms


def _steps(run: Run) -> int:
    return run.rows[-1]["env_steps"] if run.rows else 0


def _what_differs(own: Identity, others: Sequence[Identity]) -> str:
    keys = list(dict.fromkeys(key for other in others for key in differences(own, other)))
    # Another class or chain brings other settings with it, which go without saying.
    keys = [key for key in keys if not key.startswith(tuple(k + c for k in keys for c in ".["))]
    named = [f"{key}={in_words(key, own.get(key))}" for key in keys[:MOST_DIFFERENCES]]
    more = [f"and {len(keys) - len(named)} more"] if len(keys) > len(named) else []
    return f" ({', '.join(named + more)})" if keys else ""
