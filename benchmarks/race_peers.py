"""The peers' side of race.py. It runs in their environment, and prints [seconds, return] pairs."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from dm_control import suite
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

Curve = list[tuple[float, float]]


class Walker(gymnasium.Env):
    """Two frames a decision, as ours."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (24,))
    action_space = gymnasium.spaces.Box(-1, 1, (6,))

    def __init__(self) -> None:
        self.env = suite.load("walker", "walk", {"random": 1}, {"flat_observation": True})

    def reset(self, **_: Any) -> tuple[np.ndarray, dict]:
        return np.float32(self.env.reset().observation["observations"]), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        first, second = self.env.step(action), self.env.step(action)
        seen = np.float32(second.observation["observations"])
        return seen, first.reward + second.reward, False, second.last(), {}


def stable_baselines(name: str, limit: float) -> Curve:
    """RL Zoo 2.9.2's settings, for MuJoCo and for CartPole. Evaluation is as often as ours."""
    start, curve = time.perf_counter(), []
    if name == "SAC":
        steps, every, episodes, exam = 10**6, 4760, 4, make_vec_env(Walker)
        model = SAC("MlpPolicy", Walker(), learning_starts=10_000, seed=1)
    else:
        steps, every, episodes, exam = 10**5, 4000, 10, make_vec_env("CartPole-v1", 10, 99)
        rates = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
        shape = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
        model = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8, 1), seed=1, **rates, **shape)

    def goes_on(*_: Any) -> bool:
        if model.num_timesteps % every == 0:
            paid, _ = evaluate_policy(model, exam, episodes)
            curve.append((time.perf_counter() - start, float(paid)))
        return time.perf_counter() - start < limit

    model.learn(steps, goes_on)
    return curve


def sheeprl(task: str, limit: float) -> Curve:
    """Its own experiments, from states and in fp32 on the CPU. Returns are of training episodes."""
    settings = ["exp=dreamer_v3", "env=gym", "env.sync_env=True"]
    if task == "walker-walk":
        settings = ["exp=dreamer_v3_dmc_walker_walk", "fabric.accelerator=cpu"]
        settings += ["env.wrapper.from_vectors=True", "env.wrapper.from_pixels=False"]
    for part in ("encoder", "decoder"):
        settings += [f"algo.cnn_keys.{part}=[]", f"algo.mlp_keys.{part}=[state]"]
    settings += ["fabric.precision=32-true", "env.capture_video=False", "metric.log_every=16"]
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("sheeprl"), *settings, "seed=1"]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, cwd=folder, timeout=limit + 15, check=True, stdout=sys.stderr)
        events = EventAccumulator(str(next(Path(folder).rglob("events.out.*")))).Reload()
        start = events.FirstEventTimestamp()  # its imports are left out, as ours are
        if "Rewards/rew_avg" not in events.Tags()["scalars"]:
            return []  # it finished no episode
        return [(x.wall_time - start, x.value) for x in events.Scalars("Rewards/rew_avg")]


if __name__ == "__main__":
    torch.set_num_threads(1)
    task, name, limit = sys.argv[1], sys.argv[2], float(sys.argv[3])
    found = sheeprl(task, limit) if name == "SheepRL" else stable_baselines(name, limit)
    print(json.dumps([(round(seconds, 1), round(paid, 1)) for seconds, paid in found]))
