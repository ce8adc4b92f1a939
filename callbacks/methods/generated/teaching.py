"""The actor imitates the generator's own, on the rows that it generated."""

import numpy as np
import torch
from dreamer_lit.callbacks.methods.generated.generator import States, advice_in, draw_equally
from torch import Tensor

from dreamer_lit.batch import Batch
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.grading.imitation import imitation_loss
from dreamer_lit.networks.categorical import sample_one_hot
from dreamer_lit.networks.rssm import State

EXPLORER_WEIGHT = 0.1  # of a new task's real row in the imitation, beside a generated one
SETTLING_BATCH, SETTLING_BOOST = 512, 3  # rows; its first step size, in cloning rates


class Teaching:
    def __init__(self, agent: Dreamer, rate: float) -> None:
        self.agent, self.rate, self.meets_new_task = agent, rate, False
        self.optimizer = agent.adam(agent.actor, rate, agent.actor_clip)
        self.optimizer.param_groups[0]["name"] = "cloning"  # of its loss scale

    def start_round(self, meets_new_task: bool) -> None:
        self.meets_new_task = meets_new_task
        self.optimizer.state.clear()  # so that checkpoints need not hold it
        self.agent.add_loss("cloning", self.loss, self.optimizer)
        self.agent.late_starts = self.is_advised

    def is_advised(self, batch: Batch) -> Tensor:
        return advice_in(batch)[1]

    def loss(self, batch: Batch, features: Tensor) -> Tensor:
        """It trains the world model too, whose states must keep what the teacher acted on."""
        if "actor" in self.agent.frozen:
            return features.new_zeros(())
        advice, is_advised = advice_in(batch)
        weight = (is_advised & ~batch.terminal).float()
        if self.meets_new_task:
            # The teacher's certainty spreads to a new task's states, and a policy gradient
            # vanishes there. Imitating the explorer leaves the actor undecided on them.
            played = ~is_advised & ~batch.first.roll(-1, 0)
            played[-1].fill_(False)
            advice = batch.action.roll(-1, 0).where(played[..., None], advice)
            weight = weight + EXPLORER_WEIGHT * played
        rows = (part.flatten(0, 1) for part in (features, advice.nan_to_num(), weight))
        return imitation_loss(self.agent, *rows)

    def settle(self, states: dict[int, States], updates: int) -> None:
        """Imitate at a falling rate. A copy of a noisy actor would pass its errors on for good."""
        (group,) = self.optimizer.param_groups
        for share in np.linspace(1, 0, updates, endpoint=False).tolist():
            group["lr"] = SETTLING_BOOST * self.rate * share
            rows = draw_equally(states, SETTLING_BATCH)
            features = State(rows.deter, sample_one_hot(rows.posterior).flatten(1)).features
            weight = torch.ones_like(features[:, 0])
            loss = imitation_loss(self.agent, features, rows.advice, weight)
            self.agent.optimize(loss, self.optimizer)
        group["lr"] = self.rate
