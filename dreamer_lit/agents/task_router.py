"""Policies that act by heads other than the agent's live ones."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import Tensor, nn

from dreamer_lit.agents.parts import Heads
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Frames
from dreamer_lit.spaces.views import label_place


class WithHead:
    """The live world model under a given head."""

    def __init__(self, agent: Heads, head: nn.Module) -> None:
        self.agent, self.head = agent, head

    def initial_state(self, count: int) -> PolicyState:
        return self.agent.initial_state(count)

    @torch.no_grad()
    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        seen, _ = self.agent.perceive(frames, first, state)
        return self.agent.decide(self.head, seen, frames, first, state, greedy)


class LabelRouter:
    """A task that has a head of its own is played by that, and any other by the live one."""

    def __init__(self, agent: Heads) -> None:
        self.agent, self.place = agent, label_place(agent.observations)
        self.heads: dict[int, nn.Module] = {}

    def keep_head(self, task: int) -> None:
        self.heads[task] = copy.deepcopy(self.agent.head).requires_grad_(False)

    def for_task(self, task: int) -> WithHead:
        head = self.heads.get(task, self.agent.head)
        if next(head.parameters()).device != self.agent.device:
            head.to(self.agent.device)
        return WithHead(self.agent, head)

    @contextmanager
    def as_live(self, task: int) -> Iterator[None]:
        """Within, the agent itself has this task's head."""
        live = copy.deepcopy(self.agent.head.state_dict())
        self.agent.head.load_state_dict(self.for_task(task).head.state_dict())
        try:
            yield
        finally:
            self.agent.head.load_state_dict(live)

    def initial_state(self, count: int) -> PolicyState:
        return self.agent.initial_state(count)

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        labels = frames["symbols"][:, self.place]
        groups = {task: (labels == task).nonzero()[:, 0] for task in labels.unique().tolist()}
        actions, memories = [], []
        for task, rows in groups.items():
            seen, memory = ({key: x[rows] for key, x in part.items()} for part in (frames, state))
            action, memory = self.for_task(task).act(seen, first[rows], memory, greedy)
            actions.append(action)
            memories.append(memory)
        order = torch.cat(list(groups.values())).argsort()
        joined = {key: torch.cat([x[key] for x in memories])[order] for key in state}
        return torch.cat(actions)[order], joined

    def to_checkpoint(self) -> dict[str, Any]:
        return {"heads": {task: dict(head.state_dict()) for task, head in self.heads.items()}}

    @classmethod
    def from_checkpoint(cls, agent: Heads, saved: dict[str, Any]) -> Self:
        router = cls(agent)
        for task, weights in saved["heads"].items():
            router.keep_head(task)
            router.heads[task].load_state_dict(weights)
        return router
