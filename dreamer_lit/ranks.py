"""The processes of one distributed run, and how they agree."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, distributed

from dreamer_lit.errors import TrainingError

Value = TypeVar("Value")


@cache
def _on_hosts() -> Any:
    """Python objects travel between CPUs, so that sharing them waits for no GPU."""
    return distributed.new_group(backend="gloo")


@contextmanager
def _in_company() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise TrainingError(
            f"Another rank has stopped. Run again to go on from the last round. ({error!s:.200})"
        ) from None


class Ranks(NamedTuple):
    """This process among `size` of them. Every rank must make each call."""

    own: int = 0
    size: int = 1

    @classmethod
    def of(cls, trainer: Any) -> "Ranks":
        return cls(trainer.global_rank, trainer.world_size) if trainer else cls()

    def gather(self, value: Value) -> list[Value]:
        values = [value] * self.size
        if self.size > 1:
            with _in_company():
                distributed.all_gather_object(values, value, _on_hosts())
        return values

    @torch.no_grad()
    def copy_first(self, tensors: Iterable[Tensor]) -> None:
        """Give these tensors the first rank's values."""
        for tensor in tensors if self.size > 1 else ():
            with _in_company():
                distributed.broadcast(tensor, 0)

    def average_gradients(self, weights: list[Tensor]) -> None:
        """A weight is left without a gradient only if no rank has one for it."""
        if self.size == 1 or not weights:
            return
        parts = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        present = parts[0].new_tensor([w.grad is not None for w in weights])
        flat = torch.cat([*(part.flatten() for part in parts), present])
        with _in_company():
            distributed.all_reduce(flat)
        *means, present = flat.div_(self.size).split([*(w.numel() for w in weights), len(weights)])
        for weight, part, mean, share in zip(weights, parts, means, present, strict=True):
            if weight.grad is not None or share:
                weight.grad = part.copy_(mean.view_as(weight))
