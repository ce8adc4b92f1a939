"""Replays a whole update (forward, backward, clipping, Adam) as one CUDA graph."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from dreamer_lit.agents.base import Agent
from dreamer_lit.batch import Batch
from dreamer_lit.kernels.exactness import has_hooks

Update = Callable[[Batch], dict[str, Tensor]]
WARM_UP_UPDATES = 3  # real updates that compile kernels and create the optimisers' state


class GraphedUpdate:
    """Captures `update` once for each stage, set of frozen parts, and layout of the agent."""

    def __init__(self, agent: Agent, update: Update) -> None:
        self.agent, self.update = agent, update
        self.stream = torch.cuda.Stream(agent.device)
        self.seen: Counter[Hashable] = Counter()
        self.graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Batch, dict[str, Tensor]]] = {}
        self.layout: Hashable = None
        self.rates = [torch.zeros((), device=agent.device) for _ in self._groups()]

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        agent, modules = self.agent, list(self.agent.modules())
        if agent.added_losses or agent.added_rewards or any(map(has_hooks, modules)):
            return agent.update(batch)  # a graph would not run their Python
        fixed = [(g.get("betas"), g.get("eps"), g.get("clip")) for g in self._groups()]
        if (layout := (*modules, *fixed)) != self.layout:
            self.layout, self.seen, self.graphs = layout, Counter(), {}
        with self._rates_on_the_device():
            return self._replay(batch)

    def _groups(self) -> list[dict[str, Any]]:
        return [g for each in self.agent.named_optimizers.values() for g in each.param_groups]

    @contextmanager
    def _rates_on_the_device(self) -> Iterator[None]:
        """A graph keeps a number as it was captured, but reads a tensor anew."""
        groups = [(group, group["lr"]) for group in self._groups()]
        for (group, rate), tensor in zip(groups, self.rates, strict=True):
            group["lr"] = tensor.fill_(rate)
        try:
            yield
        finally:
            for group, rate in groups:
                group["lr"] = rate

    def _replay(self, batch: Batch) -> dict[str, Tensor]:
        key = (batch.stage, frozenset(self.agent.frozen))
        self.seen[key] += 1
        if self.seen[key] <= WARM_UP_UPDATES:
            return self._warm_up(batch)
        if key not in self.graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self.stream):
                losses = self._run(batch)
            self.graphs[key] = (graph, batch, losses)
        graph, inputs, losses = self.graphs[key]
        torch._foreach_copy_(_tensors(inputs), _tensors(batch))
        graph.replay()
        return losses

    def _warm_up(self, batch: Batch) -> dict[str, Tensor]:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            losses = self._run(batch)
        torch.cuda.synchronize()
        return losses

    def _run(self, batch: Batch) -> dict[str, Tensor]:
        losses = {name: loss.detach() for name, loss in self.update(batch).items()}
        torch.clear_autocast_cache()  # a cast made outside the graph must not be used inside it
        return losses


def _tensors(batch: Batch) -> list[Tensor]:
    own = [*batch.frames.values(), batch.action, batch.reward, batch.first, batch.terminal]
    own += [] if batch.weight is None else [batch.weight]
    return own + (_tensors(batch.burn_in) if batch.burn_in else [])
