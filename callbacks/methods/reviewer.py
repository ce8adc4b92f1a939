"""DRAGO's reviewer: a second planner that walks back to what the old model knew."""

import copy
from typing import Any

import torch
from dreamer_lit.callbacks.base import Exploration, data_of
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from dreamer_lit.agents.optimising import load_moments
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Batch, Frames, Transitions
from dreamer_lit.errors import InputError, require_fraction, require_non_negative
from dreamer_lit.kernels import fuse
from dreamer_lit.randomness import generator, stream
from dreamer_lit.tdmpc.counts import CellCounts, HashCounts
from dreamer_lit.tdmpc.module import MEASURE_EVERY, TDMPC
from dreamer_lit.tdmpc.networks import Dynamics

SLOPE = 4.0
THRESHOLD_RATE = 0.1
VISIT_UNIT = 10  # so that a room, whose visits are spread out, keeps most of its pay
TINY = 1e-6
SURVEY_EVERY, SURVEYED_BATCHES = 100, 64  # a search of the replay for rewarded steps


def familiarity(dynamics: Dynamics, steps: Transitions) -> Tensor:
    """u = -ln MSE of each step's prediction."""
    error = dynamics.error(dynamics(steps.state, steps.action), steps.following)
    return -error.clamp(min=1e-12).log()


def review_reward(
    old: Tensor, now: Tensor, threshold: Tensor, penalty: float, visits: Tensor | float = 0.0
) -> Tensor:
    """High where the old model predicts well, the current one does not, and visits are few."""
    remembered = (SLOPE * (old - threshold)).sigmoid() / (visits / VISIT_UNIT + 1) ** 0.5
    return remembered - penalty * (now - threshold).sigmoid()


def with_priority(steps: Transitions, pool: Transitions, share: float) -> Transitions:
    """`steps`, then others from `pool` by their positive reward, with `share` of the weight."""
    count = round(share * len(steps.weight))
    if not count:
        return steps
    odds = pool.weight * (pool.reward.clamp(min=0) + TINY)
    rows = torch.multinomial(odds + TINY**3, count, replacement=True)
    joined = Transitions(*(torch.cat([x, y[rows]]) for x, y in zip(steps, pool, strict=True)))
    weights = ((1 - share) * steps.weight, share / count * (pool.weight[rows] > 0))
    return joined._replace(weight=torch.cat(weights))


class ReviewReward(Exploration[TDMPC]):
    """Adds the reviewer's reward to the task's, for one policy on the sum.

    Args:
        penalty: Alpha, the weight of what the current model already knows.
        margin: How far the threshold lies below the last task's mean of u. At 0, about half of
            that task's own steps count as unfamiliar.
    """

    part = "reviewer"
    needs = TDMPC

    def __init__(self, penalty: float = 0.5, margin: float = 0.0) -> None:
        require_non_negative(penalty=penalty, margin=margin)
        self.penalty, self.margin = penalty, margin
        self._saved: dict[str, Any] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, TDMPC)
        self.agent, self.old_dynamics = pl_module, copy.deepcopy(pl_module.dynamics)
        # The running mean of u, and the threshold c, from that mean at the last task's end.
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
    def reward(self, steps: Transitions, visits: Tensor | float = 0.0) -> Tensor:
        old, now = familiarity(self.old_dynamics, steps), familiarity(self.agent.dynamics, steps)
        return review_reward(old, now, self.levels[1], self.penalty, visits)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, index: int
    ) -> None:
        with data_of(trainer).clock.timed(self.part):
            self.learn(self.agent.transitions(batch), data_of(trainer), index)

    def learn(self, steps: Transitions, data: ReplayDataModule, index: int) -> None:
        """From the steps of a round's update number `index`."""
        with torch.no_grad():
            mean = (steps.weight * familiarity(self.agent.dynamics, steps)).sum()
            self.levels[0].lerp_(mean, THRESHOLD_RATE)

    def on_phase_end(self, agent: TDMPC, data: ReplayDataModule) -> None:
        self.old_dynamics.load_state_dict(agent.dynamics.state_dict())
        self.levels[1] = self.levels[0] - self.margin

    def state_dict(self) -> dict[str, Any]:
        return {"old_dynamics": self.old_dynamics.state_dict(), "levels": self.levels}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict


class Reviewer(ReviewReward):
    """From the second task on, heads of its own play some episodes. They are discarded after each.

    Args:
        share: The share of the environments that it plays. Their steps count toward the budget.
        counts: Fade what the old model pays with its visits to that state in this task, or it stops
            at the first spot that this model happens to get right. Off a grid, a pseudo-count
            stands in for them.
        priority: The share of its batch that is drawn in proportion to its positive reward. The
            few steps that stray into an earlier task's states are otherwise hardly ever replayed.
    """

    def __init__(
        self,
        penalty: float = 0.5,
        share: float = 0.5,
        counts: bool = True,
        priority: float = 0.25,
        margin: float = 0.0,
    ) -> None:
        super().__init__(penalty, margin)
        require_fraction(share=share, priority=priority)
        self.share, self.counts, self.priority = share, counts, priority
        self.heads: Any = None
        self._surveyed: Transitions | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        self.on_fit_start(trainer, pl_module)  # before anything is written, and again once resumed

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        count = data_of(trainer).collection.num_envs
        self.lanes = round(self.share * count)
        if not 0 < self.lanes < count:
            raise InputError(
                f"reviewer.share of {self.share} leaves the reviewer or the learner none of the "
                f"{count} environments. Change it, or raise data.num_envs."
            )

    def review(self, data: ReplayDataModule) -> None:
        data.progress.notes["reviewer_lanes"] = self.lanes
        if self.heads is not None:
            return
        agent, grid = self.agent, self.agent.learner.grid
        with stream(data.seed, self.part, data.progress.phase):
            self.heads = agent.new_heads()
            fuse(self.heads)
            visits = CellCounts(grid) if grid else HashCounts(agent.state_size)
        self.visits = visits.to(agent.device)
        self.optimizer = agent.adam(self.heads, agent.learner.learning_rate, agent.learner.clip)
        if "heads" in self._saved:
            self.heads.load_state_dict(self._saved.pop("heads"))
            load_moments(self.optimizer, self._saved.pop("optimizer"))
        if "visits" in self._saved:
            self.visits.load_state_dict(self._saved.pop("visits"))
        agent.collection_policy = self

    def learn(self, steps: Transitions, data: ReplayDataModule, index: int) -> None:
        super().learn(steps, data, index)
        if self.heads is None:
            return
        if index % SURVEY_EVERY == 0 or self._surveyed is None:
            self._surveyed = self._survey(data)
            self.visits.calibrate(self.heads.features(self._surveyed.state))
        count = len(steps.weight)
        steps = with_priority(steps, self._surveyed, self.priority)
        reward = self.reward(steps, self.visits(self.heads.features(steps.state)))
        if index % MEASURE_EVERY == 0:
            self.heads.measure(steps._replace(reward=reward))
        with self.agent.precision():
            losses = self.heads.losses(steps._replace(reward=reward))
            self.agent.optimize(torch.stack(list(losses.values())).sum(), self.optimizer)
        self.heads.after_step()
        usual = steps.weight[:count] / steps.weight[:count].sum().clamp(min=TINY)
        self.agent.loss_log.add({"review_reward": (usual * reward[:count]).sum()})

    def _survey(self, data: ReplayDataModule) -> Transitions:
        """Many replayed steps, with the reviewer's reward as it is now."""
        rng = generator(data.seed, "survey", data.progress.updates)
        batch = data.sample_from(data.catalogue(), rng, SURVEYED_BATCHES * data.batches.batch_size)
        steps = self.agent.transitions(batch.to(self.agent.device))
        return steps._replace(reward=self.reward(steps))

    def on_phase_end(self, agent: TDMPC, data: ReplayDataModule) -> None:
        super().on_phase_end(agent, data)
        self.heads = self._surveyed = agent.collection_policy = None

    def initial_state(self, count: int) -> PolicyState:
        return self.agent.initial_state(count)

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        actions, memories = [], []
        for lanes, heads in ((slice(self.lanes), self.heads), (slice(self.lanes, None), None)):
            seen, memory = (
                {key: value[lanes] for key, value in part.items()} for part in (frames, state)
            )
            states = self.agent.states(seen)
            if heads and self.counts:
                self.visits.add(heads.features(states))
            given = (states, seen, first[lanes], memory, greedy)
            action, memory = self.agent.decide(heads or self.agent.heads, *given)
            actions.append(action)
            memories.append(memory)
        return torch.cat(actions), {key: torch.cat([x[key] for x in memories]) for key in state}

    def state_dict(self) -> dict[str, Any]:
        if self.heads is None:
            return super().state_dict()
        own = {name: getattr(self, name).state_dict() for name in ("heads", "optimizer", "visits")}
        return super().state_dict() | own
