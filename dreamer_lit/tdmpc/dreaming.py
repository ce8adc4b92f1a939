"""TD-MPC's policy as an actor that samples, and its dreams. Only methods use these."""

import torch
from torch import Tensor, nn

from dreamer_lit.dreams import Dream, dream_siblings
from dreamer_lit.networks.actors import Actor, gaussian_terms
from dreamer_lit.networks.categorical import mixed_probs, sample_one_hot
from dreamer_lit.tdmpc.networks import Dynamics, TaskHeads, best_choices

# The policy is trained to be sure of itself, so dreams need noise to try anything else.
RANDOM_SHARE, NOISE = 0.3, 0.3


class ContinuousPolicy(Actor):
    """It shares the policy's weights, and takes raw states."""

    def __init__(self, heads: TaskHeads) -> None:
        super().__init__()
        self.net, self.actions = nn.Sequential(heads.features, heads.policy), heads.actions

    def act(self, features: Tensor, greedy: bool = False) -> Tensor:
        mean = self.net(features).float().tanh()
        return mean if greedy else mean + NOISE * torch.randn_like(mean)

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        mean = self.act(features, greedy=True)
        log_prob, entropy = gaussian_terms(action, mean, torch.full_like(mean, NOISE))
        return log_prob.sum(-1), entropy.sum(-1)


class DiscretePolicy(ContinuousPolicy):
    def _logits(self, features: Tensor) -> tuple[Tensor, ...]:
        return self.net(features).float().split(self.actions.choices, -1)

    def probs(self, features: Tensor) -> list[Tensor]:
        return [mixed_probs(part, RANDOM_SHARE) for part in self._logits(features)]

    def act(self, features: Tensor, greedy: bool = False) -> Tensor:
        if greedy:
            return best_choices(self.net(features).float(), self.actions)
        return torch.cat([sample_one_hot(part) for part in self.probs(features)], -1)

    def log_prob_and_entropy(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Without the noise, whose floor would leave a sure but wrong policy no gradient."""
        logs = torch.cat([part.log_softmax(-1) for part in self._logits(features)], -1)
        return (action * logs).sum(-1), -(logs.exp() * logs).sum(-1)


def as_actor(heads: TaskHeads) -> Actor:
    return (DiscretePolicy if heads.actions.discrete else ContinuousPolicy)(heads)


def rewards_on_arrival(heads: TaskHeads, states: Tensor, action: Tensor) -> Tensor:
    """[H, N], from states [H, N, S] and the H - 1 actions between them. The first earns none."""
    paid = heads.expected_reward(states[:-1], action)
    return nn.functional.pad(paid, (0, 0, 1, 0))


@torch.no_grad()
def dream(
    dynamics: Dynamics,
    heads: TaskHeads,
    starts: Tensor,
    horizon: int,
    siblings: int,
    rival: Actor | None,
) -> Dream:
    def by(actor: Actor, each: int) -> tuple[Tensor, Tensor]:
        states = [starts.repeat_interleave(each, 0)]
        actions = [actor.act(states[0])]
        for _ in range(horizon - 1):
            states.append(dynamics.step(states[-1], actions[-1].clamp(-1, 1)))
            actions.append(actor.act(states[-1]))
        return torch.stack(states), torch.stack(actions)

    states, action = dream_siblings(by, as_actor(heads), rival, siblings)
    reward = rewards_on_arrival(heads, states, action[:-1].clamp(-1, 1))
    continues = heads.goes_on(heads.features(states))
    return Dream(states, action, reward, continues, heads.state_value(states))
