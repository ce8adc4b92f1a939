"""A baseline for DRAGO's rehearsal: elastic weight consolidation of the dynamics."""

from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dreamer_lit.callbacks.base import Consolidation
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.errors import require_non_negative, require_positive
from dreamer_lit.randomness import stream
from dreamer_lit.tdmpc.module import TDMPC


class EWC(Consolidation):
    """Pulls each weight towards its value at the last boundary, by its summed Fisher information.

    Args:
        weight: Weight of the penalty.
        samples: Transitions from which each task's Fisher information is estimated.
    """

    def __init__(self, weight: float = 100.0, samples: int = 256) -> None:
        require_non_negative(weight=weight)
        require_positive(samples=samples)
        self.weight, self.samples = weight, samples
        self.memory: dict[str, Tensor] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, TDMPC)
        self.memory = {key: value.to(pl_module.device) for key, value in self.memory.items()}
        if self.memory:
            pl_module.dynamics_terms["ewc"] = lambda steps: self.penalty(pl_module)

    def penalty(self, agent: TDMPC) -> Tensor:
        drift = parameters_to_vector(agent.dynamics.parameters()) - self.memory["anchor"]
        return 0.5 * self.weight * (self.memory["fisher"] * drift.square()).sum()

    def on_phase_end(self, agent: TDMPC, data: ReplayDataModule) -> None:
        dynamics, weights = agent.dynamics, list(agent.dynamics.parameters())
        anchor = parameters_to_vector(weights).detach()
        fisher = self.memory.get("fisher", torch.zeros_like(anchor))
        with stream(data.seed, "ewc", data.progress.phase) as rng:
            steps = agent.transitions(
                data.sample_from(data.catalogue(), rng, self.samples).to(agent.device)
            )
            for row in torch.multinomial(steps.weight, self.samples, replacement=True):
                # The gradient of a unit Gaussian's log likelihood, at a draw from that Gaussian.
                output = dynamics(steps.state[row], steps.action[row]) / dynamics.unit
                gradient = torch.autograd.grad((output * torch.randn_like(output)).sum(), weights)
                fisher = fisher + parameters_to_vector(gradient).square() / self.samples
        self.memory = {"anchor": anchor, "fisher": fisher}
        agent.dynamics_terms["ewc"] = lambda steps: self.penalty(agent)

    def state_dict(self) -> dict[str, Any]:
        return self.memory

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.memory = state_dict
