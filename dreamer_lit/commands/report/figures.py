"""A report's figures. They use no pyplot, so they need no display."""

import io
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from dreamer_lit.commands import recover
from dreamer_lit.commands.report.ceiling import Ceiling
from dreamer_lit.commands.report.comparison import Comparison, short_name
from dreamer_lit.commands.report.curves import Curve, Curves
from dreamer_lit.commands.report.fonts import fonts_for
from dreamer_lit.commands.report.runs import Run
from dreamer_lit.terminal import number

# Okabe and Ito's palette, which colour-blind readers can tell apart, and four more for many arms.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#332288"),
    *("#B8A900", "#882255", "#99DDBB", "#663300"),
)
WIDTH = 9.0
AXES = {"env_steps": "environment steps", "updates": "updates"}
MOST_NUMBERS = 32  # in a row of a matrix; more could not be read
STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a dollar
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


_stand_ins: ContextVar[dict[str, str]] = ContextVar("stand_ins")


@contextmanager
def figure_style(**names: Sequence[str]) -> Iterator[dict[str, str]]:
    """Takes names by kind. One that no font can draw is numbered instead; yields those."""
    families, missing = fonts_for("".join(name for each in names.values() for name in each))
    stand_ins = {
        name: f"{kind} {place}"
        for kind, each in names.items()
        for place, name in enumerate(each, 1)
        if missing & set(name)
    }
    token = _stand_ins.set(stand_ins)
    try:
        with matplotlib.rc_context(STYLE | {"font.family": families}):
            yield stand_ins
    finally:
        _stand_ins.reset(token)


def render(figure: Figure) -> dict[str, bytes]:
    """The figure in each format, by suffix."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    figure.set_layout_engine("none")  # laying out is the slow part, and is done
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _label(name: str, width: int = 22) -> str:
    """Wraps between words, which in a task's name are often marked by a capital alone."""
    lines, name = [""], _stand_ins.get({}).get(name, name)
    for word in re.split(r"(?<=[a-z])(?=[A-Z])|(?<=[-_/ ])", short_name(name)[: 3 * width]):
        if len(lines[-1] + word) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(textwrap.fill(line, width) for line in lines if line)


def _panels(count: int, height: float, columns: int = 2) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, height * rows + 0.5), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _legend(figure: Figure, labels: Sequence[str]) -> None:
    handles = [Line2D([], [], color=colour(index), linewidth=4) for index in range(len(labels))]
    labels = [f" {label}" for label in labels]  # a leading underscore would hide one
    figure.legend(handles, labels, loc="outside upper center", ncols=min(4, len(labels)))


def _arm_labels(comparison: Comparison, width: int = 32) -> list[str]:
    arms = comparison.arms.items()
    return [_label(arm, width) + " (one seed)" * (len(runs) == 1) for arm, runs in arms]


def _share_scores(comparison: Comparison, panels: Sequence[Axes]) -> None:
    """One axis for all tasks if they are rates, have one bar, or span about the same range."""
    lows, highs = np.array([axes.get_ylim() for axes in panels]).T
    bars = set(comparison.runs[0].bars.values())
    are_alike = highs.max() - lows.min() <= 2 * (highs - lows).min()
    if are_alike or comparison.unit == "success rate" or (len(bars) == 1 and None not in bars):
        for axes in panels:
            axes.set_ylim(lows.min(), highs.max())
            axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]


def _task_panels(comparison: Comparison, height: float, columns: int) -> tuple[Figure, list[Axes]]:
    """One for each task, with its name and its bar."""
    figure, panels = _panels(len(comparison.tasks), height, columns)
    for task, axes in zip(comparison.tasks, panels, strict=True):
        axes.set_title(_label(task, 96 // min(columns, len(panels))))
        if (bar := comparison.runs[0].bars[task]) is not None:
            axes.axhline(bar, color="#555555", linewidth=0.7, linestyle="--", zorder=3)
    _legend(figure, _arm_labels(comparison))
    return figure, panels


def mean_curves(curves: Curves) -> Figure:
    """The mean score over the tasks, with each phase's task named above it."""
    figure, (axes,) = _panels(1, 3.2)
    _draw_arms(axes, curves, curves.overall)
    ends = curves.shared_ends or []
    steps = np.array([0, *(row[curves.axis] for row in ends)])
    if len(ends) > 1:
        names = axes.secondary_xaxis("top")
        labels = [_label(row["task"], max(8, 110 // len(ends))) for row in ends]
        style: Any = {"rotation": 90 * (len(ends) > 10), "size": 7 if len(ends) > 6 else 8}
        names.set_xticks((steps[1:] + steps[:-1]) / 2, labels, **style)
        names.tick_params(length=0)
        names.spines["top"].set_visible(False)
    axes.set(xlabel=AXES[curves.axis], ylabel=curves.overall_unit, xlim=(0, None))
    _legend(figure, _arm_labels(curves.comparison))
    return figure


def learning_curves(curves: Curves, ceiling: Ceiling) -> Figure:
    """Every arm on one panel for each task."""
    comparison, ends = curves.comparison, curves.shared_ends or []
    figure, panels = _task_panels(comparison, 2.1, 2 if len(comparison.tasks) <= 8 else 3)
    steps = [0, *(row[curves.axis] for row in ends)]
    for task, axes in zip(comparison.tasks, panels, strict=True):
        _draw_arms(axes, curves, curves.by_task[task])
        for row, start in zip(ends, steps, strict=False):
            if row["task"] == task and len(ends) > 1:
                axes.axvspan(start, row[curves.axis], color="#ececec", zorder=-1)
        for run in ceiling.get(task, ()) if ends and curves.axis == "env_steps" else ():
            _from_its_phase(axes, run, task, comparison.runs[0])
    limits = [limit for axes in panels for limit in axes.get_xlim()]
    for axes in panels:  # `sharex` would take time with the square of their number
        axes.set_xlim(min(limits), max(limits))
    _share_scores(comparison, panels)
    figure.supxlabel(AXES[curves.axis], fontsize=9)
    figure.supylabel(comparison.unit, fontsize=9)
    return figure


def _from_its_phase(axes: Axes, alone: Run, task: str, chain: Run) -> None:
    """A single-task run's curve, moved to where the chain reaches the task."""
    before = takewhile(lambda row: row["task"] != task, chain.rows)
    start = max((row["env_steps"] for row in before), default=0)
    points = [(start + row["env_steps"], row["returns"][task]) for row in alone.evaluations]
    axes.plot(*zip(*points, strict=True), ":", color="black", linewidth=1.2)


def _draw_arms(axes: Axes, curves: Curves, by_arm: dict[str, Curve]) -> None:
    """Boundaries are lines if all runs share them, and else a dot at each arm's mean."""
    shared = curves.shared_ends
    for index, (arm, runs) in enumerate(curves.comparison.arms.items()):
        if arm not in by_arm:
            continue
        (steps, mean, low, high, _), ink = by_arm[arm], colour(index)
        axes.fill_between(steps, low, high, color=ink, alpha=0.15, linewidth=0)
        axes.plot(steps, mean, "-" if len(steps) > 1 else "s", color=ink, linewidth=1.2)
        if shared is None:
            ends = [np.mean(each) for each in zip(*map(curves.boundaries, runs), strict=False)]
            axes.plot(ends, np.interp(ends, steps, mean), "o", color=ink, ms=4, mec="k")
    lines = [row[curves.axis] for row in (shared or [])[:-1]]
    style: Any = {"color": "#bbbbbb", "linewidth": 0.6, "zorder": 0}
    axes.vlines(lines, 0, 1, transform=axes.get_xaxis_transform(), **style)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def retention(comparison: Comparison) -> Figure:
    """A panel for each task, since returns may differ in scale."""
    figure, panels = _task_panels(comparison, 2.4 if len(comparison.tasks) <= 4 else 1.6, 4)
    for task, axes in zip(comparison.tasks, panels, strict=True):
        for index, arm in enumerate(comparison.arms):
            if scores := comparison.scores(arm, task):
                axes.bar(index, np.mean(scores), 0.85, color=colour(index), alpha=0.75)
                spread = np.linspace(-0.3, 0.3, len(scores) + 2)[1:-1]
                axes.plot(index + spread, scores, "o", color="black", markersize=2.5)
        axes.set(xticks=[], xlim=(-0.8, len(comparison.arms) - 0.2))
    _share_scores(comparison, panels)
    figure.supylabel(comparison.score_name, fontsize=9)
    return figure


def phase_matrix(comparison: Comparison) -> Figure:
    """Each task's return after each phase. A task is shaded on one scale across the arms."""
    tables = {arm: _after_phases(runs, comparison.tasks) for arm, runs in comparison.arms.items()}
    everything = np.ma.concatenate(list(tables.values()), 1)
    low = np.minimum(everything.min(1).filled(0), 0)[:, None]
    span = np.maximum(everything.max(1).filled(1)[:, None] - low, 1e-30)
    ends = ["task's lowest", "task's highest"]
    if span.max() <= 2 * span.min() and np.ptp(low) <= span.min():  # so alike that one scale serves
        low, span = low.min(), (low + span).max() - low.min()
        ends = [f"{low:.3g}", f"{low + span:.3g}"]
    wide = max(table.shape[1] for table in tables.values()) > 6
    figure, panels = _panels(len(tables), 0.7 + 0.3 * len(comparison.tasks), 1 if wide else 2)
    for arm, table, axes in zip(_arm_labels(comparison, 50), tables.values(), panels, strict=True):
        shade = (table - low) / span
        image = axes.imshow(shade, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        known = ~np.ma.getmaskarray(table) & (table.shape[1] <= MOST_NUMBERS)
        for task, phase in zip(*np.nonzero(known), strict=True):
            value, ink = table[task, phase], "white" if shade[task, phase] > 0.6 else "black"
            text = number(value, 2) if abs(value) < 100 else f"{value:.0f}"
            size = min(9, 120 / table.shape[1])
            axes.text(
                phase, task, text, ha="center", va="center", color=ink, size=size, in_layout=False
            )
        axes.set_yticks(range(len(table)), [_label(task, 26) for task in comparison.tasks])
        phases = range(0, table.shape[1], math.ceil(table.shape[1] / MOST_NUMBERS))
        axes.set(title=arm, xticks=phases, xlabel="after phase")
    shape: Any = {"shrink": min(1, 3 / figure.get_figheight()), "fraction": 0.03, "pad": 0.02}
    scale = figure.colorbar(image, ax=panels, ticks=[0, 1], label=comparison.unit, **shape)
    scale.ax.set_yticklabels(ends)
    return figure


def _after_phases(runs: Sequence[Run], tasks: Sequence[str]) -> np.ma.MaskedArray:
    ends = [run.phase_ends() for run in runs]
    phases = 1 + max((row["phase"] for rows in ends for row in rows), default=0)
    table = np.full((len(runs), len(tasks), phases), np.nan)
    for index, rows in enumerate(ends):
        for row in rows:
            table[index, :, row["phase"]] = [row["returns"].get(task, np.nan) for task in tasks]
    return np.ma.masked_invalid(table).mean(0)


def prediction_maps(maps: dict[str, list[list[list[float | None]]]]) -> Figure:
    """For each arm, a map of the cells after each phase, all on one scale."""
    grids = {arm: np.array(found, float) for arm, found in maps.items()}
    values = np.concatenate([grid.ravel() for grid in grids.values()])
    phases = max(map(len, grids.values()))
    figure = Figure((WIDTH, 2.1 * len(grids) + 0.2), layout="constrained")
    for row, (arm, grid) in enumerate(grids.items()):
        for phase, cells in enumerate(grid):
            axes = figure.add_subplot(len(grids), phases, row * phases + phase + 1)
            image = axes.imshow(cells, vmin=np.nanmin(values), vmax=np.nanmax(values))
            axes.set(
                xticks=[],
                yticks=[],
                title=f"after phase {phase}",
                ylabel="" if phase else _label(arm),
            )
    figure.colorbar(image, ax=figure.axes, label="-ln of the one-step error (one seed)")
    return figure


def races(runs: Sequence[Run]) -> Figure:
    held = [(run, race) for run in runs for race in recover.races(run.diagnoses["recover"])]
    figure, panels = _panels(len(held), 2.2, 3)
    teachers = list(dict.fromkeys(teacher for _, race in held for teacher in race["teachers"]))
    for (run, race), axes in zip(held, panels, strict=True):
        for teacher, result in race["teachers"].items():
            points = [
                (point["updates"], point["returns"][race["task"]]) for point in result["curve"]
            ]
            axes.plot(
                *zip(*points, strict=True),
                "o-",
                color=colour(teachers.index(teacher)),
                markersize=3,
            )
        axes.axhline(race["bar"], color="#777777", linewidth=0.7, linestyle="--")
        axes.set(
            title=f"{_label(run.name, 34)}\n{_label(race['task'], 34)}",
            xlabel="updates",
            ylabel="return",
        )
    _legend(figure, [f"{_label(teacher, 32)} (one seed)" for teacher in teachers])
    return figure
