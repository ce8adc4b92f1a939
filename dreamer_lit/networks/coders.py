"""Encoder and decoder for whichever of image, symbols and vector an observation has."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Frames
from dreamer_lit.networks.convolutions import ImageDecoder, ImageEncoder, scale_pixels
from dreamer_lit.networks.layers import mlp, symlog
from dreamer_lit.spaces import ObservationAdapter


class OneHot(nn.Module):
    """Symbols [N, K], each with its own number of classes, as joined one-hots."""

    offsets: Tensor

    def __init__(self, classes: Sequence[int]) -> None:
        super().__init__()
        self.size = sum(classes)
        self.register_buffer("offsets", torch.tensor([0, *classes]).cumsum(0)[:-1], False)

    def forward(self, symbols: Tensor) -> Tensor:
        empty = torch.zeros(len(symbols), self.size, device=symbols.device)
        return empty.scatter_(1, symbols + self.offsets, 1.0)


class Symlog(nn.Module):
    def forward(self, vector: Tensor) -> Tensor:
        return symlog(vector)


class Encoder(nn.Module):
    def __init__(self, space: ObservationAdapter, hidden: int, layers: int, depth: int) -> None:
        super().__init__()
        self.parts = nn.ModuleDict()
        self.size = 0
        if channels := space.width("image"):
            self.parts["image"] = image = ImageEncoder(space.image_size, channels, depth)
            self.size += image.size
        if space.classes:
            one_hot = OneHot(space.classes)
            self.parts["symbols"] = nn.Sequential(one_hot, mlp(one_hot.size, hidden, layers))
            self.size += hidden
        if width := space.width("vector"):
            # Without a bias, the LayerNorm that follows would erase the vector's length.
            trunk = mlp(width, hidden, layers)
            trunk[0] = nn.Linear(width, hidden)
            self.parts["vector"] = nn.Sequential(Symlog(), trunk)
            self.size += hidden

    def forward(self, frames: Frames) -> Tensor:
        """N frames to [N, size]."""
        return torch.cat([part(frames[kind]) for kind, part in self.parts.items()], -1)


class Decoder(nn.Module):
    def __init__(
        self, space: ObservationAdapter, features: int, hidden: int, layers: int, depth: int
    ) -> None:
        super().__init__()
        self.parts = nn.ModuleDict()
        if channels := space.width("image"):
            self.parts["image"] = ImageDecoder(features, space.image_size, channels, depth)
        if space.classes:
            self.one_hot = OneHot(space.classes)
            self.parts["symbols"] = head = mlp(features, hidden, layers, self.one_hot.size)
            # Start at each symbol's base rate, which would take hundreds of updates to learn.
            classes = torch.tensor(space.classes)
            base_rate = (1 / classes).repeat_interleave(classes).logit(0.01)
            head.get_parameter(f"{len(head) - 1}.bias").data.copy_(base_rate)
        if width := space.width("vector"):
            self.parts["vector"] = mlp(features, hidden, layers, width)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        """[N, F] to scaled pixels, one-hot logits and the symlog of the vector."""
        return {kind: part(features).float() for kind, part in self.parts.items()}

    def losses(self, features: Tensor, frames: Frames) -> dict[str, Tensor]:
        """Each kind's error, summed over a frame and averaged over the N frames."""
        losses = {}
        for kind, predicted in self(features).items():
            if kind == "symbols":
                # Binary cross-entropy against the one-hots, without building them.
                present = predicted.gather(1, frames[kind] + self.one_hot.offsets)
                total = functional.softplus(predicted).sum() - present.sum()
            else:
                target = scale_pixels(frames[kind]) if kind == "image" else symlog(frames[kind])
                total = functional.mse_loss(predicted, target, reduction="sum")
            losses[kind] = total / len(features)
        return losses
