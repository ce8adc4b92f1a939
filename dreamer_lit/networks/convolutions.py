"""DreamerV3's image encoder and decoder, kept channels-last throughout."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.networks.layers import NORM_EPS, initialised, linear
from dreamer_lit.networks.upsampling import Upsample

SMALLEST_SIDE = 4


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of [N, C, H, W], then SiLU."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, NORM_EPS)

    def forward(self, image: Tensor) -> Tensor:
        return functional.silu(super().forward(image.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)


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
        return self.layers(self._seed(features)).permute(0, 2, 3, 1)

    def squared_error(self, features: Tensor, images: Tensor, index: Tensor) -> Tensor:
        """Summed over N decoded images, against `images[index]`, which are uint8."""
        *hidden_layers, last = self.layers
        assert isinstance(last, Upsample)
        hidden = self._seed(features)
        for layer in hidden_layers:
            hidden = layer(hidden)
        return last.squared_error(hidden, scale_pixels(images), index)

    def _seed(self, features: Tensor) -> Tensor:
        seed = self.project(features).view(len(features), SMALLEST_SIDE, SMALLEST_SIDE, -1)
        return seed.permute(0, 3, 1, 2)


def scale_pixels(image: Tensor) -> Tensor:
    return image.to(torch.float32).div_(255).sub_(0.5)
