"""The kernel that rolls out whole dreams."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from dreamer_lit.kernels.library import address, call, shaped
from dreamer_lit.kernels.mlp import Pass, layer_structs, stamp
from dreamer_lit.kernels.scan import ScanSettings, weight_struct


def dream(
    starts: Tensor,
    noise: Tensor,
    settings: ScanSettings,
    prior: Sequence[Tensor],
    from_action: Tensor,
    actor: Sequence[Any],
    action_mix: float,
    action_noise: Tensor,
    std_range: tuple[float, float] = (0.0, 0.0),
) -> tuple[Tensor, Tensor, Pass]:
    """Features [H, N, F], actions, and the actor's pass over all states but the last.

    `starts` are [N, F] and `noise` [H - 1, N, draws, 1]. `prior` has the weights that `scan` takes,
    and `actor` those that `mlp` takes. Given a `std_range`, the actor is Gaussian and its noise
    normal, [H, N, A]; else it is uniform, [H, N].
    """
    rows, width = (len(noise) + 1, len(starts)), settings.deter + settings.stoch
    size = len(actor[-4]) // (2 if any(std_range) else 1)
    features, actions = starts.new_empty(*rows, width), starts.new_empty(*rows, size)
    features[0] = starts
    world = (weight_struct(prior, settings), address(from_action, settings.hidden, size))
    policy = (len(actor) // 4, layer_structs(actor, width), float(action_mix), *std_range)
    draws = (
        shaped(noise, len(noise), len(starts), settings.draws, 1),
        shaped(action_noise, *(actions.shape if any(std_range) else rows)),
    )
    raw = starts.new_empty(len(actor) // 4, len(noise) * len(starts), len(actor[0]))
    logits = starts.new_empty(len(noise), len(starts), len(actor[-4]))
    call("dream", *rows, *settings, *world, *policy, *draws, features, actions, raw, logits)
    return features, actions, Pass(stamp(features[:-1], actor), features, raw, logits)
