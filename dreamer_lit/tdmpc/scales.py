"""Running statistics of the replayed steps, kept apart for each task if states say which it is."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dreamer_lit.networks.units import DUST, ROUNDING
from dreamer_lit.spaces import ObservationAdapter
from dreamer_lit.spaces.views import LABEL, SPACE, label_place
from dreamer_lit.tdmpc.features import Features

WINDOW = 32_768  # rows; older ones fade
SHRINKAGE = 0.05  # added to each variance of the correlations, so that none is blown up
FURTHEST = 6.0  # in standard deviations


class Layout(NamedTuple):
    """A state is one-hots, and then a vector."""

    one_hots: int
    vector: int
    label: slice | None = None  # the task's one-hot, if there are several
    mask: slice | None = None  # which actions its task has, if some lack any

    @classmethod
    def of(cls, observations: ObservationAdapter) -> "Layout":
        """Without a label, tasks are told apart as far as their spaces differ."""
        classes, label, mask = observations.classes, None, None
        for path in (SPACE, LABEL):
            if (at := label_place(observations, path)) is not None and classes[at] > 1:
                label = slice(sum(classes[:at]), sum(classes[: at + 1]))
        if observations.has_mask:
            mask = slice(sum(classes) - 2 * observations.fields[-1].width + 1, sum(classes), 2)
        return cls(sum(classes), observations.width("vector"), label, mask)

    def usable(self, action: Tensor, state: Tensor) -> Tensor:
        """The replay has 0 wherever a task lacks an action, so networks must never see more."""
        return action if self.mask is None else action * state[..., self.mask]

    @property
    def size(self) -> int:
        return self.one_hots + self.vector

    @property
    def tasks(self) -> int:
        return 1 if self.label is None else self.label.stop - self.label.start

    def of_task(self, table: Tensor, state: Tensor) -> Tensor:
        """Each state's row of a table [tasks, ...], in a shape that broadcasts with the states."""
        return table[0] if self.label is None else table[state[..., self.label].argmax(-1)]

    def membership(self, state: Tensor, weight: Tensor) -> Tensor:
        """[N, tasks]: how many rows each of these stands for. `weight` [N] sums to 1."""
        rows = len(weight) * weight[:, None]
        return (rows if self.label is None else rows * state[:, self.label]).cpu().double()


def _blend(count: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """The shares of the old statistics [tasks] and of each new row [N, tasks]. Adds to `count`."""
    before = count.cpu().double()
    total = before + members.sum(0)
    count.copy_(total.clamp(max=WINDOW))
    return before / total.clamp(min=DUST), members / total.clamp(min=DUST)


class Magnitudes(nn.Module):
    """The root mean square of each element of a value. It is 0 until one has been anything else."""

    size: Tensor
    count: Tensor

    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self.layout = layout
        self.register_buffer("size", torch.zeros(layout.tasks, width))
        self.register_buffer("count", torch.zeros(layout.tasks))

    def forward(self, state: Tensor) -> Tensor:
        return self.layout.of_task(self.size, state)

    def measure(self, state: Tensor, values: Tensor, weight: Tensor) -> None:
        kept, shares = _blend(self.count, self.layout.membership(state, weight))
        old, new = (x.cpu().double().square() for x in (self.size, values))
        self.size.copy_((kept[:, None] * old + shares.T @ new).sqrt())


def in_units(value: Tensor, unit: Tensor) -> Tensor:
    return value / unit.where(unit > 0, 1.0)


class Whitening(Features):
    """Shows a state's vector with unit variance and no correlations (ZCA).

    Elements that move together, such as a hand and what it holds, differ by little, and the task
    often turns on that difference. Whitening makes it as large as any other. Constants become 0.
    """

    mean: Tensor
    spread: Tensor
    correlation: Tensor
    matrix: Tensor
    count: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.size)
        self.layout, (tasks, width) = layout, (layout.tasks, layout.vector)
        self.register_buffer("mean", torch.zeros(tasks, width))
        self.register_buffer("spread", torch.zeros(tasks, width))
        self.register_buffer("correlation", torch.zeros(tasks, width, width))
        self.register_buffer("matrix", torch.eye(width).repeat(tasks, 1, 1))
        self.register_buffer("count", torch.zeros(tasks))

    def forward(self, state: Tensor) -> Tensor:
        layout = self.layout
        vector = state[..., layout.one_hots :] if layout.one_hots else state
        centred = vector - layout.of_task(self.mean, state)
        with torch.autocast(state.device.type, enabled=False):  # small differences need fp32
            white = self._whiten(centred, state).clamp(-FURTHEST, FURTHEST)
        return torch.cat([state[..., : layout.one_hots], white], -1) if layout.one_hots else white

    def _whiten(self, centred: Tensor, state: Tensor) -> Tensor:
        if self.layout.label is None:
            return centred @ self.matrix[0]
        task = state[..., self.layout.label].argmax(-1)
        if task.is_cpu and not torch.compiler.is_compiling() and len(own := task.unique()) == 1:
            return centred @ self.matrix[own[0]]
        each = torch.einsum("...i,tij->...tj", centred, self.matrix)
        return each.take_along_dim(task[..., None, None], -2).squeeze(-2)

    def measure(self, state: Tensor, weight: Tensor) -> None:
        """Take in states [N, S]."""
        kept, shares = _blend(self.count, self.layout.membership(state, weight))
        vector = state[:, self.layout.one_hots :].cpu().double()
        for task in shares.any(0).nonzero()[:, 0].tolist() if self.layout.vector else ():
            old_mean, old_spread, old_correlation = (
                x[task].cpu().double() for x in (self.mean, self.spread, self.correlation)
            )
            mean = kept[task] * old_mean + shares[:, task] @ vector
            moved, centred = old_mean - mean, vector - mean
            old = old_correlation * old_spread.outer(old_spread) + moved.outer(moved)
            covariance = kept[task] * old + (shares[:, task] * centred.T) @ centred
            spread = covariance.diagonal().sqrt()
            scale = torch.where(spread > ROUNDING * mean.abs() + DUST, 1 / spread, 0)
            correlation = covariance * scale.outer(scale)
            variances, axes = torch.linalg.eigh(correlation)
            matrix = scale[:, None] * (axes * (variances + SHRINKAGE).rsqrt()) @ axes.T
            self.mean[task], self.spread[task] = mean, spread
            self.correlation[task], self.matrix[task] = correlation, matrix
