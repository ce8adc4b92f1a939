"""The MLP kernel.

`weights` has four for each layer: weight, bias, and the norm's gain and bias, or None. Hidden
layers have one width. The inputs after the first `dense` are mostly zeros.
"""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from dreamer_lit.kernels.library import address, call


class Pass(NamedTuple):
    """A forward pass that another kernel has already made."""

    stamp: list[Any]
    held: Tensor  # so that no other input can get its address
    raw: Tensor
    out: Tensor


def stamp(value: Tensor, weights: Sequence[Any]) -> list[Any]:
    """Equal only while input and weights are the same tensors, and unchanged."""
    tensors = (x for x in (value, *weights) if x is not None)
    return [(x.data_ptr(), x.shape, x.stride(), x.is_inference() or x._version) for x in tensors]


def mlp(
    value: Tensor, dense: int, eps: float, weights: Sequence[Any], made: Pass | None = None
) -> Tensor:
    if torch.is_grad_enabled():
        made = made if made and made.stamp == stamp(value, weights) else None
        return _Learning.apply(value.contiguous(), dense, eps, made, *weights)
    return _forward(value.contiguous(), dense, eps, weights)


def _forward(
    value: Tensor, dense: int, eps: float, weights: Sequence[Any], raw: Tensor | None = None
) -> Tensor:
    rows, layers = value.shape[:-1], layer_structs(weights, value.shape[-1])
    out = value.new_empty(*rows, len(weights[-4]))
    call("mlp", rows.numel(), len(weights) // 4, dense, eps, layers, value, raw, out)
    return out


class _Learning(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, value: Tensor, dense: int, eps: float, made: Pass | None, *weights: Any
    ) -> Tensor:
        count, rows = len(weights) // 4, value.shape[:-1].numel()
        raw = made.raw if made else value.new_empty(count, rows, len(weights[0]))
        ctx.sizes = (rows, count, dense, eps, int(any(ctx.needs_input_grad[4:])))
        ctx.save_for_backward(value, raw, *weights)
        return made.out if made else _forward(value, dense, eps, weights, raw)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        value, raw, *weights = ctx.saved_tensors
        sizes = [(weight.shape[1] + 3) * len(weight) for weight in weights[::4]]
        d_value = torch.empty_like(value) if ctx.needs_input_grad[0] else None
        d_layers = value.new_empty(sum(sizes))
        layers = layer_structs(weights, value.shape[-1])
        call(
            "mlp_backward", *ctx.sizes, layers, value, raw, gradient.contiguous(), d_value, d_layers
        )
        found: list[Tensor] = []
        for weight, part in zip(weights[::4], d_layers.split(sizes), strict=True):
            part = part.view(-1, len(weight))
            found += [part[:-3].view_as(weight) if found else part[:-3].T, *part[-3:].unbind()]
        pairs = zip(weights, found, strict=True)
        return d_value, None, None, None, *(None if w is None else d for w, d in pairs)


class _Layer(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_long * 2), ("weights", ctypes.c_void_p * 4))


def layer_structs(weights: Sequence[Any], inputs: int) -> Any:
    """mlp.h's array of `Layer`."""
    layers = []
    for at in range(0, len(weights), 4):
        weight, bias, gain, shift = weights[at : at + 4]
        outputs = (weight if gain is None else weights[0]).shape[0]
        others = (0 if part is None else address(part, outputs) for part in (bias, gain, shift))
        layers.append(_Layer((inputs, outputs), (address(weight, outputs, inputs), *others)))
        inputs = outputs
    return (_Layer * len(layers))(*layers)
