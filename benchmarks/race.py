"""Races the default agent against Stable-Baselines3 and its JAX port SBX, in turn on one core.

    python benchmarks/race.py [--peer-python PYTHON] [--core 0]

An entrant stops at the goal. A peer also stops once it has had PATIENCE times our time. The clock
stands still during imports and evaluation. Entrants that have a result in benchmarks/results/race
are not run again.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure
from update_speed import peer_python

HERE = Path(__file__).parent
RESULTS = HERE / "results" / "race"
PACKAGES = ("stable-baselines3==2.9.2", "sbx-rl==0.28.0", "dm-control")
GOALS = {"walker-walk": 700, "cheetah-run": 400, "CartPole-v1": 475}
ENTRANTS = {"dreamer-lit": "#0072B2", "Stable-Baselines3": "#D55E00", "SBX": "#009E73"}
LONGEST, PATIENCE = 600, 2.2  # seconds; times
Curve = list[tuple[float, float]]  # seconds, and the return then


def run(task: str, entrant: str, limit: float, python: str | None) -> Curve:
    path = RESULTS / f"{task}_{entrant}.json"
    if not path.exists():
        is_ours = entrant == "dreamer-lit"
        interpreter = sys.executable if is_ours else peer_python(python, PACKAGES)
        script = HERE / ("race_ours.py" if is_ours else "race_peers.py")
        command = [interpreter, script, task, str(GOALS[task]), str(limit), entrant]
        settings = os.environ | {"OMP_NUM_THREADS": "1", "MUJOCO_GL": "disable"}
        output = subprocess.check_output(command, env=settings, text=True)
        path.write_text(output.splitlines()[-1] + "\n")
    return json.loads(path.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="A Python that has the peers installed.")
    parser.add_argument("--core", type=int, default=0, help="JAX would else use them all.")
    given = parser.parse_args()
    os.sched_setaffinity(0, {given.core})
    RESULTS.mkdir(exist_ok=True)
    figure = Figure((10, 3), layout="constrained")
    for axes, (task, goal) in zip(figure.subplots(1, len(GOALS)), GOALS.items(), strict=True):
        limit = float(LONGEST)
        for entrant, ink in ENTRANTS.items():
            curve = run(task, entrant, limit, given.peer_python)
            seconds, paid = curve[-1]
            limit = PATIENCE * seconds if entrant == "dreamer-lit" else limit
            print(f"{task}, {entrant}: {paid:.0f} after {seconds:.0f} s", flush=True)
            axes.plot(*zip(*curve, strict=True), ".-", color=ink, label=entrant)
        axes.axhline(goal, color="grey", linestyle="--", linewidth=0.8)
        axes.set(title=task, xlabel="seconds", ylabel="return", xlim=(0, None))
    figure.axes[0].legend(frameon=False, fontsize=8)
    figure.savefig(HERE.parent / "docs" / "images" / "race.png", dpi=110)


if __name__ == "__main__":
    main()
