"""When a phase ends."""

import numpy as np
from dreamer_lit.callbacks.base import RoundCallback, data_of
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.agents.base import Agent
from dreamer_lit.errors import require_non_negative, require_positive


class TaskSwitch(RoundCallback):
    """Ends a phase at `max_steps`, or earlier if `is_done` says so.

    Args:
        max_steps: The most environment steps in a phase, its prefill left out.
    """

    slot = "task_switch"

    def __init__(self, max_steps: int = 150_000) -> None:
        require_positive(max_steps=max_steps)
        self.max_steps = max_steps

    def budget(self, phase: int) -> int:
        """The most steps in a phase. Its last round is cut to fit."""
        return self.max_steps

    def is_done(self, data: ReplayDataModule) -> bool:
        return False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        if stage == "fit":
            data = data_of(trainer)
            data.limit_phases([self.budget(phase) for phase in range(len(data.phases))])

    def on_round_end(self, agent: Agent, data: ReplayDataModule, rng: np.random.Generator) -> None:
        if data.progress.phase_steps >= self.budget(data.progress.phase) > 0 or self.is_done(data):
            data.progress.phase_ends = True


class FixedBudget(TaskSwitch):
    """Every phase lasts `max_steps`, so that arms can be compared at equal steps.

    Args:
        by_phase: Shorter budgets for the first phases, one each.
    """

    def __init__(self, max_steps: int = 150_000, by_phase: tuple[int, ...] = ()) -> None:
        super().__init__(max_steps)
        require_positive(by_phase=min(by_phase, default=None))
        self.by_phase = by_phase

    def budget(self, phase: int) -> int:
        return min([self.max_steps, *self.by_phase[phase : phase + 1]])


class Offline(TaskSwitch):
    """Takes no step after the prefill, so with no prefill the agent learns from datasets alone.

    Args:
        rounds: Rounds in a phase after its first. Each has the updates of `data.steps_per_round`.
    """

    def __init__(self, rounds: int = 10) -> None:
        require_positive(rounds=rounds)
        self.rounds, self.max_steps = rounds, 0

    def is_done(self, data: ReplayDataModule) -> bool:
        return data.progress.phase_round >= self.rounds


class UntilCompetent(TaskSwitch):
    """The paper's rule: every task so far is at its bar, for some rounds running.

    A task without a bar trains for `max_steps`.

    Args:
        rounds: How many evaluations running must pass.
        min_steps: The fewest environment steps in a phase, its prefill left out.
    """

    def __init__(self, max_steps: int = 150_000, rounds: int = 3, min_steps: int = 0) -> None:
        super().__init__(max_steps)
        require_positive(rounds=rounds)
        require_non_negative(min_steps=min_steps)
        self.rounds, self.min_steps = rounds, min_steps

    def is_done(self, data: ReplayDataModule) -> bool:
        progress = data.progress
        if any(data.tasks[task].bar is None for task in data.current_tasks):
            return False
        if not progress.returns or progress.phase_steps < self.min_steps:
            return False
        earlier = [scores for phase, scores in progress.history if phase == progress.phase]
        recent = [*filter(None, earlier), progress.scores][-self.rounds :]
        tasks = [data.tasks[task] for task in data.tasks_so_far]
        return len(recent) == self.rounds and all(
            task.bar is None or scores[task.name] >= task.bar for scores in recent for task in tasks
        )
