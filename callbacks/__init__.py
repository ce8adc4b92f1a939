"""One behaviour a file. Any of them can be dropped or replaced."""

from dreamer_lit.callbacks.base import Consolidation, Exploration, HeadKeeper, RoundCallback
from dreamer_lit.callbacks.diagnoses.gauge import GradingGauge
from dreamer_lit.callbacks.diagnoses.prediction_map import PredictionMap
from dreamer_lit.callbacks.diagnoses.probe import Probe
from dreamer_lit.callbacks.loop.display import ProgressDisplay
from dreamer_lit.callbacks.loop.evaluation import Evaluation
from dreamer_lit.callbacks.loop.recorder import RunRecorder
from dreamer_lit.callbacks.loop.task_switch import FixedBudget, Offline, TaskSwitch, UntilCompetent
from dreamer_lit.callbacks.methods.cloning import RealCloning
from dreamer_lit.callbacks.methods.curiosity import Curiosity
from dreamer_lit.callbacks.methods.ewc import EWC
from dreamer_lit.callbacks.methods.freeze import Freeze
from dreamer_lit.callbacks.methods.frozen_heads import FrozenHeads
from dreamer_lit.callbacks.methods.generated.rehearsal import GeneratedRehearsal
from dreamer_lit.callbacks.methods.loss_term import LossTerm
from dreamer_lit.callbacks.methods.plan2explore import Plan2Explore
from dreamer_lit.callbacks.methods.rehearsal import BoundaryFreeRehearsal, DreamRehearsal, Rehearsal
from dreamer_lit.callbacks.methods.reset import Reset
from dreamer_lit.callbacks.methods.reviewer import Reviewer, ReviewReward
from dreamer_lit.callbacks.methods.synthetic_rehearsal import SyntheticRehearsal
from dreamer_lit.callbacks.methods.task_heads import HeadsByTask
from dreamer_lit.callbacks.methods.transfer import WorldModelTransfer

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
    "HeadKeeper",
    "HeadsByTask",
    "LossTerm",
    "Offline",
    "Plan2Explore",
    "PredictionMap",
    "Probe",
    "ProgressDisplay",
    "RealCloning",
    "Rehearsal",
    "Reset",
    "ReviewReward",
    "Reviewer",
    "RoundCallback",
    "RunRecorder",
    "SyntheticRehearsal",
    "TaskSwitch",
    "UntilCompetent",
    "WorldModelTransfer",
]
