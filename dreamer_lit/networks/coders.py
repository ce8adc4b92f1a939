"""Encoder and decoder for whichever of image, symbols and vector an observation has."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Frames
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.convolutions import ImageDecoder, ImageEncoder
from dreamer_lit.networks.layers import mlp, symexp, symlog
from dreamer_lit.spaces import ObservationAdapter

RAREST_SYMBOL = 1e-4
SMALLEST_SPREAD = 1e-3
SPREADS_IN_A_UNIT = 4  # a trained agent ranges wider than a random one, and symlog blurs far values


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

    def undo(self, squashed: Tensor) -> Tensor:
        return symexp(squashed)


class StandardSymlog(Symlog):
    """Symlog in units of each element's spread.

    The first batch sets the centre, and an element's spread comes from the first batch in which it
    varies. Neither moves again, so an earlier task always looks the same.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.full((width,), -1.0))  # 0 once seen, if constant

    def measure(self, vectors: Tensor) -> None:
        spread, centre = torch.std_mean(vectors.double(), 0, correction=0)
        spread = spread * (spread >= SMALLEST_SPREAD)
        self.centre.copy_(torch.where(self.spread < 0, centre, self.centre))
        self.spread.copy_(torch.where(self.spread > 0, self.spread, spread))

    def _unit(self) -> Tensor:
        return torch.where(self.spread > 0, SPREADS_IN_A_UNIT * self.spread, 1.0)

    def forward(self, vector: Tensor) -> Tensor:
        largest = torch.finfo(vector.dtype).max
        return symlog(((vector - self.centre) / self._unit()).clamp(-largest, largest))

    def undo(self, squashed: Tensor) -> Tensor:
        return symexp(squashed) * self._unit() + self.centre


def _squash(width: int, size: Architecture) -> Symlog:
    return StandardSymlog(width) if size.standardise else Symlog()


class Encoder(nn.Module):
    def __init__(self, space: ObservationAdapter, size: Architecture) -> None:
        super().__init__()
        hidden, layers, depth = size.hidden, size.coder_layers, size.cnn_depth
        self.parts = nn.ModuleDict()
        self.size = 0
        if channels := space.width("image"):
            self.parts["image"] = image = ImageEncoder(space.image_size, channels, depth)
            self.size += image.size
        if space.classes:
            one_hot = OneHot(space.classes)
            self.parts["symbols"] = nn.Sequential(
                one_hot, mlp(one_hot.size, hidden, layers, one_hot=one_hot.size)
            )
            self.size += hidden
        if width := space.width("vector"):
            # Without a bias, the LayerNorm that follows would erase the vector's length.
            trunk = mlp(width, hidden, layers)
            trunk[0] = nn.Linear(width, hidden)
            self.parts["vector"] = nn.Sequential(_squash(width, size), trunk)
            self.size += hidden

    def forward(self, frames: Frames) -> Tensor:
        """N frames to [N, size]."""
        parts = [part(frames[kind]) for kind, part in self.parts.items()]
        return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


class Decoder(nn.Module):
    def __init__(self, space: ObservationAdapter, size: Architecture) -> None:
        super().__init__()
        self.parts = nn.ModuleDict()
        trunk = (size.features, size.hidden, size.coder_layers)
        if channels := space.width("image"):
            picture = (space.image_size, channels, size.cnn_depth)
            self.parts["image"] = ImageDecoder(size.features, *picture)
        if space.classes:
            self.one_hot = OneHot(space.classes)
            self.parts["symbols"] = mlp(*trunk, self.one_hot.size, one_hot=size.stoch)
        if width := space.width("vector"):
            self.parts["vector"] = mlp(*trunk, width, one_hot=size.stoch)
            self.squash = _squash(width, size)

    @torch.no_grad()
    def start_at_base_rates(self, frames: Frames) -> None:
        """Have an untrained decoder predict how often each symbol occurs in these frames.

        Otherwise the hidden units all go to learning that mean, and the latents stay unused.
        """
        if "symbols" not in self.parts:
            return
        *_, bias = self.parts["symbols"].parameters()
        if not bias.any():
            bias.copy_(self.one_hot(frames["symbols"]).mean(0).logit(RAREST_SYMBOL))

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        """[N, F] to scaled pixels, one-hot logits and the symlog of the vector."""
        decoded = {kind: part(features).float() for kind, part in self.parts.items()}
        if "vector" in decoded:
            decoded["vector"] = symlog(self.squash.undo(decoded["vector"]))
        return decoded

    def losses(self, features: Tensor, frames: Frames, index: Tensor) -> dict[str, Tensor]:
        """Each kind's error against `frames[index]`, summed over a frame and averaged over N."""
        losses = {}
        for kind, part in self.parts.items():
            if isinstance(part, ImageDecoder):
                total = part.squared_error(features, frames[kind].index_select(0, index))
            elif kind == "symbols":
                ones = frames[kind][index] + self.one_hot.offsets
                total = _SymbolError.apply(part(features).float(), ones)
            else:
                target = self.squash(frames[kind][index])
                total = functional.mse_loss(part(features).float(), target, reduction="sum")
            losses[kind] = total / len(features)
        return losses


class _SymbolError(torch.autograd.Function):
    """Summed binary cross-entropy of logits [N, W] against one-hots, given as their places."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, ones: Tensor) -> Tensor:
        ctx.save_for_backward(logits, ones)
        # Softplus, by operations that are several times faster than its own.
        softplus = logits.relu().sum() - logits.abs().sigmoid_().log_().sum()
        return softplus - logits.gather(1, ones).sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        logits, ones = ctx.saved_tensors
        error = logits.sigmoid().scatter_add_(1, ones, logits.new_full(ones.shape, -1.0))
        return error.mul_(gradient), None
