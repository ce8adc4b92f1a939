"""A policy that recognises the task from its first frames, and may hand over to a frozen actor."""

import copy
from typing import Any, Self

import torch
from torch import Tensor

from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Frames
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.networks.actors import Actor

UNDECIDED = -1


class Router:
    """The live actor plays `live_steps` steps. The nearest centroid then names the task.

    Attributes:
        heads: A frozen actor for each finished task.
        centroids: Each known task's mean frame embedding.
        trusted: The tasks whose frozen actor has scored better than the live one.
    """

    def __init__(self, agent: Dreamer, live_steps: int = 10) -> None:
        self.agent, self.live_steps = agent, live_steps
        self.heads: dict[int, Actor] = {}
        self.centroids: dict[int, Tensor] = {}
        self.trusted: set[int] = set()

    def freeze_head(self, task: int) -> None:
        self.heads[task] = copy.deepcopy(self.agent.actor).requires_grad_(False)

    def nearest(self, embedding: Tensor) -> Tensor:
        """The task [N] for mean embeddings [N, E]."""
        centroids = torch.stack(list(self.centroids.values())).to(embedding.device)
        tasks = torch.tensor(list(self.centroids), device=embedding.device)
        return tasks[torch.cdist(embedding.float(), centroids).argmin(-1)]

    def initial_state(self, count: int) -> PolicyState:
        device, width = self.agent.device, self.agent.world_model.encoder.size
        return self.agent.initial_state(count) | {
            "steps": torch.zeros(count, device=device),
            "seen": torch.zeros(count, width, device=device),
            "task": torch.full((count,), UNDECIDED, device=device),
        }

    @torch.no_grad()
    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        features, embed = self.agent.perceive(frames, first, state)
        steps = state["steps"] * ~first + 1
        seen = state["seen"] * ~first[:, None] + embed
        task = state["task"].masked_fill(first, UNDECIDED)
        if self.centroids:
            decides = steps == self.live_steps + 1
            task = torch.where(decides, self.nearest(seen / steps[:, None]), task)
        action = self.agent.choose(self.agent.actor, features, frames, greedy)
        for index in sorted(self.trusted):
            frozen = self.agent.choose(self.heads[index], features, frames, greedy)
            action = torch.where((task == index)[:, None], frozen, action)
        return action, {
            "features": features,
            "action": action,
            "steps": steps,
            "seen": seen,
            "task": task,
        }

    def to_checkpoint(self) -> dict[str, Any]:
        return {
            "live_steps": self.live_steps,
            "heads": {task: dict(head.state_dict()) for task, head in self.heads.items()},
            "centroids": dict(self.centroids),
            "trusted": sorted(self.trusted),
        }

    @classmethod
    def from_checkpoint(cls, agent: Dreamer, saved: dict[str, Any]) -> Self:
        router = cls(agent, saved["live_steps"])
        for task, weights in saved["heads"].items():
            router.freeze_head(task)
            router.heads[task].load_state_dict(weights)
        router.centroids, router.trusted = saved["centroids"], set(saved["trusted"])
        return router
