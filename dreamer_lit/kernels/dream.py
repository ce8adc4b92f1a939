"""The kernel that rolls out whole dreams."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from dreamer_lit.kernels.library import address, call, shaped
from dreamer_lit.kernels.mlp import layer_structs
from dreamer_lit.kernels.scan import ScanSettings, weight_struct


def dream(
    starts: Tensor,
    noise: Tensor,
    settings: ScanSettings,
    prior: Sequence[Tensor],
    from_action: Tensor,
    actor: Sequence[Any],
    action_mix: float,
) -> tuple[Tensor, Tensor]:
    """Features [H, N, F] and one-hot actions, from starts [N, F] and noise [H - 1, N, latents, 1].

    `prior` has the weights that `scan` takes, and `actor` those that `mlp` takes.
    """
    rows, width = (len(noise) + 1, len(starts)), settings.deter + settings.stoch
    features, actions = starts.new_empty(*rows, width), starts.new_empty(*rows, len(actor[-4]))
    features[0] = starts
    world = (weight_struct(prior, settings), address(from_action, settings.hidden, len(actor[-4])))
    policy = (len(actor) // 4, layer_structs(actor, width), float(action_mix))
    draws = (shaped(noise, len(noise), len(starts), settings.draws, 1), torch.rand(rows))
    call("dream", *rows, *settings, *world, *policy, *draws, features, actions)
    return features, actions
