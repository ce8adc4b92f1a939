"""Scores and gauges, as torchmetrics."""

from dreamer_lit.metrics.continual import (
    AverageAccuracy,
    Forgetting,
    ForwardTransfer,
    MaxForgetting,
    MinAccuracy,
    Recovery,
    SampleEfficiency,
    WorstCaseAccuracy,
    ZeroShot,
)
from dreamer_lit.metrics.gauge import GradingQuality
from dreamer_lit.metrics.probes import Discrimination

__all__ = [
    "AverageAccuracy",
    "Discrimination",
    "Forgetting",
    "ForwardTransfer",
    "GradingQuality",
    "MaxForgetting",
    "MinAccuracy",
    "Recovery",
    "SampleEfficiency",
    "WorstCaseAccuracy",
    "ZeroShot",
]
