"""The image decoder's transposed convolution, arranged for a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

NARROW = 16  # output channels


class Upsample(nn.ConvTranspose2d):
    """A 4x4 transposed convolution of stride 2.

    With few output channels, the CPU's kernel leaves most of its vector lanes idle. There it runs
    as a 2x2 convolution that gives each 2x2 block of output pixels as four times the channels.
    The blocks cover the output and a margin of one pixel.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__(inputs, outputs, 4, 2, 1, bias=bias)

    def forward(self, image: Tensor) -> Tensor:  # type: ignore[override]
        if not self._uses_blocks(image):
            return super().forward(image)
        return _Pixels.apply(self._blocks(image)).permute(0, 3, 1, 2)

    def squared_error(self, image: Tensor, targets: Tensor, index: Tensor) -> Tensor:
        """The output's summed squared error against `targets[index]`, [N, H, W, C].

        Turning a few distinct targets into blocks is cheaper than all blocks into pixels.
        """
        if not self._uses_blocks(image):
            pixels = self(image).permute(0, 2, 3, 1).float()
            return functional.mse_loss(pixels, targets[index], reduction="sum")
        return _BlockError.apply(self._blocks(image).float(), _as_blocks(targets), index)

    def _uses_blocks(self, image: Tensor) -> bool:
        return image.is_cpu and self.out_channels <= NARROW and not torch.compiler.is_compiling()

    def _blocks(self, image: Tensor) -> Tensor:
        """[N, in, h, w] to [N, h + 1, w + 1, 2, 2, out]."""
        # Output pixel 2j + a - 1 is x[j - 1] w[a + 2] + x[j] w[a], along each axis.
        taps = self.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2))  # [in, out, t, a, u, b]
        kernel = taps.flip(2, 4).permute(3, 5, 1, 0, 2, 4).flatten(0, 2)
        bias = None if self.bias is None else self.bias.repeat(4)
        blocks = functional.conv2d(image, kernel, bias, padding=1)
        return blocks.permute(0, 2, 3, 1).unflatten(3, (2, 2, -1))


def _matching_views(blocks: Tensor, pixels: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The same values in both layouts: for even and for odd rows, and the two side columns."""
    views = []
    for parity, rows in enumerate((blocks[:, :-1, :, 1], blocks[:, 1:, :, 0])):
        line = pixels[:, parity::2]  # [N, h, 2w, C]
        views.append((rows[:, :, 1:-1], line[:, :, 1:-1].unflatten(2, (-1, 2))))
        views += [(rows[:, :, 0, 1], line[:, :, 0]), (rows[:, :, -1, 0], line[:, :, -1])]
    return views


def _as_blocks(pixels: Tensor) -> Tensor:
    count, height, width, channels = pixels.shape
    blocks = pixels.new_empty(count, height // 2 + 1, width // 2 + 1, 2, 2, channels)
    for into, source in _matching_views(blocks, pixels):
        into.copy_(source)
    return _clear_margin(blocks)


def _clear_margin(blocks: Tensor) -> Tensor:
    blocks[:, 0, :, 0] = blocks[:, -1, :, 1] = blocks[:, :, 0, :, 0] = blocks[:, :, -1, :, 1] = 0
    return blocks


class _Pixels(torch.autograd.Function):
    """Blocks to pixels with one copy each way, where autograd's slices would make four."""

    @staticmethod
    def forward(ctx: Any, blocks: Tensor) -> Tensor:
        count, height, width, *_, channels = blocks.shape
        pixels = blocks.new_empty(count, 2 * height - 2, 2 * width - 2, channels)
        for source, into in _matching_views(blocks, pixels):
            into.copy_(source)
        return pixels

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _as_blocks(gradient)


class _BlockError(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, blocks: Tensor, targets: Tensor, index: Tensor) -> Tensor:
        shortfall = _clear_margin(targets.index_select(0, index).sub_(blocks))
        ctx.save_for_backward(shortfall)
        return torch.linalg.vector_norm(shortfall.flatten(1), dim=1).square().sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0] * (-2 * gradient), None, None
