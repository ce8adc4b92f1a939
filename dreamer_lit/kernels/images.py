"""Autograd for the image encoder's and decoder's kernels.

`widths` are the channels of the image and of each level above it. `parameters` is every layer's,
flattened and joined from the image up.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.autograd.function import once_differentiable

from dreamer_lit.kernels.library import call, shaped
from dreamer_lit.networks.convolutions import SMALLEST_SIDE


def _sizes(pixels: Tensor, widths: list[int], eps: float) -> tuple[Any, ...]:
    layers = len(widths) - 1
    side = SMALLEST_SIDE << layers
    if (
        pixels.shape[1:] != (side, side, widths[0])
        or pixels.dtype != torch.uint8
        or not pixels.is_cpu
    ):
        raise ValueError(
            f"Expected uint8 images of {side} x {side} x {widths[0]} on the CPU, "
            f"but got {pixels.type()} of shape {tuple(pixels.shape)}."
        )
    return len(pixels), layers, side, eps, torch.tensor(widths)


def _weight_count(widths: list[int]) -> int:
    return sum(16 * big * small for big, small in pairwise(widths))


class Encode(Function):
    """Images [N, S, S, C] to [N, 4 * 4 * widths[-1]]."""

    @staticmethod
    def forward(
        ctx: Any, parameters: Tensor, pixels: Tensor, widths: list[int], eps: float
    ) -> Tensor:
        ctx.sizes, pixels = _sizes(pixels, widths, eps), pixels.contiguous()
        parameters = shaped(parameters, _weight_count(widths) + 2 * sum(widths[1:]))
        ctx.save_for_backward(parameters, pixels)
        embedding = parameters.new_empty(len(pixels), SMALLEST_SIDE**2 * widths[-1])
        call("encode", *ctx.sizes, parameters, pixels, embedding, None, None)
        return embedding

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        parameters, pixels = ctx.saved_tensors
        d_parameters = torch.empty_like(parameters)
        call("encode", *ctx.sizes, parameters, pixels, None, gradient.contiguous(), d_parameters)
        return d_parameters, None, None, None


class DecodingError(Function):
    """The summed squared error of images decoded from `seed` [N, 4 * 4 * widths[-1]]."""

    @staticmethod
    def forward(
        ctx: Any, parameters: Tensor, seed: Tensor, pixels: Tensor, widths: list[int], eps: float
    ) -> Tensor:
        seed = seed.contiguous().view(len(pixels), SMALLEST_SIDE**2 * widths[-1])
        parameters = shaped(parameters, _weight_count(widths) + 2 * sum(widths[:-1]) - widths[0])
        errors = seed.new_empty(len(seed))
        d_seed, d_parameters = torch.empty_like(seed), torch.empty_like(parameters)
        inputs = (parameters, pixels.contiguous(), seed)
        call("decode", *_sizes(pixels, widths, eps), *inputs, errors, d_seed, d_parameters)
        ctx.save_for_backward(d_parameters, d_seed)
        return errors.sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *(2 * gradient * half for half in ctx.saved_tensors), None, None, None
