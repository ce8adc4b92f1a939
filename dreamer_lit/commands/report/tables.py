"""A report's tables, as plain text cells."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import isnan, nan
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from dreamer_lit.commands.gauge import GAUGE_COLUMNS, gauge_remark, gauge_rows
from dreamer_lit.commands.probe import COLUMNS as PROBE_COLUMNS
from dreamer_lit.commands.recover import RACE_COLUMNS, race_rows, races
from dreamer_lit.commands.report.ceiling import ALONE, Ceiling, final_return
from dreamer_lit.commands.report.comparison import Comparison, short_name
from dreamer_lit.commands.report.continual import ContinualScores
from dreamer_lit.commands.report.headline import Headline, defined
from dreamer_lit.commands.report.runs import Run
from dreamer_lit.identity import differences, in_words
from dreamer_lit.metrics import intervals
from dreamer_lit.metrics.intervals import Estimate
from dreamer_lit.runs.scores import learning_area, share_below
from dreamer_lit.terminal import cell, number

MOST_COLUMNS, MOST_COLUMNS_OF_WORDS = 12, 6
STABILITY = "Stability is the share of rounds at the bar after a task's phase, averaged over tasks."


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: list[list[str]]  # a second line in a cell is shown smaller
    note: str = ""


def table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], note: str = ""
) -> Table:
    return Table(title, columns, [[cell(value) for value in row] for row in rows], note)


def upright(wide: Table, most_columns: int = MOST_COLUMNS) -> Table:
    """Many tasks or arms run down the page, where they all fit."""
    if len(wide.columns) <= max(most_columns, len(wide.rows) + 1):
        return wide
    columns, *rows = map(list, zip(wide.columns, *wide.rows, strict=True))
    return wide._replace(columns=["", *columns[1:]], rows=rows)


def with_interval(estimate: Estimate, sign: str = "") -> str:
    interval = "" if estimate.low is None else f"\n{cell(estimate.low)} to {cell(estimate.high)}"
    return number(estimate.value, sign=sign) + interval


def _mean(values: Sequence[float]) -> str | None:
    return with_interval(intervals.mean(values)) if values else None


def headline(rows: Sequence[Headline], score_name: str) -> Table:
    names = defined(rows)
    cells = [
        [arm, runs, *(with_interval(scores[name]) if name in scores else None for name in names)]
        for _, arm, runs, scores in rows
    ]
    note = (
        f"The final score is the mean {score_name} over the tasks, and forgetting is the earlier "
        "tasks' mean fall from their own phases to the end. Forward transfer needs a run on each "
        "task alone. Under each mean is its 95% bootstrap interval over seeds; one seed has none."
    )
    return table("Scores", ("method", "runs", *names), cells, note)


def unlike_settings(comparison: Comparison) -> Table:
    arms = [runs[0].identity for runs in comparison.arms.values()]
    keys = list(dict.fromkeys(key for arm in arms for key in differences(arms[0], arm)))

    def comes_with_its_class(key: str) -> bool:
        owners = [other for other in keys if key.startswith(f"{other}.")]
        classes = {repr([arm.get(owner) for owner in owners]) for arm in arms}
        settings = {repr([arm.get(name) for name in (*owners, key)]) for arm in arms}
        return len(settings) == len(classes) and bool(owners)

    rows = [
        [key, *(in_words(key, arm.get(key)) for arm in arms)]
        for key in keys
        if not comes_with_its_class(key)
    ]
    note = "A setting that differs only along with its class is left out."
    columns = ("setting", *comparison.arms)
    return upright(table("Settings that differ", columns, rows, note), MOST_COLUMNS_OF_WORDS)


def stand_ins(by_name: dict[str, str]) -> Table:
    note = (
        "No font on the machine that drew the figures has these characters, so they are numbered."
    )
    rows = [(shown, name) for name, shown in by_name.items()]
    return table("Names in the figures", ("shown as", "name"), rows, note)


def fidelity(comparison: Comparison) -> Table:
    found: dict[tuple[str, int, str], list[tuple[float, float, float]]] = {}
    for arm, run in ((arm, run) for arm, runs in comparison.arms.items() for run in runs):
        for row in run.rows:
            for task, read in row.get("fidelity", {}).items():
                paid = row.get("paid") or row["returns"]
                figures = (read["generated_return"], paid.get(task, nan), read["share"])
                found.setdefault((arm, row["phase"], short_name(task)), []).append(figures)
    rows = [
        [*key, *(None if isnan(mean := fmean(each)) else mean for each in zip(*seeds, strict=True))]
        for key, seeds in found.items()
    ]
    columns = ("method", "after phase", "task", "generated return", "real return", "share")
    note = (
        "Means over seeds. Equally many episodes are generated for each task. Its share is of "
        "those that look most like freshly played ones of it, so an unequal share shows drift."
    )
    return table("Fidelity of the generated episodes", columns, rows, note)


def averages(comparison: Comparison, ceiling: Ceiling) -> Table:
    rows: list[list[object]] = []
    for arm, runs in comparison.arms.items():
        cells = [_mean(comparison.scores(arm, task)) for task in comparison.tasks]
        whole = comparison.table(runs)
        pooled = [
            with_interval(f(whole)) if whole else None
            for f in (intervals.mean, intervals.interquartile_mean)
        ]
        rows.append([arm, len(runs), *cells, *pooled])
    if ceiling:
        alone = [[final_return(run, t) for run in ceiling.get(t, ())] for t in comparison.tasks]
        overall = fmean(map(fmean, alone)) if all(alone) else None
        rows.append([ALONE, sum(map(len, alone)), *map(_mean, alone), overall, None])
    columns = ("method", "runs", *map(short_name, comparison.tasks), "mean", "interquartile mean")
    note = "Under each figure is its 95% bootstrap interval over seeds. One seed has none."
    return upright(table(f"Mean {comparison.score_name}", columns, rows, note))


def success_rates(comparison: Comparison) -> Table:
    def rate(runs: Sequence[Run], task: str) -> str | None:
        known = [run.success[task] for run in runs if task in run.success]
        others = f"\nonly {len(known)} of {len(runs)} runs reported it" * (len(known) < len(runs))
        return f"{_mean(known)}{others}" if known else None

    tasks = [task for task in comparison.tasks if any(task in x.success for x in comparison.runs)]
    rows = [
        [arm, *(rate(runs, task) for task in tasks)]
        for arm, runs in comparison.arms.items()
        if tasks
    ]
    note = "On the fresh episodes, or in the latest evaluation of a run that has none."
    if by_success := comparison.by_success:
        names = ", ".join(map(short_name, by_success))
        note += f" Bars, curves, forgetting and transfer are of this rate for {names}."
    return upright(table("Success rate", ("method", *map(short_name, tasks)), rows, note))


def learning_areas(comparison: Comparison, ceiling: Ceiling) -> Table:
    def area(runs: Sequence[Run], task: str) -> str | None:
        return _mean([x for run in runs if (x := learning_area(run.rows, task)) is not None])

    tasks = comparison.tasks
    rows = [[arm, *(area(runs, task) for task in tasks)] for arm, runs in comparison.arms.items()]
    if ceiling:
        rows.append([ALONE, *(area(ceiling.get(task, ()), task) for task in tasks)])
    note = (
        f"A task's mean {comparison.unit} over the steps that trained it, so faster learning "
        "scores higher. It compares arms only if they trained the task for equally many steps."
    )
    columns = ("method", *map(short_name, comparison.tasks))
    return upright(table("Area under the learning curve", columns, rows, note))


def paired(comparison: Comparison) -> Table:
    rows = [
        [f"{first}\nminus {second}", gaps[0].seeds, *(with_interval(gap, "+") for gap in gaps)]
        for (first, second), gaps in comparison.paired_differences().items()
    ]
    columns = ("arms", "seeds", *map(short_name, comparison.tasks), "mean")
    note = "Runs are paired by seed. With three seeds, an interval is just their range."
    return upright(table(f"Paired differences in {comparison.score_name}", columns, rows, note))


def outcomes(comparison: Comparison) -> Table:
    rows = []
    for arm, runs in comparison.arms.items():
        verdicts = [verdict for run in runs if (verdict := comparison.passes(run)) is not None]
        steady = [share for run in runs if (share := run.mean_stability()) is not None]
        timed = [run for run in runs if run.complete and run.seconds]
        minutes = [(run.seconds or 0) / 60 for run in timed]
        rehearsing = [
            sum(run.seconds_by_part.get(part, 0) for part in ("rehearsal", "generation")) / 60
            for run in timed
        ]
        megabytes = [sum(run.kept_bytes.values()) / 1e6 for run in runs if run.kept_bytes]
        rows.append(
            [
                arm,
                f"{sum(verdicts)} of {len(verdicts)}" if verdicts else None,
                _mean(steady),
                *map(_with_range, (minutes, rehearsing, megabytes)),
            ]
        )
    columns = (
        "method",
        "runs at every bar",
        "stability",
        "minutes",
        "of which rehearsal",
        "MB kept",
    )
    note = f"{STABILITY} Minutes are the mean and range of the finished runs. "
    note += "What is kept is the last checkpoint and its replay, on disk."
    return table("Passes and time", columns, rows, note)


def lapses(comparison: Comparison) -> Table:
    rows = []
    for arm, runs in comparison.arms.items():
        played = dict.fromkeys(row["task"] for row in runs[0].rows)
        for earlier, later in pairwise(task for task in played if task in comparison.tasks):
            shares = [share_below(run.rows, earlier, run.bars[earlier], later) for run in runs]
            if known := [100 * share for share in shares if share is not None]:
                ends = [[x for x in run.evaluations if x["task"] == later][-1:] for run in runs]
                reached = _mean([row["returns"][later] for end in ends for row in end])
                by_run = ", ".join(f"{share:.0f}" for share in known)
                pair = map(short_name, (earlier, later))
                rows.append([arm, *pair, f"{fmean(known):.0f}\n{by_run}", reached])
    columns = ("method", "task", "next task", "rounds below the bar, %", "the next task's score")
    note = "During the next task's phase. Each run's share is under the mean. The score is at that "
    return table("Lapses", columns, rows, f"{note}phase's end.")


def _with_range(values: Sequence[float]) -> str | None:
    spread = f"\n{min(values):.1f} to {max(values):.1f}" if len(values) > 1 else ""
    return f"{fmean(values):.1f}{spread}" if values else None


def continual(scores: ContinualScores) -> Table:
    arms = scores.by_arm
    rows: list[list[object]] = []
    for name in dict.fromkeys(name for runs in arms.values() for run in runs for name in run):
        by_arm = [[run[name] for run in runs if name in run] for runs in arms.values()]
        rows.append([name, *map(_with_quartiles, by_arm)])
    steps = scores.sample_efficiency().values()
    rows.append(["steps to 85% of the best peak", *(step and f"{step:,}" for step in steps)])
    note = "Medians over seeds, with quartiles. "
    missing = ", ".join(map(short_name, scores.unanchored))
    if scores.are_rates:
        note += "These are success rates. Forward transfer is Continual World's"
        note += f", and needs runs on these tasks alone: {missing}." if missing else "."
    elif missing:
        note += (
            f"These are raw {scores.comparison.unit}s. Normalised scores and forward transfer need "
        )
        note += f"runs that learn these tasks alone: {missing}."
    else:
        note += "Scores are normalised: 0 is a single-task run's untrained return, and 1 its last."
    return table("Forgetting and transfer", ("score", *arms), rows, note)


def _with_quartiles(values: Sequence[float]) -> str | None:
    if len(values) < 2:
        return number(values[0]) if values else None
    low, middle, high = np.percentile(values, [25, 50, 75])
    return f"{number(middle)}\n{number(low)} to {number(high)}"


def run_list(runs: Sequence[Run]) -> Table:
    rows = []
    for run in runs:
        steps = f"{run.rows[-1]['env_steps']:,}" if run.rows else None
        minutes = run.seconds and f"{run.seconds / 60:.1f}"
        steady = run.mean_stability()
        rows.append([run.name, run.method, run.seed, run.complete, steps, minutes, steady])
    columns = ("run", "method", "seed", "finished", "steps", "minutes", "stability")
    return table("Runs", columns, rows, STABILITY)


def _when(diagnosis: dict[str, Any], run: Run) -> str:
    if (read_at := diagnosis.get("round")) is None:
        return ", from a round that was not recorded"
    last = run.rows[-1].get("round") if run.rows else read_at
    return f", after round {read_at}" + ("" if read_at == last else f" of {last}: not the latest")


def diagnoses(run: Run) -> Iterator[Table]:
    if probe := run.diagnoses.get("probe"):
        rows = [
            [
                short_name(task),
                found["verdict"] if row is found["checkpoints"][-1] else "",
                *map(row.get, PROBE_COLUMNS),
            ]
            for task, found in probe["tasks"].items()
            for row in found["checkpoints"]
        ]
        note = (
            "A D ratio compares a head's discrimination with its value after the task's own phase."
        )
        yield table(
            "Probes" + _when(probe, run), ("task", "verdict", *PROBE_COLUMNS.values()), rows, note
        )
    for race in races(run.diagnoses.get("recover")):
        title = f"Recovery race on {short_name(race['task'])}{_when(race, run)}"
        yield table(title, RACE_COLUMNS, race_rows(race))
    logged: Any = next((row for row in reversed(run.rows) if row.get("gauge")), {"gauge": {}})
    readings = {t: {"offline": read, "ground_truth": None} for t, read in logged["gauge"].items()}
    gauge = run.diagnoses.get("gauge") or {"round": logged.get("round"), "tasks": readings}
    for task, found in gauge["tasks"].items():
        both = (found["offline"], found["ground_truth"])
        shown = len(GAUGE_COLUMNS) if found["ground_truth"] else 3
        rows = [row[:shown] for row in gauge_rows(*both)]
        yield table(
            f"Grading gauge on {short_name(task)}{_when(gauge, run)}",
            GAUGE_COLUMNS[:shown],
            rows,
            gauge_remark(*both),
        )
    if routed := next(
        (row["router_accuracy"] for row in reversed(run.rows) if "router_accuracy" in row), None
    ):
        yield table("Router accuracy in the last round", ("task", "accuracy"), routed.items())
