"""Continual-learning scores and intervals on tables worked by hand."""

import pytest
import torch
from pytest import approx

from dreamer_lit import metrics
from dreamer_lit.metrics import intervals, probes
from dreamer_lit.metrics.continual import normalise

AFTER_PHASES = [(0, 0, [0.9, 0, 0]), (1, 1, [0.6, 0.8, 0]), (2, 2, [0.3, 0.6, 0.7])]
WITH_DIPS = [
    (0, 0, [0.4, 0.0, 0.1]),
    (0, 0, [0.8, 0.2, 0.1]),
    (1, 1, [0.1, 0.5, 0.0]),
    (1, 1, [0.6, 1.0, 0.4]),
    (2, 2, [0.5, 0.3, 0.3]),
    (2, 2, [0.6, 0.6, 0.9]),
]
TWO_CYCLES = [(0, 0, [0.8, 0]), (1, 1, [0.2, 0.5]), (2, 0, [1.0, 0.1]), (3, 1, [0.7, 1.0])]


def score(metric, table):
    for phase, task, scores in table:
        metric.update(torch.tensor(scores), phase, task)
    return metric.compute().item()


@pytest.mark.parametrize(
    ("metric", "table", "expected"),
    [
        (metrics.Forgetting(), AFTER_PHASES[:1], float("nan")),
        (metrics.Forgetting(), AFTER_PHASES[:2], 0.3),
        (metrics.Forgetting(), AFTER_PHASES, 0.4),
        (metrics.Forgetting("all"), AFTER_PHASES, 0.8 / 3),
        (metrics.AverageAccuracy(), WITH_DIPS, 0.7),
        (metrics.AverageAccuracy(), WITH_DIPS[:4], 0.8),
        (metrics.MinAccuracy(), WITH_DIPS, (0.1 + 0.3) / 2),
        (metrics.MinAccuracy(), WITH_DIPS[:2], float("nan")),
        (metrics.WorstCaseAccuracy(), WITH_DIPS, 0.9 / 3 + 2 / 3 * 0.2),
        (metrics.ForwardTransfer(torch.tensor([0.6, 0.5, 0.8])), WITH_DIPS, (0 + 0.5 - 0.25) / 3),
        (  # the areas are 0.6, 0.75 and 0.6
            metrics.ForwardTransfer(torch.tensor([1.0, 0.5, 0.8]), of_success=True),
            WITH_DIPS,
            (0.5 - 1) / 2,
        ),
        (metrics.ZeroShot(), WITH_DIPS, (0.2 + 0.4) / 2),
        (metrics.MaxForgetting(), TWO_CYCLES, (0.6 + 0.4) / 2),
        (metrics.Recovery(), TWO_CYCLES, (1.25 + 2) / 2),
        (metrics.AverageAccuracy(), TWO_CYCLES, 0.85),
        (metrics.Recovery(), AFTER_PHASES, float("nan")),
    ],
)
def test_scores(metric, table, expected):
    assert score(metric, table) == approx(expected, nan_ok=True)


def test_sample_efficiency_and_normalisation():
    steps, curve = torch.tensor([10, 20, 30]), torch.tensor([0.5, 1.75, 1.0])
    assert metrics.SampleEfficiency(2.0)(steps, curve).item() == 20
    assert metrics.SampleEfficiency(3.0)(steps, curve).isnan()
    assert normalise(*torch.tensor([[5.0, 50], [10, 10], [30, 30]])).tolist() == [-0.25, 2]


def test_intervals():
    scores = [1, 2, 3, 4, 5, 6, 7, 100]
    estimate = intervals.interquartile_mean(scores)
    assert estimate.value == 4.5 and estimate.low < 4.5 < estimate.high
    assert intervals.interquartile_mean(scores) == estimate
    assert intervals.mean([3.0]) == (3.0, None, None, 1)
    assert intervals.mean([0.1, 0.2, 0.6])[:3] == approx((0.3, 0.1, 0.6))


def test_probe_figures():
    marked = torch.tensor([True, False, False])
    assert metrics.Discrimination()(torch.tensor([0.9, 0.1, 0.3]), marked).item() == approx(0.7)
    log_probs = torch.tensor([[-0.5, -2.0, -1.0]] * 2)
    assert probes.action_margin(log_probs, torch.tensor([0, 1])).tolist() == [0.5, -1.5]


@pytest.mark.parametrize(
    ("own", "final", "share", "expected"),
    [
        (0.9, 0.85, 1.0, "kept"),
        (0.9, 0.65, 1.0, "actor forgot"),
        (0.9, 0.1, 0.2, "world model forgot"),
        (0.3, 0.1, 1.0, "never learned"),
    ],
)
def test_verdicts(own, final, share, expected):
    assert probes.verdict(own, final, 0.6, 0.0, {"a": share, "b": None}) == expected
