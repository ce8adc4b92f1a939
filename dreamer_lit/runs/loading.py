"""Agents and policies from a checkpoint file alone."""

from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from dreamer_lit.agents.base import Agent
from dreamer_lit.errors import InputError
from dreamer_lit.randomness import draw_seed, generator
from dreamer_lit.runs.checkpoints import read_checkpoint
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter


def load_agent(path: str | Path, device: str | torch.device = "cpu") -> Agent:
    """The agent in a checkpoint, with the evaluation policy that was stored with it."""
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError):
        raise InputError(f"There is no device {str(device)!r} here. Use cpu.") from None
    checkpoint = read_checkpoint(Path(path))
    saved = checkpoint["agent"]
    agent = _import_class(saved["class_path"], "from_settings").from_settings(saved["settings"])
    with torch.random.fork_rng(devices=[]):
        agent.build(
            ObservationAdapter.from_dict(saved["observations"]), ActionAdapter(**saved["actions"])
        )
    agent.load_state_dict(checkpoint["state_dict"])
    agent.to(device)
    if policy := saved["policy"]:
        kind = _import_class(policy["class_path"], "from_checkpoint")
        agent.evaluation_policy = kind.from_checkpoint(agent, policy["state"])
    return agent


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


def _import_class(path: str, needs: str) -> Any:
    module, _, name = path.rpartition(".")
    try:
        kind = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError):
        raise InputError(
            f"The checkpoint needs the class {path}, which is not importable."
        ) from None
    if not (isinstance(kind, type) and hasattr(kind, needs)):
        raise InputError(f"The checkpoint names {path}, which is no agent or policy.")
    return kind
