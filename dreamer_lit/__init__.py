"""Continual model-based reinforcement learning on PyTorch Lightning."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dreamer_lit.errors import InputError, TrainingError
from dreamer_lit.runs.versions import __version__ as __version__

if TYPE_CHECKING:
    from dreamer_lit.agents.base import Agent
    from dreamer_lit.agents.loading import load_agent, load_policy
    from dreamer_lit.agents.policy import Policy
    from dreamer_lit.agents.router import Router
    from dreamer_lit.agents.task_router import LabelRouter
    from dreamer_lit.batch import Batch, Transitions
    from dreamer_lit.commands.saved_run import load_environment
    from dreamer_lit.dreamer.module import Dreamer
    from dreamer_lit.experiment.run import Experiment
    from dreamer_lit.sac.module import SAC
    from dreamer_lit.tdmpc.module import TDMPC
    from dreamer_lit.tdmpc.pets import PETS

# In a checkout, callbacks/, datamodules/, configs/ and cli.py lie beside this package.
if (_checkout := Path(__file__).parent.parent).joinpath("datamodules", "rounds.py").is_file():
    __path__.append(str(_checkout))

__all__ = [
    "PETS",
    "SAC",
    "TDMPC",
    "Agent",
    "Batch",
    "Dreamer",
    "Experiment",
    "InputError",
    "LabelRouter",
    "Policy",
    "Router",
    "TrainingError",
    "Transitions",
    "load_agent",
    "load_environment",
    "load_policy",
]

# Imported on first use: torch and Lightning take seconds to load, and `--help` needs neither.
_HOMES = {
    "Agent": "agents.base",
    "Batch": "batch",
    "Dreamer": "dreamer.module",
    "Experiment": "experiment.run",
    "LabelRouter": "agents.task_router",
    "PETS": "tdmpc.pets",
    "Policy": "agents.policy",
    "Router": "agents.router",
    "SAC": "sac.module",
    "TDMPC": "tdmpc.module",
    "Transitions": "batch",
    "load_agent": "agents.loading",
    "load_environment": "commands.saved_run",
    "load_policy": "agents.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
