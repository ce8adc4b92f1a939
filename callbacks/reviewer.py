"""DRAGO's reviewer: a second planner that walks back to what the old model knew."""

import copy
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from dreamer_lit.callbacks.base import Exploration, data_of
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn

from dreamer_lit.agents.optimising import load_moments
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Batch, Frames, Transitions
from dreamer_lit.errors import InputError, require_fraction, require_non_negative
from dreamer_lit.randomness import stream
from dreamer_lit.tdmpc.counts import CellCounts, HashCounts
from dreamer_lit.tdmpc.module import TDMPC
from dreamer_lit.tdmpc.networks import Dynamics

SLOPE = 4.0
THRESHOLD_RATE = 0.1


def familiarity(dynamics: Dynamics, steps: Transitions) -> Tensor:
    """u = -ln MSE of each step's prediction."""
    error = dynamics.error(dynamics(steps.state, steps.action), steps.following)
    return -error.clamp(min=1e-12).log()


def review_reward(old: Tensor, now: Tensor, threshold: Tensor, penalty: float) -> Tensor:
    """High where the old model predicts well and the current one does not."""
    return (SLOPE * (old - threshold)).sigmoid() - penalty * (now - threshold).sigmoid()


class ReviewReward(Exploration):
    """Adds the reviewer's reward to the task's, for one policy on the sum.

    Args:
        penalty: Alpha, the weight of what the current model already knows.
    """

    part = "reviewer"
    needs = TDMPC

    def __init__(self, penalty: float = 0.5) -> None:
        require_non_negative(penalty=penalty)
        self.penalty = penalty
        self._saved: dict[str, Any] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, TDMPC)
        self.agent, self.old_dynamics = pl_module, copy.deepcopy(pl_module.dynamics)
        # The running mean of u, and the threshold c: that mean at the last task's end.
        self.levels = self._saved.get("levels", torch.zeros(2)).to(pl_module.device)
        if self._saved:
            self.old_dynamics.load_state_dict(self._saved["old_dynamics"])

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if data_of(trainer).progress.phase > 0:
            self.review(data_of(trainer))

    def review(self, data: ReplayDataModule) -> None:
        """Put the reward to use for a round."""
        self.agent.add_reward("review", self.reward)

    @torch.no_grad()
    def reward(self, steps: Transitions) -> Tensor:
        old, now = familiarity(self.old_dynamics, steps), familiarity(self.agent.dynamics, steps)
        return review_reward(old, now, self.levels[1], self.penalty)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, index: int
    ) -> None:
        with data_of(trainer).clock.timed(self.part):
            self.learn(self.agent.transitions(batch))

    def learn(self, steps: Transitions) -> None:
        with torch.no_grad():
            mean = (steps.weight * familiarity(self.agent.dynamics, steps)).sum()
            self.levels[0].lerp_(mean, THRESHOLD_RATE)

    def on_phase_end(self, agent: TDMPC, data: ReplayDataModule) -> None:
        self.old_dynamics.load_state_dict(agent.dynamics.state_dict())
        self.levels[1] = self.levels[0]

    def state_dict(self) -> dict[str, Any]:
        return {"old_dynamics": self.old_dynamics.state_dict(), "levels": self.levels}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict


class Reviewer(ReviewReward):
    """From the second task on, heads of its own play some episodes. They are discarded after each.

    Args:
        share: The share of the environments that it plays. Their steps count toward the budget.
        counts: In planning, divide a positive reward by the root of one more than its visits to
            that state in this task. Off a grid, a pseudo-count stands in for them.
    """

    def __init__(self, penalty: float = 0.5, share: float = 0.5, counts: bool = True) -> None:
        super().__init__(penalty)
        require_fraction(share=share)
        self.share, self.counts = share, counts
        self.heads: Any = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        count = data_of(trainer).collection.num_envs
        self.lanes = round(self.share * count)
        if not 0 < self.lanes < count:
            raise InputError(
                f"reviewer.share of {self.share} leaves the reviewer or the learner none of the "
                f"{count} environments. Change it, or raise data.num_envs."
            )

    def review(self, data: ReplayDataModule) -> None:
        if self.heads is not None:
            return
        agent, grid = self.agent, self.agent.learner.grid
        with stream(data.seed, self.part, data.progress.phase):
            self.heads = agent.new_heads()
            visits = CellCounts(grid) if grid else HashCounts(agent.state_size)
        self.visits = visits.to(agent.device)
        self.optimizer = agent.adam(self.heads, agent.learner.learning_rate, agent.learner.clip)
        if "heads" in self._saved:
            self.heads.load_state_dict(self._saved.pop("heads"))
            load_moments(self.optimizer, self._saved.pop("optimizer"))
        if "visits" in self._saved:
            self.visits.load_state_dict(self._saved.pop("visits"))
        agent.collection_policy = self

    def learn(self, steps: Transitions) -> None:
        super().learn(steps)
        if self.heads is not None:
            self.visits.calibrate(self.heads.features(steps.state))
            steps = steps._replace(reward=self.reward(steps))
            with self.agent.precision():
                self.agent.update_heads(self.heads, steps, self.optimizer)
            self.agent.loss_log.add({"review_reward": (steps.weight * steps.reward).sum()})

    def on_phase_end(self, agent: TDMPC, data: ReplayDataModule) -> None:
        super().on_phase_end(agent, data)
        self.heads = agent.collection_policy = None

    def initial_state(self, count: int) -> PolicyState:
        return self.agent.initial_state(count)

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        actions, plans = [], []
        for lanes, heads in ((slice(self.lanes), self.heads), (slice(self.lanes, None), None)):
            seen, memory = (
                {key: value[lanes] for key, value in part.items()} for part in (frames, state)
            )
            with self._counting(seen) if heads and self.counts else nullcontext():
                action, memory = self.agent.act(seen, first[lanes], memory, greedy, heads)
            actions.append(action)
            plans.append(memory["plan"])
        return torch.cat(actions), {"plan": torch.cat(plans)}

    def _counting(self, frames: Frames) -> AbstractContextManager:
        """Count these visits. Within, the reward head pays less where there have been many."""

        def fade(head: nn.Module, inputs: tuple[Tensor, Tensor], reward: Tensor) -> Tensor:
            return reward.minimum(reward * (self.visits(inputs[0]) + 1).rsqrt())

        self.visits.add(self.heads.features(self.agent.states(frames)))
        return self.heads.reward.register_forward_hook(fade)

    def state_dict(self) -> dict[str, Any]:
        if self.heads is None:
            return super().state_dict()
        own = {name: getattr(self, name).state_dict() for name in ("heads", "optimizer", "visits")}
        return super().state_dict() | own
