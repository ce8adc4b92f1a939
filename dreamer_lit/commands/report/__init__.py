"""`report`: one self-contained page, figures and a table, for one run or many."""

from pathlib import Path

from dreamer_lit.commands.report import latex, spreadsheet
from dreamer_lit.commands.report.ceiling import ceiling_among, ceiling_from
from dreamer_lit.commands.report.comparison import arms_of, chosen_names, group
from dreamer_lit.commands.report.continual import ContinualScores
from dreamer_lit.commands.report.curves import Curves
from dreamer_lit.commands.report.headline import headlines
from dreamer_lit.commands.report.output import (
    CURVES,
    LATEX,
    SCORES,
    TABLE,
    require_room,
    write_report,
)
from dreamer_lit.commands.report.page import page_files
from dreamer_lit.commands.report.runs import Run, find_runs
from dreamer_lit.errors import InputError
from dreamer_lit.runs.trust import trusting
from dreamer_lit.terminal import say


def report(
    run_dirs: list[str],
    out: str = "report",
    single_task: str | None = None,
    animations: bool = True,
    arms: list[str] | dict[str, str] | None = None,
) -> None:
    """Write index.html, tables as CSV and LaTeX, and figures for some runs, finished or not.

    Args:
        run_dirs: Run folders, the paper's released ones too, or folders to search for them.
        out: The folder to write to.
        single_task: A folder of runs on one task each, for forward transfer and ARROW's normalised
            scores. By default, any such runs among the others serve.
        animations: Show the agent and its dreams, for one run of each method that has checkpoints.
        arms: The arms to show, in order: a list of their names, or a mapping to new ones.
    """
    with trusting("built in"):
        write(run_dirs, out, single_task, animations, arms)


def write(
    run_dirs: list[str],
    out: str,
    single_task: str | None = None,
    animations: bool = True,
    arms: list[str] | dict[str, str] | None = None,
) -> None:
    """`report`, for a command that has trained these runs, and so has run their code already."""
    if not run_dirs:
        raise InputError("Name at least one run folder.")
    runs, folder = find_runs(run_dirs), Path(out)
    references = find_runs([single_task] if single_task else [])
    require_room(folder)
    scores = _sections(runs, references)
    by_arm = arms_of(runs)
    if arms is not None:
        names = chosen_names(arms, [each.comparison for each in scores])
        scores = [
            ContinualScores(kept, each.ceiling)
            for each in scores
            if (kept := each.comparison.renamed(names)).arms
        ]
        by_arm = {}
        for arm, alike in (pair for each in scores for pair in each.comparison.arms.items()):
            by_arm.setdefault(arm, []).extend(alike)
        runs = [run for alike in by_arm.values() for run in alike]
    chains, curves = list(map(headlines, scores)), list(map(Curves, scores))
    texts = {
        TABLE: spreadsheet.results_table(by_arm),
        CURVES: spreadsheet.curves_table(curves),
        SCORES: spreadsheet.scores_table(chains),
        LATEX: latex.scores_tables(chains),
    }
    files = page_files(runs, scores, chains, curves, animations)
    write_report(folder, files | {name: text.encode() for name, text in texts.items()})
    say(f"Report: {folder / 'index.html'}")


def _sections(runs: list[Run], references: list[Run]) -> list[ContinualScores]:
    """One for each chain. A run that serves as a ceiling is shown with its chain, as no arm."""
    if references:
        return [ContinualScores(each, ceiling_from(each, references)) for each in group(runs)]
    ceilings = (ceiling_among(each, runs) for each in group(runs))
    serving = {run.name for ceiling in ceilings for alone in ceiling.values() for run in alone}
    chains = group([run for run in runs if run.name not in serving])
    return [ContinualScores(each, ceiling_among(each, runs)) for each in chains]
