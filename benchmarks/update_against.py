"""Times this checkout's updates beside another's, the two taking turns on one core.

    python benchmarks/update_against.py OTHER_CHECKOUT > results.json

Whole runs one after another differ by more than most changes do, so each side takes five updates
and then waits for the other. It needs Linux and an idle machine.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

TURN, WARM_UP, REPEATS = 5, 10, 3
CASES = {  # updates, and settings
    "Dreamer, DoorKey": (100, ["--data.tasks=[DoorKey-5x5]"]),
    "Dreamer, Pendulum": (150, ["--data.tasks=[Pendulum-v1]"]),
    "TD-MPC, Pendulum": (600, ["--config=naive_continual", "--data.tasks=[Pendulum-v1]"]),
    "SAC, CartPole": (600, ["--config=sac", "--data.tasks=[CartPole-v1]"]),
}
PREFILL_ONLY = ["--trainer.max_epochs=1", "--data.prefill_steps=1200", "--evaluation=null"]


def take_turns(case: str, mine: int, theirs: int, out: Path) -> None:
    """One side. `mine` and `theirs` are the pipes that hand over the turn."""
    from dreamer_lit import Agent
    from dreamer_lit.__main__ import main

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    (updates, settings), step, seconds = CASES[case], Agent.training_step, []

    def timed(self: Agent, batch: Any, index: int) -> None:
        if index % TURN == 0:
            os.read(mine, 1)
        start = time.perf_counter()
        step(self, batch, index)
        seconds.append(time.perf_counter() - start)
        if len(seconds) % TURN == 0:
            os.write(theirs, b".")

    Agent.training_step = timed
    own = [f"--data.pretrain_updates={updates}", f"--run_dir={out}.run", "--report=false"]
    main(["fit", *settings, *PREFILL_ONLY, "--threads=1", *own])
    out.write_text(f"{1000 * median(seconds[WARM_UP:]):.2f}")


def compare(case: str, checkouts: dict[str, Path]) -> dict[str, float]:
    pipes, sides = (os.pipe(), os.pipe()), []
    os.write(pipes[0][1], b".")
    with tempfile.TemporaryDirectory() as scratch:
        for place, (name, checkout) in enumerate(checkouts.items()):
            ends = (pipes[place][0], pipes[1 - place][1])
            command = [sys.executable, os.path.abspath(__file__), case, *map(str, ends), name]
            environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
            sides.append(
                subprocess.Popen(
                    command, cwd=scratch, env=environment, pass_fds=ends, stdout=subprocess.DEVNULL
                )
            )
        for _, writing in pipes:  # so that one side's failure cannot hang the other
            os.close(writing)
        if any([side.wait() for side in sides]):
            raise SystemExit(f"{case} failed.")
        found = {f"{name} ms": float(Path(scratch, name).read_text()) for name in checkouts}
    return found | {"ratio": round(found["this ms"] / found["other ms"], 3)}


if __name__ == "__main__":
    if len(sys.argv) == 2:
        both = {"other": Path(sys.argv[1]).resolve(), "this": Path(__file__).resolve().parents[1]}
        results = {case: [compare(case, both) for _ in range(REPEATS)] for case in CASES}
        print(json.dumps(results, indent=1))
    elif len(sys.argv) == 5:
        take_turns(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
    else:
        raise SystemExit(__doc__)
