"""An object's attributes as tensors and primitives, and back, with no pickled code."""

import copy
import sys
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.batch import Batch

_PLAIN = (type(None), bool, int, float, str, bytes)
_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, deque)}


class Lost(Exception):
    """A value cannot be stored, or cannot be built again."""


class Attributes:
    """A stored value is a primitive, or a tuple that starts with its kind.

    Args:
        known: By name, the agent's own modules and tensors. These are stored as their names.
    """

    def __init__(self, known: Mapping[str, Any]) -> None:
        self.known, self._names = known, {id(value): name for name, value in known.items()}

    def store(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if id(value) in self._names:
            return "known", self._names[id(value)]
        if isinstance(value, Tensor):
            return "tensor", value.detach(), isinstance(value, nn.Parameter), not value.is_cpu
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return "array", torch.from_numpy(np.array(value)), isinstance(value, np.generic)
        if isinstance(value, np.random.Generator):
            return "generator", self.store(value.bit_generator.state)
        if isinstance(value, Optimizer):
            return "optimizer", value.state_dict()
        if isinstance(value, nn.Module):
            return self._module(value)
        if isinstance(value, Batch):
            return "batch", self.store(value._asdict())
        if isinstance(value, dict):
            return "dict", [(self.store(key), self.store(inner)) for key, inner in value.items()]
        if type(value) in _SEQUENCES.values():
            limit = getattr(value, "maxlen", None)
            return type(value).__name__, [self.store(inner) for inner in value], limit
        raise Lost

    def _module(self, module: nn.Module) -> Any:
        """Its weights, and how to make one for them: as a copy of the agent's, or part by part."""
        form = _form(module)
        like = next((name for name, own in self.known.items() if _form(own) == form), None)
        parts = None
        if like is None:
            try:
                parts = type(module).__module__, type(module).__name__, self.store(vars(module))
            except Lost:
                parts = None
        learns = [weight.requires_grad for weight in module.parameters()]
        return "module", module.state_dict(), learns, module.training, like, parts

    def restore(self, stored: Any, present: Any, device: torch.device) -> Any:
        """Into what is `present` where it fits, since other objects may refer to that."""
        if not isinstance(stored, tuple):
            return stored
        if id(present) in self._names:  # the agent's own must not be overwritten
            present = None
        match stored:
            case "known", name:
                return self.known[name]
            case "tensor", value, is_weight, is_on_device:
                if isinstance(present, Tensor) and _can_take(present, value, self.known):
                    present.data.copy_(value)
                    return present
                value = value.to(device) if is_on_device else value
                return nn.Parameter(value) if is_weight else value
            case "array", value, is_scalar:
                return value.numpy()[()] if is_scalar else value.numpy()
            case "generator", state:
                rng = np.random.default_rng() if present is None else present
                rng.bit_generator.state = self.restore(state, None, device)
                return rng
            case "optimizer", state if isinstance(present, Optimizer):
                present.load_state_dict(state)
                return present
            case "module", weights, learns, is_training, like, parts:
                module = (
                    present if isinstance(present, nn.Module) else self._new(like, parts, device)
                )
                module.load_state_dict(weights)
                for weight, has_gradient in zip(module.parameters(), learns, strict=True):
                    weight.requires_grad_(has_gradient)
                return module.train(is_training)
            case "batch", fields:
                return Batch(**self.restore(fields, None, device))
            case "dict", pairs:
                held = present if isinstance(present, dict) else {}
                keys = [self.restore(key, None, device) for key, _ in pairs]
                values = [
                    self.restore(inner, held.get(key), device)
                    for key, (_, inner) in zip(keys, pairs, strict=True)
                ]
                held.clear()
                for key, inner in zip(keys, values, strict=True):
                    held[key] = inner
                return held
            case kind, items, limit if kind in _SEQUENCES:
                earlier = list(present) if isinstance(present, list | tuple) else []
                earlier += [None] * len(items)
                values = [self.restore(*pair, device) for pair in zip(items, earlier, strict=False)]
                if kind == "list" and isinstance(present, list):
                    present[:] = values
                    return present
                return deque(values, limit) if kind == "deque" else _SEQUENCES[kind](values)
        raise Lost

    def _new(self, like: str | None, parts: Any, device: torch.device) -> nn.Module:
        if like is not None and like in self.known:
            return copy.deepcopy(self.known[like])
        kind = parts and getattr(sys.modules.get(parts[0]), parts[1], None)  # never imported here
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise Lost
        module = kind.__new__(kind)
        nn.Module.__init__(module)
        vars(module).update(self.restore(parts[2], dict(vars(module)), device))
        return module


def _form(module: Any) -> Any:
    if not isinstance(module, nn.Module):
        return None
    return repr(module), [(key, value.shape) for key, value in module.state_dict().items()]


def _can_take(present: Tensor, value: Tensor, known: Mapping[str, Any]) -> bool:
    """Not if it is a view of one of the agent's weights, as `detach` gives."""
    places = {x.untyped_storage().data_ptr() for x in known.values() if isinstance(x, Tensor)}
    is_own = present.untyped_storage().data_ptr() not in places
    return is_own and (present.shape, present.dtype) == (value.shape, value.dtype)
