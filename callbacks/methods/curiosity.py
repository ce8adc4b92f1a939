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
        self.dynamics = pl_module.dynamics
        pl_module.add_reward("curiosity", self.bonus)

    def bonus(self, steps: Transitions) -> Tensor:
        predicted = self.dynamics(steps.state, steps.action)
        return self.weight * self.dynamics.error(predicted, steps.following)
