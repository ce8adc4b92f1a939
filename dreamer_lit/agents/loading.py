"""Agents and policies from a checkpoint file alone."""

from pathlib import Path
from typing import Any

import torch

from dreamer_lit.agents.base import Agent
from dreamer_lit.randomness import draw_seed, generator


def load_agent(path: str | Path, device: str | torch.device = "cpu") -> Agent:
    """The agent in a checkpoint, with the evaluation policy that was stored with it."""
    return Agent.load_from_checkpoint(path, device)


class LoadedPolicy:
    """Takes an environment's raw observation, and gives an action in its space.

    Call it once for each decision, and `reset` it at the start of each episode. Equal seeds and
    observations give equal actions.
    """

    def __init__(self, agent: Agent, greedy: bool = True) -> None:
        self.agent, self.greedy = agent, greedy
        self.reset()

    def reset(self, seed: int = 0) -> None:
        self._player = self.agent.player(1, self.greedy)
        self._rng, self._first = generator(seed, "policy"), True

    def __call__(self, observation: Any) -> Any:
        frame = self.agent.observations.pack(observation)
        device = self.agent.device
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            generators = torch.cuda.default_generators if device.type == "cuda" else None
            source = generators[device.index] if generators else torch.default_generator
            source.manual_seed(draw_seed(self._rng))
            action = self._player([frame], [self._first])[0]
        self._first = False
        return self.agent.actions.to_env(action)


def load_policy(
    path: str | Path, greedy: bool = True, device: str | torch.device = "cpu"
) -> LoadedPolicy:
    """A policy from a checkpoint file. It takes the most likely action unless `greedy` is off."""
    return LoadedPolicy(load_agent(path, device), greedy)
