"""Dense layers as DreamerV3 builds and initialises them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

NORM_EPS = 1e-3
Layer = TypeVar("Layer", bound=nn.Linear | nn.Conv2d | nn.ConvTranspose2d)


def initialised(layer: Layer, scale: float = 1.0) -> Layer:
    """Weights with variance `scale` over the mean of fan-in and fan-out; zero bias."""
    with torch.no_grad():
        nn.init.xavier_uniform_(layer.weight).mul_(scale**0.5)
        if layer.bias is not None:
            layer.bias.zero_()
    return layer


def linear(inputs: int, outputs: int, bias: bool = True, scale: float = 1.0) -> nn.Linear:
    return initialised(nn.Linear(inputs, outputs, bias), scale)


class Norm(nn.LayerNorm):
    """LayerNorm that stays in fp32 under mixed precision, as torch's own does only on a GPU.

    On a CPU, torch sums its weights' gradients in bf16, and a long sum then stops growing.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width, NORM_EPS)

    def forward(self, value: Tensor) -> Tensor:
        return super().forward(value.to(self.weight.dtype))


class MLP(nn.Sequential):
    """Triples of linear, LayerNorm and SiLU, and perhaps a last linear layer."""

    dense = 0  # how many inputs come before the one-hot ones


def mlp(
    inputs: int,
    hidden: int,
    layers: int,
    outputs: int | None = None,
    scale: float = 1.0,
    one_hot: int = 0,
) -> MLP:
    """`layers` hidden layers, then a linear output if `outputs` is given.

    `one_hot` counts the inputs, at the end, that are one-hots. It changes only the speed.
    """
    net = MLP()
    for width in [inputs] + [hidden] * (layers - 1):
        net.extend([linear(width, hidden, bias=False), Norm(hidden), nn.SiLU()])
    if outputs is not None:
        net.append(linear(hidden, outputs, scale=scale))
    net.dense = inputs - one_hot
    return net


def with_offset(net: MLP, size: float = 3.0) -> MLP:
    """Give its first layer the bias that one more input, of this constant size, would be.

    LayerNorm else leaves a network only the direction of its input, and nothing of its length.
    """
    first = net[0]
    assert isinstance(first, nn.Linear)
    spread = size * (2 / (first.in_features + first.out_features)) ** 0.5
    first.bias = nn.Parameter(spread * torch.randn(first.out_features))
    return net


def symlog(value: Tensor) -> Tensor:
    return value.sign() * value.abs().log1p()


def symexp(value: Tensor) -> Tensor:
    return value.sign() * value.abs().expm1()


@contextmanager
def held_fixed(*modules: nn.Module) -> Iterator[None]:
    """What is computed within passes gradients through these modules, and gives them none."""
    weights = [p for module in modules for p in module.parameters() if p.requires_grad]
    try:
        for weight in weights:
            weight.requires_grad_(False)
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


@torch.no_grad()
def move_towards(target: nn.Module, source: nn.Module, rate: float) -> None:
    """One step of a slow copy's exponential moving average."""
    torch._foreach_lerp_(list(target.parameters()), list(source.parameters()), rate)
