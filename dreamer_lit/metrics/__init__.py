"""Scores and gauges, as torchmetrics."""

from dreamer_lit.metrics.gauge import GradingQuality

__all__ = ["GradingQuality"]
