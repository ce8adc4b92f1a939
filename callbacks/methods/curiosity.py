"""A baseline for DRAGO's reviewer: the dynamics' own error as a bonus."""

from dreamer_lit.callbacks.base import Exploration
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from dreamer_lit.batch import Transitions
from dreamer_lit.errors import require_non_negative
from dreamer_lit.tdmpc.module import TDMPC


class Curiosity(Exploration[TDMPC]):
    """Adds `weight` times each step's squared prediction error to its reward."""

    needs = TDMPC

    def __init__(self, weight: float = 1.0) -> None:
        require_non_negative(weight=weight)
        self.weight = weight

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, TDMPC)
        dynamics = pl_module.dynamics

        def bonus(steps: Transitions) -> Tensor:
            return self.weight * dynamics.error(
                dynamics(steps.state, steps.action), steps.following
            )

        pl_module.add_reward("curiosity", bonus)
