"""How a round's updates are placed among its environment steps."""

from abc import ABC, abstractmethod
from itertools import pairwise

from dreamer_lit.batch import Stage
from dreamer_lit.described import Described
from dreamer_lit.errors import require_non_negative, require_positive

Plan = list[tuple[int, Stage]]
"""For each update: how often to step all environments before it, and what it trains."""


class UpdatePattern(Described, ABC):
    """How many updates a round has, and where."""

    @abstractmethod
    def plan(self, ticks: int, num_envs: int) -> Plan:
        """Spread updates over `ticks` steps of each of `num_envs` environments."""


class Interleaved(UpdatePattern):
    """One update of the whole agent for every `steps_per_update` environment steps."""

    def __init__(self, steps_per_update: float = 16.0) -> None:
        require_positive(steps_per_update=steps_per_update)
        self.steps_per_update = steps_per_update

    def plan(self, ticks: int, num_envs: int) -> Plan:
        updates = max(1, round(ticks * num_envs / self.steps_per_update))
        due = [-(-ticks * update // updates) for update in range(updates + 1)]
        return [(after - before, "both") for before, after in pairwise(due)]


class CollectThenUpdate(UpdatePattern):
    """ARROW's pattern: all of a round's steps, then world-model, then actor-critic updates.

    An agent without that split, such as SAC, takes a full update for each.
    """

    def __init__(self, world_updates: int = 1000, behaviour_updates: int = 800) -> None:
        require_positive(world_updates=world_updates)
        require_non_negative(behaviour_updates=behaviour_updates)
        self.world_updates, self.behaviour_updates = world_updates, behaviour_updates

    def plan(self, ticks: int, num_envs: int) -> Plan:
        plan: Plan = [(ticks, "world")]
        plan += [(0, "world")] * (self.world_updates - 1)
        plan += [(0, "behaviour")] * self.behaviour_updates
        return plan
