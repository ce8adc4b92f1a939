"""One behaviour a file. Any of them can be dropped or replaced."""

from dreamer_lit.callbacks.base import Consolidation, Exploration, RoundCallback
from dreamer_lit.callbacks.cloning import RealCloning
from dreamer_lit.callbacks.curiosity import Curiosity
from dreamer_lit.callbacks.display import ProgressDisplay
from dreamer_lit.callbacks.evaluation import Evaluation
from dreamer_lit.callbacks.ewc import EWC
from dreamer_lit.callbacks.freeze import Freeze
from dreamer_lit.callbacks.frozen_heads import FrozenHeads
from dreamer_lit.callbacks.gauge import GradingGauge
from dreamer_lit.callbacks.generated_rehearsal import GeneratedRehearsal
from dreamer_lit.callbacks.loss_term import LossTerm
from dreamer_lit.callbacks.plan2explore import Plan2Explore
from dreamer_lit.callbacks.prediction_map import PredictionMap
from dreamer_lit.callbacks.probe import Probe
from dreamer_lit.callbacks.recorder import RunRecorder
from dreamer_lit.callbacks.rehearsal import BoundaryFreeRehearsal, DreamRehearsal, Rehearsal
from dreamer_lit.callbacks.reviewer import Reviewer, ReviewReward
from dreamer_lit.callbacks.synthetic_rehearsal import SyntheticRehearsal
from dreamer_lit.callbacks.task_switch import FixedBudget, TaskSwitch, UntilCompetent
from dreamer_lit.callbacks.transfer import WorldModelTransfer

__all__ = [
    "EWC",
    "BoundaryFreeRehearsal",
    "Consolidation",
    "Curiosity",
    "DreamRehearsal",
    "Evaluation",
    "Exploration",
    "FixedBudget",
    "Freeze",
    "FrozenHeads",
    "GeneratedRehearsal",
    "GradingGauge",
    "LossTerm",
    "Plan2Explore",
    "PredictionMap",
    "Probe",
    "ProgressDisplay",
    "RealCloning",
    "Rehearsal",
    "ReviewReward",
    "Reviewer",
    "RoundCallback",
    "RunRecorder",
    "SyntheticRehearsal",
    "TaskSwitch",
    "UntilCompetent",
    "WorldModelTransfer",
]
