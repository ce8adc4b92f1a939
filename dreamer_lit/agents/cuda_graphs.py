"""Replays a whole update (forward, backward, clipping, Adam), or a plan, as one CUDA graph."""

import gc
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from dreamer_lit.agents.snapshots import Snapshot

WARM_UP_CALLS = 3  # real ones, which compile kernels and create the optimisers' state
MOST_GRAPHS = 32
Result = TypeVar("Result")


@dataclass
class _Recording:
    snapshot: Snapshot
    calls: int = 0
    graph: torch.cuda.CUDAGraph | None = None
    inputs: Sequence[Tensor] = ()
    result: Any = None


class Graphs:
    """One for each function and form of its arguments, until anything that it read has changed."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.recordings: dict[Hashable, _Recording] = {}
        self._rates: dict[tuple[Optimizer, int], Tensor] = {}

    def __call__(
        self,
        name: Hashable,
        function: Callable[..., Result],
        arguments: Sequence[Any],
        reads: Sequence[Any],
        optimizers: Sequence[Optimizer] = (),
    ) -> Result:
        """`function(*arguments)`, which `reads` these objects, and steps these optimisers."""
        snapshot = Snapshot([*reads, *optimizers])
        if not snapshot.is_replayable:
            return function(*arguments)
        leaves, layout = tree_flatten(tuple(arguments))
        forms = ((x.shape, x.dtype) if isinstance(x, Tensor) else x for x in leaves)
        key = (name, str(layout), *forms, torch.is_autocast_enabled(), torch.is_grad_enabled())
        known = self.recordings.pop(key, None)
        recording = known if known and known.snapshot == snapshot else _Recording(snapshot)
        self.recordings[key] = recording  # so the first is the one that was used longest ago
        if len(self.recordings) > MOST_GRAPHS:
            del self.recordings[next(iter(self.recordings))]
        recording.calls += 1
        with self._rates_on_the_device(optimizers):
            if recording.calls <= WARM_UP_CALLS:
                return self._warm_up(function, arguments)
            if recording.graph is None:
                own = tree_map_only(Tensor, Tensor.clone, leaves)
                recording.graph, recording.inputs = torch.cuda.CUDAGraph(), _tensors(own)
                with _capturing(optimizers), torch.cuda.graph(recording.graph, stream=self.stream):
                    recording.result = _run(function, tree_unflatten(own, layout))
            torch._foreach_copy_(list(recording.inputs), _tensors(leaves))
            recording.graph.replay()
        return tree_map_only(Tensor, Tensor.clone, recording.result)  # the next replay rewrites it

    @contextmanager
    def _rates_on_the_device(self, optimizers: Sequence[Optimizer]) -> Iterator[None]:
        """A graph keeps a number as it was captured, but reads a tensor anew."""
        groups = {(x, at): group for x in optimizers for at, group in enumerate(x.param_groups)}
        rates = {key: group["lr"] for key, group in groups.items()}
        for key, group in groups.items():
            if key not in self._rates:
                self._rates[key] = torch.zeros((), device=self.device)
            group["lr"] = self._rates[key].fill_(rates[key])
        try:
            yield
        finally:
            for key, group in groups.items():
                group["lr"] = rates[key]

    def _warm_up(self, function: Callable[..., Result], arguments: Sequence[Any]) -> Result:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            result = _run(function, arguments)
        torch.cuda.synchronize()
        return result


def _run(function: Callable[..., Result], arguments: Sequence[Any]) -> Result:
    torch.clear_autocast_cache()  # a cast made outside the graph must not be used inside it
    result = tree_map_only(Tensor, Tensor.detach, function(*arguments))
    torch.clear_autocast_cache()
    return result


@contextmanager
def _capturing(optimizers: Sequence[Optimizer]) -> Iterator[None]:
    """Freeing an old graph would spoil a capture. Adam warns if it is `capturable` outside one."""
    groups = [(group, group.get("capturable")) for x in optimizers for group in x.param_groups]
    collects = gc.isenabled()
    gc.disable()
    for group, _ in groups:
        group["capturable"] = True
    try:
        yield
    finally:
        for group, was in groups:
            group["capturable"] = was
        if collects:
            gc.enable()


def _tensors(leaves: Sequence[Any]) -> list[Tensor]:
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]
