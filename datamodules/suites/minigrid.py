"""MiniGrid's defaults, and a cache for its partial view, which is most of a step's cost."""

from functools import lru_cache
from itertools import islice, product
from typing import Any

import gymnasium
import numpy as np
from minigrid import wrappers
from minigrid.core.mission import MissionSpace
from minigrid.minigrid_env import MiniGridEnv

from dreamer_lit.spaces.fields import Layout

BAR = 0.6
TIME_LIMIT = 256
# MiniGrid pays less for a slow episode, but shows no clock: with a discount near 1, dawdling would
# look free. A low discount needs only short dreams, which leaves time for more of them.
DREAMER = {
    "model.behaviour.discount": 0.95,
    "model.behaviour.horizon": 5,
    "model.behaviour.starts": 176,
    # Most of its tasks need neither, and chain4 ends a little lower with them.
    "model.size.recall_rows": 0,
    "model.size.keep_plastic": False,
}
MAX_CACHED_VIEWS = 20_000
MAX_CACHED_LAYOUTS = 1024
# Resets: to check declared missions, to find a change in others, and to learn their words.
FEW_RESETS, RESETS_TO_FIND_A_CHANGE, RESETS_TO_LEARN_MISSIONS = 3, 25, 200
MAX_DECLARED_MISSIONS = 1000
UNCHANGING = ("wall", "lava", "floor")

_views: dict[tuple[Any, ...], np.ndarray] = {}


def _encoded(cells: list[Any]) -> bytes:
    return bytes([code for cell in cells for code in (cell.encode() if cell else (255,))])


@lru_cache(maxsize=MAX_CACHED_LAYOUTS)
def _poses_in(sight: tuple[Any, ...], layout: bytes) -> dict[tuple[Any, ...], np.ndarray]:
    """The views found so far in one layout, in any episode."""
    return {}


class CachedView:
    """Stands in for `gen_obs`. A view depends only on the cells in sight and what is carried."""

    def __init__(self, env: MiniGridEnv) -> None:
        self.env = env
        self._cells: list[Any] = []
        self._objects: list[Any] = []  # the cells that can change without moving, such as doors
        self._by_pose: dict[tuple[Any, ...], np.ndarray] = {}

    def __call__(self) -> dict[str, Any]:
        env = self.env
        if env.step_count == 0 or env.grid.grid != self._cells:
            self._cells = list(env.grid.grid)
            self._objects = [c for c in self._cells if c and c.type not in UNCHANGING]
            sight = (env.agent_view_size, env.see_through_walls, env.grid.width)
            self._by_pose = _poses_in(sight, _encoded(self._cells))
        states = [thing and thing.encode() for thing in (env.carrying, *self._objects)]
        pose = (*env.agent_pos, env.agent_dir, *states)
        view = self._by_pose.get(pose)
        if view is None:
            view = self._by_pose[pose] = self._view()
        return {"image": view.copy(), "direction": env.agent_dir, "mission": env.mission}

    def _view(self) -> np.ndarray:
        env, grid = self.env, self.env.grid
        left, top, right, bottom = map(int, env.get_view_exts())
        cells: list[Any] = [env.carrying]
        for y in range(max(top, 0), min(bottom, grid.height)):
            cells += grid.grid[
                y * grid.width + max(left, 0) : y * grid.width + min(right, grid.width)
            ]
        overhang = (
            min(left, 0),
            min(top, 0),
            max(right - grid.width, 0),
            max(bottom - grid.height, 0),
        )
        key = (env.agent_view_size, env.see_through_walls, env.agent_dir, overhang, _encoded(cells))
        if key not in _views:
            if len(_views) >= MAX_CACHED_VIEWS:
                _views.clear()
            _views[key] = MiniGridEnv.gen_obs(env)["image"]
        return _views[key]


def cell_layouts(env: gymnasium.Env) -> dict[tuple[int, ...], Layout] | None:
    """The shapes in which this environment shows MiniGrid's coded cells; None if it is no MiniGrid.

    MiniGrid declares them as if they were pixels, so the space alone cannot tell.
    """
    inner = env.unwrapped
    if not isinstance(inner, MiniGridEnv):
        return None
    whole, side = (inner.width, inner.height, 3), inner.agent_view_size
    while isinstance(env, gymnasium.Wrapper):  # the outermost wrapper that draws has the last word
        if isinstance(env, wrappers.RGBImgObsWrapper | wrappers.RGBImgPartialObsWrapper):
            return {}
        if isinstance(env, wrappers.FullyObsWrapper):
            return {whole: "whole_minigrid"}
        if isinstance(env, wrappers.ViewSizeWrapper):
            return {(env.agent_view_size, env.agent_view_size, 3): "minigrid"}
        env = env.env
    return {whole: "whole_minigrid", (side, side, 3): "minigrid"}


def missions(env: gymnasium.Env) -> tuple[str, ...]:
    """Those that a MiniGrid can give. If its space declares them, a few resets are enough."""
    if not isinstance(env.unwrapped, MiniGridEnv):
        return ()
    declared, found = _declared_missions(env.observation_space["mission"]), set()  # type: ignore[index]
    for resets in range(1, 1 + RESETS_TO_LEARN_MISSIONS):
        found.add(str(env.reset(seed=resets - 1)[0]["mission"]))
        if resets >= FEW_RESETS and found <= declared and (len(found) > 1 or found == declared):
            return tuple(sorted(declared))
        if resets == RESETS_TO_FIND_A_CHANGE and len(found) == 1:
            break
    return tuple(sorted(found))


def _declared_missions(space: Any) -> set[str]:
    if not isinstance(space, MissionSpace):
        return set()
    fillings = islice(product(*space.ordered_placeholders or ()), MAX_DECLARED_MISSIONS)
    return {space.mission_func(*filling) for filling in fillings}


def speed_up(env: gymnasium.Env) -> gymnasium.Env:
    """Cache the view of MiniGrid's own environments; a user's subclass may see differently."""
    inner = env.unwrapped
    if isinstance(inner, MiniGridEnv) and type(inner).__module__.startswith("minigrid."):
        inner.gen_obs = CachedView(inner)  # type: ignore[method-assign]
    return env
