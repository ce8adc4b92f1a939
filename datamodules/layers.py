"""An environment as a stack of wrappers: what is taken out of it, and what is known about it."""

from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium import wrappers
from minigrid.wrappers import ActionBonus, PositionBonus

_STATELESS_PACKAGES = ("gymnasium", "minigrid", "ale_py", "dreamer_lit")
# These keep counts, or call a function that may.
_STATEFUL = (
    ActionBonus,
    PositionBonus,
    wrappers.NormalizeObservation,
    wrappers.TransformAction,
    wrappers.TransformObservation,
    wrappers.TransformReward,
)


def layers(env: gymnasium.Env) -> Iterator[gymnasium.Env]:
    """From the outermost wrapper to the environment itself."""
    yield env
    while isinstance(env, gymnasium.Wrapper):
        yield (env := env.env)


def without_normalisers(env: gymnasium.Env, rewards_only: bool = False) -> gymnasium.Env:
    """Running statistics differ between instances and over time, and would hide the task's own
    rewards. A wrapper that transforms their output, as clipping does, goes with them.
    """
    kept, *outer = reversed(list(layers(env)))
    for name, held in vars(kept).items():  # an adapter may hold the real environment
        if isinstance(held, gymnasium.Wrapper) and held.unwrapped is not kept:
            vars(kept)[name] = without_normalisers(held, rewards_only)
    lost_rewards = lost_observations = False
    for layer in outer:
        assert isinstance(layer, gymnasium.Wrapper)
        is_clip = type(layer) is wrappers.TransformObservation and (
            layer.observation_space.shape == kept.observation_space.shape
        )
        if isinstance(layer, wrappers.NormalizeReward):
            lost_rewards = True
        elif isinstance(layer, wrappers.NormalizeObservation) and not rewards_only:
            lost_observations = True
        elif not (lost_rewards and isinstance(layer, gymnasium.RewardWrapper)) and not (
            lost_observations and is_clip
        ):
            layer.env, kept = kept, layer
    return kept


def declare_clipped_range(env: gymnasium.Env) -> None:
    """`ClipAction` declares open bounds, though only those beneath it make a difference."""
    for layer in reversed(list(layers(env))):
        if isinstance(layer, wrappers.ClipAction):
            layer.action_space = layer.env.action_space


def tell_run_steps(env: gymnasium.Env, steps: int) -> bool:
    """Call each layer's `set_run_steps`. Returns whether any has one."""
    following: Any = [layer for layer in layers(env) if hasattr(type(layer), "set_run_steps")]
    for layer in following:
        layer.set_run_steps(steps)
    return bool(following)


def is_known_to_be_stateless(env: gymnasium.Env) -> bool:
    """Whether it is built only from classes whose episodes follow from a seed and actions."""
    return all(
        type(layer).__module__.partition(".")[0] in _STATELESS_PACKAGES
        and type(layer) not in _STATEFUL
        and not vars(layer).keys() & {"reset", "step"}
        for layer in layers(env)
    )
