"""Compares rehearsal settings by `recover`: the real return after imitating a frozen world model.

    python benchmarks/rehearsal_race.py RUN_DIR --task SimpleCrossing

The last line is JSON. Use runs of tuning seeds, not those of a study.
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path
from typing import Any

from dreamer_lit.commands.recover import recover
from dreamer_lit.grading import BestOfSiblings, LargestRegret, Reach, TopFraction

UPDATES, EPISODES = 400, 300
# Each variant changes one thing from these. "uniform starts" is what `recover` does by default.
COMMON: dict[str, Any] = {
    "selection": BestOfSiblings(),
    "horizon": 7,
    "starts": 16,
    "anchored_share": 0.5,
    "learning_rate": 1e-4,
}
VARIANTS: dict[str, dict[str, Any]] = {
    "best of 8 siblings": {},
    "top quarter": {"selection": TopFraction(), "starts": 128},
    "largest regret": {"selection": LargestRegret(), "starts": 32},
    "reach grader": {"grader": Reach()},
    "horizon 3": {"horizon": 3},
    "horizon 15": {"horizon": 15},
    "uniform starts": {"anchored_share": 0.0},
    "rate 5e-4": {"learning_rate": 5e-4},
    "reinforce": {"teachers": ("rl",)},
}


def race(run_dir: str, task: str, variant: dict[str, Any]) -> dict[str, Any]:
    settings = {"teachers": ("imitation",)} | COMMON | variant
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stdout(io.StringIO()):
        length = {"max_updates": UPDATES, "every": UPDATES, "episodes": EPISODES}
        recover(run_dir, task, out=out, **length, **settings)
        result = json.loads(Path(out, "recover.json").read_text())
    (teacher,) = result["teachers"].values()
    before, after = (point["returns"][result["task"]] for point in teacher["curve"])
    return {"before": before, "after": after}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run_dir", help="a run folder, or one of its checkpoints")
    parser.add_argument("--task", required=True)
    options = parser.parse_args()
    results = {}
    for name, variant in VARIANTS.items():
        results[name] = race(options.run_dir, options.task, variant)
        print(f"{name}: {results[name]}", flush=True)
    print(json.dumps({"task": options.task, "updates": UPDATES, "results": results}))


if __name__ == "__main__":
    main()
