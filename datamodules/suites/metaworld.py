"""Meta-World's tasks as Continual World plays them: the goal shown, and a new layout each time."""

import os
from functools import cache
from typing import Any

import gymnasium
import numpy as np
from dreamer_lit.datamodules.suites.extras import import_extra
from gymnasium.envs.registration import EnvSpec

PREFIX = "MetaWorld/"
EPISODE_STEPS, ACTION_REPEAT, VIDEO_SIDE = 200, 2, 240
WELD = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 5.0)  # of the hand to its target


class Manipulation(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 40}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None) -> None:
        self.env = _arm(task)()
        self.env._partially_observable = self.env._freeze_rand_vec = False
        self.env._set_task_called = self.env.seeded_rand_vec = True
        del self.env.sawyer_observation_space  # it is cached, and would clip the goal to 0
        self._renderer: Any = None
        self.render_mode, self.action_space = render_mode, self.env.action_space
        shape = self.env.observation_space.shape
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, shape, np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        if seed is not None:
            self.env.seed(seed)  # its `reset` ignores one
        return self.env.reset()[0].astype(np.float32), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        observation, reward, _, truncated, info = self.env.step(action)
        return observation.astype(np.float32), float(reward), False, truncated, info

    def render(self) -> Any:
        if os.environ["MUJOCO_GL"] == "disable":
            raise RuntimeError("MuJoCo renders only if you set MUJOCO_GL")
        if self._renderer is None:
            kind = import_extra("mujoco", "metaworld").Renderer
            self._renderer = kind(self.env.model, VIDEO_SIDE, VIDEO_SIDE)
        self._renderer.update_scene(self.env.data, "corner2")
        return self._renderer.render()[::-1]  # this camera is upside down

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
        self.env.close()


def _classes() -> dict[str, type]:
    os.environ.setdefault("MUJOCO_GL", "disable")  # states need no renderer
    return import_extra("metaworld.env_dict", "metaworld").ALL_V3_ENVIRONMENTS


@cache
def _arm(task: str) -> type:
    kind = _classes()[task]
    methods = {"reset_mocap_welds": _reset_welds, "touching_object": _is_held}
    return type(kind.__name__, (kind,), methods)


def _reset_welds(arm: Any) -> None:
    """Only metaworld 3.0 installs beside a current dm-control, whose MuJoCo has longer welds."""
    is_weld = arm.model.eq_type == import_extra("mujoco", "metaworld").mjtEq.mjEQ_WELD
    arm.model.eq_data[is_weld, : len(WELD)] = WELD


def _is_held(arm: Any, geom: int) -> bool:
    """Whether both pads press on it. The makers' loop over the contacts is 40% of a step."""
    contacts, force = arm.data.contact, arm.data.efc_force
    touches = (contacts.geom == geom).any(1)
    pads = (arm.data.geom(f"{side}pad_geom").id for side in ("left", "right"))
    return all(
        force[contacts.efc_address[touches & (contacts.geom == pad).any(1)]].sum() > 0
        for pad in pads
    )


def register() -> None:
    for task in _classes():
        if PREFIX + task not in gymnasium.registry:
            entry, limit = f"{__name__}:Manipulation", EPISODE_STEPS
            gymnasium.register(PREFIX + task, entry, max_episode_steps=limit, kwargs={"task": task})


def is_task(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith(f"{__name__}:")
