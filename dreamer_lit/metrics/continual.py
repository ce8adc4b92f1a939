"""Continual-learning scores over a run's evaluations.

Each is updated with one evaluation at a time: the scores of all T tasks, the phase, and the task
being trained. Below, q_i(t_k) is task i's score at the end of task k's phase. Undefined is NaN.
"""

from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

UNDEFINED = torch.tensor(torch.nan, dtype=torch.float64)


class _Visit(NamedTuple):
    task: int
    start: int  # its first and last evaluation
    end: int
    steps: Tensor  # behind each


def _mean(values: list[Tensor]) -> Tensor:
    return torch.stack(values).mean() if values else UNDEFINED


class ContinualMetric(Metric):
    full_state_update = False
    scores: list[Tensor]
    labels: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("scores", [], dist_reduce_fx="cat")
        self.add_state("labels", [], dist_reduce_fx="cat")

    def update(self, scores: Tensor, phase: int, task: int, steps: int = 1) -> None:
        """`steps` are those since the evaluation before."""
        self.scores.append(scores.double()[None])
        self.labels.append(torch.tensor([[phase, task, steps]]))

    def compute(self) -> Tensor:
        phases, tasks, steps = dim_zero_cat(self.labels).T
        ends = phases.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()
        visits: dict[int, list[_Visit]] = {}
        for start, end in zip([0, *ends], ends, strict=False):
            task = int(tasks[start])
            visits.setdefault(task, []).append(_Visit(task, start, end - 1, steps[start:end]))
        return self.score(dim_zero_cat(self.scores), visits, int(tasks[-1]))

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        """From scores [evaluations, T], each trained task's visits, and the last task trained."""
        raise NotImplementedError


class Forgetting(ContinualMetric):
    """The mean of q_i(t_i) - q_i(t_k), over the earlier tasks, or over all as ARROW has it.

    Args:
        final: Scores [T] of the finished agent, which stand for q(t_k). Whatever changed the agent
            after the last evaluation then shows.
    """

    def __init__(
        self, over: Literal["earlier", "all"] = "earlier", final: Tensor | None = None
    ) -> None:
        super().__init__()
        self.over, self.final = over, final

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        tasks = [task for task in visits if self.over == "all" or task != current]
        final = q[-1] if self.final is None else self.final
        return _mean([q[visits[task][-1].end, task] - final[task] for task in tasks])


class AverageAccuracy(ContinualMetric):
    """ACC: the mean of q_i(t_k) over the tasks trained so far."""

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        return _mean([q[-1, task] for task in visits])


class MinAccuracy(ContinualMetric):
    """min-ACC: the mean over earlier tasks of the lowest score since their first phase ended."""

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        earlier = [own[0] for task, own in visits.items() if task != current]
        return _mean([q[visit.end + 1 :, visit.task].min() for visit in earlier])


class WorstCaseAccuracy(MinAccuracy):
    """WC-ACC: q_k(t_k) / k + (1 - 1 / k) min-ACC."""

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        k = len(visits)
        return q[-1, current] / k + (
            0 if k == 1 else (1 - 1 / k) * super().score(q, visits, current)
        )


class ForwardTransfer(ContinualMetric):
    """FT: the mean of (S_i - B_i) / B_i. S_i is task i's mean score over its own phase's steps.

    Args:
        single_task: B [T], the same mean from a run on each task alone.
        of_success: Divide by 1 - B_i instead, as Continual World does with success rates. A task
            that alone always succeeds leaves nothing to gain, and is left out.
    """

    def __init__(self, single_task: Tensor, of_success: bool = False) -> None:
        super().__init__()
        self.single_task, self.of_success = single_task, of_success

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        first = [own[0] for own in visits.values()]
        areas = {
            v.task: (q[v.start : v.end + 1, v.task] * v.steps).sum() / v.steps.sum() for v in first
        }
        pairs = [(area, self.single_task[task]) for task, area in areas.items()]
        if self.of_success:
            return _mean([(area - alone) / (1 - alone) for area, alone in pairs if alone < 1])
        return _mean([area / alone - 1 for area, alone in pairs])


class ZeroShot(ContinualMetric):
    """Transfer that needs no other run: a task's mean score just before its first phase."""

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        return _mean([q[own[0].start - 1, task] for task, own in visits.items() if own[0].start])


class MaxForgetting(ContinualMetric):
    """Max-F: the mean of a task's score after its first visit, less the one before its second."""

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        twice = {task: own for task, own in visits.items() if len(own) > 1}
        return _mean([q[own[0].end, t] - q[own[1].start - 1, t] for t, own in twice.items()])


class Recovery(ContinualMetric):
    """The mean of a task's score after its second visit, over the one after its first."""

    def score(self, q: Tensor, visits: dict[int, list[_Visit]], current: int) -> Tensor:
        twice = {task: own for task, own in visits.items() if len(own) > 1}
        return _mean([q[own[1].end, t] / q[own[0].end, t] for t, own in twice.items()])


class SampleEfficiency(Metric):
    """The first step at which a curve reaches a share of `best_peak`, the best of all methods."""

    full_state_update = False
    first_step: Tensor

    def __init__(self, best_peak: float, share: float = 0.85) -> None:
        super().__init__()
        self.goal = best_peak - (1 - share) * abs(best_peak)
        self.add_state(
            "first_step", torch.tensor(torch.inf, dtype=torch.float64), dist_reduce_fx="min"
        )

    def update(self, steps: Tensor, scores: Tensor) -> None:
        reached = steps.double().masked_fill(scores < self.goal, torch.inf)
        self.first_step = torch.minimum(self.first_step, reached.min())

    def compute(self) -> Tensor:
        return self.first_step if self.first_step.isfinite() else UNDEFINED


def normalise(returns: Tensor, untrained: Tensor, single_task: Tensor) -> Tensor:
    """ARROW's q: 0 at a single-task run's start and 1 at its end, unclipped."""
    return (returns - untrained) / (single_task - untrained)
