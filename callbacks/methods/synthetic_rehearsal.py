"""DRAGO's synthetic rehearsal: old dynamics are kept by generated pairs, with no stored data."""

import copy
from typing import Any

import torch
from dreamer_lit.callbacks.base import Consolidation, data_of
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from dreamer_lit.agents.optimising import load_moments
from dreamer_lit.batch import Batch
from dreamer_lit.errors import require_non_negative, require_positive
from dreamer_lit.randomness import stream
from dreamer_lit.tdmpc.module import TDMPC
from dreamer_lit.tdmpc.vae import PairVAE

NETWORKS = ("vae", "old_vae", "old_dynamics")


class SyntheticRehearsal(Consolidation[TDMPC]):
    """On pairs from a frozen VAE, the dynamics must agree with a frozen copy of itself.

    Both copies are replaced at each boundary, so what is stored does not grow with the tasks.

    Args:
        weight: Lambda, the weight of the loss on generated pairs.
        pairs: Generated pairs in each update.
        hidden: Width of the VAE.
        latent: Size of its code.
        kl_weight: Weight of its KL term. A large one blurs the position within a room.
    """

    part = "rehearsal"
    needs = TDMPC

    def __init__(
        self,
        weight: float = 1.0,
        pairs: int = 256,
        hidden: int = 64,
        latent: int = 8,
        kl_weight: float = 0.02,
    ) -> None:
        require_non_negative(weight=weight, kl_weight=kl_weight)
        require_positive(pairs=pairs, hidden=hidden, latent=latent)
        self.weight, self.pairs, self.kl_weight = weight, pairs, kl_weight
        self.hidden, self.latent = hidden, latent
        self._saved: dict[str, Any] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, TDMPC)
        self.agent = agent = pl_module
        with stream(data_of(trainer).seed, "vae"):
            vae = PairVAE(agent.state_size, agent.actions, self.hidden, self.latent)
        self.vae = vae.to(agent.device)
        self.old_vae, self.old_dynamics = copy.deepcopy(self.vae), copy.deepcopy(agent.dynamics)
        self.optimizer = agent.adam(self.vae, agent.learner.learning_rate, agent.learner.clip)
        if self._saved:
            for name in NETWORKS:
                getattr(self, name).load_state_dict(self._saved[name])
            load_moments(self.optimizer, self._saved["optimizer"])
        if data_of(trainer).progress.phase > 0:
            agent.add_loss("rehearsal", self._disagreement)

    def on_phase_end(self, agent: TDMPC, data: ReplayDataModule) -> None:
        self.old_vae.load_state_dict(self.vae.state_dict())
        self.old_dynamics.load_state_dict(agent.dynamics.state_dict())
        agent.add_loss("rehearsal", self._disagreement)

    def _disagreement(self, batch: Batch, states: Tensor) -> Tensor:
        state, action = self.old_vae.generate(self.pairs)
        return self.weight * self.agent.dynamics.disagreement(self.old_dynamics, state, action)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, index: int
    ) -> None:
        agent, progress = self.agent, data_of(trainer).progress
        with data_of(trainer).clock.timed(self.part), agent.precision():
            steps = agent.transitions(batch)
            real = torch.cat([agent.dynamics.code(steps.state), steps.action], -1)
            # A batch of nothing but resets has no weight, which multinomial refuses.
            rows = torch.multinomial(steps.weight + 1e-12, self.pairs, replacement=True)
            loss = self.vae.loss(real[rows], self.kl_weight)
            if progress.phase > 0:  # each earlier task keeps the same share as the current one
                remembered = torch.cat(self.old_vae.generate(self.pairs), -1)
                old_share = 1 - 1 / (progress.phase + 1)
                loss = loss.lerp(self.vae.loss(remembered, self.kl_weight), old_share)
            agent.optimize(loss, self.optimizer)
            agent.loss_log.add({"vae": loss})

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).state_dict() for name in (*NETWORKS, "optimizer")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict
