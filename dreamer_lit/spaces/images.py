"""Area resizing, and MiniGrid's cells as pixels."""

from functools import cache

import numpy as np
import torch

TILE = 8
# How many objects, colours and door states a MiniGrid cell can name.
MINIGRID_CLASSES = (11, 6, 3)
DIRECTIONS = 4


@cache
def _overlaps(source: int, target: int) -> np.ndarray:
    """[target, source]: the share of each output pixel that each input pixel covers."""
    edges = np.linspace(0, source, target + 1)
    cells = np.arange(source)
    overlap = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
    return (overlap.clip(0) * target / source).astype(np.float32)


def resize_by_area(image: np.ndarray, size: int) -> np.ndarray:
    """[H, W, C] uint8 to [size, size, C] uint8."""
    if image.shape[:2] == (size, size):
        return image
    # In torch, so that NumPy's own thread pool never wakes to compete with training.
    return area_means(torch.from_numpy(image.astype(np.float32)), size).numpy()


def area_means(image: torch.Tensor, size: int) -> torch.Tensor:
    height, width, channels = image.shape
    down, across = (torch.from_numpy(_overlaps(side, size)) for side in (height, width))
    rows = down @ image.reshape(height, -1)
    planes = rows.view(size, width, channels).transpose(1, 2).reshape(-1, width)
    return (planes @ across.T).view(size, channels, size).round().to(torch.uint8).transpose(1, 2)


@cache
def tile(kind: int, colour: int, state: int, under_agent: bool, whole: bool) -> np.ndarray:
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
    tiles = np.array([tile(*cell, index == agent, whole) for index, cell in enumerate(cells)])
    grid = tiles.reshape(width, height, TILE, TILE, 3)
    return grid.transpose(1, 2, 0, 3, 4).reshape(height * TILE, width * TILE, 3)
