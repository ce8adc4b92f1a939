"""results.csv: a row for each run and task."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from dreamer_lit.commands.report.runs import Run
from dreamer_lit.runs.atomic import write_atomically

COLUMNS = ("run", "method", "seed", "task", "final_retention", "fresh_return", "stability")


def as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text."""
    risky = name.lstrip().startswith(("=", "+", "-", "@")) or name.startswith(("\t", "\r"))
    return f"'{name}" if risky else name


def write_results(runs: Sequence[Run], path: Path) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for run in runs:
        for task in run.tasks:
            figures = (run.final_retention(task), run.fresh.get(task), run.stability(task))
            seed = as_text(run.seed) if isinstance(run.seed, str) else run.seed
            writer.writerow([as_text(run.name), as_text(run.method), seed, as_text(task), *figures])
    write_atomically(path, text.getvalue())
