"""PETS as a LightningModule: TD-MPC's loop, with other dynamics, heads and planning."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from dreamer_lit.agents.parts import Part
from dreamer_lit.batch import Batch, Transitions
from dreamer_lit.errors import require_positive
from dreamer_lit.tdmpc.ensemble import EnsembleDynamics, RewardHeads
from dreamer_lit.tdmpc.module import TDMPC
from dreamer_lit.tdmpc.planner import mppi, shifted
from dreamer_lit.tdmpc.settings import LearnerSettings, PlannerSettings


class PETS(TDMPC):
    """PETS: it plans through an ensemble of probabilistic dynamics, with no value or policy.

    Args:
        planner: How it plans. A temperature of 0 weighs all elites alike, which is CEM.
        members: Networks in the ensemble. Each carries one particle of every plan.
    """

    dynamics: EnsembleDynamics
    dream = None  # type: ignore[assignment]  # it has no actor to dream with

    def __init__(
        self,
        learner: LearnerSettings = LearnerSettings(),
        planner: PlannerSettings = PlannerSettings(horizon=12, iterations=3, temperature=0.0),
        keep_heads: bool = False,
        members: int = 5,
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__(learner, planner, keep_heads, cuda_graphs)
        require_positive(members=members)
        self.members = members

    @classmethod
    def family_for(cls, settings: Mapping[str, Any]) -> str:
        return "original_tdmpc"

    @property
    def is_original(self) -> bool:
        return True

    def new_dynamics(self) -> EnsembleDynamics:
        sizes = (self.state_size, self.actions.size)
        return EnsembleDynamics(*sizes, self.learner, self.members).to(self.device)

    def new_heads(self) -> RewardHeads:
        return RewardHeads(self.state_size, self.actions, self.learner).to(self.device)

    def parts(self) -> dict[Part, list[nn.Module]]:
        return {"world_model": [self.dynamics, self.heads]}

    def dynamics_loss(self, batch: Batch, states: Tensor, steps: Transitions) -> Tensor:
        return self.dynamics.likelihood_loss(steps)

    @torch.no_grad()
    def plan(
        self, heads: Any, state: Tensor, previous: Tensor, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        def score(sequences: Tensor) -> Tensor:
            particles = state[:, None].expand(self.members, -1, sequences.shape[2], -1)
            features, total, scale = heads.features(particles), 0.0, 1.0
            for action in sequences:
                total += scale * heads.reward(features, action.expand(self.members, *action.shape))
                particles = self.dynamics.sample(particles, action)
                features = heads.features(particles)
                scale = scale * self.learner.discount * heads.goes_on(features)
            return total.mean(0)  # type: ignore[attr-defined]

        start = shifted(previous)
        unguided = start[:, :, None][:, :, :0]
        action, mean = mppi(score, unguided, start, self.actions, self.planner, greedy)
        return action, mean.transpose(0, 1)
