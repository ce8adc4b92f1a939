"""DreamerV3's image encoder and decoder, kept channels-last throughout."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.networks.layers import Norm, initialised, linear

SMALLEST_SIDE = 4


class ChannelNorm(Norm):
    """LayerNorm over the channels of [N, C, H, W], then SiLU."""

    def forward(self, image: Tensor) -> Tensor:
        return functional.silu(super().forward(image.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)


def _widths(size: int, channels: int, depth: int) -> list[int]:
    """The channels of the image, and after each halving of its side."""
    return [channels, *(depth * 2**stage for stage in range(int(math.log2(size // SMALLEST_SIDE))))]


class ImageEncoder(nn.Module):
    def __init__(self, size: int, channels: int, depth: int) -> None:
        super().__init__()
        self.widths = _widths(size, channels, depth)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(self.widths):
            self.layers.append(initialised(nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False)))
            self.layers.append(ChannelNorm(outputs))
        self.size = self.widths[-1] * SMALLEST_SIDE**2

    def forward(self, image: Tensor) -> Tensor:
        """[N, S, S, C] uint8 to [N, size]."""
        return self.layers(scale_pixels(image).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)


class ImageDecoder(nn.Module):
    def __init__(self, features: int, size: int, channels: int, depth: int) -> None:
        super().__init__()
        self.widths = _widths(size, channels, depth)
        self.project = linear(features, self.widths[-1] * SMALLEST_SIDE**2)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(self.widths[:0:-1]):
            layer = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
            self.layers.extend([initialised(layer), ChannelNorm(outputs)])
        self.layers.append(initialised(nn.ConvTranspose2d(depth, channels, 4, 2, 1)))

    def forward(self, features: Tensor) -> Tensor:
        """[N, F] to [N, S, S, C], on the scale of `scale_pixels`."""
        seed = self.project(features).view(len(features), SMALLEST_SIDE, SMALLEST_SIDE, -1)
        return self.layers(seed.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def squared_error(self, features: Tensor, images: Tensor) -> Tensor:
        """Summed over N decoded images, against uint8 `images`."""
        return functional.mse_loss(self(features).float(), scale_pixels(images), reduction="sum")


def scale_pixels(image: Tensor) -> Tensor:
    return image.to(torch.float32).div_(255).sub_(0.5)
