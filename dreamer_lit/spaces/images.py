"""Area resizing, and MiniGrid's partial view as pixels."""

from functools import cache

import numpy as np

TILE = 8
# How many objects, colours and door states a MiniGrid cell can name.
MINIGRID_CLASSES = (11, 6, 3)


@cache
def _overlaps(source: int, target: int) -> np.ndarray:
    """[target, source]: the share of each output pixel that each input pixel covers."""
    edges = np.linspace(0, source, target + 1)
    cells = np.arange(source)
    overlap = np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells)
    return (overlap.clip(0) * target / source).astype(np.float32)


def resize_by_area(image: np.ndarray, size: int) -> np.ndarray:
    """[H, W, C] uint8 to [size, size, C] uint8."""
    height, width, channels = image.shape
    if height == width == size:
        return image
    rows = _overlaps(height, size) @ image.reshape(height, -1).astype(np.float32)
    resized = _overlaps(width, size) @ rows.reshape(size, width, channels)
    return np.rint(resized).astype(np.uint8)


@cache
def _tile_table() -> np.ndarray:
    """[2, object, colour, state, TILE, TILE, 3]; the first axis is 1 under the agent."""
    from minigrid.core.constants import OBJECT_TO_IDX
    from minigrid.core.grid import Grid
    from minigrid.core.world_object import WorldObj

    table = np.zeros((2, *MINIGRID_CLASSES, TILE, TILE, 3), np.uint8)
    for under_agent, kind, colour, state in np.ndindex(*table.shape[:4]):
        if kind != OBJECT_TO_IDX["agent"]:
            table[under_agent, kind, colour, state] = Grid.render_tile(
                WorldObj.decode(kind, colour, state),
                agent_dir=3 if under_agent else None,
                highlight=kind != OBJECT_TO_IDX["unseen"],
                tile_size=TILE,
            )
    return table


def render_minigrid_view(view: np.ndarray) -> np.ndarray:
    """A symbolic view [X, Y, 3] as the pixels that MiniGrid's own partial-view wrapper draws."""
    width, height, _ = view.shape
    under_agent = np.zeros((width, height), int)
    under_agent[width // 2, -1] = 1
    tiles = _tile_table()[under_agent, view[..., 0], view[..., 1], view[..., 2]]
    return tiles.transpose(1, 2, 0, 3, 4).reshape(height * TILE, width * TILE, 3)
