"""Imagined trajectories and their returns."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from dreamer_lit.batch import Batch, Transitions
from dreamer_lit.errors import InputError
from dreamer_lit.networks.actors import Actor


class Dream(NamedTuple):
    """N dreams of H states each. State 0 is the start."""

    features: Tensor  # [H, N, F]
    action: Tensor  # [H, N, A], taken in the state
    reward: Tensor  # [H, N], paid on arriving in the state
    continues: Tensor  # [H, N], the probability that the episode goes on after the state
    value: Tensor  # [H, N]

    @property
    def survive(self) -> Tensor:
        """[H, N]: the probability that the episode goes on after each state, c_0 ... c_t."""
        return self.continues.cumprod(0)

    @property
    def reach(self) -> Tensor:
        """[H, N]: the probability of getting to each state."""
        return torch.cat([torch.ones_like(self.continues[:1]), self.survive[:-1]])

    def transitions(self) -> Transitions:
        """The H - 1 steps of every dream, each weighted by the chance that it is taken."""
        taken = self.survive[:-1]
        steps = (self.features[:-1], self.action[:-1], self.reward[1:], self.features[1:])
        ends = (self.continues[1:] < 0.5, taken / taken.sum().clamp(min=1))
        return Transitions(*(part.flatten(0, 1) for part in (*steps, *ends)))

    def select(self, index: Tensor) -> "Dream":
        return Dream(*(part[:, index] for part in self))


def discounts(dream: Dream, discount: float) -> Tensor:
    """[H, 1]: gamma to the power t."""
    return discount ** torch.arange(len(dream.reward), device=dream.reward.device)[:, None]


def lambda_returns(dream: Dream, discount: float, return_lambda: float) -> Tensor:
    """[H - 1, N]: R_t = r_(t+1) + gamma c_(t+1) ((1 - lambda) V_(t+1) + lambda R_(t+1))."""
    carry = discount * dream.continues[1:]
    known = dream.reward[1:] + carry * (1 - return_lambda) * dream.value[1:]
    returns = [dream.value[-1]]
    for t in reversed(range(len(known))):
        returns.append(known[t] + carry[t] * return_lambda * returns[-1])
    return torch.stack(returns[:0:-1])


def replayed_returns(batch: Batch, value: Tensor, discount: float, return_lambda: float) -> Tensor:
    """[T - 1, B]: the same over real rows. An episode's last row has only its own value."""
    carry, returns = discount * ~batch.terminal, [value[-1]]
    for t in reversed(range(1, len(value))):
        onward = batch.reward[t] + carry[t] * value[t].lerp(returns[-1], return_lambda)
        returns.append(torch.where(batch.first[t], value[t - 1], onward))
    return torch.stack(returns[:0:-1])


def step_weights(dream: Dream, discount: float) -> Tensor:
    """[H - 1, N]: how much each action counts. One taken after the end counts for nothing."""
    return (discounts(dream, discount) * dream.survive)[:-1]


def dream_siblings(
    roll_out: Callable[[Actor, int], tuple[Tensor, Tensor]],
    actor: Actor,
    rival: Actor | None,
    siblings: int,
) -> tuple[Tensor, Tensor]:
    """States and actions [H, N * siblings, ...], of which a `rival` dreams each start's last half.

    `roll_out(actor, count)` gives them for one actor, with each start `count` times side by side.
    """
    if rival is None:
        return roll_out(actor, siblings)
    if siblings % 2:
        raise InputError(f"Two actors need an even number of siblings, but got {siblings}.")
    each = siblings // 2
    states, action = (
        torch.cat([half.unflatten(1, (-1, each)) for half in halves], 2).flatten(1, 2)
        for halves in zip(roll_out(actor, each), roll_out(rival, each), strict=True)
    )
    return states, action
