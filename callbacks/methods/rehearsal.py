"""Dream rehearsal: the actor imitates its own best dreams from old states."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from dreamer_lit.callbacks.base import RoundCallback, data_of
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.replay.retention import LONG_TERM
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from dreamer_lit.agents.optimising import load_moments
from dreamer_lit.agents.parts import Dreams
from dreamer_lit.errors import (
    require_at_least,
    require_fraction,
    require_non_negative,
    require_positive,
)
from dreamer_lit.grading import (
    BestOfTwoActors,
    Grader,
    LargestRegret,
    ScaleFreeRealizedFirst,
    Selection,
)
from dreamer_lit.grading.imitation import best_dreams_loss, live_starts
from dreamer_lit.networks.actors import Actor


class Rehearsal(RoundCallback[Dreams]):
    """After each round, steps the actor alone on a loss for each earlier task.

    Args:
        updates: Updates for each earlier task in a round.
        learning_rate: Of an Adam for rehearsal only; null uses the actor's own optimiser.
            Imitation gradients are far larger than REINFORCE's, and swamp its moments.
    """

    part = slot = "rehearsal"
    needs = Dreams

    def __init__(self, updates: int = 25, learning_rate: float | None = 1e-4) -> None:
        require_non_negative(updates=updates)
        require_positive(learning_rate=learning_rate)
        self.updates, self.learning_rate = updates, learning_rate
        self._optimizer: torch.optim.Optimizer | None = None
        self._saved_optimizer: dict[str, Any] | None = None

    def losses(
        self, agent: Dreams, data: ReplayDataModule, pool: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Tensor]:
        """`updates` losses from a pool of replay chunks. The actor steps after each."""
        raise NotImplementedError

    def pools(self, data: ReplayDataModule) -> list[np.ndarray]:
        """Each earlier task's own rows, the prefill left out."""
        catalogue = data.catalogue()
        catalogue = catalogue[catalogue["prefill"] == 0]
        return [catalogue[catalogue["task"] == task] for task in data.earlier_tasks]

    def on_round_end(self, agent: Dreams, data: ReplayDataModule, rng: np.random.Generator) -> None:
        if data.is_prefill_round or "actor" in agent.frozen:
            return
        for pool in filter(len, self.pools(data)):  # a bounded replay may have lost a task
            for loss in self.losses(agent, data, pool, rng):
                agent.optimize(loss, self._optimizer or "actor")
                agent.loss_log.add({"rehearsal": loss})

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        agent = self.agent_of(pl_module)
        if self.learning_rate is not None:
            self._optimizer = agent.adam(agent.actor, self.learning_rate, agent.actor_clip)
            if self._saved_optimizer:
                load_moments(self._optimizer, self._saved_optimizer)

    def state_dict(self) -> dict[str, Any]:
        return {"optimizer": self._optimizer.state_dict()} if self._optimizer else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved_optimizer = state_dict["optimizer"]


class DreamRehearsal(Rehearsal):
    """Dreams from an earlier task's states, grades the dreams, and imitates the best.

    Args:
        grader: Scores each dream.
        selection: Chooses the dreams to imitate.
        horizon: States in a dream, its start included.
        starts: Start states in an update, all cut from one batch for the round; null filters a
            new batch for every update and starts from all of its rows, as the paper does.
        anchored_share: The share of the sequences that hold a rewarded row. These start near
            the goal, where the actor has least to win back.
        weigh_by_survival: Leave out the actions taken after a dream has ended.
    """

    def __init__(
        self,
        updates: int = 100,
        learning_rate: float | None = 1e-4,
        grader: Grader = ScaleFreeRealizedFirst(),
        selection: Selection = BestOfTwoActors(),
        horizon: int = 7,
        starts: int | None = 16,
        anchored_share: float = 0.0,
        weigh_by_survival: bool = True,
    ) -> None:
        super().__init__(updates, learning_rate)
        require_at_least(2, horizon=horizon)
        require_positive(starts=starts)
        require_fraction(anchored_share=anchored_share)
        self.grader, self.selection, self.horizon = grader, selection, horizon
        self.starts, self.anchored_share = starts, anchored_share
        self.weigh_by_survival = weigh_by_survival
        self._former: Actor | None = None

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data_of(trainer).progress.notes["grader"] = self.grader
        self.remember(self.agent_of(pl_module))  # checkpoints fall between rounds, and need no copy

    def remember(self, agent: Dreams) -> None:
        """Copies the actor, if the selection will want its dreams later."""
        if self.selection.two_actors:
            self._former = copy.deepcopy(agent.actor).requires_grad_(False)

    def losses(
        self, agent: Dreams, data: ReplayDataModule, pool: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Tensor]:
        spare = torch.empty(0)
        rules = (self.horizon, self.grader, self.selection, self.weigh_by_survival)
        for _ in range(self.updates):
            # The world model stands still during rehearsal, so one filtering serves many updates.
            if self.starts is None or len(spare) < self.starts:
                batch = data.sample_from(pool, rng, anchored_share=self.anchored_share)
                spare = live_starts(agent, batch, keep_terminal=self.starts is None)
            starts, spare = spare[: self.starts], spare[self.starts :]
            yield best_dreams_loss(agent, starts, *rules, self._former)


class BoundaryFreeRehearsal(DreamRehearsal):
    """Rehearsal that reads no task or phase label, at a fixed cost a round.

    Starts come from the long-term reservoir, or from the whole replay if there is none. Only the
    starts whose dreams fall furthest below their best sibling are imitated.

    Args:
        updates: Updates in a round, however many tasks there have been.
    """

    def __init__(
        self,
        updates: int = 50,
        learning_rate: float | None = 1e-4,
        grader: Grader = ScaleFreeRealizedFirst(),
        selection: Selection = LargestRegret(),
        horizon: int = 7,
        starts: int | None = 32,
        anchored_share: float = 0.0,
        weigh_by_survival: bool = True,
    ) -> None:
        super().__init__(
            updates,
            learning_rate,
            grader,
            selection,
            horizon,
            starts,
            anchored_share,
            weigh_by_survival,
        )

    def pools(self, data: ReplayDataModule) -> list[np.ndarray]:
        return [data.catalogue(LONG_TERM if LONG_TERM in data.retention.buffers() else None)]
