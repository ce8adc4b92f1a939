"""The acting interface between agents and everything that steps environments."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from dreamer_lit.batch import Frames
from dreamer_lit.errors import TrainingError
from dreamer_lit.spaces import ObservationAdapter

PolicyState = dict[str, Tensor]
"""A policy's memory. Every tensor has one row for each environment."""


class Policy(Protocol):
    """Whatever acts in several environments at once, with `initial_state` and `act`."""

    def initial_state(self, count: int) -> PolicyState:
        """Memory for `count` environments."""

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        """Actions [N, A] and the new memory. `first` [N] marks the episodes that just began."""


class Player:
    """Runs a policy on packed frames, and keeps its memory."""

    def __init__(
        self,
        policy: Policy,
        observations: ObservationAdapter,
        count: int,
        device: torch.device,
        greedy: bool,
    ) -> None:
        self.policy, self.observations = policy, observations
        self.device, self.greedy = device, greedy
        self.state = policy.initial_state(count)

    @torch.no_grad()
    def __call__(self, frames: Sequence[bytes], first: Sequence[bool]) -> np.ndarray:
        tensors = {k: v.to(self.device) for k, v in self.observations.unpack(frames).items()}
        starts = torch.tensor(first, device=self.device)
        action, self.state = self.policy.act(tensors, starts, self.state, self.greedy)
        actions = action.float().cpu().numpy()
        if not np.isfinite(actions).all():
            raise TrainingError("The policy gave a NaN action: its weights have diverged.")
        return actions

    def keep(self, rows: Sequence[int]) -> None:
        """Forget every environment but these."""
        self.state = {key: value[list(rows)] for key, value in self.state.items()}
