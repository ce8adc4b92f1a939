"""Dreamer's settings that follow from a chain's spaces or suite. Any other setting replaces them.

The classes' own defaults suit images and sparse grids.
"""

from typing import Any

from dreamer_lit.datamodules.settings import Collection, Images
from dreamer_lit.datamodules.simulators import Simulators
from dreamer_lit.datamodules.suites import minigrid
from dreamer_lit.datamodules.tasks import Task
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter
from dreamer_lit.spaces.views import MASK, SPACE

FEW_INPUTS, MANY_INPUTS = 16, 512  # vector elements and one-hot values

# Any observation without an image.
STATES = {
    "model.size.deter": 128,
    "model.size.hidden": 128,
    "model.world.learning_rate": 2e-3,
    "model.world.adam_betas": [0.9, 0.99],
    "data.batch_size": 16,
    "data.sequence_length": 16,
    "data.burn_in": 8,
}
# Few numbers and discrete actions.
NARROW = {"model.size.deter": 64, "model.size.hidden": 64}
# Only a few symbols. The actor must not settle before the model has learned the odds.
TABULAR = {"model.behaviour.learning_rate": 5e-4}
# Many symbols, such as a game's board. The model needs more room, and more varied batches.
BOARDS = {
    "model.size.hidden": 192,
    "model.size.latents": 16,
    "model.world.learning_rate": 3e-3,
    "model.behaviour.entropy": 1e-2,
    "model.behaviour.horizon": 8,
    "model.behaviour.replay_critic": 0.6,
    "data.batch_size": 32,
    "data.sequence_length": 12,
    "data.burn_in": 4,
    "data.pattern.steps_per_update": 20,
    "data.steps_per_round": 8000,
}
# Real-valued states never repeat, so a long prefill explores no better than a new actor.
VECTORS = {
    "model.behaviour.entropy": 1e-3,
    "model.behaviour.horizon": 12,
    "model.behaviour.replay_critic": 0.6,
    "data.burn_in": 0,
    "data.prefill_steps": 2400,
    "data.pretrain_updates": 100,
    "data.prefill_updates": 100,
    "data.num_envs": 8,
    "data.pattern.steps_per_update": 8,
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
SUITES = {"minigrid": minigrid.BEHAVIOUR, "dmc": {"discount": 0.98}}


def suite_settings(tasks: list[Task]) -> dict[str, Any]:
    """What a suite carries, if the whole chain comes from it."""
    suite, *others = {task.suite for task in tasks}
    carried = {} if others else SUITES.get(suite, {})
    return {f"model.behaviour.{name}": value for name, value in carried.items()}


def space_settings(tasks: list[Task], data: dict[str, Any]) -> dict[str, Any]:
    """`data` has the DataModule's settings, as far as they are known without these."""
    if any(task.suite == "minigrid" for task in tasks):
        return {}
    collection = Collection(**data["collection"])
    spaces = Simulators(tasks, Images(**data["images"]), collection, False).declared_spaces()
    settings = _for_spaces(spaces.observations, spaces.actions)
    if "data.prefill_steps" in settings:  # each environment needs a whole sequence
        length = max(data["batches"]["sequence_length"], settings["data.sequence_length"])
        settings["data.prefill_steps"] = max(
            settings["data.prefill_steps"], collection.num_envs * length
        )
    return settings


def _for_spaces(observations: ObservationAdapter, actions: ActionAdapter) -> dict[str, Any]:
    continuous = {} if actions.discrete else CONTINUOUS
    if observations.width("image"):
        return {key: value for key, value in continuous.items() if key.startswith("model.")}
    own = [field for field in observations.fields if field.path not in (SPACE, MASK)]
    inputs = sum(sum(field.classes) or field.width for field in own)
    narrow = NARROW if inputs <= FEW_INPUTS and actions.discrete else {}
    if observations.width("vector"):
        return STATES | narrow | VECTORS | continuous
    return STATES | narrow | (BOARDS if inputs > MANY_INPUTS else TABULAR) | continuous
