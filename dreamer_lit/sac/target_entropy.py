"""Target entropy scheduling: lower the target each time the policy has settled on it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dreamer_lit.errors import require_fraction, require_non_negative, require_positive


@dataclass
class EntropySchedule:
    """When the target entropy drops.

    Args:
        enabled: If false, the target stays where it starts.
        memory: Decay of the running mean and variance of the policy's entropy.
        mean_tolerance: The running mean must lie this near the target.
        std_tolerance: The running standard deviation must be this small.
        patience: Updates running for which both must hold.
        decay: The target is then multiplied by this.
        start_round: The first round in which the schedule runs.
    """

    enabled: bool = True
    memory: float = 0.999
    mean_tolerance: float = 0.01
    std_tolerance: float = 0.05
    patience: int = 1000
    decay: float = 0.98
    start_round: int = 10

    def __post_init__(self) -> None:
        require_non_negative(**vars(self))
        require_positive(patience=self.patience)
        require_fraction(memory=self.memory, decay=self.decay)


class TargetEntropy(nn.Module):
    target: Tensor
    mean: Tensor
    variance: Tensor
    streak: Tensor

    def __init__(self, start: float, schedule: EntropySchedule) -> None:
        super().__init__()
        self.schedule = schedule
        for name, value in {"target": start, "mean": start, "variance": 0.0, "streak": 0.0}.items():
            self.register_buffer(name, torch.tensor(value))

    @torch.no_grad()
    def observe(self, entropy: Tensor) -> None:
        rule, rate = self.schedule, 1 - self.schedule.memory
        change = entropy - self.mean
        self.mean += rate * change
        self.variance.copy_(rule.memory * (self.variance + rate * change**2))
        near = (self.mean - self.target).abs() <= rule.mean_tolerance
        self.streak.copy_((self.streak + 1) * (near & (self.variance.sqrt() <= rule.std_tolerance)))
        drops = self.streak >= rule.patience
        self.target *= torch.where(drops, rule.decay, 1.0)
        self.streak *= ~drops
