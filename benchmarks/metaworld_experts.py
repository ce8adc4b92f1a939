"""Plays CW10's tasks, as this package builds them, with their makers' scripted experts.

    python benchmarks/metaworld_experts.py

It writes each task's success rate to benchmarks/results/metaworld_experts.json.
"""

import json
import warnings
from pathlib import Path
from statistics import fmean

import yaml
from dreamer_lit.datamodules.tasks import parse_task

HERE = Path(__file__).parent
TASKS = yaml.safe_load((HERE.parent / "configs/benchmarks/cw10.yaml").read_text())["data"]["tasks"]
EPISODES = 20


def success_rate(task: str, episodes: int, action_repeat: int) -> float:
    env, wins = parse_task({"id": task, "action_repeat": action_repeat}).make(), []
    from metaworld.policies import ENV_POLICY_MAP  # once the task has chosen MuJoCo's renderer

    expert = ENV_POLICY_MAP[task.partition("/")[2]]()
    for seed in range(episodes):
        (observation, _), is_cut = env.reset(seed=seed), False
        while not (is_cut or env.succeeded):
            with warnings.catch_warnings(action="ignore"):  # of its own gains, which it clips
                action = expert.get_action(observation).clip(-1, 1)
            observation, _, _, is_cut, _ = env.step(action)
        wins.append(bool(env.succeeded))
    return fmean(wins)


if __name__ == "__main__":
    rates = {
        f"repeat {repeat}": {task: success_rate(task, EPISODES, repeat) for task in TASKS}
        for repeat in (1, 2)
    }
    (HERE / "results/metaworld_experts.json").write_text(json.dumps(rates, indent=1) + "\n")
