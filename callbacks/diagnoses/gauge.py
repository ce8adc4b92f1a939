"""The grading gauge: does a grader rank the dreams that succeed above those that do not?"""

import warnings
from typing import Any

import numpy as np
from dreamer_lit.callbacks.base import RoundCallback
from dreamer_lit.datamodules import ReplayDataModule

from dreamer_lit.agents.parts import Dreams
from dreamer_lit.dreams import Dream
from dreamer_lit.errors import require_at_least, require_fraction, require_positive
from dreamer_lit.grading.graders import Grader, standard_graders
from dreamer_lit.grading.imitation import live_starts
from dreamer_lit.metrics.gauge import SUCCESS_REWARD, grading_quality, outcomes

FEWEST_OF_EACH_OUTCOME = 10  # fewer give an AUC too noisy to warn about


class GradingGauge(RoundCallback[Dreams]):
    """Logs each grader's AUC and purity on each task so far. It changes nothing in training.

    Args:
        every: Rounds between two readings.
        starts: Stored states to dream from, for each task.
        siblings: Dreams from each start.
        horizon: States in a dream, its start included.
        success_reward: A dream succeeds if it is paid more than this before it ends.
        warn_below: Warn if the AUC of the grader that rehearsal uses falls below this.
    """

    part = slot = "gauge"
    needs = Dreams

    def __init__(
        self,
        every: int = 2,
        starts: int = 48,
        siblings: int = 4,
        horizon: int = 15,
        success_reward: float = SUCCESS_REWARD,
        warn_below: float = 0.7,
    ) -> None:
        require_positive(every=every, starts=starts, siblings=siblings)
        require_at_least(2, horizon=horizon)
        require_fraction(warn_below=warn_below)
        self.every, self.starts, self.siblings, self.horizon = every, starts, siblings, horizon
        self.success_reward, self.warn_below = success_reward, warn_below

    def on_round_end(self, agent: Dreams, data: ReplayDataModule, rng: np.random.Generator) -> None:
        if data.progress.round % self.every:
            return
        graders, in_use = standard_graders(), data.progress.notes.get("grader")
        if in_use is not None:
            graders[type(in_use).__name__] = in_use
        readings = data.progress.record["gauge"] = {}
        for task in data.tasks_so_far:
            if (dream := self.dream(agent, data, task, rng)) is None:
                continue
            name = data.tasks[task].name
            readings[name] = self.read(dream, graders, agent.discount)
            if in_use is not None and task in data.earlier_tasks:
                self._warn_if_poor(name, type(in_use).__name__, readings[name])

    def dream(
        self, agent: Dreams, data: ReplayDataModule, task: int, rng: np.random.Generator
    ) -> Dream | None:
        """Dreams from a task's stored states; None if the replay holds none."""
        catalogue = data.task_catalogue(task)
        if not len(catalogue):
            return None
        batch = data.sample_from(catalogue, rng, max(1, self.starts // 4))
        return agent.dream(live_starts(agent, batch)[: self.starts], self.horizon, self.siblings)

    def read(self, dream: Dream, graders: dict[str, Grader], discount: float) -> dict[str, Any]:
        success, death = outcomes(dream.reward, dream.continues, self.success_reward)
        return {
            "dreams": len(success),
            "successes": int(success.sum()),
            "deaths": int(death.sum()),
            "graders": {
                name: grading_quality(grader(dream, discount), success)
                for name, grader in graders.items()
            },
        }

    def _warn_if_poor(self, task: str, grader: str, reading: dict[str, Any]) -> None:
        rarer = min(reading["successes"], reading["dreams"] - reading["successes"])
        auc = reading["graders"][grader]["auc"]
        if rarer >= FEWEST_OF_EACH_OUTCOME and auc < self.warn_below:
            warnings.warn(
                f"The {grader} grader picks badly on {task} (AUC {auc:.2f}), so rehearsal may "
                "imitate failures. Try --rehearsal.grader=RealizedFirst.",
                stacklevel=1,
            )
