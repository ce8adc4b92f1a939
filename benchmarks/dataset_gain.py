"""What a dataset saves on MountainCar, whose goal random play seldom finds.

    python benchmarks/dataset_gain.py OUT

It records a scripted driver who acts at random three times in ten. The default agent then trains
without that dataset, with it in place of its prefill, and on it alone. The last line is JSON.
"""

import json
import os
import sys
from pathlib import Path
from statistics import fmean

import gymnasium
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer

from dreamer_lit import Experiment
from dreamer_lit.runs.folder import RunFolder

DATASET, EPISODES, NOISE, BAR, SEEDS = "mountaincar/noisy-v0", 100, 0.3, -150, (1, 2)
TASK = {"id": "MountainCar-v0", "name": "car", "bar": BAR}
WITH_DATASET = {"data": {"tasks": [TASK | {"dataset": DATASET}], "prefill_steps": 0}}
ONLINE = {"task_switch": {"max_steps": 24_000, "rounds": 1}}
ARMS = {
    "no dataset": [{"data": {"tasks": [TASK]}}, ONLINE],
    "dataset": [WITH_DATASET, ONLINE],
    "offline": ["offline", WITH_DATASET, {"task_switch": {"rounds": 6}}],
}


def record() -> list[EpisodeBuffer]:
    env, rng, episodes = gymnasium.make(TASK["id"]), np.random.default_rng(0), []
    for seed in range(EPISODES):
        seen, steps = [env.reset(seed=seed)[0]], []
        while not (steps and any(steps[-1][2:])):
            action = rng.integers(3) if rng.random() < NOISE else 2 * int(seen[-1][1] >= 0)
            observation, *outcome, _ = env.step(action)
            seen.append(observation)
            steps.append([action, *outcome])
        columns = map(np.array, zip(*steps, strict=True))
        episodes.append(EpisodeBuffer(seed, seed, None, np.array(seen), *columns))
    if DATASET not in minari.list_local_datasets():
        minari.create_dataset_from_buffers(DATASET, episodes, env)
    return episodes


def train(arm: str, seed: int, folder: Path) -> dict[str, float | None]:
    common = {"seed_everything": seed, "threads": 1, "report": False, "gauge": None}
    summary = Experiment(*ARMS[arm], common, run_dir=folder).fit()
    reached = (x["env_steps"] for x in RunFolder(folder).read_rows() if x["returns"]["car"] >= BAR)
    totals = {key: summary[key] for key in ("env_steps", "updates")}
    return totals | {"steps_to_bar": next(reached, None), "return": summary["fresh_return"]["car"]}


out = Path(sys.argv[1]).resolve()
os.environ["MINARI_DATASETS_PATH"] = str(out / "datasets")
found: dict[str, object] = {"data's return": fmean(sum(each.rewards) for each in record())}
for arm in ARMS:
    found[arm] = [train(arm, seed, out / arm / f"seed{seed}") for seed in SEEDS]
print(json.dumps(found))
