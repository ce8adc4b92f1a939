"""Predicts the reward paid on arriving in a state."""

import torch
from torch import Tensor, nn

from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.layers import MLP, mlp

WAVE_HEIGHT = 2.0


class ActionWaves(nn.Module):
    """Sines and cosines of an action's last `count` components, which are its continuous ones.

    A network finds an edge in these within a few hundred updates, and in the action itself only
    after many thousands.
    """

    rates: Tensor

    def __init__(self, count: int, octaves: int) -> None:
        super().__init__()
        self.count, self.size = count, 2 * count * octaves
        self.register_buffer("rates", torch.pi / 2 * 2.0 ** torch.arange(octaves), False)

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        """The waves, and then the features."""
        if not self.size:
            return features
        angles = (action[..., -self.count :, None].clamp(-1, 1) * self.rates).flatten(-2)
        waves = torch.cat([angles.sin(), angles.cos()], -1)
        return torch.cat([WAVE_HEIGHT / self.count * waves, features], -1)


def reward_head(size: Architecture, waves: ActionWaves) -> MLP:
    """The logits of a reward's bins: if the episode goes on, and then perhaps if it ends."""
    outputs = (1 + size.reward_by_ending) * size.bins
    head = mlp(waves.size + size.features, size.hidden, size.head_layers, outputs, 0.0, size.stoch)
    with torch.no_grad():  # or the actor would follow their ripples
        next(head.parameters())[:, : waves.size] = 0
    return head
