"""Continual model-based reinforcement learning on PyTorch Lightning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dreamer_lit.errors import InputError, TrainingError

if TYPE_CHECKING:
    from dreamer_lit.agents.base import Agent
    from dreamer_lit.agents.policy import Policy
    from dreamer_lit.batch import Batch
    from dreamer_lit.dreamer.module import Dreamer
    from dreamer_lit.dreamer.router import Router
    from dreamer_lit.runs.loading import load_agent, load_policy
    from dreamer_lit.sac.module import SAC
    from dreamer_lit.tdmpc.module import TDMPC

__version__ = "0.1.0"
__all__ = [
    "SAC",
    "TDMPC",
    "Agent",
    "Batch",
    "Dreamer",
    "InputError",
    "Policy",
    "Router",
    "TrainingError",
    "load_agent",
    "load_policy",
]

# Imported on first use: torch and Lightning take seconds to load, and `--help` needs neither.
_HOMES = {
    "Agent": "agents.base",
    "Batch": "batch",
    "Dreamer": "dreamer.module",
    "Policy": "agents.policy",
    "Router": "dreamer.router",
    "SAC": "sac.module",
    "TDMPC": "tdmpc.module",
    "load_agent": "runs.loading",
    "load_policy": "runs.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
