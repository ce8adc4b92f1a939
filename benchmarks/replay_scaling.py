"""Shows that a round's cost and the memory for a stored step stay flat as the replay grows.

    python benchmarks/replay_scaling.py            # ten times chain4's length
    python benchmarks/replay_scaling.py --atari    # fill ARROW's buffer of 2^19 frames

The first is a real `fit` with the default rounds, batches, sampler and checkpoints. It plays four
CartPole tasks, whose frames never repeat: the worst case for memory. Gradient steps, whose cost
cannot depend on the replay, are left out; actions are uniform, and a round draws 15 batches with no
burn-in. The time by part is wall time, and `cpu` is the round's CPU time. The last line is JSON.
"""

import argparse
import json
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import psutil
from dreamer_lit.callbacks import FixedBudget, RoundCallback, RunRecorder
from dreamer_lit.cli import FitCLI
from dreamer_lit.datamodules import Interleaved, ReplayDataModule, Sequential, UniformExplorer
from dreamer_lit.datamodules.episodes import RandomPolicy
from dreamer_lit.datamodules.replay.chunks import Origin
from dreamer_lit.datamodules.replay.frames import OVERHEAD
from lightning.pytorch import Trainer

from dreamer_lit import Batch, Dreamer

CHAIN4_STEPS = 280_000
ATARI_ROWS = 2**19


class Idle(Dreamer):
    def update(self, batch: Batch) -> dict[str, Any]:
        return {}


class Watch(RoundCallback):
    def __init__(self) -> None:
        self.readings: list[tuple[int, int, dict[str, float]]] = []

    def on_round_end(
        self, agent: Dreamer, data: ReplayDataModule, rng: np.random.Generator
    ) -> None:
        agent.collection_policy = RandomPolicy(agent.actions, rng)
        progress, memory = data.progress, psutil.Process().memory_info().rss
        if progress.phase_ends and progress.phase % len(data.tasks) == len(data.tasks) - 1:
            clock = data.clock.by_part | {
                "cpu": time.process_time(),
                "rounds": progress.round + 1,
            }
            self.readings.append((progress.env_steps, memory, clock))
            print(f"{progress.env_steps:,} steps, {memory / 1e6:.0f} MB", flush=True)


def scaling(lengths: int) -> dict[str, Any]:
    """Goes through the chain `lengths` times, so that every reading covers the same tasks."""
    data = ReplayDataModule(
        [{"id": "CartPole-v1", "name": name} for name in "abcd"],
        pattern=Interleaved(320),
        schedule=Sequential(cycles=lengths),
        prefill_every_phase=False,
        burn_in=0,
        explorer=UniformExplorer(),
    )
    watch, began = Watch(), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        slots = [FixedBudget(CHAIN4_STEPS // 4), watch, RunRecorder(folder)]
        trainer = Trainer(
            accelerator="cpu",
            max_epochs=-1,
            logger=False,
            enable_progress_bar=False,
            callbacks=slots,
        )
        trainer.fit(Idle(), datamodule=data)
    rows, before = [], (0, 0, {"cpu": began})
    for steps, memory, clock in watch.readings:
        spent = {part: value - before[2].get(part, 0) for part, value in clock.items()}
        row = {
            part: round(spent[part] / spent["rounds"], 3)
            for part in ("collection", "sampling", "saving", "cpu")
        }
        growth = round((memory - before[1]) / (steps - before[0])) if before[1] else None
        rows.append({"steps": steps, "seconds_per_round": row, "bytes_per_new_step": growth})
        before = (steps, memory, clock)
    return {"lengths": rows}


def atari(steps_per_game: int) -> dict[str, Any]:
    """Fill the buffer from all six games, then time a batch and ARROW's world-model update.

    Emulating every row would take half an hour, so each game's frames of random play are stored
    over and over. A row's number overwrites its first pixel: as no two are equal, none is shared.
    """
    run = FitCLI(["--config=atari6", "--config=fifo", "--config=arrow_full"])
    data, agent = run.datamodule, run.model
    data.setup()
    rng, games = np.random.default_rng(0), {}
    start = psutil.Process().memory_info().rss
    for task, game in enumerate(data.tasks):
        with closing(data.make_environment(task)) as environment:
            frames = [environment.reset(0)]
            for action in environment.actions.random(steps_per_game - 1, rng):
                step = environment.step(action)
                frames.append(environment.reset(len(frames)) if step.done else step.frame)
        data.replay.begin_stream(Origin(0, task, task, False))
        rows, stored = ATARI_ROWS // len(data.tasks) + 1024, data.replay.pool.encode
        for row in range(rows):
            data.replay.add(0, row.to_bytes(3) + frames[row % len(frames)][3:], first=row == 0)
        frame_bytes = statistics.mean(len(stored(frame)) for frame in frames)
        per_row = frame_bytes + OVERHEAD + data.replay.bytes_per_row
        games[game.name] = round(per_row * ATARI_ROWS / 1e9, 2)
        print(game.name, games[game.name], flush=True)
    grown = psutil.Process().memory_info().rss - start
    agent.build(data.observations, data.actions).configure_optimizers()
    batch = data.sample(rng, "world")
    return {
        "rows": len(data.replay),
        "distinct_frames": len(data.replay.pool),
        "process_growth_gb": round(grown / 1e9, 3),
        "gb_for_a_full_buffer_of_one_game": games,
        "cpu_seconds_per_batch": cpu_seconds(lambda: data.sample(rng), 50),
        "cpu_seconds_per_update": cpu_seconds(lambda: agent.update(batch), 3),
    }


def cpu_seconds(work: Callable[[], Any], repeats: int) -> float:
    times = timeit.repeat(work, timer=time.process_time, repeat=repeats, number=1)
    return round(statistics.median(times), 4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--lengths", type=int, default=10)
    parser.add_argument("--atari", action="store_true")
    parser.add_argument("--steps-per-game", type=int, default=2000)
    options = parser.parse_args()
    print(json.dumps(atari(options.steps_per_game) if options.atari else scaling(options.lengths)))
