"""SAC's networks and its soft Bellman target."""

import torch
from torch import Tensor, nn

from dreamer_lit.batch import Frames
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.coders import Encoder
from dreamer_lit.spaces import ObservationAdapter


class Heads(nn.Module):
    """One encoder under `count` heads, each with an output for every action."""

    def __init__(
        self, space: ObservationAdapter, actions: int, size: Architecture, count: int
    ) -> None:
        super().__init__()
        hidden = size.hidden
        self.encoder = Encoder(space, size)
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Linear(self.encoder.size, hidden),
                nn.ReLU(),
                nn.Linear(hidden, hidden),
                nn.ReLU(),
                nn.Linear(hidden, actions),
            )
            for _ in range(count)
        )

    def forward(self, frames: Frames) -> Tensor:
        """N frames to [count, N, A], in fp32."""
        embed = self.encoder(frames)
        return torch.stack([head(embed) for head in self.heads]).float()


def soft_value(log_probs: Tensor, twin_q: Tensor, temperature: Tensor) -> Tensor:
    """[N]: sum_a pi(a) (min Q(a) - alpha log pi(a)), from log pi [N, A] and Q [2, N, A]."""
    return (log_probs.exp() * (twin_q.amin(0) - temperature * log_probs)).sum(-1)
