"""Averages over seeds, with seeded bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 4000


class Estimate(NamedTuple):
    value: float
    low: float | None  # the 95% interval; one seed has none
    high: float | None
    seeds: int


def _estimate(table: np.ndarray, statistic: Callable[..., Any]) -> Estimate:
    """Resamples the seeds, which are the rows, and pools each sample's values."""

    def pooled(rows: np.ndarray, axis: int = -1) -> Any:
        return statistic(table[rows].reshape(*rows.shape[:-1], -1), axis=-1)

    rows = np.arange(len(table))
    if len(table) < 2:
        return Estimate(float(pooled(rows)), None, None, 1)
    interval = stats.bootstrap(
        (rows,), pooled, n_resamples=RESAMPLES, method="percentile", rng=np.random.default_rng(0)
    ).confidence_interval
    return Estimate(float(pooled(rows)), float(interval.low), float(interval.high), len(table))


def mean(by_seed: Sequence[Any]) -> Estimate:
    """From one value, or one row of values, for each seed."""
    return _estimate(np.array(by_seed, float).reshape(len(by_seed), -1), np.mean)


def interquartile_mean(by_seed: Sequence[Any]) -> Estimate:
    table = np.array(by_seed, float).reshape(len(by_seed), -1)
    return _estimate(table, lambda values, axis: stats.trim_mean(values, 0.25, axis))
