"""PETS's networks: an ensemble of Gaussian dynamics, and what a task pays."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Transitions
from dreamer_lit.networks.layers import mlp
from dreamer_lit.spaces import ActionAdapter
from dreamer_lit.tdmpc.features import make_features
from dreamer_lit.tdmpc.networks import REWARD_WEIGHT, ActionValue, Dynamics, elu_mlp
from dreamer_lit.tdmpc.settings import LearnerSettings

LEAST_LOG_STD, MOST_LOG_STD = -5.0, 0.5  # in units of an element's typical change
ENDING_WIDTH = 32


class SideBySide(nn.Module):
    """Several MLPs as one, from [M, N, inputs] to [M, N, outputs]."""

    def __init__(
        self, members: int, inputs: int, hidden: int, outputs: int, kind: type[nn.Module] = nn.ELU
    ) -> None:
        super().__init__()
        self.activation = kind()
        nets = [elu_mlp(inputs, hidden, outputs)[::2] for _ in range(members)]
        layers = list(zip(*nets, strict=True))
        self.weights = nn.ParameterList(torch.stack([x.weight.T for x in each]) for each in layers)
        self.biases = nn.ParameterList(torch.stack([x.bias[None] for x in each]) for each in layers)

    def forward(self, value: Tensor) -> Tensor:
        for place, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            value = bias.baddbmm(self.activation(value) if place else value, weight)
        return value.float()


class EnsembleDynamics(Dynamics):
    """Each member predicts a Gaussian over the change of state. Called, it gives their mean."""

    def __init__(
        self, state_size: int, action_size: int, settings: LearnerSettings, members: int
    ) -> None:
        self.members = members
        super().__init__(state_size, action_size, settings)

    def new_net(self, inputs: int, hidden: int, state_size: int) -> nn.Module:
        return SideBySide(self.members, inputs, hidden, 2 * state_size, nn.SiLU)  # faster on a CPU

    def gaussians(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log spread of the change in units, from each member's own [M, ..., S]."""
        inputs = torch.cat([self.features(state), action], -1)
        outputs = self.net(inputs.view(self.members, -1, inputs.shape[-1]))
        mean, spread = outputs.view(*state.shape[:-1], -1).chunk(2, -1)
        return mean, LEAST_LOG_STD + (MOST_LOG_STD - LEAST_LOG_STD) * (spread + 2).sigmoid()

    def _of_all(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        return self.gaussians(*(x.expand(self.members, *x.shape) for x in (state, action)))

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        return state + self.unit * self._of_all(state, action)[0].mean(0)

    def sample(self, particles: Tensor, action: Tensor) -> Tensor:
        """One step of particles [M, ..., S], each of which stays with its member."""
        mean, log_std = self.gaussians(particles, action.expand(self.members, *action.shape))
        change = mean + log_std.exp() * torch.randn_like(mean)
        return self.features.nearest(particles + self.unit * change)

    def disagreement(self, old: Dynamics, state: Tensor, action: Tensor) -> Tensor:
        """Member by member, since their mean alone would let them drift apart."""
        assert isinstance(old, EnsembleDynamics)
        with torch.no_grad():
            mean, log_std = old._of_all(state, action)
        new_mean, new_log_std = self._of_all(state, action)
        return ((new_mean - mean).square() + (new_log_std.exp() - log_std.exp()).square()).mean()

    def likelihood_loss(self, steps: Transitions) -> Tensor:
        """Each member's negative log-likelihood, on its own bootstrap of the steps.

        Weighting it by the variance keeps rare surprises, such as walls, from passing for noise.
        """
        mean, log_std = self._of_all(steps.state, steps.action)
        error = ((steps.following - steps.state) / self.unit - mean) / log_std.exp()
        losses = (2 * log_std.detach()).exp() * (error.square() + 2 * log_std)
        drawn = torch.rand_like(losses[..., 0]) < 0.5
        return (2 * drawn * steps.weight * losses.mean(-1)).sum() / self.members


class RewardHeads(nn.Module):
    """A step's reward, and whether a state ends the episode."""

    def __init__(self, state_size: int, actions: ActionAdapter, settings: LearnerSettings) -> None:
        super().__init__()
        self.features = make_features(state_size, settings.grid)
        self.reward = ActionValue(self.features.size, actions, settings)
        self.ending = mlp(self.features.size, ENDING_WIDTH, 1, 1, one_hot=sum(settings.grid or ()))

    def measure(self, steps: Transitions) -> None:
        """It has no running statistics."""

    def goes_on(self, features: Tensor) -> Tensor:
        return 1 - self.ending(features).float().squeeze(-1).sigmoid()

    def losses(self, steps: Transitions) -> dict[str, Tensor]:
        paid = self.reward(self.features(steps.state), steps.action)
        logits = self.ending(self.features(steps.following)).float().squeeze(-1)
        errors = {
            "reward": REWARD_WEIGHT * (paid - steps.reward).square(),
            "ending": functional.binary_cross_entropy_with_logits(
                logits, steps.terminal.float(), reduction="none"
            ),
        }
        return {name: (steps.weight * error).sum() for name, error in errors.items()}

    def after_step(self) -> None:
        """It has no target networks to move."""
