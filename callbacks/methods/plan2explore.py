"""Plan2Explore: dreams are paid where an ensemble cannot agree."""

import torch
from dreamer_lit.callbacks.base import Exploration
from dreamer_lit.callbacks.methods.loss_term import LossTerm
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn

from dreamer_lit.batch import Batch, Transitions
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import require_at_least, require_non_negative, require_positive
from dreamer_lit.tdmpc.ensemble import SideBySide


class Plan2Explore(Exploration[Dreamer], LossTerm[Dreamer]):
    """An ensemble predicts the next latents, and its variance is added to the task's reward.

    One actor learns from the sum. Chance pays nothing in the end, since every member learns the
    same odds. The bonus is centred, or it would pay the agent not to end an episode.

    Args:
        weight: Weight of the variance, which is summed over a latent's classes.
        members: Networks in the ensemble.
        hidden: Their width.
    """

    name = "ensemble"
    needs = Dreamer

    def __init__(self, weight: float = 10.0, members: int = 5, hidden: int = 64) -> None:
        require_non_negative(weight=weight)
        require_at_least(2, members=members)
        require_positive(hidden=hidden)
        self.weight, self.members, self.hidden = weight, members, hidden

    def build_head(self, agent: Dreamer) -> nn.Module:
        self.size = size = agent.size
        return SideBySide(self.members, size.features + agent.actions.size, self.hidden, size.stoch)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Dreamer)
        super().on_fit_start(trainer, pl_module)
        pl_module.add_reward("disagreement", self.bonus)

    def predictions(self, state: Tensor, action: Tensor) -> Tensor:
        """Each member's next latents [M, N, stoch], from N states and actions."""
        return self.head(torch.cat([state, action.clamp(-1, 1)], -1).expand(self.members, -1, -1))

    def loss(self, batch: Batch, states: Tensor) -> Tensor:
        states = states.detach()  # the world model must not learn to be easy to predict
        predicted = self.predictions(states[:-1].flatten(0, 1), batch.action[1:].flatten(0, 1))
        error = predicted - states[1:, :, self.size.deter :].flatten(0, 1)
        return (error.square().sum(-1) * ~batch.first[1:].flatten()).mean() / self.size.latents

    def disagreement(self, steps: Transitions) -> Tensor:
        variance = self.predictions(steps.state, steps.action).var(0)
        return variance.sum(-1) / self.size.latents

    def bonus(self, steps: Transitions) -> Tensor:
        disagreement = self.disagreement(steps)
        return self.weight * (disagreement - (steps.weight * disagreement).sum())
