"""TD-MPC's default networks. Each works in its task's own units, and so needs no tuning to them."""

import copy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Transitions
from dreamer_lit.networks.layers import MLP, held_fixed, mlp, with_offset
from dreamer_lit.spaces import ActionAdapter
from dreamer_lit.tdmpc.networks import ActionValue, Dynamics, TaskHeads, best_choices
from dreamer_lit.tdmpc.scales import Layout, Magnitudes, Whitening, in_units
from dreamer_lit.tdmpc.settings import LearnerSettings

QUADRATIC_WITHIN = 0.3  # units of change; a rare jump must not outweigh all the fine motion
RETURN_LAMBDA = 0.5
LARGEST_SURPRISE = 3.0
SMOOTHING = 0.2  # noise on the policy's actions, which keeps it off narrow peaks of the Qs
SATURATION = 1e-2  # on the policy's squared outputs, or tanh would soon leave it no gradient
ENDING_WIDTH = 32


class ScaledDynamics(Dynamics):
    """From a whitened state to its change, in units of each element's typical change."""

    features: Whitening

    def __init__(self, layout: Layout, action_size: int, settings: LearnerSettings) -> None:
        nn.Module.__init__(self)
        self.features, self.changes = Whitening(layout), Magnitudes(layout, layout.size)
        self.net = with_offset(mlp(layout.size + action_size, settings.hidden, 2, layout.size, 0.1))

    def calibrate(self, steps: Transitions) -> None:
        """Its units follow the replay: see `measure`."""

    def measure(self, steps: Transitions) -> None:
        self.features.measure(steps.state, steps.weight)
        self.changes.measure(steps.state, steps.following - steps.state, steps.weight)

    def unit_at(self, state: Tensor) -> Tensor:
        return (unit := self.changes(state)).where(unit > 0, 1.0)

    def code(self, state: Tensor) -> Tensor:
        return self.features(state)

    def change(self, code: Tensor, action: Tensor) -> Tensor:
        action = self.features.layout.usable(action, code)
        return self.net(torch.cat([code, action], -1)).float()

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        return state.addcmul(self.changes(state), self.change(self.features(state), action))

    def disagreement(self, old: Dynamics, code: Tensor, action: Tensor) -> Tensor:
        assert isinstance(old, ScaledDynamics)
        if (label := self.features.layout.label) is not None:
            code = code.clone()
            code[:, label] = code[:, label] == code[:, label].amax(-1, keepdim=True)
        with torch.no_grad():
            remembered = old.change(code, action)
        return _robust_error(self.change(code, action), remembered).mean()

    def surprise(self, steps: Transitions) -> Tensor:
        """[N]: the error of each step's prediction, which is also its loss."""
        actual = (steps.following - steps.state) / self.unit_at(steps.state)
        predicted = self.change(self.features(steps.state), steps.action)
        return _robust_error(predicted, actual)


def _robust_error(predicted: Tensor, actual: Tensor) -> Tensor:
    errors = functional.smooth_l1_loss(predicted, actual, reduction="none", beta=QUADRATIC_WITHIN)
    return errors.mean(-1)


class ScaledHeads(TaskHeads):
    """Rewards are in units of their root mean square, and values in those over 1 - discount."""

    features: Whitening
    has_ended: Tensor

    def __init__(self, layout: Layout, actions: ActionAdapter, settings: LearnerSettings) -> None:
        super().__init__(layout.size, actions, settings)
        self.features, self.rewards = Whitening(layout), Magnitudes(layout, 1)
        # The reward is the easiest to learn.
        narrow = replace(settings, hidden=max(1, settings.hidden // 2))
        self.reward = ActionValue(layout.size, actions, narrow)
        self.ending = mlp(layout.size, ENDING_WIDTH, 2, 1)
        for module in self.modules():
            if isinstance(module, MLP):
                with_offset(module)
            elif isinstance(module, ActionValue):
                module.usable = layout.usable
        self.target_qs = copy.deepcopy(self.qs).requires_grad_(False)
        self.register_buffer("has_ended", torch.tensor(False))
        self.models_endings = False  # on the host, so that tasks with none spend nothing on them

    def measure(self, steps: Transitions) -> None:
        self.features.measure(steps.state, steps.weight)
        self.rewards.measure(steps.state, steps.reward[:, None], steps.weight)
        self.has_ended |= steps.terminal.any()
        self.look_for_endings()

    def look_for_endings(self) -> None:
        self.models_endings = bool(self.has_ended)

    def _load_from_state_dict(self, *given: Any) -> None:
        super()._load_from_state_dict(*given)
        self.look_for_endings()

    def goes_on(self, features: Tensor) -> Tensor:
        if not self.models_endings:
            return super().goes_on(features)
        return 1 - self.ending(features).float().squeeze(-1).sigmoid()

    def expected_reward(self, state: Tensor, action: Tensor) -> Tensor:
        return self.rewards(state)[..., 0] * super().expected_reward(state, action)

    def state_value(self, state: Tensor) -> Tensor:
        unit = self.rewards(state)[..., 0] / self.reward_share
        return unit * super().state_value(state)

    @property
    def reward_share(self) -> float:
        """What one unit of reward is, in units of value."""
        return max(1 - self.settings.discount, 1e-3)

    def legal(self, action: Tensor) -> Tensor:
        return best_choices(action, self.actions) if self.actions.discrete else action.clamp(-1, 1)

    def losses(
        self, steps: Transitions, sequences: int | None = None, surprise: Tensor | None = None
    ) -> dict[str, Tensor]:
        """The steps may be of this many `sequences`, and have the dynamics' error on each."""
        features, onward = self.features(steps.state), self.features(steps.following)
        reward = in_units(steps.reward, self.rewards(steps.state)[..., 0])
        with torch.no_grad():
            sought = steps._replace(reward=reward + self._bonus(surprise, steps.weight))
            future = self.value(onward, self._smoothed(self.prior(onward)), target=True)
            target = self._returns(sought, future, sequences or len(reward))
        torch.clear_autocast_cache()  # it holds casts of the policy's weights that have no gradient
        paid = self.reward(features, steps.action)
        errors = {
            "reward": functional.smooth_l1_loss(paid, reward, reduction="none"),
            "value": sum((q(features, steps.action) - target).square() for q in self.qs),
        }
        if self.models_endings:
            logits, ends = self.ending(onward).float().squeeze(-1), steps.terminal.float()
            errors["ending"] = functional.binary_cross_entropy_with_logits(
                logits, ends, reduction="none"
            )
        losses = {name: (steps.weight * error).sum() for name, error in errors.items()}
        # A sequence's rows are much alike, so the policy learns from the first of each alone.
        weight = steps.weight[:sequences] / steps.weight[:sequences].sum().clamp(min=1e-6)
        return losses | {"policy": (weight * self._policy_error(features[:sequences])).sum()}

    def _bonus(self, surprise: Tensor | None, weight: Tensor) -> Tensor | float:
        """It is centred, or it would pay the agent never to end an episode."""
        if surprise is None or not self.settings.curiosity:
            return 0.0
        surprise = surprise.clamp(max=LARGEST_SURPRISE)
        return self.settings.curiosity * (surprise - (weight * surprise).sum())

    def _returns(self, steps: Transitions, future: Tensor, sequences: int) -> Tensor:
        """Lambda-returns along each sequence, as far as its episode goes."""
        carry = self.settings.discount * ~steps.terminal
        one_step = self.reward_share * steps.reward + carry * future
        one_step, carry, future, weight = (
            x.view(-1, sequences) for x in (one_step, carry, future, steps.weight)
        )
        trace = RETURN_LAMBDA * carry[:-1] * (weight[1:] > 0)
        returns = [one_step[-1]]
        for t in reversed(range(len(trace))):
            returns.append(one_step[t].addcmul(trace[t], returns[-1] - future[t]))
        return torch.cat(returns[::-1])

    def _smoothed(self, action: Tensor) -> Tensor:
        if self.actions.discrete:
            return action
        noisy = action.add(torch.randn_like(action), alpha=SMOOTHING).clamp(-1, 1)
        return action + (noisy - action).detach()

    def _policy_error(self, features: Tensor) -> Tensor:
        if self.actions.discrete:
            return super()._policy_error(features)
        output = self.policy(features).float()
        action = self._smoothed(output.tanh())
        with held_fixed(self.qs):
            first, second = (q(features, action) for q in self.qs)
        return SATURATION * output.square().mean(-1) - (first + second) / (2 * self.reward_share)
