"""Our side of race.py: the default agent and settings. It prints [seconds, return] pairs."""

import json
import sys
import tempfile

from dreamer_lit.callbacks import RoundCallback
from dreamer_lit.datamodules import ReplayDataModule
from numpy.random import Generator

from dreamer_lit import Agent, Experiment

EVERY, EPISODES = 2400, 4


class Stopwatch(RoundCallback):
    def __init__(self, goal: float, limit: float) -> None:
        self.goal, self.limit = goal, limit
        self.curve: list[tuple[float, float]] = []

    def on_round_end(self, agent: Agent, data: ReplayDataModule, rng: Generator) -> None:
        (paid,) = data.progress.returns.values()
        seconds = data.clock.seconds - data.clock.by_part["evaluation"]
        self.curve.append((round(seconds, 1), round(paid, 1)))
        data.progress.phase_ends = paid >= self.goal or seconds >= self.limit


if __name__ == "__main__":
    name, stopwatch = sys.argv[1], Stopwatch(*map(float, sys.argv[2:4]))
    task = name if name.endswith("-v1") else {"id": f"DMC-{name}-v0", "action_repeat": 2}
    settings = {"data": {"tasks": [task], "steps_per_round": EVERY}, "threads": 1, "report": False}
    settings |= {"evaluation": {"episodes": EPISODES, "fresh_episodes": 1}}
    with tempfile.TemporaryDirectory() as folder:
        Experiment(settings, run_dir=folder, callbacks=[stopwatch]).fit()
    print(json.dumps(stopwatch.curve))
