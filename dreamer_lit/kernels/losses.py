"""The kernels for the symbol loss and the KL divergence."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from dreamer_lit.kernels.library import call, shaped


class SymbolError(torch.autograd.Function):
    """Summed binary cross-entropy of logits [N, W], whose targets are 0 but at `places` [N, K]."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, places: Tensor, values: Tensor) -> Tensor:
        logits = logits.contiguous()
        sums, gradient = logits.new_empty(len(logits)), torch.empty_like(logits)
        call("softplus", *logits.shape, logits, sums, gradient)
        ctx.save_for_backward(gradient.scatter_add_(1, places, -values))
        return (sums - (logits.gather(1, places) * values).sum(1)).sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0] * scale, None, None


class Divergences(torch.autograd.Function):
    """KL of a posterior [..., L, K] from a prior's logits, twice: one teaches each of them."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, posterior: Tensor, modes: int, mix: float
    ) -> tuple[Tensor, Tensor]:
        rows, (latents, classes) = posterior.shape[:-2], posterior.shape[-2:]
        width = latents * classes if modes == 1 else modes * (latents * classes + 1)
        inputs = (posterior.contiguous(), shaped(logits, *rows, width))
        kl, gradients = logits.new_empty(rows), [torch.empty_like(part) for part in inputs]
        call("divergence", rows.numel(), latents, classes, modes, mix, *inputs, kl, *gradients)
        ctx.save_for_backward(*gradients)
        return kl, kl.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, None, None]:
        d_posterior, d_logits = ctx.saved_tensors
        return d_logits * first[..., None], d_posterior * second[..., None, None], None, None
