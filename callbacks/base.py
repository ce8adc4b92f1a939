"""The base of the built-in callbacks, and a convenient one for your own."""

from typing import Any

import numpy as np
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import Callback, LightningModule, Trainer

from dreamer_lit.agents.base import Agent
from dreamer_lit.described import Described
from dreamer_lit.errors import InputError
from dreamer_lit.randomness import stream


def data_of(trainer: Trainer) -> ReplayDataModule:
    return trainer.datamodule  # type: ignore[attr-defined]


class RoundCallback(Described, Callback):
    """Acts at the end of each round, timed and on a random stream of its own.

    Attributes:
        part: Names its random stream and its line in the summary's time by part.
        needs: The kind of agent it works with. Others are refused before training starts.
    """

    part = "other callbacks"
    needs: type[Agent] = Agent

    def on_round_end(self, agent: Any, data: ReplayDataModule, rng: np.random.Generator) -> None:
        """Called after the round's last update, in the order of the slots."""

    def on_phase_end(self, agent: Any, data: ReplayDataModule) -> None:
        """Called after a phase's last round, while the replay still holds the phase."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if not isinstance(pl_module, self.needs):
            raise InputError(
                f"{type(self).__name__} needs {self.needs.__name__}'s world model, which "
                f"{type(pl_module).__name__} lacks. Set its slot to null."
            )

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        with (
            data.clock.timed(self.part),
            stream(data.seed, self.part, data.progress.round) as rng,
        ):
            self.on_round_end(pl_module, data, rng)


class Consolidation(RoundCallback):
    """What fits the `consolidation` slot: a way to keep the world model without old data."""


class Exploration(RoundCallback):
    """What fits the `exploration` slot: a reason to go where the task does not pay."""
