"""Puts a report's tables, figures and animations on one page that needs no other file."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from dreamer_lit.commands.report import figures, rooms, tables
from dreamer_lit.commands.report.animations import animations_of
from dreamer_lit.commands.report.ceiling import Ceiling
from dreamer_lit.commands.report.comparison import Comparison, short_name
from dreamer_lit.commands.report.continual import ContinualScores
from dreamer_lit.commands.report.curves import Curves
from dreamer_lit.commands.report.headline import Headline
from dreamer_lit.commands.report.output import PAGE, Files
from dreamer_lit.commands.report.runs import Run
from dreamer_lit.runs.versions import __version__

TEMPLATE = Path(__file__).with_name("page.html")


def page_files(
    runs: Sequence[Run],
    scores: Sequence[ContinualScores],
    headlines: Sequence[Sequence[Headline]],
    curves: Sequence[Curves],
    animate: bool,
) -> Files:
    """`scores`, `headlines` and `curves` have an entry for each section."""
    files: Files = {}
    sections = []
    for number, (continual, headline) in enumerate(zip(scores, headlines, strict=True), 1):
        comparison, suffix = continual.comparison, f"_{number}" if len(scores) > 1 else ""
        names = {"task": comparison.tasks, "arm": list(comparison.arms)}
        with figures.figure_style(
            **names, run=[x.name for x in comparison.runs if "recover" in x.diagnoses]
        ) as stand_ins:
            drawn = _figures(curves[number - 1], continual.ceiling, files, suffix)
        sections.append(
            {
                "title": comparison.title,
                "complete": comparison.complete,
                "score": comparison.score_name,
                "headline": tables.headline(headline, comparison.score_name),
                "settings": tables.unlike_settings(comparison),
                "fidelity": tables.fidelity(comparison),
                "averages": tables.averages(comparison, continual.ceiling),
                "success": tables.success_rates(comparison),
                "unit": comparison.unit,
                "areas": tables.learning_areas(comparison, continual.ceiling),
                "room_errors": rooms.errors(comparison),
                "rooms": rooms.accuracy(comparison),
                "lapses": tables.lapses(comparison),
                "paired": tables.paired(comparison),
                "outcomes": tables.outcomes(comparison),
                "continual": tables.continual(continual),
                "figures": drawn,
                "stand_ins": tables.stand_ins(stand_ins),
                "animations": _animations(comparison, files, suffix) if animate else [],
            }
        )
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        TEMPLATE.read_text("utf-8")
    )
    page = template.render(
        version=__version__,
        sections=sections,
        unfinished=[run.name for run in runs if not run.complete],
        labelled=[run.name for run in runs if run.identity.get("data.task_label")],
        copies=[(copy, run.name) for run in runs for copy in run.copies],
        runs=tables.run_list(runs),
        buffers=[found for run in runs if (found := _buffers(run))],
        colours=figures.COLOURS,
        diagnoses=[(run, shown) for run in runs if (shown := list(tables.diagnoses(run)))],
    )
    return files | {PAGE: page.encode()}


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _figures(curves: Curves, ceiling: Ceiling, files: Files, suffix: str) -> dict[str, str]:
    comparison = curves.comparison
    drawn = {
        "mean": figures.mean_curves(curves),
        "retention": figures.retention(comparison),
        "curves": figures.learning_curves(curves, ceiling),
        "matrix": figures.phase_matrix(comparison),
    }
    firsts = {arm: runs[0].rows for arm, runs in comparison.arms.items()}
    maps = {
        arm: found
        for arm, rows in firsts.items()
        if (found := [r["prediction_map"]["familiarity"] for r in rows if "prediction_map" in r])
    }
    if maps:
        drawn["maps"] = figures.prediction_maps(maps)
    if raced := [run for run in comparison.runs if "recover" in run.diagnoses]:
        drawn["races"] = figures.races(raced)
    for name, figure in drawn.items():
        rendered = figures.render(figure)
        files |= {f"figures/{name}{suffix}.{kind}": rendered[kind] for kind in rendered}
    return {name: _embedded(files[f"figures/{name}{suffix}.png"], "png") for name in drawn}


def _animations(comparison: Comparison, files: Files, suffix: str) -> list[dict[str, Any]]:
    shown = []
    for arm, runs in enumerate(comparison.arms.values()):
        run = next((run for run in runs if run.folder.last.is_file()), None)
        clips = []
        for index, animation in enumerate(animations_of(run) if run else []):
            clip = {"task": short_name(animation.task)}
            for kind in ("playing", "dreams", "generated"):
                if gif := getattr(animation, kind):
                    files[f"figures/{kind}{suffix}_arm{arm}_task{index}.gif"] = gif
                clip[kind] = _embedded(gif, "gif") if gif else ""
            clips.append(clip)
        if run and clips:
            shown.append({"run": run.name, "clips": clips})
    return shown


def _buffers(run: Run) -> dict[str, Any] | None:
    """For the slider: each round's rows of each task in each buffer."""
    rounds = [
        {
            "label": f"round {row['round']}, training {short_name(row['task'])}",
            "buffers": {
                name: [round(held["rows"] * held["shares"].get(task, 0)) for task in run.tasks]
                for name, held in row["replay"]["buffers"].items()
            },
        }
        for row in run.rows
        if "buffers" in row.get("replay", {})
    ]
    return (
        {"run": run.name, "tasks": list(map(short_name, run.tasks)), "rounds": rounds}
        if rounds
        else None
    )
