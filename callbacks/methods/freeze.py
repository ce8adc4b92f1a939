"""The freeze bracket: stop one part of the agent from learning."""

from typing import Literal

from dreamer_lit.callbacks.base import RoundCallback, data_of
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.errors import InputError, require_non_negative


class Freeze(RoundCallback):
    """One part takes no more optimiser steps, rehearsal's included.

    Args:
        frozen: The part to freeze.
        from_phase: The first phase in which it is frozen, counted from 0.
    """

    slot = "freeze"

    def __init__(
        self, frozen: Literal["actor", "critic", "world_model"] = "actor", from_phase: int = 1
    ) -> None:
        require_non_negative(from_phase=from_phase)
        self.frozen, self.from_phase = frozen, from_phase

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.frozen not in self.agent_of(pl_module).parts():
            raise InputError(
                f"Freeze needs a {self.frozen!r}, which {type(pl_module).__name__} lacks."
            )

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if data_of(trainer).progress.phase >= self.from_phase:
            self.agent_of(pl_module).frozen.add(self.frozen)
