"""Trains the original TD-MPC on two corridors, damages its policy, and has dream rehearsal mend it.

    PYTHONPATH=examples python benchmarks/tdmpc_repair.py

It writes the first corridor's returns to benchmarks/results/rehearsal_repair/tdmpc.json.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
import yaml
from dreamer_lit.callbacks import DreamRehearsal
from dreamer_lit.datamodules.episodes import mean_return
from torch import Tensor

from dreamer_lit import Experiment
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.grading import BestOfSiblings, Dream, Grader, ScaleFreeRealizedFirst

HERE = Path(__file__).parent
SEEDS, FIRST = (1, 2, 3), "red lamps"
CORRIDORS = yaml.safe_load((HERE.parent / "examples/corridor.yaml").read_text())["data"]["tasks"]
SETTINGS = {
    "data.tasks": [task | {"stateless": True} for task in CORRIDORS],
    "data": {"num_envs": 8, "prefill_steps": 800, "steps_per_round": 800},
    "data.pretrain_updates": 100,
    "data.prefill_updates": 100,
    "data.pattern.steps_per_update": 16,
    "model.learner.original": True,
    # One random plan beside the policy's. A wider search solves a corridor with any policy.
    "model.planner": {"horizon": 1, "samples": 1, "elites": 1, "iterations": 1},
    "task_switch": {"class_path": "FixedBudget", "init_args": {"max_steps": 4000}},
    "report": False,
}


class Backwards(ScaleFreeRealizedFirst):
    def __call__(self, dream: Dream, discount: float) -> Tensor:
        return -super().__call__(dream, discount)


def damaged_copy(run: Path, copy: Path) -> Path:
    """Its policy prefers what it used to avoid."""
    last = shutil.copytree(run, copy) / "checkpoints" / "last.ckpt"
    saved = torch.load(last, weights_only=True)
    policy = [w for key, w in saved["state_dict"].items() if key.startswith("heads.policy")]
    for weight_or_bias in policy[-2:]:
        weight_or_bias.mul_(-0.3)
    torch.save(saved, last)
    return copy


def rehearse(run: SavedRun, grader: Grader) -> tuple[float, float]:
    """The first task's return before and after one round of rehearsal."""
    torch.manual_seed(0)
    run.load_replay()
    agent, data, rng = run.agent, run.data, np.random.default_rng(0)
    data.progress.load_state_dict(data.progress.state_dict() | {"phase": 1, "phase_round": 1})

    def first_return() -> float:
        return mean_return(data.arena.play(agent.player, [0], 100, rng, 20)[0])

    before, rehearsal = first_return(), DreamRehearsal(100, 1e-3, grader, BestOfSiblings())
    rehearsal.on_train_start(None, agent)
    rehearsal.on_round_end(agent, data, rng)
    return before, first_return()


def measure(seed: int, folder: Path) -> dict[str, float]:
    found, own = {}, {"seed_everything": seed, "threads": 1}
    for method in ("naive_continual", "arrow"):
        summary = Experiment("tdmpc", method, SETTINGS, own, run_dir=folder / method).fit()
        found[method] = summary["fresh_return"][FIRST]
    damaged = damaged_copy(folder / "arrow", folder / "damaged")
    for name, grader in (("best dreams", ScaleFreeRealizedFirst()), ("worst dreams", Backwards())):
        found["damaged"], found[name] = rehearse(SavedRun(damaged), grader)
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = {f"seed{seed}": measure(seed, Path(scratch, str(seed))) for seed in SEEDS}
    (HERE / "results/rehearsal_repair/tdmpc.json").write_text(json.dumps(results, indent=1) + "\n")
