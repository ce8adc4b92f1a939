"""TD-MPC's default planner: MPPI over corrections to the policy, which steers every plan.

A few dozen plans are too few to search whole action sequences, but enough to improve on a policy.
"""

import torch
from torch import Tensor

from dreamer_lit.tdmpc.scaled import ScaledDynamics, ScaledHeads
from dreamer_lit.tdmpc.settings import PlannerSettings

NARROWING = 0.6  # of the corrections, in each further iteration
CHOICE_NOISE = 3.0  # a one-hot takes more noise than a number does, before its choice changes


def draw_corrections(
    settings: PlannerSettings, count: int, width: int, generator: torch.Generator | None = None
) -> Tensor:
    """[iterations, H, count, K, A]: none for the policy's own plans, then ever larger ones."""
    sizes = torch.linspace(0, 1, settings.samples + 1)[1:]
    sizes = torch.cat([torch.zeros(settings.policy_samples), sizes])[:, None]
    shape = (settings.iterations, settings.horizon, count, len(sizes), width)
    return sizes * torch.randn(shape, generator=generator)


@torch.no_grad()
def plan(
    dynamics: ScaledDynamics,
    heads: ScaledHeads,
    state: Tensor,
    corrections: Tensor,
    settings: PlannerSettings,
    greedy: bool,
) -> Tensor:
    """Actions [N, A] for states [N, S]."""
    reach = CHOICE_NOISE if heads.actions.discrete else 1.0
    mean = state.new_zeros(())
    for iteration, drawn in enumerate(corrections):
        tried = mean + reach * NARROWING**iteration * drawn  # [H, N, K, A]
        opening, returns = _roll_out(dynamics, heads, state, tried)
        returns, best = returns.nan_to_num().topk(settings.elites)
        gaps = returns - returns[:, :1]
        spread = gaps.std(-1, correction=0, keepdim=True).clamp(min=1e-9)
        weights = (settings.temperature * gaps / spread).softmax(-1)[..., None]  # [N, elites, 1]
        elites = tried.take_along_dim(best[None, :, :, None], 2)
        mean = (weights * elites).sum(2, keepdim=True).lerp(mean, settings.momentum)
    action = (weights * opening.take_along_dim(best[..., None], 1)).sum(1)
    if not greedy:
        action = action + reach * settings.min_std * torch.randn_like(action)
    return heads.legal(action)


def _roll_out(
    dynamics: ScaledDynamics, heads: ScaledHeads, state: Tensor, corrections: Tensor
) -> tuple[Tensor, Tensor]:
    """Each plan's first action [N, K, A], and its return [N, K]."""
    now, count = state[:, None], corrections.shape[2]
    features, actions = heads.features(now), []
    total, scale = state.new_zeros(()), state.new_ones(())
    for correction in corrections:
        actions.append(action := heads.legal(heads.prior(features) + correction))
        paid = heads.reward(features.expand(-1, count, -1), action)
        total = total + scale * heads.reward_share * paid
        now = dynamics(now.expand(-1, count, -1), action)
        features = heads.features(now)
        scale = scale * heads.settings.discount * heads.goes_on(features)
    return actions[0], total + scale * heads.value(features, heads.prior(features))
