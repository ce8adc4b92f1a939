"""Autograd for the kernels that take a softmax over the last axis."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.autograd.function import once_differentiable

from dreamer_lit.kernels.library import call, shaped


def _rows(tensor: Tensor) -> tuple[int, int]:
    return tensor.numel() // tensor.shape[-1], tensor.shape[-1]


def sample(logits: Tensor, noise: Tensor, uniform_mix: float) -> Tensor:
    """Takes no gradient."""
    logits, noise = logits.contiguous(), shaped(noise, *logits.shape[:-1], 1)
    one_hot, probs = torch.empty_like(logits), torch.empty_like(logits)
    call("sample", *_rows(logits), float(uniform_mix), logits, noise, one_hot, probs)
    return one_hot


def softmax_mean(logits: Tensor, values: Tensor) -> Tensor:
    """Takes no gradient."""
    out, values = logits.new_empty(logits.shape[:-1]), shaped(values, logits.shape[-1])
    call("softmax_mean", *_rows(logits), logits.contiguous(), values, out)
    return out


class CrossEntropy(Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, places: Tensor, shares: Tensor) -> Tensor:
        shape = (*logits.shape[:-1], places.shape[-1])
        places = shaped(places, *shape).long().clamp(0, logits.shape[-1] - 1)
        inputs = (logits.contiguous(), places, shaped(shares, *shape))
        out, log_sums = logits.new_empty(shape[:-1]), logits.new_empty(shape[:-1])
        ctx.sizes = (*_rows(logits), shape[-1])
        ctx.save_for_backward(*inputs, log_sums)
        call("cross_entropy", *ctx.sizes, *inputs, out, log_sums)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        d_logits = torch.empty_like(saved[0])
        call("cross_entropy_backward", *ctx.sizes, *saved, gradient.contiguous(), d_logits)
        return d_logits, None, None
