"""DreamerV3's image encoder and decoder, kept channels-last throughout."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.networks.layers import NORM_EPS, initialised, linear

SMALLEST_SIDE = 4
NARROW = 16  # output channels


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of [N, C, H, W], then SiLU."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, NORM_EPS)

    def forward(self, image: Tensor) -> Tensor:
        return functional.silu(super().forward(image.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)


class Upsample(nn.ConvTranspose2d):
    """A 4x4 transposed convolution of stride 2.

    With few output channels, the CPU's kernel leaves most of its vector lanes idle. There it runs
    as a 2x2 convolution that gives each 2x2 block of output pixels as four times the channels.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__(inputs, outputs, 4, 2, 1, bias=bias)

    def forward(self, image: Tensor) -> Tensor:  # type: ignore[override]
        if not image.is_cpu or self.out_channels > NARROW:
            return super().forward(image)
        # Output pixel 2j + a is x[j - 1] w[a + 2] + x[j] w[a], along each axis.
        taps = (
            self.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2)).flip(2, 4)
        )  # [in, out, t, a, u, b]
        kernel = taps.permute(3, 5, 1, 0, 2, 4).flatten(0, 2)
        bias = None if self.bias is None else self.bias.repeat(4)
        blocks = functional.conv2d(image, kernel, bias, padding=1).permute(0, 2, 3, 1)
        count, height, width, _ = blocks.shape
        rows = blocks.reshape(count, height, width, 2, -1).transpose(2, 3)
        pixels = rows.reshape(count, 2 * height, 2 * width, -1)
        return pixels[:, 1:-1, 1:-1].permute(0, 3, 1, 2)


def _widths(size: int, depth: int) -> list[int]:
    return [depth * 2**stage for stage in range(int(math.log2(size // SMALLEST_SIDE)))]


class ImageEncoder(nn.Module):
    def __init__(self, size: int, channels: int, depth: int) -> None:
        super().__init__()
        widths = [channels, *_widths(size, depth)]
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.layers.append(initialised(nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False)))
            self.layers.append(ChannelNorm(outputs))
        self.size = widths[-1] * SMALLEST_SIDE**2

    def forward(self, image: Tensor) -> Tensor:
        """[N, S, S, C] uint8 to [N, size]."""
        return self.layers(scale_pixels(image).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)


class ImageDecoder(nn.Module):
    def __init__(self, features: int, size: int, channels: int, depth: int) -> None:
        super().__init__()
        widths = _widths(size, depth)[::-1]
        self.project = linear(features, widths[0] * SMALLEST_SIDE**2)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            layer = Upsample(inputs, outputs, bias=False)
            self.layers.extend([initialised(layer), ChannelNorm(outputs)])
        self.layers.append(initialised(Upsample(widths[-1], channels, bias=True)))

    def forward(self, features: Tensor) -> Tensor:
        """[N, F] to [N, S, S, C], on the scale of `scale_pixels`."""
        seed = self.project(features).view(len(features), SMALLEST_SIDE, SMALLEST_SIDE, -1)
        return self.layers(seed.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def scale_pixels(image: Tensor) -> Tensor:
    return image.to(torch.float32).div_(255).sub_(0.5)
