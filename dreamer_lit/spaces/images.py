"""Area resizing, and MiniGrid's cells as pixels."""

from functools import cache

import numpy as np
import torch

TILE = 8
# How many objects, colours and door states a MiniGrid cell can name.
MINIGRID_CLASSES = (11, 6, 3)
DIRECTIONS = 4


@cache
def _overlaps(source: int, target: int) -> torch.Tensor:
    """[target, source]: the share of each output pixel that each input pixel covers."""
    edges = np.linspace(0, source, target + 1)
    cells = np.arange(source)
    overlap = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
    return torch.from_numpy(overlap.clip(0) * target / source).float()


def resize_by_area(image: np.ndarray, size: int) -> np.ndarray:
    """[H, W, C] uint8 to [size, size, C] uint8."""
    height, width, channels = image.shape
    if height == width == size:
        return image
    # In torch, so that NumPy's own thread pool never wakes to compete with training.
    rows = _overlaps(height, size) @ torch.from_numpy(image.reshape(height, -1).astype(np.float32))
    planes = rows.view(size, width, channels).transpose(1, 2).reshape(-1, width)
    resized = (planes @ _overlaps(width, size).T).view(size, channels, size)
    return resized.round_().to(torch.uint8).transpose(1, 2).numpy()


@cache
def _tile(kind: int, colour: int, state: int, under_agent: bool, whole: bool) -> np.ndarray:
    from minigrid.core.constants import OBJECT_TO_IDX
    from minigrid.core.grid import Grid
    from minigrid.core.world_object import WorldObj

    is_agent = kind == OBJECT_TO_IDX["agent"]
    thing = None if is_agent else WorldObj.decode(kind, colour, state)
    if whole:
        return Grid.render_tile(thing, state if is_agent else None, False, TILE).astype(np.uint8)
    seen = kind != OBJECT_TO_IDX["unseen"]
    return Grid.render_tile(thing, 3 if under_agent else None, seen, TILE).astype(np.uint8)


def render_minigrid_view(view: np.ndarray, whole: bool = False) -> np.ndarray:
    """Coded cells [X, Y, 3] as MiniGrid draws them: the partial view, or the whole grid."""
    width, height, _ = view.shape
    agent = width // 2 * height + height - 1
    cells = view.reshape(-1, 3).tolist()
    tiles = np.array([_tile(*cell, index == agent, whole) for index, cell in enumerate(cells)])
    grid = tiles.reshape(width, height, TILE, TILE, 3)
    return grid.transpose(1, 2, 0, 3, 4).reshape(height * TILE, width * TILE, 3)
