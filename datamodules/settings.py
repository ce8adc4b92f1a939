"""The DataModule's settings, by the part that they configure."""

from dataclasses import dataclass, fields

from dreamer_lit.described import group
from dreamer_lit.errors import InputError, require_at_least, require_non_negative, require_positive

IMAGE_SIZES = (8, 16, 32, 64, 128, 256)


@group
@dataclass
class Collection:
    """How environments are stepped.

    Args:
        num_envs: Environments stepped side by side.
        steps_per_round: Environment steps in a round, rounded up to a multiple of num_envs.
        workers: Processes that step them; 0 keeps them in this one. Results do not depend on it.
        worker_timeout: Seconds after which a worker that has not answered counts as hung.
    """

    num_envs: int = 32
    steps_per_round: int = 4800
    workers: int = 0
    worker_timeout: float = 120.0

    def __post_init__(self) -> None:
        require_positive(**vars(self) | {"workers": None})
        require_non_negative(workers=self.workers)


@group
@dataclass
class Prefill:
    """The round that opens a phase, in which the explorer acts.

    Args:
        prefill_steps: Its environment steps. With 0, tasks need a dataset in their place.
        prefill_every_phase: If false, only the first phase has one.
        pretrain_updates: Updates after the first prefill.
        prefill_updates: Updates after each later prefill.
    """

    prefill_steps: int = 24_000
    prefill_every_phase: bool = True
    pretrain_updates: int = 200
    prefill_updates: int = 200

    def __post_init__(self) -> None:
        require_positive(pretrain_updates=self.pretrain_updates)
        require_positive(prefill_updates=self.prefill_updates)


@group
@dataclass
class Batches:
    """The shape of a training batch.

    Args:
        batch_size: Sequences in a batch.
        sequence_length: Rows in a sequence.
        burn_in: Rows before each sequence that Dreamer filters first, and learns nothing from.
            Without them a short sequence starts with no memory of how it got there.
        weighted: Give each sequence the weight that undoes the sampler's anchoring on rewards.
            Without it, the agent expects rewards too often.
        level_rewards: Bring each task's rewards to about 1, unless it has a `reward_scale`, and
            have Dreamer keep a range of returns for each task. It is on for Dreamer by default.
    """

    batch_size: int = 24
    sequence_length: int = 14
    burn_in: int = 14
    weighted: bool = True
    level_rewards: bool = False

    def __post_init__(self) -> None:
        require_positive(batch_size=self.batch_size)
        require_at_least(2, sequence_length=self.sequence_length)
        require_non_negative(burn_in=self.burn_in)


@group
@dataclass
class Images:
    """How pictures reach the agent.

    Args:
        image_size: Images are resized to this square.
        minigrid_pixels: Show MiniGrid's cells as pixels, not symbols.
    """

    image_size: int = 64
    minigrid_pixels: bool = False

    def __post_init__(self) -> None:
        if self.image_size not in IMAGE_SIZES:
            raise InputError(f"image_size must be one of {IMAGE_SIZES}, but is {self.image_size}.")


GROUPS = {"collection": Collection, "prefill": Prefill, "batches": Batches, "images": Images}
# No two groups share a name, so a setting can be given without its group.
GROUP_OF = {field.name: name for name, kind in GROUPS.items() for field in fields(kind)}


def full_name(key: str) -> str:
    """`data.num_envs` is short for `data.collection.num_envs`."""
    section, _, name = key.partition(".")
    return f"data.{GROUP_OF[name]}.{name}" if section == "data" and name in GROUP_OF else key
