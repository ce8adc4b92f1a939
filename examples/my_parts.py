"""An encoder, a loss, a reward and a source of sequences of your own. From this folder:

dreamer-lit fit --config corridor.yaml --config my_parts.yaml
"""

from typing import Any

import numpy as np
import torch
from dreamer_lit.callbacks import LossTerm, RoundCallback
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn

from dreamer_lit import Agent, Batch, Dreamer, Transitions
from dreamer_lit.settings import Architecture


class EmbeddingEncoder(nn.Module):
    """Sums a learned vector for each symbol."""

    def __init__(self, space: Any, size: Architecture, width: int = 32) -> None:
        super().__init__()
        self.size = width
        self.tables = nn.ModuleList(nn.Embedding(count, width) for count in space.classes)

    def forward(self, frames: dict[str, Tensor]) -> Tensor:
        symbols = frames["symbols"].long().unbind(-1)
        return torch.stack([t(s) for t, s in zip(self.tables, symbols, strict=True)]).sum(0)


class InverseDynamics(LossTerm):
    """Two states in a row must tell which discrete action lay between them."""

    name = "inverse"

    def build_head(self, agent: Dreamer) -> nn.Module:
        return nn.Linear(2 * agent.size.features, agent.actions.size)

    def loss(self, batch: Batch, states: Tensor) -> Tensor:
        logits = self.head(torch.cat([states[:-1], states[1:]], -1))
        # Row t + 1 holds the action that led to it. An episode's first row holds none.
        return -(batch.action[1:] * logits.float().log_softmax(-1)).sum(-1).mean()


class Restless(RoundCallback):
    """Pays a little for each dreamed step that changes the state."""

    def on_phase_start(self, agent: Agent, data: ReplayDataModule) -> None:
        agent.add_reward("restless", self.bonus)

    def bonus(self, steps: Transitions) -> Tensor:
        return 0.01 * (steps.following - steps.state).abs().mean(-1)


class FirstTaskAgain(RoundCallback):
    """Once a phase has ended, a quarter of each batch is the agent's own play of the first task."""

    def on_train_epoch_start(self, trainer: Trainer, agent: LightningModule) -> None:
        data = trainer.datamodule

        def source(count: int, rng: np.random.Generator) -> Batch:
            return data.sample_from(data.task_catalogue(0), rng, count)

        if data.earlier_tasks:
            data.add_source("first task", source, share=0.25)
