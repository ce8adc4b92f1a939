"""Brings the usual forms of an action mask to one: `info["action_mask"]`."""

from typing import Any

import gymnasium
from dreamer_lit.datamodules.layers import layers
from gymnasium import spaces

from dreamer_lit.spaces.views import MASK_KEY


class MaskFromObservation(gymnasium.Wrapper):
    """PettingZoo's and RLlib's form."""

    source = "observation"

    def mask(self, observation: Any) -> Any:
        return observation[MASK_KEY]

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, **({"options": options} if options else {}))
        return self._with_mask(result, 2)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        return result if len(result) == 5 and result[2] else self._with_mask(result, 5)

    def _with_mask(self, result: Any, length: int) -> Any:
        if not (isinstance(result, tuple | list) and len(result) == length):
            return result  # `Decisions` refuses it by name
        return (*result[:-1], {MASK_KEY: self.mask(result[0])} | dict(result[-1]))


class MaskFromMethod(MaskFromObservation):
    """sb3-contrib's form."""

    source = "method"

    def mask(self, observation: Any) -> Any:
        return self.env.get_wrapper_attr("action_masks")()


def with_mask_in_info(env: gymnasium.Env) -> gymnasium.Env:
    if isinstance(env.action_space, spaces.Box) and env.action_space.dtype.kind == "f":
        return env
    if any(callable(getattr(layer, "action_masks", None)) for layer in layers(env)):
        return MaskFromMethod(env)
    stack = list(layers(env))
    # Outer wrappers may flatten or stack the observation, and its mask with it.
    for outer, layer in zip([None, *stack], stack, strict=False):
        seen = layer.observation_space
        if isinstance(seen, spaces.Dict) and MASK_KEY in seen.spaces and _is_its_own(layer):
            if outer is None:
                return MaskFromObservation(env)
            outer.env = MaskFromObservation(layer)  # type: ignore[attr-defined]
            break
    return env


def _is_its_own(layer: Any) -> bool:
    """Whether the mask has the shape that it was first given."""
    declared = (getattr(each.observation_space, "spaces", {}) for each in layers(layer))
    shapes = {parts[MASK_KEY].shape for parts in declared if MASK_KEY in parts}
    return len(shapes) == 1


def mask_source(env: gymnasium.Env) -> str:
    return next((x.source for x in layers(env) if isinstance(x, MaskFromObservation)), "info")
