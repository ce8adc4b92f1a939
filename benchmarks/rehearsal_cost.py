"""Times rehearsal in each phase of chain8, with task boundaries and without.

    python benchmarks/rehearsal_cost.py

Each is a real `fit` of the default model, with short prefills and one update a round, since the
cost does not depend on what has been learned. The last line is JSON: median seconds a round.
"""

import json
import statistics

import numpy as np
from dreamer_lit.callbacks import FixedBudget, RoundCallback
from dreamer_lit.cli import FitCLI
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import Trainer

from dreamer_lit import Dreamer
from dreamer_lit.process import prepare_process

ROUNDS, STEPS_PER_ROUND = 3, 2400
SHORT = {
    "prefill_steps": 4800,
    "pretrain_updates": 1,
    "prefill_updates": 1,
    "steps_per_round": STEPS_PER_ROUND,
    "pattern": {"steps_per_update": STEPS_PER_ROUND},
}


class Stopwatch(RoundCallback):
    def __init__(self) -> None:
        self.by_phase: dict[int, list[float]] = {}
        self._total = 0.0

    def on_round_end(
        self, agent: Dreamer, data: ReplayDataModule, rng: np.random.Generator
    ) -> None:
        total = data.clock.by_part["rehearsal"]
        if not data.is_prefill_round:
            self.by_phase.setdefault(data.progress.phase, []).append(total - self._total)
        self._total = total


def seconds_by_phase(method: str) -> list[float]:
    run = FitCLI([f"--config={name}" for name in ("chain8", method, json.dumps({"data": SHORT}))])
    watch = Stopwatch()
    slots = [run.config_init.rehearsal, watch, FixedBudget(ROUNDS * STEPS_PER_ROUND)]
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(accelerator="cpu", max_epochs=-1, callbacks=slots, **quiet).fit(
        run.model, datamodule=run.datamodule
    )
    return [round(statistics.median(rounds), 2) for rounds in watch.by_phase.values()]


if __name__ == "__main__":
    prepare_process()
    methods = ("dream_rehearsal", "arrow_rehearsal")
    print(json.dumps({method: seconds_by_phase(method) for method in methods}))
