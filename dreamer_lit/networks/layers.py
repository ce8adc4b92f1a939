"""Dense layers as DreamerV3 builds and initialises them."""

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


def norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, NORM_EPS)


def mlp(
    inputs: int, hidden: int, layers: int, outputs: int | None = None, scale: float = 1.0
) -> nn.Sequential:
    """`layers` of linear, LayerNorm and SiLU, then a linear output if `outputs` is given."""
    parts: list[nn.Module] = []
    for width in [inputs] + [hidden] * (layers - 1):
        parts += [linear(width, hidden, bias=False), norm(hidden), nn.SiLU()]
    if outputs is not None:
        parts.append(linear(hidden, outputs, scale=scale))
    return nn.Sequential(*parts)


def symlog(value: Tensor) -> Tensor:
    return value.sign() * value.abs().log1p()


def symexp(value: Tensor) -> Tensor:
    return value.sign() * value.abs().expm1()


@torch.no_grad()
def move_towards(target: nn.Module, source: nn.Module, rate: float) -> None:
    """One step of a slow copy's exponential moving average."""
    torch._foreach_lerp_(list(target.parameters()), list(source.parameters()), rate)
