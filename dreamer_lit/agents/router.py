"""A policy that recognises the task from its first frames, and may hand over to a frozen head."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn

from dreamer_lit.agents.parts import Heads
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Frames

UNDECIDED = -1


class Router:
    """The live head plays `live_steps` steps. The nearest centroid then names the task.

    Attributes:
        heads: A frozen actor, or TD-MPC's frozen heads, for each finished task.
        centroids: Each known task's mean frame embedding.
        trusted: The tasks whose frozen head has scored better than the live one.
    """

    def __init__(self, agent: Heads, live_steps: int = 10) -> None:
        self.agent, self.live_steps = agent, live_steps
        self.heads: dict[int, nn.Module] = {}
        self.centroids: dict[int, Tensor] = {}
        self.trusted: set[int] = set()

    def freeze_head(self, task: int) -> None:
        self.heads[task] = copy.deepcopy(self.agent.head).requires_grad_(False)

    def nearest(self, embedding: Tensor) -> Tensor:
        """The task [N] for mean embeddings [N, E]."""
        centroids = torch.stack(list(self.centroids.values())).to(embedding.device)
        tasks = torch.tensor(list(self.centroids), device=embedding.device)
        return tasks[torch.cdist(embedding.float(), centroids).argmin(-1)]

    def initial_state(self, count: int) -> PolicyState:
        device, width = self.agent.device, self.agent.embedding_size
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
        given = (features, frames, first, state, greedy)
        action, memory = self.agent.decide(self.agent.head, *given)
        for index in sorted(self.trusted):
            frozen, its_memory = self.agent.decide(self.heads[index], *given)
            action = _where(task == index, frozen, action)
            memory = {key: _where(task == index, its_memory[key], x) for key, x in memory.items()}
        return action, memory | {"steps": steps, "seen": seen, "task": task}

    def to_checkpoint(self) -> dict[str, Any]:
        return {
            "live_steps": self.live_steps,
            "heads": {task: dict(head.state_dict()) for task, head in self.heads.items()},
            "centroids": dict(self.centroids),
            "trusted": sorted(self.trusted),
        }

    @classmethod
    def from_checkpoint(cls, agent: Heads, saved: dict[str, Any]) -> Self:
        router = cls(agent, saved["live_steps"])
        for task, weights in saved["heads"].items():
            router.freeze_head(task)
            router.heads[task].load_state_dict(weights)
        router.centroids, router.trusted = saved["centroids"], set(saved["trusted"])
        return router


def _where(rows: Tensor, chosen: Tensor, others: Tensor) -> Tensor:
    return torch.where(rows.view(-1, *[1] * (chosen.ndim - 1)), chosen, others)
