"""Times what each CPU kernel saves of a whole run.

    python benchmarks/kernel_shares.py --size small

One real run on one thread, in short rounds that keep the default's mix of collection, updates,
rehearsal and evaluation. The rounds go without each kernel in turn, so that a machine's drift
touches all alike. The last line is JSON: each kernel's median saving, as a share of the time
without it.
"""

import argparse
import json
import statistics
import time
from typing import Any

from dreamer_lit.cli import FitCLI
from lightning.pytorch import Callback, Trainer

from dreamer_lit.configuration.trainer import tune_torch
from dreamer_lit.kernels import forms
from dreamer_lit.process import prepare_process

CHAIN = ["--data.tasks=[DoorKey-5x5, LavaGapS5]", "--data.prefill_steps=2400"]
CHAIN += ["--data.pretrain_updates=1", "--data.prefill_updates=1", "--evaluation.fresh_episodes=1"]
SHORT = ["--data.steps_per_round=64", "--rehearsal.updates=2", "--evaluation.episodes=1"]
SHORT += ["--evaluation.max_steps=8"]
SIZES = {"small": SHORT, "pixels": [*SHORT, "--data.minigrid_pixels=true"]}
KERNELS = {
    "mlp": [(forms.FusedMLP, "forward")],
    "scan": [(forms.FusedRSSM, "scan"), (forms.FusedRSSM, "imagine_step")],
    "dream": [(forms.FusedRSSM, "imagine")],
    "images": [(forms.FusedImageEncoder, "forward"), (forms.FusedImageDecoder, "squared_error")],
}


class InTurn(Callback):
    def __init__(self, turns: int) -> None:
        self.order = ["none", *KERNELS] * turns
        self.seconds: dict[str, list[float]] = {name: [] for name in self.order}
        self.removed: list[tuple[type, str, Any]] = []
        self.without: str | None = None

    def on_train_epoch_start(self, trainer: Trainer, agent: Any) -> None:
        progress = trainer.datamodule.progress
        if self.without:
            self.seconds[self.without].append(time.process_time() - self.began)
        for form, name, method in self.removed:
            setattr(form, name, method)
        if progress.phase == 0 or not self.order:
            progress.phase_ends = progress.phase_round > 0
        elif progress.phase_round > 1:
            self.without, self.began = self.order.pop(0), time.process_time()
            self.removed = [(f, name, vars(f)[name]) for f, name in KERNELS.get(self.without, ())]
            for form, name, _ in self.removed:
                delattr(form, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--turns", type=int, default=100)
    options = parser.parse_args()
    prepare_process()
    tune_torch(1)
    run, turns = FitCLI([*CHAIN, *SIZES[options.size]]), InTurn(options.turns)
    slots = [run.config_init.rehearsal, run.config_init.evaluation, turns]
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(accelerator="cpu", max_epochs=-1, callbacks=slots, **quiet).fit(
        run.model, run.datamodule
    )
    whole = turns.seconds.pop("none")
    saved = {
        name: round(statistics.median(1 - a / b for a, b in zip(whole, without, strict=True)), 3)
        for name, without in turns.seconds.items()
    }
    print(json.dumps({"size": options.size, "turns": options.turns, "saved": saved}))


if __name__ == "__main__":
    main()
