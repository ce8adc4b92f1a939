"""A view's translations again, in operations that torch.export can trace. They check nothing."""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dreamer_lit.batch import Frames
from dreamer_lit.spaces.actions import ActionAdapter
from dreamer_lit.spaces.fields import Field
from dreamer_lit.spaces.images import DIRECTIONS, MINIGRID_CLASSES, TILE, area_means, tile
from dreamer_lit.spaces.views import View


class TorchView:
    def __init__(self, view: View) -> None:
        self.view, self.places = view, torch.tensor(view.places.tolist())
        self.mask_places = self.places[view.own.actions.mask_places]
        self.own = [source for source in view.sources if isinstance(source, Field)]
        drawn = (field for field in self.own if field.kind == "image" and field.shows_cells)
        self.tiles = {field: _tiles(field.layout == "whole_minigrid") for field in drawn}

    def example(self) -> Any:
        """An observation of zeros: the leaves that the agent reads, nested as the task has them."""
        return _nested({field.path: _zeros(field) for field in self.own})

    def frames(self, observation: Any, mask: Tensor | None) -> Frames:
        """One frame. `mask` is flat, with an entry for each of the task's discrete choices."""
        view, found = self.view, dict[str, list[Tensor]]()
        for field, source in zip(view.observations.fields, view.sources, strict=False):
            is_own = isinstance(source, Field)
            value = self._read(source, observation) if is_own else torch.tensor(source)  # type: ignore[arg-type]
            found.setdefault(field.kind, []).append(value)
        if view.observations.has_mask:
            allowed = torch.tensor(view.allowed()).long()
            if mask is not None:
                allowed = allowed.index_copy(0, self.mask_places, mask.long())
            found.setdefault("symbols", []).append(allowed)
        types = {"image": torch.uint8, "symbols": torch.long, "vector": torch.float32}
        return {
            kind: torch.cat([part.to(types[kind]) for part in found[kind]], -1)[None]
            for kind in sorted(found)
        }

    def _read(self, field: Field, value: Any) -> Tensor:
        for key in field.path:
            value = value[key]
        if field.kind == "vector":
            return value.flatten()
        if field.kind == "symbols":
            return value.flatten().long() - torch.tensor(field.low)
        if field.shows_cells:
            value = _draw(self.tiles[field], value.long())
        elif field.layout != "plain":
            value = value[..., None] if field.layout == "grey" else value.permute(1, 2, 0)
        side = self.view.observations.image_size
        return value if value.shape[:2] == (side, side) else area_means(value.float(), side)

    def to_env(self, action: Tensor) -> Any:
        return _to_env(self.view.own.actions, action[self.places])


def _to_env(space: ActionAdapter, action: Tensor) -> Any:
    if space.parts:
        pairs = zip(space.parts, space.part_places, strict=True)
        return space.nest(_to_env(part, action[places]) for part, places in pairs)
    low, high = (torch.tensor(np.array(bound)) for bound in (space.low, space.high))
    if space.discrete:
        value = low + torch.stack([action[place].argmax() for place in space.components])
    else:
        (start, end), share = (
            map(torch.tensor, space.bounds),
            (action.double().clamp(-1, 1) + 1) / 2,
        )
        value = (start * (1 - share) + end * share).clamp(low, high)
    return value.to(getattr(torch, space.dtype)).reshape(space.shape)


def _zeros(field: Field) -> Tensor:
    if field.kind == "symbols":
        return torch.tensor(field.low).reshape(field.shape)
    return torch.zeros(field.shape, dtype=torch.uint8 if field.kind == "image" else torch.float32)


def _nested(leaves: dict[tuple[Any, ...], Tensor]) -> Any:
    if () in leaves:
        return leaves[()]
    keys = list(dict.fromkeys(path[0] for path in leaves))
    inner = {k: _nested({p[1:]: x for p, x in leaves.items() if p[0] == k}) for k in keys}
    return tuple(inner.values()) if keys == list(range(len(keys))) else inner


def _tiles(whole: bool) -> Tensor:
    """[kind, colour, state, under the agent, TILE, TILE, 3]."""
    counts = (*MINIGRID_CLASSES[:2], DIRECTIONS, 2)
    codes = product(*map(range, counts))
    drawn = [tile(kind, colour, state, bool(under), whole) for kind, colour, state, under in codes]
    return torch.from_numpy(np.stack(drawn)).unflatten(0, counts)


def _draw(tiles: Tensor, cells: Tensor) -> Tensor:
    width, height, _ = cells.shape
    under = torch.arange(width * height).view(width, height) == width // 2 * height + height - 1
    grid = tiles[(*cells.unbind(-1), under.long())]
    return grid.permute(1, 2, 0, 3, 4).reshape(height * TILE, width * TILE, 3)
