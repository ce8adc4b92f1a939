"""The peers' side of race.py. It runs in their environment, and prints [seconds, return] pairs."""

import json
import sys
import time
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
import torch
from dm_control import suite
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

EVERY, EPISODES, PREFILL = 2400, 4, 2400  # as ours
LIBRARIES = {"Stable-Baselines3": "stable_baselines3", "SBX": "sbx"}


class Control(gymnasium.Env):
    """Two frames a decision, as ours."""

    def __init__(self, task: str) -> None:
        self.env = suite.load(*task.split("-"), {"random": 1}, {"flat_observation": True})
        (seen,) = self.env.observation_spec().values()
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, seen.shape)
        self.action_space = gymnasium.spaces.Box(-1, 1, self.env.action_spec().shape)

    def reset(self, seed: int | None = None, **_: Any) -> tuple[np.ndarray, dict]:
        if seed is not None:
            self.env.task.random.seed(seed)
        return np.float32(self.env.reset().observation["observations"]), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        first, second = self.env.step(action), self.env.step(action)
        seen = np.float32(second.observation["observations"])
        return seen, first.reward + second.reward, False, second.last(), {}


def entrant(library: ModuleType, task: str) -> tuple[Any, Any]:
    """A model, and environments to score it in. RL Zoo's settings, but for the shorter prefill."""
    if task != "CartPole-v1":
        model = library.SAC("MlpPolicy", Control(task), learning_starts=PREFILL, seed=1)
        return model, make_vec_env(partial(Control, task), EPISODES, 99)
    rates = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    shape = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
    model = library.PPO("MlpPolicy", make_vec_env(task, 8, 1), seed=1, **rates, **shape)
    return model, make_vec_env(task, EPISODES, 99)


def race(library: ModuleType, task: str, goal: float, limit: float) -> list[tuple[float, float]]:
    model, exam = entrant(library, task)
    start, curve = time.perf_counter(), []

    def goes_on(*_: Any) -> bool:
        nonlocal start
        if model.num_timesteps % EVERY:
            return True
        seconds = time.perf_counter() - start
        paid = float(evaluate_policy(model, exam, EPISODES)[0])
        curve.append((round(seconds, 1), round(paid, 1)))
        start = time.perf_counter() - seconds
        return paid < goal and seconds < limit

    model.learn(10**5 if task == "CartPole-v1" else 10**6, goes_on)
    return curve


if __name__ == "__main__":
    torch.set_num_threads(1)
    task, goal, limit, name = sys.argv[1:]
    print(json.dumps(race(import_module(LIBRARIES[name]), task, float(goal), float(limit))))
