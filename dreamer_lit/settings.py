"""The settings that the agents take, under names that do not depend on where they are defined."""

from dreamer_lit.dreamer.settings import BehaviourSettings, WorldSettings
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.sac.target_entropy import EntropySchedule
from dreamer_lit.tdmpc.settings import LearnerSettings, PlannerSettings

__all__ = [
    "Architecture",
    "BehaviourSettings",
    "EntropySchedule",
    "LearnerSettings",
    "PlannerSettings",
    "WorldSettings",
]
