"""The first TD-MPC's planner: MPPI over whole sequences of discrete or continuous actions."""

from collections.abc import Callable

import torch
from torch import Tensor

from dreamer_lit.networks.categorical import sample_one_hot
from dreamer_lit.spaces import ActionAdapter
from dreamer_lit.tdmpc.networks import Dynamics, TaskHeads
from dreamer_lit.tdmpc.settings import PlannerSettings

INITIAL_STD = 2.0
Score = Callable[[Tensor], Tensor]
"""From action sequences [H, N, K, A] to their returns [N, K]."""


@torch.no_grad()
def plan(
    dynamics: Dynamics,
    heads: TaskHeads,
    state: Tensor,
    previous: Tensor,
    settings: PlannerSettings,
    greedy: bool,
) -> tuple[Tensor, Tensor]:
    """Actions [N, A] for states [N, S], and the plans [N, H, A] that warm-start the next call."""

    def score(sequences: Tensor) -> Tensor:
        now, total, scale = state[:, None].expand(-1, sequences.shape[2], -1), 0.0, 1.0
        for action in sequences:
            total = total + scale * heads.reward(heads.features(now), action)
            now, scale = dynamics.step(now, action), scale * heads.settings.discount
        features = heads.features(now)
        return total + scale * heads.value(features, heads.prior(features))

    guided, now = [], state[:, None].expand(-1, settings.policy_samples, -1)
    for _ in range(settings.horizon):
        action = heads.prior(heads.features(now))
        if not heads.actions.discrete:
            action = (action + settings.min_std * torch.randn_like(action)).clamp(-1, 1)
        guided.append(action)
        now = dynamics.step(now, action)
    start = shifted(previous)
    action, mean = mppi(score, torch.stack(guided), start, heads.actions, settings, greedy)
    return action, mean.transpose(0, 1)


def shifted(previous: Tensor) -> Tensor:
    """[H, N, A]: what is left of the last plans [N, H, A], one step on."""
    return torch.cat([previous[:, 1:], torch.zeros_like(previous[:, :1])], 1).transpose(0, 1)


def mppi(
    score: Score,
    guided: Tensor,
    mean: Tensor,
    actions: ActionAdapter,
    settings: PlannerSettings,
    greedy: bool,
) -> tuple[Tensor, Tensor]:
    """Refit a distribution to its best samples. A discrete one has probabilities as `mean`."""
    if actions.discrete:
        mean = torch.cat(
            [torch.full_like(p, 1 / p.shape[-1]) for p in mean.split(actions.choices, -1)], -1
        )
    mean = mean[:, :, None]  # [H, N, 1, A]
    std = torch.full_like(mean, INITIAL_STD)
    for _ in range(settings.iterations):
        sequences = torch.cat([_draw(mean, std, actions, settings.samples), guided], 2)
        returns, best = score(sequences).nan_to_num().topk(settings.elites)
        elites = sequences.take_along_dim(best[None, :, :, None], 2)
        weights = (settings.temperature * returns).softmax(-1)  # [N, elites]
        fitted = (weights[..., None] * elites).sum(2, keepdim=True)
        spread = (weights[..., None] * (elites - fitted).square()).sum(2, keepdim=True).sqrt()
        mean, std = (
            fitted.lerp(mean, settings.momentum),
            spread.clamp(settings.min_std, INITIAL_STD),
        )
    if greedy:
        return elites[0, :, 0], mean[:, :, 0]
    action = (sample_one_hot(weights)[..., None] * elites[0]).sum(1)
    if not actions.discrete:
        action = (action + std[0, :, 0] * torch.randn_like(action)).clamp(-1, 1)
    return action, mean[:, :, 0]


def _draw(mean: Tensor, std: Tensor, actions: ActionAdapter, count: int) -> Tensor:
    mean = mean.expand(-1, -1, count, -1)
    if actions.discrete:
        return torch.cat(
            [sample_one_hot(p.contiguous()) for p in mean.split(actions.choices, -1)], -1
        )
    return (mean + std * torch.randn_like(mean)).clamp(-1, 1)
