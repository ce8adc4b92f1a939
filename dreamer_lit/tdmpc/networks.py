"""The first TD-MPC's dynamics, which all tasks share, and its heads, which belong to one task."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Transitions
from dreamer_lit.networks.categorical import most_likely
from dreamer_lit.networks.layers import mlp, move_towards
from dreamer_lit.spaces import ActionAdapter
from dreamer_lit.tdmpc.features import make_features
from dreamer_lit.tdmpc.settings import LearnerSettings

STATE_WEIGHT, REWARD_WEIGHT, VALUE_WEIGHT = 2.0, 0.5, 0.1
STILL = 1e-6  # a state element that moves less than this has no scale of its own


def elu_mlp(inputs: int, hidden: int, outputs: int, zero: bool = False) -> nn.Sequential:
    last = nn.Linear(hidden, outputs)
    if zero:
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ELU(), nn.Linear(hidden, hidden), nn.ELU(), last
    )


def head(inputs: int, outputs: int, settings: LearnerSettings, zero: bool = False) -> nn.Sequential:
    if not settings.layer_norm:
        return elu_mlp(inputs, settings.hidden, outputs, zero)
    return mlp(inputs, settings.hidden, 2, outputs, 0.0 if zero else 0.1, sum(settings.grid or ()))


class Dynamics(nn.Module):
    """Predicts the change of state, in units of each element's typical change."""

    unit: Tensor
    net: nn.Module

    def __init__(self, state_size: int, action_size: int, settings: LearnerSettings) -> None:
        super().__init__()
        self.features = make_features(state_size, settings.grid, settings.raw_grid)
        self.net = self.new_net(self.features.size + action_size, settings.hidden, state_size)
        self.register_buffer("unit", torch.zeros(state_size))

    def new_net(self, inputs: int, hidden: int, state_size: int) -> nn.Module:
        return elu_mlp(inputs, hidden, state_size)

    def calibrate(self, steps: Transitions) -> None:
        """Take the units from the first batch ever seen. They then stay, like the weights."""
        typical = (steps.weight[:, None] * (steps.following - steps.state).square()).sum(0).sqrt()
        self.unit.copy_(torch.where(self.unit > 0, self.unit, typical.where(typical > STILL, 1.0)))

    def measure(self, steps: Transitions) -> None:
        """Move any running statistics."""

    def unit_at(self, state: Tensor) -> Tensor:
        return self.unit

    def code(self, state: Tensor) -> Tensor:
        """A state in the form that is generated for `disagreement`."""
        return state

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        return state + self.unit * self.net(torch.cat([self.features(state), action], -1)).float()

    def step(self, state: Tensor, action: Tensor) -> Tensor:
        """The predicted state, rounded to one that can occur."""
        return self.features.nearest(self(state, action))

    def error(self, predicted: Tensor, actual: Tensor) -> Tensor:
        """The mean squared error of each state [...], in those units."""
        return ((predicted - actual) / self.unit_at(actual)).square().mean(-1)

    def disagreement(self, old: "Dynamics", state: Tensor, action: Tensor) -> Tensor:
        """The mean error against an older copy's predictions."""
        with torch.no_grad():
            remembered = old(state, action)
        return self.error(self(state, action), remembered).mean()

    def unroll_loss(self, states: Tensor, action: Tensor, first: Tensor, decay: float) -> Tensor:
        """From rows [T, B, ...]: each step is predicted from the prediction before it."""
        unbroken = (~first[1:]).cumprod(0)
        predicted, errors = states[0], []
        for t in range(1, len(states)):
            predicted = self(predicted, action[t])
            errors.append(
                decay ** (t - 1) * (unbroken[t - 1] * self.error(predicted, states[t])).mean()
            )
        return STATE_WEIGHT * torch.stack(errors).mean()


class BothSigns(nn.Module):
    def forward(self, value: Tensor) -> Tensor:
        return torch.cat([value, -value], -1).relu()


class GridDynamics(Dynamics):
    """DRAGO's network for its grid. It outputs the next state itself, in the state's own units."""

    def __init__(self, state_size: int, action_size: int, settings: LearnerSettings) -> None:
        super().__init__(state_size, action_size, settings)
        self.unit.fill_(1.0)

    def new_net(self, inputs: int, hidden: int, state_size: int) -> nn.Module:
        return nn.Sequential(
            *(nn.Linear(inputs, hidden), BothSigns()),
            *(nn.Linear(2 * hidden, hidden), BothSigns()),
            nn.Linear(2 * hidden, state_size),
        )

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        return self.net(torch.cat([self.features(state), action], -1)).float().tanh()


class ActionValue(nn.Module):
    """A number for a state's features and an action. Discrete actions each have an output."""

    def __init__(self, features: int, actions: ActionAdapter, settings: LearnerSettings) -> None:
        super().__init__()
        self.discrete = actions.discrete
        shape = (features, actions.size) if self.discrete else (features + actions.size, 1)
        self.net = head(*shape, settings, zero=True)
        self.usable: Callable[[Tensor, Tensor], Tensor] | None = None  # masks a continuous action

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        if self.discrete:
            return (self.net(features).float() * action).sum(-1)
        action = self.usable(action, features) if self.usable else action
        return self.net(torch.cat([features, action], -1)).float().squeeze(-1)


class TaskHeads(nn.Module):
    """Reward, twin Qs with their targets, and the policy prior."""

    def __init__(self, state_size: int, actions: ActionAdapter, settings: LearnerSettings) -> None:
        super().__init__()
        self.actions, self.settings = actions, settings
        self.features = make_features(state_size, settings.grid)
        shape = (self.features.size, actions, settings)
        self.reward = ActionValue(*shape)
        self.qs = nn.ModuleList(ActionValue(*shape) for _ in range(2))
        self.target_qs = copy.deepcopy(self.qs).requires_grad_(False)
        self.policy = head(self.features.size, actions.size, settings)

    def measure(self, steps: Transitions) -> None:
        """Move any running statistics."""

    def expected_reward(self, state: Tensor, action: Tensor) -> Tensor:
        return self.reward(self.features(state), action)

    def goes_on(self, features: Tensor) -> Tensor:
        """The chance that a state does not end its episode."""
        return features.new_ones(features.shape[:-1])

    def prior(self, features: Tensor) -> Tensor:
        """The policy's action."""
        output = self.policy(features).float()
        return best_choices(output, self.actions) if self.actions.discrete else output.tanh()

    def value(self, features: Tensor, action: Tensor, target: bool = False) -> Tensor:
        first, second = (q(features, action) for q in (self.target_qs if target else self.qs))
        return torch.minimum(first, second)

    def state_value(self, state: Tensor) -> Tensor:
        """Of the best action, or for continuous ones, of the policy's."""
        features = self.features(state)
        action = self._best(features, self.qs) if self.actions.discrete else self.prior(features)
        return self.value(features, action)

    def _best(self, features: Tensor, qs: nn.ModuleList) -> Tensor:
        first, second = (q.get_submodule("net")(features) for q in qs)
        return best_choices(torch.minimum(first, second).float(), self.actions)

    def losses(self, steps: Transitions) -> dict[str, Tensor]:
        features = self.features(steps.state)
        with torch.no_grad():
            onward = self.features(steps.following)
            future = self.value(onward, self.prior(onward), target=True)
            target = steps.reward + self.settings.discount * ~steps.terminal * future
        torch.clear_autocast_cache()  # it holds casts of the policy's weights that have no gradient
        errors = {
            "reward": REWARD_WEIGHT * (self.reward(features, steps.action) - steps.reward).square(),
            "value": VALUE_WEIGHT
            * sum((q(features, steps.action) - target).square() for q in self.qs),
            "policy": self._policy_error(features),
        }
        return {name: (steps.weight * error).sum() for name, error in errors.items()}

    def after_step(self) -> None:
        move_towards(self.target_qs, self.qs, self.settings.target_rate)

    def _policy_error(self, features: Tensor) -> Tensor:
        """The policy seeks the best action of the target Qs, which take no gradient from it."""
        if not self.actions.discrete:
            return -self.value(features, self.prior(features), target=True)
        best = self._best(features, self.target_qs)
        parts = self.policy(features).float().split(self.actions.choices, -1)
        return -(best * torch.cat([functional.log_softmax(part, -1) for part in parts], -1)).sum(-1)


def best_choices(scores: Tensor, actions: ActionAdapter) -> Tensor:
    """The highest-scoring choice of each component, as joined one-hots."""
    return torch.cat([most_likely(part) for part in scores.split(actions.choices, -1)], -1)
