"""Scores and gauges, as torchmetrics."""

from dreamer_lit.metrics.gauge import GradingQuality
from dreamer_lit.metrics.probes import Discrimination

__all__ = ["Discrimination", "GradingQuality"]
