"""Times collection with and without workers, on an environment that waits 5 ms a step.

    python benchmarks/worker_speed.py

The default Dreamer acts in 32 environments, and its rows go to the replay. The last line is JSON.
"""

import json
import time
from statistics import median
from typing import Any

import gymnasium
import numpy as np
import torch
from dreamer_lit.datamodules import ReplayDataModule

from dreamer_lit import Dreamer

WAIT, ENVS, TICKS, REPEATS = 0.005, 32, 20, 3


class Waiting(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        time.sleep(WAIT)
        return self.env.step(action)


def steps_a_second(workers: int) -> float:
    data = ReplayDataModule(["CartPole-v1"], wrappers=[Waiting], num_envs=ENVS, workers=workers)
    data.setup()
    player = Dreamer().build(data.observations, data.actions).player(ENVS, greedy=False)
    rng, rates = np.random.default_rng(0), []
    data.collector.begin([0] * ENVS, 0, False, rng)
    for _ in range(REPEATS):
        start = time.perf_counter()
        data.collector.collect(player, TICKS, rng)
        rates.append(ENVS * TICKS / (time.perf_counter() - start))
    data.teardown("fit")
    return median(rates)


if __name__ == "__main__":
    torch.set_num_threads(1)
    rates = {workers: round(steps_a_second(workers)) for workers in (0, 2, 8)}
    print(json.dumps({"steps_a_second": rates, "speedup_of_8": round(rates[8] / rates[0], 1)}))
