"""A row for each run and task in results.csv, each score in scores.csv, and point in curves.csv."""

import csv
import io
from collections.abc import Mapping, Sequence

from dreamer_lit.commands.report.curves import Curves
from dreamer_lit.commands.report.headline import Headline
from dreamer_lit.commands.report.runs import Run

COLUMNS = ("run", "method", "seed", "task", "final_retention", "fresh_return", "stability")


def as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text."""
    risky = name.lstrip().startswith(("=", "+", "-", "@")) or name.startswith(("\t", "\r"))
    return f"'{name}" if risky else name


def results_table(arms: Mapping[str, Sequence[Run]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    has_success = any(run.success for runs in arms.values() for run in runs)
    writer.writerow([*COLUMNS, *["success"] * has_success])
    for arm, run in ((arm, run) for arm, alike in arms.items() for run in alike):
        for task in run.tasks:
            figures = [run.final_retention(task), run.fresh_return.get(task), run.stability(task)]
            figures += [run.success.get(task)] * has_success
            seed = as_text(run.seed) if isinstance(run.seed, str) else run.seed
            writer.writerow([as_text(run.name), as_text(arm), seed, as_text(task), *figures])
    return text.getvalue()


def scores_table(chains: Sequence[Sequence[Headline]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("chain", "method", "score", "mean", "low", "high", "seeds"))
    for row in (row for rows in chains for row in rows):
        for name, estimate in row.scores.items():
            writer.writerow([as_text(row.chain), as_text(row.arm), name, *estimate])
    return text.getvalue()


def curves_table(chains: Sequence[Curves]) -> str:
    """A row with no task is of the mean over the tasks."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("chain", "method", "task", "x_unit", "x", "mean", "min", "max", "seeds"))
    for curves in chains:
        for task, by_arm in [("", curves.overall), *curves.by_task.items()]:
            for arm, (*columns, seeds) in by_arm.items():
                names = [*map(as_text, (curves.comparison.title, arm, task)), curves.axis]
                writer.writerows([*names, *point, seeds] for point in zip(*columns, strict=True))
    return text.getvalue()
