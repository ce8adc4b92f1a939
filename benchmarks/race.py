"""Plots return against wall-clock time on one core, beside Stable-Baselines3 and SheepRL.

    python benchmarks/race.py

Our curves are those of the studies `dmc` and `classic`, so run those on the same machine first.
A peer is run unless its curve is in benchmarks/results/race already.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

from matplotlib.figure import Figure
from update_speed import peer_python

HERE = Path(__file__).parent
RESULTS = HERE / "results"
PACKAGES = ("stable-baselines3==2.9.2", "dm-control")
# Our study, the time limit in seconds, the return to reach, and Stable-Baselines3's algorithm.
RACES = {"walker-walk": ("dmc", 420, 700, "SAC"), "CartPole-v1": ("classic", 180, 475, "PPO")}
Curve = list[tuple[float, float]]


def ours(task: str) -> list[Curve]:
    files = sorted((RESULTS / RACES[task][0] / task).glob("seed*/metrics.jsonl"))
    runs = (map(json.loads, path.read_text().splitlines()) for path in files)
    return [[(row["seconds"], row["returns"].popitem()[1]) for row in rows] for rows in runs]


def peer(task: str, name: str, python: str | None) -> Curve:
    path = RESULTS / "race" / f"{task}_{name}.json"
    if not path.exists():
        interpreter = peer_python(python, PACKAGES)
        command = [interpreter, HERE / "race_peers.py", task, name, str(RACES[task][1])]
        settings = os.environ | {"OMP_NUM_THREADS": "1", "MUJOCO_GL": "disable"}
        output = subprocess.check_output(command, env=settings, text=True)
        path.parent.mkdir(exist_ok=True)
        path.write_text(output.splitlines()[-1] + "\n")
    return json.loads(path.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="A Python that has the peers installed.")
    python = parser.parse_args().peer_python
    figure = Figure((9, 3), layout="constrained")
    for axes, task in zip(figure.subplots(1, len(RACES)), RACES, strict=True):
        _, limit, goal, algorithm = RACES[task]
        entrants = {
            ("dreamer-lit", "#0072B2"): ours(task),
            (f"Stable-Baselines3 {algorithm}", "#D55E00"): [peer(task, algorithm, python)],
            ("SheepRL DreamerV3", "#009E73"): [peer(task, "SheepRL", python)],
        }
        for (name, ink), curves in entrants.items():
            for seed, whole in enumerate(curves):
                curve = [(seconds / 60, paid) for seconds, paid in whole if seconds <= limit]
                if not curve:
                    axes.plot([], [], color=ink, label=f"{name}: finished no episode")
                    continue
                axes.plot(*zip(*curve, strict=True), ".-", color=ink, label="_" * seed + name)
                reached = next((f"{at:.1f} min" for at, paid in curve if paid >= goal), "not")
                print(f"{task}, {name}: last {curve[-1][1]:.0f}, {goal} reached: {reached}")
        axes.axhline(goal, color="grey", linestyle="--", linewidth=0.8)
        axes.set(title=task, xlabel="minutes", ylabel="return", xlim=(0, limit / 60))
        axes.legend(frameon=False, fontsize=8)
    figure.savefig(HERE.parent / "docs" / "images" / "race.png", dpi=110)


if __name__ == "__main__":
    main()
