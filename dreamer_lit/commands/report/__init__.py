"""`report`: one self-contained page, figures and a table, for one run or many."""

from pathlib import Path

from dreamer_lit.commands.report.output import TABLE, require_room, write_report
from dreamer_lit.commands.report.page import page_files
from dreamer_lit.commands.report.runs import find_runs
from dreamer_lit.commands.report.spreadsheet import results_table
from dreamer_lit.errors import InputError
from dreamer_lit.terminal import say


def report(
    run_dirs: list[str],
    out: str = "report",
    single_task: str | None = None,
    animations: bool = True,
) -> None:
    """Write index.html, results.csv and figures for some runs, finished or not.

    Args:
        run_dirs: Run folders, the paper's released ones too, or folders to search for them.
        out: The folder to write to.
        single_task: A folder of runs on one task each. It turns on ARROW's normalised scores.
        animations: Show the agent and its dreams, for one run of each method that has checkpoints.
    """
    if not run_dirs:
        raise InputError("Name at least one run folder.")
    runs, folder = find_runs(run_dirs), Path(out)
    references = find_runs([single_task] if single_task else [])
    require_room(folder)
    files = page_files(runs, references, animations)
    write_report(folder, files | {TABLE: results_table(runs).encode()})
    say(f"Report: {folder / 'index.html'}")
