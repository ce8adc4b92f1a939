"""Three methods of your own, each for Dreamer and for TD-MPC. From this folder:

dreamer-lit fit --config corridor.yaml --trainer.callbacks+=my_methods.DistilLastActor
"""

from copy import deepcopy

import numpy as np
import torch
from dreamer_lit.callbacks import RoundCallback
from dreamer_lit.datamodules import ReplayDataModule
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from dreamer_lit import Agent, Batch
from dreamer_lit.parts import Dreams, Target


class ShrinkAndPerturb(RoundCallback):
    """At each task switch, the actor and the critic go part of the way to new random weights."""

    def __init__(self, keep: float = 0.8) -> None:
        self.keep = keep

    @torch.no_grad()
    def on_phase_start(self, agent: Agent, data: ReplayDataModule) -> None:
        if data.progress.phase:
            learned = [weight.clone() for weight in agent.parameters()]
            agent.reinitialise(["behaviour"])
            for weight, old in zip(agent.parameters(), learned, strict=True):
                weight.lerp_(old, self.keep)


class PullToFirstWeights(RoundCallback):
    """Keeps the actor or the critic plastic, with an L2 penalty on how far it has moved."""

    def __init__(self, weight: float = 0.01, to: Target = "actor") -> None:
        self.weight, self.to = weight, to

    def on_phase_start(self, agent: Agent, data: ReplayDataModule) -> None:
        if not data.progress.phase:
            self.networks = agent.parts()[self.to]
            self.first = self.weights().detach()
            agent.add_loss("pull", self.loss, to=self.to)

    def weights(self) -> Tensor:
        return parameters_to_vector(nn.ModuleList(self.networks).parameters())

    def loss(self, batch: Batch, states: Tensor) -> Tensor:
        return self.weight * (self.weights() - self.first).square().sum()


class DistilLastActor(RoundCallback):
    """On earlier tasks' rows, the actor goes on acting as it did when the last phase ended."""

    needs = Dreams

    def on_phase_start(self, agent: Dreams, data: ReplayDataModule) -> None:
        if data.earlier_tasks:
            self.agent, self.data, self.teacher = agent, data, deepcopy(agent.actor)
            self.rng = np.random.default_rng([data.seed, data.progress.phase])
            agent.add_loss("distil", self.loss, to="actor")

    def loss(self, batch: Batch, states: Tensor) -> Tensor | None:
        if not len(rows := self.data.task_catalogue(self.rng.choice(self.data.earlier_tasks))):
            return None  # a bounded replay has dropped them
        with torch.no_grad():
            old = self.agent.filter(self.data.sample_from(rows, self.rng)).flatten(0, 1)
            action = self.teacher.act(old, greedy=True)
        return -self.agent.actor.log_prob_and_entropy(old, action)[0].mean()
