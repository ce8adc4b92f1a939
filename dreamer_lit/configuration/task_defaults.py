"""Dreamer's settings that follow from a chain's spaces or suite. Any other setting replaces them.

The classes' own defaults suit images and sparse grids.
"""

from contextlib import closing
from typing import Any

from dreamer_lit.datamodules.environments import Environment
from dreamer_lit.datamodules.suites import minigrid
from dreamer_lit.datamodules.tasks import Task
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter

FEW_INPUTS, MANY_INPUTS = 16, 512  # vector elements and one-hot values

# Any observation without an image. With its reward seldom out of reach, a task gains more from a
# model and critic that are precise than from ones that move fast.
STATES = {
    "model.size.deter": 128,
    "model.size.hidden": 128,
    "model.world.learning_rate": 2e-3,
    "model.world.adam_betas": [0.9, 0.99],
    "model.behaviour.replay_critic": 0.6,
    "data.batch_size": 16,
    "data.sequence_length": 16,
    "data.burn_in": 8,
}
# Few numbers and discrete actions.
NARROW = {"model.size.deter": 64, "model.size.hidden": 64}
# Only symbols. Their odds are all there is to learn, and large steps make those wander.
TABULAR = {"model.world.learning_rate": 1e-3, "model.behaviour.learning_rate": 5e-4}
# Real-valued states never repeat, so a long prefill explores no better than a new actor.
VECTORS = {
    "model.behaviour.entropy": 1e-3,
    "model.behaviour.horizon": 12,
    "data.prefill_steps": 2400,
    "data.pretrain_updates": 100,
    "data.prefill_updates": 100,
    "data.num_envs": 8,
    "data.steps_per_round": 4000,
    "evaluation.episodes": 10,
}
# A gradient through the dream needs fewer and shorter dreams.
CONTINUOUS = {
    "model.size.latents": 16,
    "model.behaviour.learning_rate": 1e-3,
    "model.behaviour.entropy": 1e-3,
    "model.behaviour.horizon": 8,
    "model.behaviour.starts": 64,
    "data.pattern.steps_per_update": 8,
}
WIDE: dict[str, Any] = {}
SUITES = {"minigrid": minigrid.BEHAVIOUR, "dmc": {"discount": 0.98}}


def suite_settings(tasks: list[Task]) -> dict[str, Any]:
    """What a suite carries, if the whole chain comes from it."""
    suite, *others = {task.suite for task in tasks}
    carried = {} if others else SUITES.get(suite, {})
    return {f"model.behaviour.{name}": value for name, value in carried.items()}


def space_settings(tasks: list[Task]) -> dict[str, Any]:
    if any(task.suite == "minigrid" for task in tasks):
        return {}
    with closing(Environment(tasks[0])) as environment:
        return _for_spaces(environment.observations, environment.actions)


def _for_spaces(observations: ObservationAdapter, actions: ActionAdapter) -> dict[str, Any]:
    continuous = {} if actions.discrete else CONTINUOUS
    if observations.width("image"):
        return {key: value for key, value in continuous.items() if key.startswith("model.")}
    inputs = observations.width("vector") + sum(observations.classes)
    narrow = NARROW if inputs <= FEW_INPUTS and actions.discrete else {}
    if observations.width("vector"):
        return STATES | narrow | VECTORS | continuous
    return STATES | narrow | (WIDE if inputs > MANY_INPUTS else TABULAR) | continuous
