"""Encoder and decoder for whichever of image, symbols and vector an observation has."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Frames
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.convolutions import ImageDecoder, ImageEncoder
from dreamer_lit.networks.layers import mlp, symexp, symlog
from dreamer_lit.networks.units import Units
from dreamer_lit.spaces import ObservationAdapter

RAREST_SYMBOL = 1e-4
SPREADS_IN_A_UNIT = 4  # a trained agent ranges wider than a random one, and symlog blurs far values


class OneHot(nn.Module):
    """Symbols [N, K], each with its own number of classes, as joined one-hots.

    With `bits`, a symbol of two classes has one place, which is set for the second.
    """

    offsets: Tensor
    is_bit: Tensor
    columns: Tensor
    signs: Tensor

    def __init__(self, classes: Sequence[int], bits: bool = False) -> None:
        super().__init__()
        counts = torch.tensor(classes, dtype=torch.long)
        is_bit = (counts == 2) & bits
        widths = counts - is_bit.long()
        has_place = torch.ones(sum(classes), dtype=torch.long)
        has_place[(counts.cumsum(0) - counts)[is_bit]] = 0
        self.size = int(widths.sum())
        self.register_buffer("offsets", widths.cumsum(0) - widths, False)
        self.register_buffer("is_bit", is_bit, False)
        self.register_buffer("columns", has_place.cumsum(0) - has_place, False)
        self.register_buffer("signs", 2.0 * has_place - 1, False)

    def places(self, symbols: Tensor) -> tuple[Tensor, Tensor]:
        """Each symbol's place in a row, and the value there."""
        values = symbols.float().where(self.is_bit, 1.0)
        return symbols * ~self.is_bit + self.offsets, values

    def forward(self, symbols: Tensor) -> Tensor:
        empty = torch.zeros(len(symbols), self.size, device=symbols.device)
        return empty.scatter_(1, *self.places(symbols))

    def error(self, logits: Tensor, symbols: Tensor) -> Tensor:
        """The summed binary cross-entropy of logits [N, size]."""
        return functional.binary_cross_entropy_with_logits(logits, self(symbols), reduction="sum")

    def of_every_class(self, logits: Tensor) -> Tensor:
        """From [N, size] to a logit for each class: a bit's first class is against its second."""
        return logits[:, self.columns] * self.signs if len(self.columns) > self.size else logits


class Symlog(nn.Module):
    def forward(self, vector: Tensor) -> Tensor:
        return symlog(vector)

    def undo(self, squashed: Tensor) -> Tensor:
        return symexp(squashed)


class StandardSymlog(Units):
    """Symlog in units of each element's spread."""

    def __init__(self, width: int) -> None:
        super().__init__(width, SPREADS_IN_A_UNIT)

    def forward(self, vector: Tensor) -> Tensor:
        return symlog(self.standardised(vector))

    def undo(self, squashed: Tensor) -> Tensor:
        return self.raw(symexp(squashed))


def _squash(width: int, size: Architecture) -> Symlog | StandardSymlog:
    return StandardSymlog(width) if size.standardise else Symlog()


class Encoder(nn.Module):
    """From frames to embeddings, with a network for each kind of observation."""

    def __init__(self, space: ObservationAdapter, size: Architecture) -> None:
        super().__init__()
        hidden, layers, depth = size.hidden, size.coder_layers, size.cnn_depth
        self.parts = nn.ModuleDict()
        self.size = 0
        if channels := space.width("image"):
            self.parts["image"] = image = ImageEncoder(space.image_size, channels, depth)
            self.size += image.size
        if space.classes:
            one_hot = OneHot(space.classes, size.bits)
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
    """From a state's features to each kind of observation."""

    def __init__(self, space: ObservationAdapter, size: Architecture) -> None:
        super().__init__()
        self.parts = nn.ModuleDict()
        trunk = (size.features, size.hidden, size.coder_layers)
        if channels := space.width("image"):
            picture = (space.image_size, channels, size.cnn_depth)
            self.parts["image"] = ImageDecoder(size.features, *picture)
        if space.classes:
            self.one_hot = OneHot(space.classes, size.bits)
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
        if "symbols" in decoded:
            decoded["symbols"] = self.one_hot.of_every_class(decoded["symbols"])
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
                total = self.one_hot.error(part(features).float(), frames[kind][index])
            else:
                target = self.squash(frames[kind][index])
                total = functional.mse_loss(part(features).float(), target, reduction="sum")
            losses[kind] = total / len(features)
        return losses
