"""Each agent's settings that follow from a chain's spaces or suite. Any given one replaces them.

Dreamer's classes' own defaults suit images and sparse grids.
"""

from collections.abc import Callable
from typing import Any

from dreamer_lit.datamodules.settings import full_name
from dreamer_lit.datamodules.suites import minigrid
from dreamer_lit.datamodules.tasks import Task

from dreamer_lit.spaces import ActionAdapter, ChainSpaces, ObservationAdapter
from dreamer_lit.spaces.views import LABEL, MASK, SPACE

FEW_INPUTS, MANY_INPUTS = 16, 512  # vector elements and one-hot values
UNKNOWN_EPISODE = 500  # decisions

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
    "model.behaviour.least_spread": 0.1,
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
SUITES: dict[str, dict[str, Any]] = {
    "minigrid": minigrid.DREAMER,
    # It pays from 0 to 1, however little of that an untrained agent finds.
    "dmc": {"model.behaviour.discount": 0.98, "data.level_rewards": False},
}


# The agents that learn from single steps. Their gauge is off until it is asked for.
STEPS = {"data.batch_size": 128, "data.burn_in": 0, "gauge": None}
TDMPC = STEPS | {
    "model.learner.hidden": 128,
    "model.learner.learning_rate": 1e-3,
    "model.learner.target_rate": 0.02,
    "model.planner.samples": 47,
    "model.planner.policy_samples": 1,
    "model.planner.iterations": 1,
    "model.planner.elites": 6,
    "model.planner.temperature": 1.0,
    "model.planner.min_std": 0.2,
    "data.batch_size": 86,
    "data.sequence_length": 4,
    "data.sampler.recent_share": 0.4,
    "data.num_envs": 4,
    "data.prefill_steps": 2400,
    "data.pretrain_updates": 500,
    "data.prefill_updates": 500,
    "data.pattern.steps_per_update": 2,
    "data.steps_per_round": 8000,
    "evaluation.episodes": 10,
}
# These suites have no chance, so whatever surprises the model can be learned. Most rows pay.
SIMULATED = {"model.learner.curiosity": 1.0, "data.sampler.anchored_share": 0.0}
FAMILIES: dict[str | None, dict[str, Any]] = {
    "original_tdmpc": STEPS | {"data.sequence_length": 3},
    "sac": STEPS | {"data.sequence_length": 2, "data.pattern.steps_per_update": 4},
}


def task_defaults(
    family: str | None,
    tasks: list[Task],
    spaces: Callable[[], ChainSpaces] | None,
    num_envs: int,
    sequence_length: int,
) -> dict[str, Any]:
    """By flag name. `spaces` may build simulators; without it, sizes and rates are left alone."""
    settings = FAMILIES.get(family, {})
    if family == "dreamer":
        suite, *others = {task.suite for task in tasks}
        if spaces and "minigrid" not in (suite, *others):
            settings = _for_spaces((found := spaces()).observations, found.actions)
        carried = {} if others else SUITES.get(suite, {})
        settings = settings | {"data.level_rewards": True} | carried
    if family == "tdmpc":
        settings = TDMPC | {"model.learner.discount": _discount(tasks)}
        settings |= SIMULATED if all(task.is_fully_observed for task in tasks) else {}
    if "data.prefill_steps" in settings:  # each environment needs a whole sequence
        fewest = num_envs * max(sequence_length, settings["data.sequence_length"])
        settings["data.prefill_steps"] = max(settings["data.prefill_steps"], fewest)
    return {full_name(key): value for key, value in settings.items()}


def _discount(tasks: list[Task]) -> float:
    """It looks a tenth of the longest episode ahead, and from 20 to 100 decisions."""
    longest = max(task.most_decisions or UNKNOWN_EPISODE for task in tasks)
    return round(1 - 1 / min(100, max(20, longest / 10)), 3)


def _for_spaces(observations: ObservationAdapter, actions: ActionAdapter) -> dict[str, Any]:
    continuous = {} if actions.discrete else CONTINUOUS
    if observations.width("image"):
        return {key: value for key, value in continuous.items() if key.startswith("model.")}
    added = (SPACE, LABEL, MASK)
    own = [x for x in observations.fields if x.path not in added and x.layout != "words"]
    inputs = sum(sum(field.classes) or field.width for field in own)
    narrow = NARROW if inputs <= FEW_INPUTS and actions.discrete else {}
    if observations.width("vector"):
        return STATES | narrow | VECTORS | continuous
    return STATES | narrow | (BOARDS if inputs > MANY_INPUTS else TABULAR) | continuous
