"""The base of the built-in callbacks, and a convenient one for your own."""

from typing import ClassVar, Generic, cast

import numpy as np
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import Callback, LightningModule, Trainer
from typing_extensions import TypeVar

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.parts import Heads, lack
from dreamer_lit.described import Described
from dreamer_lit.errors import InputError
from dreamer_lit.randomness import stream

A = TypeVar("A", default=Agent)


def data_of(trainer: Trainer) -> ReplayDataModule:
    return trainer.datamodule  # type: ignore[attr-defined]


class RoundCallback(Described, Callback, Generic[A]):
    """Acts at the end of each round, timed and on a random stream of its own.

    Attributes:
        part: Names its random stream and its line in the summary's time by part.
        needs: What it asks of an agent: one of the protocols in `dreamer_lit.parts`. Any other
            agent is refused before training starts.
        slot: Its place in a config and in a round's order. With none, it runs after evaluation.
    """

    part = "other callbacks"
    needs: type = Agent
    slot: ClassVar[str | None] = None

    def on_phase_start(self, agent: A, data: ReplayDataModule) -> None:
        """Called before a phase's first step, the first phase's too, but not again on resuming."""

    def on_round_end(self, agent: A, data: ReplayDataModule, rng: np.random.Generator) -> None:
        """Called after the round's last update, in the order of the slots."""

    def on_phase_end(self, agent: A, data: ReplayDataModule) -> None:
        """Called after a phase's last round, while the replay still holds the phase."""

    def agent_of(self, pl_module: LightningModule) -> A:
        """What Lightning's own hooks are given, which `setup` has checked."""
        return cast(A, pl_module)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if lacking := lack(type(pl_module), self.needs):
            raise InputError(
                f"{type(self).__name__} needs {lacking}, which {type(pl_module).__name__} lacks. "
                f"Choose another agent, or set {self.slot or 'its slot'} to null."
            )

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        with (
            data.clock.timed(self.part),
            stream(data.seed, self.part, data.progress.round) as rng,
        ):
            self.on_round_end(self.agent_of(pl_module), data, rng)


class Consolidation(RoundCallback[A]):
    """A way to keep the world model without old data."""

    slot = "consolidation"


class Exploration(RoundCallback[A]):
    """A reason to go where the task does not pay."""

    slot = "exploration"


class HeadKeeper(RoundCallback[Heads]):
    """A way to keep each task's behaviour apart."""

    slot, needs = "frozen_heads", Heads
