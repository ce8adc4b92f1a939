"""A loss that has the recurrent state remember what its episode has shown."""

import torch
from torch import Tensor, nn

from dreamer_lit.batch import Batch
from dreamer_lit.networks.architecture import Architecture

SKETCH = 8  # numbers to recall of each row
ACTION_WEIGHT, LEAST_SPREAD = 2.0, 1e-3
EXPLAINED, UNEXPLAINED = 0.05, 0.25  # shares of the rewards' variance, for weights of 0 and 1
RATE = 0.02


class Recall(nn.Module):
    """Reads the last action, and a sketch of each of the last rows, off the recurrent state.

    A sketch is a fixed random projection of a row's posterior, so it costs the same for vectors,
    symbols and pixels. Without the action, a reward that asks for both would be found far later.

    It counts only as far as the rewards are unexplained. Where the present tells all, a past that
    is kept for nothing slows the actor.
    """

    projection: Tensor
    variances: Tensor

    def __init__(self, size: Architecture, action_size: int) -> None:
        super().__init__()
        self.lags = size.recall_rows
        self.register_buffer("projection", torch.randn(size.stoch, SKETCH))
        self.register_buffer("variances", torch.zeros(2))  # of the reward's error, and its own
        self.sketches = nn.Linear(size.deter, self.lags * SKETCH)
        self.action = nn.Linear(size.deter, action_size)

    @property
    def weight(self) -> Tensor:
        error, own = self.variances
        share = (error / own).where(own > 1e-12, 1.0)
        return ((share - EXPLAINED) / (UNEXPLAINED - EXPLAINED)).clamp(0, 1)

    @torch.no_grad()
    def note_rewards(self, expected: Tensor, paid: Tensor) -> None:
        self.variances.lerp_(torch.stack([(expected - paid).square().mean(), paid.var()]), RATE)

    def loss(self, deter: Tensor, posterior: Tensor, batch: Batch) -> Tensor:
        """From a batch's recurrent states [T, B, D] and posteriors [T, B, L, K]."""
        weight = self.weight
        # On a GPU, looking would cost more than it saves, and it would break a compiled graph.
        if weight.is_cpu and not torch.compiler.is_compiling() and not weight:
            return weight
        rows = torch.arange(len(deter), device=deter.device)[:, None]
        lags = torch.arange(1, self.lags + 1, device=deter.device)
        age = rows - (rows * batch.first).cummax(0).values  # [T, B]: its episode's earlier rows
        with torch.no_grad():
            sketch = (posterior.flatten(2) @ self.projection).float()
            spread, centre = torch.std_mean(sketch, (0, 1))
            sketch = (sketch - centre) / (spread + LEAST_SPREAD)
            earlier = sketch[(rows - lags).clamp(min=0)].transpose(1, 2)  # [T, B, lags, SKETCH]
        missed = (self.sketches(deter).view_as(earlier) - earlier).square().mean(-1)
        of_action = (self.action(deter) - batch.action).square().mean(-1)
        of_rows = (missed * (age[..., None] >= lags)).sum(-1)
        return weight * (of_rows + ACTION_WEIGHT * of_action * (age > 0)).mean()
