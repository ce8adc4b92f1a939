"""Draws the study `memory` as docs/images/memory.png.

python benchmarks/memory_figure.py
"""

from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from dreamer_lit.commands.report.ceiling import ceiling_among
from dreamer_lit.commands.report.comparison import group
from dreamer_lit.commands.report.figures import colour, figure_style
from dreamer_lit.commands.report.runs import find_runs

HERE = Path(__file__).parent
SHARES = ("none of an earlier task", "1%", "10%", "all")
# Each line's arm at each share.
LINES = {
    "FIFO": {1: "fifo_1", 2: "fifo_10", 3: "plain_replay"},
    "ARROW": {1: "arrow_1", 2: "arrow_10", 3: "plain_replay"},
    "ARROW with rehearsal": {1: "arrow_rehearsal_1", 2: "arrow_rehearsal_10", 3: "plain_rehearsal"},
    "generated rehearsal": {0: "generated_rehearsal"},
    "no replay, the floor": {0: "no_replay"},
}
INKS = (colour(1), colour(0), colour(2), colour(3), colour(6))


def main() -> None:
    runs = find_runs([str(HERE / "results" / "memory")])
    (chain,) = (each for each in group(runs) if len(each.tasks) > 1)
    alone = [fmean(run.fresh[t] for run in own) for t, own in ceiling_among(chain, runs).items()]
    figure = Figure((7.5, 3.3), layout="constrained")
    axes = figure.subplots()
    for index, (name, arms) in enumerate(LINES.items()):
        places = np.array(list(arms)) + (0.07 * (index - 1) if len(arms) > 1 else 0)
        seeds = np.array([np.mean(chain.table(chain.arms[arm]), 1) for arm in arms.values()])
        line = "o-" if len(arms) > 1 else "D"
        axes.plot(places, seeds.mean(1), line, color=INKS[index], label=name, markersize=7)
        axes.plot(places, seeds, "_", color=INKS[index], markersize=11)
    axes.axhline(fmean(alone), color="black", linestyle=":", label="each task alone, the ceiling")
    axes.set_xticks(range(len(SHARES)), SHARES)
    axes.set(xlabel="rows kept", ylabel="mean return on four tasks", xlim=(-0.4, 3.3), ylim=(0, 1))
    figure.legend(loc="outside right center")
    figure.savefig(HERE.parent / "docs" / "images" / "memory.png", dpi=120)


if __name__ == "__main__":
    with figure_style():
        main()
