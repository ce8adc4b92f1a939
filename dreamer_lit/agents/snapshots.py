"""What a CUDA graph takes for granted. It runs no Python, so any change must end its use."""

import inspect
from collections.abc import Iterable
from dataclasses import is_dataclass
from typing import Any

from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.kernels.exactness import has_hooks

_PLAIN = (bool, int, float, str, type(None))


def is_replayable(thing: Any) -> bool:
    """A class of the user's says so itself, with `replayable = True`: it runs only tensor code."""
    kind = type(thing)
    is_built_in = kind.__module__.startswith(("dreamer_lit.", "torch."))
    return vars(kind).get("replayable", is_built_in)


class Snapshot:
    """The settings, weights' places and optimisers' state of some objects and their networks.

    Attributes:
        is_replayable: False if any has a hook, or a function or class of the user's.
    """

    def __init__(self, things: Iterable[Any]) -> None:
        self.is_replayable = True
        self._facts: list[Any] = []
        self._visited: dict[int, Any] = {}
        self._held: list[Any] = []  # so that no other object can take their ids
        for thing in filter(lambda x: x is not None, things):
            self._visit(thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self._facts == other._facts

    def _visit(self, thing: Any) -> None:
        if inspect.ismethod(thing):
            self._facts.append(thing.__func__)
            thing = thing.__self__
        if id(thing) in self._visited:
            return
        self._visited[id(thing)] = thing
        self._facts.append(id(thing))
        if isinstance(thing, Optimizer):
            self._visit_optimizer(thing)
            return
        self.is_replayable &= is_replayable(thing)
        for name, value in getattr(thing, "__dict__", {}).items():
            if inspect.isroutine(value) and hasattr(type(thing), name):
                self.is_replayable = False  # a method was replaced on this one object
            elif name[0] != "_":
                self._note(value)
        if isinstance(thing, nn.Module):
            self.is_replayable &= not has_hooks(thing)
            for tensor in (*thing._parameters.values(), *thing._buffers.values()):
                self._note(tensor)
            for child in thing.children():
                self._visit(child)
        else:  # a method's own networks, such as a frozen copy
            for value in getattr(thing, "__dict__", {}).values():
                if isinstance(value, nn.Module) and not isinstance(value, LightningModule):
                    self._visit(value)

    def _visit_optimizer(self, optimizer: Optimizer) -> None:
        hooks = (optimizer._optimizer_step_pre_hooks, optimizer._optimizer_step_post_hooks)
        self.is_replayable &= bool(optimizer.defaults.get("fused")) and not any(hooks)
        for group in optimizer.param_groups:
            self._facts += [x for key, x in group.items() if key not in ("lr", "params")]
        self._note(len(optimizer.state))
        self._note(next(iter(optimizer.state.values()), None))

    def _note(self, value: Any) -> None:
        if isinstance(value, _PLAIN):
            self._facts.append(value)
        elif isinstance(value, set):
            self._facts.append(frozenset(value))
        elif isinstance(value, Tensor):
            self._held.append(value)
            self._facts += [id(value), value.data_ptr(), value.requires_grad]
            self.is_replayable &= not (value._backward_hooks or value._post_accumulate_grad_hooks)
        elif is_dataclass(value):
            self._facts += vars(value).values()
        else:
            self._held.append(value)
            self._facts.append(id(value))
