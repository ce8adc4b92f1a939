"""Replays a whole update (forward, backward, clipping, Adam) as one CUDA graph."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Optional

import torch
from torch import Tensor

from dreamer_lit.batch import Batch

if TYPE_CHECKING:
    from dreamer_lit.dreamer.module import Dreamer

Update = Callable[[Batch], dict[str, Tensor]]
WARM_UP_UPDATES = 3  # real updates that compile kernels and create the optimisers' state


class GraphedUpdate:
    """Captures `update` once for each stage and set of frozen parts, which fix its shapes."""

    def __init__(self, agent: "Dreamer", update: Update) -> None:
        self.agent, self.update = agent, update
        self.stream = torch.cuda.Stream(agent.device)
        self.seen: Counter[Hashable] = Counter()
        self.graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Batch, dict[str, Tensor]]] = {}
        rssm = agent.world_model.rssm
        self.compiled_steps = {
            name: torch.compile(getattr(rssm, name), dynamic=False, fullgraph=True)
            for name in ("observe_step", "imagine_step")
        }

    @classmethod
    def create(cls, agent: "Dreamer", update: Update) -> Optional["GraphedUpdate"]:
        if agent.device.type == "cuda":
            return cls(agent, update)
        warnings.warn("model.compile needs a CUDA device; running eagerly.", stacklevel=1)
        return None

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        key = (batch.stage, frozenset(self.agent.frozen))
        self.seen[key] += 1
        if self.seen[key] <= WARM_UP_UPDATES:
            return self._warm_up(batch)
        if key not in self.graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self.stream):
                losses = self._compiled_update(batch)
            self.graphs[key] = (graph, batch, losses)
        graph, inputs, losses = self.graphs[key]
        torch._foreach_copy_(_tensors(inputs), _tensors(batch))
        graph.replay()
        return losses

    def _warm_up(self, batch: Batch) -> dict[str, Tensor]:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            losses = self._compiled_update(batch)
        torch.cuda.synchronize()
        return losses

    def _compiled_update(self, batch: Batch) -> dict[str, Tensor]:
        # Only updates use the compiled steps: acting and rehearsal have other shapes.
        methods = vars(self.agent.world_model.rssm)
        methods.update(self.compiled_steps)
        try:
            return {name: loss.detach() for name, loss in self.update(batch).items()}
        finally:
            torch.clear_autocast_cache()
            for name in self.compiled_steps:
                del methods[name]


def _tensors(batch: Batch) -> list[Tensor]:
    own = [*batch.frames.values(), batch.action, batch.reward, batch.first, batch.terminal]
    return own + (_tensors(batch.burn_in) if batch.burn_in else [])
