"""TD-MPC as a LightningModule."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Batch, Frames, Position, Transitions
from dreamer_lit.described import describe
from dreamer_lit.errors import InputError
from dreamer_lit.networks.coders import OneHot
from dreamer_lit.networks.units import Units
from dreamer_lit.randomness import stream
from dreamer_lit.tdmpc.networks import Dynamics, GridDynamics, TaskHeads
from dreamer_lit.tdmpc.planner import plan
from dreamer_lit.tdmpc.settings import LearnerSettings, PlannerSettings


class TDMPC(Agent):
    """TD-MPC on raw states: it plans through learned dynamics, with a learned terminal value.

    Args:
        learner: The networks, and how they learn.
        planner: How it plans.
        keep_dynamics: Keep the dynamics at a task switch. Otherwise each task starts anew.
        keep_heads: Keep reward, Qs and policy at a task switch too.
    """

    transferable = ("dynamics.", "units.")

    def __init__(
        self,
        learner: LearnerSettings = LearnerSettings(),
        planner: PlannerSettings = PlannerSettings(),
        keep_dynamics: bool = True,
        keep_heads: bool = False,
    ) -> None:
        super().__init__()
        self.learner, self.planner = learner, planner
        self.keep_dynamics, self.keep_heads = keep_dynamics, keep_heads

    def settings(self) -> dict[str, Any]:
        given = super().settings()
        return given | ({"learner": describe(self.learner)} if "learner" in given else {})

    def adopt(self, saved: dict[str, Any]) -> bool:
        stored = saved["settings"].get("learner", {}).get("layer_norm", self.learner.layer_norm)
        before, self.learner = self.learner, replace(self.learner, layer_norm=stored)
        return super().adopt(saved) or self.learner != before

    def build_networks(self) -> None:
        name = type(self).__name__
        if self.observations.width("image"):
            raise InputError(f"{name} models raw states, and cannot take images. Use Dreamer.")
        if self.actions.choices and (self.actions.continuous or self.observations.has_mask):
            raise InputError(
                f"{name} cannot plan with masked choices, or with actions that are partly "
                f"continuous, as in {', '.join(task.name for task in self.spaces.tasks)}. "
                "Use Dreamer."
            )
        self.one_hot = OneHot(self.observations.classes)
        self.state_size = self.observations.width("vector") + self.one_hot.size
        self.units = Units(self.observations.width("vector"))
        if self.learner.grid or not self.learner.standardise:
            self.units.fix()
        self.dynamics, self.heads = self.new_dynamics(), self.new_heads()

    def new_dynamics(self) -> Dynamics:
        kind = GridDynamics if self.learner.grid and self.learner.raw_grid else Dynamics
        return kind(self.state_size, self.actions.size, self.learner).to(self.device)

    def new_heads(self) -> nn.Module:
        return TaskHeads(self.state_size, self.actions, self.learner).to(self.device)

    def build_optimizers(self) -> dict[str, Optimizer]:
        rates = (self.learner.learning_rate, self.learner.clip)
        return {
            "dynamics": self.adam(self.dynamics, *rates),
            "heads": self.adam(self.heads, *rates),
        }

    def learned_model(self) -> nn.Module:
        return self.dynamics

    def model_log_likelihoods(self, batch: Batch) -> Iterator[Tensor]:
        steps = self.transitions(batch)
        for row in torch.multinomial(steps.weight, batch.reward.shape[1], replacement=True):
            # Its gradient is that of a unit Gaussian's, at a draw from that Gaussian.
            output = self.dynamics(steps.state[row], steps.action[row]) / self.dynamics.unit
            yield (output * torch.randn_like(output)).sum()

    def on_round_start(self, position: Position) -> None:
        """Reset as a phase begins, so that the last phase's checkpoint still holds its policy."""
        if position.phase == 0 or position.phase_round > 0:
            return
        with stream(self.seed, "weights", position.phase):
            if not self.keep_dynamics:
                self.dynamics.load_state_dict(self.new_dynamics().state_dict())
            if not self.keep_heads:
                self.heads.load_state_dict(self.new_heads().state_dict())
        for optimizer in self.named_optimizers.values():
            optimizer.state.clear()

    def states(self, frames: Frames) -> Tensor:
        """N frames to states [N, S]: one-hots, and the vector in its own units."""
        coders = {"symbols": self.one_hot, "vector": self.units}
        return torch.cat([coders[kind](value) for kind, value in frames.items()], -1)

    def transitions(self, batch: Batch) -> Transitions:
        states, valid = self.states(batch.frames)[batch.frame_index], ~batch.first[1:]
        rows = (states[:-1], batch.action[1:], batch.reward[1:], states[1:], batch.terminal[1:])
        return Transitions(
            *(row.flatten(0, 1) for row in (*rows, valid / valid.sum().clamp(min=1)))
        )

    def update(self, batch: Batch) -> dict[str, Tensor]:
        steps, states = self.transitions(batch), self.states(batch.frames)[batch.frame_index]
        self.dynamics.calibrate(steps)
        losses = {"state": self.dynamics_loss(batch, states, steps)}
        losses = self.update_model(losses, batch, states, "dynamics")
        paid = steps._replace(reward=self.rewards(steps))
        return losses | self.update_heads(self.heads, paid, "heads")

    def dynamics_loss(self, batch: Batch, states: Tensor, steps: Transitions) -> Tensor:
        decay = self.learner.unroll_decay
        return self.dynamics.unroll_loss(states, batch.action, batch.first, decay)

    def update_heads(
        self, heads: Any, steps: Transitions, optimizer: str | Optimizer
    ) -> dict[str, Tensor]:
        losses = heads.losses(steps)
        self.optimize(torch.stack(list(losses.values())).sum(), optimizer)
        heads.after_step()
        return losses

    def initial_state(self, count: int) -> PolicyState:
        return {
            "plan": torch.zeros(count, self.planner.horizon, self.actions.size, device=self.device)
        }

    def act(
        self,
        frames: Frames,
        first: Tensor,
        state: PolicyState,
        greedy: bool,
        heads: nn.Module | None = None,
    ) -> tuple[Tensor, PolicyState]:
        """Plan for the current task, or for whatever other `heads` value."""
        previous, heads = state["plan"] * ~first[:, None, None], heads or self.heads
        missing = self.planner.horizon - previous.shape[1]  # a branch may plan further, or less
        previous = nn.functional.pad(previous, (0, 0, 0, missing))
        action, plans = self.plan(heads, self.states(frames), previous, greedy)
        return action, {"plan": plans}

    def plan(
        self, heads: Any, state: Tensor, previous: Tensor, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        return plan(self.dynamics, heads, state, previous, self.planner, greedy)
