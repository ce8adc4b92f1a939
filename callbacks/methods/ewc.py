"""Elastic weight consolidation of the world model: a baseline for keeping it with no old data."""

from typing import Any

import torch
from dreamer_lit.callbacks.base import Consolidation
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dreamer_lit.agents.base import Agent
from dreamer_lit.batch import Batch
from dreamer_lit.errors import InputError, require_non_negative, require_positive
from dreamer_lit.randomness import stream


class EWC(Consolidation):
    """Pulls each weight towards its value at the last boundary, by its summed Fisher information.

    Args:
        weight: Weight of the penalty.
        samples: What each task's Fisher information is estimated from: transitions for TD-MPC, and
            sequences for Dreamer.
    """

    def __init__(self, weight: float = 100.0, samples: int = 256) -> None:
        require_non_negative(weight=weight)
        require_positive(samples=samples)
        self.weight, self.samples = weight, samples
        self.memory: dict[str, Tensor] = {}

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Agent)
        if (model := pl_module.learned_model()) is None:
            raise InputError(
                f"EWC needs a world model, which {type(pl_module).__name__} lacks. "
                "Set its slot to null."
            )
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.memory = {key: value.to(pl_module.device) for key, value in self.memory.items()}
        if self.memory:
            pl_module.add_loss("ewc", self.penalty)

    def penalty(self, batch: Batch, states: Tensor) -> Tensor:
        drift = parameters_to_vector(self.weights) - self.memory["anchor"]
        return 0.5 * self.weight * (self.memory["fisher"] * drift.square()).sum()

    def on_phase_end(self, agent: Agent, data: ReplayDataModule) -> None:
        anchor = parameters_to_vector(self.weights).detach()
        fisher = self.memory.get("fisher", torch.zeros_like(anchor))
        with stream(data.seed, "ewc", data.progress.phase) as rng:
            batch = data.sample_from(data.catalogue(), rng, self.samples).to(agent.device)
            for likelihood in agent.model_log_likelihoods(batch):
                parts = torch.autograd.grad(likelihood, self.weights, materialize_grads=True)
                fisher = fisher + torch.cat([g.flatten() for g in parts]).square() / self.samples
        self.memory = {"anchor": anchor, "fisher": fisher}
        agent.add_loss("ewc", self.penalty)

    def state_dict(self) -> dict[str, Any]:
        return self.memory

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.memory = state_dict
