"""A linear layer for time loops, whose weight gradient is one matrix product after the loop.

Autograd would form a weight-sized gradient at each of T steps and add them up. With the small
batches of a recurrence, that memory traffic costs more than the arithmetic.
"""

from typing import Any

import torch
from torch import Tensor


class _CollectGradient(torch.autograd.Function):
    """Zeros [T, B, out]. Added to the layer's outputs, they receive the outputs' gradients."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, inputs: list[Tensor], steps: int, batch: int) -> Tensor:
        ctx.inputs = inputs  # filled by the loop, before backward runs
        return weight.new_zeros(()).expand(steps, batch, len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        inputs = torch.cat(ctx.inputs).to(gradient.dtype)
        return gradient.flatten(0, 1).T @ inputs, None, None, None


class RecurrentLinear:
    """Computes x @ weight.T. Call it exactly once in each of `steps` steps."""

    def __init__(self, weight: Tensor, steps: int, batch: int) -> None:
        self.inputs: list[Tensor] = []
        self.taps = _CollectGradient.apply(weight, self.inputs, steps, batch).unbind()
        self.transposed = weight.detach().T.contiguous()

    def __call__(self, value: Tensor) -> Tensor:
        tap = self.taps[len(self.inputs)]
        self.inputs.append(value.detach())
        return torch.addmm(tap, value, self.transposed)
