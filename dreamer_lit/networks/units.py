"""Shows a network each element of a vector in units of its own spread, whatever its task's units.

The first task sets a centre and a spread, which never move. A later task may lie far from them, or
be far narrower or wider. The element's map then gets a bend: it stays one increasing function of
the value alone, so it needs no task label, but gives the new range as much room as the first had.
"""

import copy
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dreamer_lit.runs.migrations import complete_units

MOST_KNOTS, LARGEST = 48, torch.finfo(torch.float32).max
ROUNDING, DUST = 4 * 2.0**-23, 1e-12  # a spread within these, relative or absolute, is none
# In rooms, a room being what four spreads of the first task take up after symlog.
TOO_NARROW, TOO_WIDE, TOO_FAR, OUTGROWN = 0.25, 4.0, 1.0, 8.0
MARGIN = 0.15  # beside the earlier values, which a bend leaves alone too
GAP = 0.15  # between two ranges, at most
SLICES = 8  # of a range, each of which must have its share
TAIL = 0.1  # for its values beyond two spreads, on each side
NESTED = 0.6  # for a range within an earlier one, which must move aside by half as much


class Units(nn.Module):
    """[..., D] to [..., D]. Until it has measured, it changes nothing.

    Args:
        spreads: How many of an element's standard deviations make one unit.
    """

    centre: Tensor
    spread: Tensor
    seen: Tensor
    knots: Tensor
    bends: Tensor
    is_fixed: Tensor

    def __init__(self, width: int, spreads: float = 1.0) -> None:
        super().__init__()
        self.spreads, self.room = spreads, 2 * np.log1p(2 / spreads)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.full((width,), -1.0))  # 0 once seen, if constant
        self.register_buffer("seen", torch.zeros(2, width))  # the lowest and the highest
        knots = torch.full((2, width, MOST_KNOTS), LARGEST)  # values, and what they map to
        knots[..., :2] = torch.arange(2)
        self.register_buffer("knots", knots)
        self.register_buffer("bends", torch.zeros(width, dtype=torch.long))  # knots in use
        self.register_buffer("is_fixed", torch.tensor(False))
        self.is_bent = False

    def fix(self) -> "Units":
        """Leave every value as it is, for good."""
        self.is_fixed.fill_(True)
        return self

    def standardised(self, vector: Tensor) -> Tensor:
        offset = vector - self.centre
        scaled = torch.where(self.spread == 0, offset.sign(), offset / self._unit())
        return self._bent(vector, scaled, *self.knots).clamp(-LARGEST, LARGEST)

    forward = standardised

    def raw(self, scaled: Tensor) -> Tensor:
        vector = scaled * self._unit() * (self.spread != 0) + self.centre
        return self._bent(scaled, vector, self.knots[1], self.knots[0])

    def _unit(self) -> Tensor:
        return torch.where(self.spread > 0, self.spreads * self.spread, 1.0)

    def _bent(self, given: Tensor, straight: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
        if not (self.is_bent or given.is_cuda):  # a CUDA graph must serve after a bend too
            return straight
        inputs, outputs = inputs.to(given.dtype), outputs.to(given.dtype)
        values = given.reshape(-1, given.shape[-1]).T.contiguous()  # [D, N]
        last = (self.bends - 1).clamp(min=1)[:, None]
        right = torch.searchsorted(inputs, values).clamp(min=1).minimum(last)
        x0, x1, y0, y1 = (x.gather(1, at) for x in (inputs, outputs) for at in (right - 1, right))
        bent = torch.lerp(y0, y1, (values - x0) / (x1 - x0))
        return torch.where(self.bends > 0, bent.T.reshape(given.shape), straight)

    @torch.no_grad()
    def measure(self, vectors: Tensor, is_new: bool = True) -> None:
        """Make room for one task's values [N, D]. Unless it `is_new`, they may have narrowed."""
        if self.is_fixed:
            return
        vectors = vectors.cpu().double()
        spread, centre = torch.std_mean(vectors, 0, correction=0)
        spread = spread * (spread > ROUNDING * centre.abs() + DUST)
        known_centre, known, seen = (
            x.cpu().double() for x in (self.centre, self.spread, self.seen)
        )
        if (known < 0).all():
            known_centre, known, seen = centre, spread, centre.expand(2, -1)
        distance = (centre - known_centre).abs()
        first = spread.where(spread > 0, distance / 2 * (distance > ROUNDING * centre.abs() + DUST))
        self.centre.copy_(known_centre)
        self.spread.copy_(known.where(known > 0, first))
        wanted = torch.stack([centre - 2 * spread, centre + 2 * spread])
        extremes = torch.stack(vectors.aminmax(dim=0))
        for element in self._misfits(seen, wanted, is_new):
            self._bend(element, *(x[:, element].numpy() for x in (seen, wanted, extremes)))
        self.seen[0], self.seen[1] = extremes[0].minimum(seen[0]), extremes[1].maximum(seen[1])

    def _misfits(self, seen: Tensor, wanted: Tensor, is_new: bool) -> list[int]:
        slices = wanted[0].lerp(wanted[1], torch.linspace(0, 1, SLICES + 1).double()[:, None])
        scaled = copy.deepcopy(self).cpu().standardised(torch.cat([seen, slices]))  # in float64
        lowest, highest, *marks = _squashed(scaled.numpy()) / self.room
        low, high, narrowest = marks[0], marks[-1], SLICES * np.diff(marks, axis=0).min(0)
        misfits = np.maximum(high - highest, lowest - low) > OUTGROWN
        if is_new:
            misfits |= (wanted[1] > wanted[0]).numpy() & (narrowest < TOO_NARROW)
            misfits |= (high - low > TOO_WIDE) | (
                np.maximum(low - highest, lowest - high) > TOO_FAR
            )
        return np.flatnonzero(misfits).tolist()

    def _bend(self, element: int, seen: np.ndarray, wanted: np.ndarray, extremes: Any) -> None:
        if count := int(self.bends[element]):
            x, y = self.knots[:, element, :count].cpu().double().numpy()
        else:
            y = np.array([-1.0, 1.0])
            x = self.centre[element].item() + self._unit()[element].item() * y
        margins = MARGIN * self.room * np.array([-1, 1])
        kept = _line(y, x, _unsquashed(_squashed(_line(x, y, seen)) + margins))
        x, y = _extended(x, y, kept[1], wanted, self.room)
        x, y = _mirrored(*_extended(*_mirrored(x, y), -kept[0], -wanted[::-1], self.room))
        outermost = wanted + 1.5 * (extremes - wanted)  # a sample misses the rarest values
        tails = (outermost[0], wanted[0]), (wanted[1], outermost[1])
        for span, share in ((wanted, 1.0), *((tail, TAIL) for tail in tails if np.ptp(wanted))):
            x, y = _stretched(x, y, kept, span, share * self.room)
        x, distinct = np.unique(x.astype(np.float32), return_index=True)
        if not 2 <= len(x) <= MOST_KNOTS:
            warnings.warn(
                f"Element {element} of the observation has changed its units too often to follow.",
                stacklevel=1,
            )
            return
        self.knots[:, element] = LARGEST
        self.knots[:, element, : len(x)] = torch.tensor(np.array([x, y[distinct]]))
        self.bends[element], self.is_bent = len(x), True

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        complete_units(state, prefix, self.state_dict(), self.spreads)
        super()._load_from_state_dict(state, prefix, *rest)
        self.is_bent = bool(self.bends.any())


Knots = tuple[np.ndarray, np.ndarray]


def _stretched(x: np.ndarray, y: np.ndarray, kept: Any, span: Any, room: float) -> Knots:
    """Widen whatever is cramped within a span. The two ends of the kept range move equally far."""
    if span[1] <= span[0]:
        return x, y
    points = np.unique([*x, *span, *kept])
    levels = _squashed(_line(x, y, points))
    shares, now = room * np.diff(points.clip(*span)) / (span[1] - span[0]), np.diff(levels)
    shifts = np.append(0, np.where(now < TOO_NARROW * shares, NESTED * shares - now, 0).cumsum())
    if not shifts.any():
        return x, y
    return points, _unsquashed(levels + shifts - np.interp(kept, points, shifts).mean())


def _extended(x: np.ndarray, y: np.ndarray, edge: float, wanted: Any, room: float) -> Knots:
    """Draw the map anew above the edge, if the wanted range reaches there."""
    low, high = wanted
    if high <= edge:
        return x, y
    points = np.append(x[x < edge], edge)
    values = _line(x, y, points)
    slope = room / (high - low) if high > low else np.inf
    start, level = max(low, edge), _squashed(values[-1])
    level += min(GAP * room, slope * (start - edge)) if start > edge else 0
    new = {start: level, high: level + (slope * (high - start) if high > start else 0)}
    new.pop(edge, None)
    return np.append(points, list(new)), np.append(values, _unsquashed(np.array([*new.values()])))


def _line(x: np.ndarray, y: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Through the knots, and straight on beyond them."""
    right = np.searchsorted(x, at).clip(1, len(x) - 1)
    left = right - 1
    return y[left] + (at - x[left]) / (x[right] - x[left]) * (y[right] - y[left])


def _mirrored(x: np.ndarray, y: np.ndarray) -> Knots:
    return -x[::-1], -y[::-1]


def _squashed(value: Any) -> Any:
    return np.sign(value) * np.log1p(np.abs(value))


def _unsquashed(value: Any) -> Any:
    return np.sign(value) * np.expm1(np.abs(value))
