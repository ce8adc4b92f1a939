"""TD-MPC with the methods and diagnoses that it shares with Dreamer, by real returns."""

import shutil

import numpy as np
import pytest
import torch
import yaml
from dreamer_lit.callbacks import DreamRehearsal
from dreamer_lit.datamodules.episodes import mean_return
from support import ROOT, changed_parts, checkpoint, move_to, result, summary

from dreamer_lit import Experiment, load_agent
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.grading import BestOfSiblings, ScaleFreeRealizedFirst

CORRIDORS = yaml.safe_load((ROOT / "examples" / "corridor.yaml").read_text())["data"]["tasks"]
CORRIDORS = [task | {"stateless": True} for task in CORRIDORS]
SETTINGS = {
    "data": {"tasks": CORRIDORS, "num_envs": 8, "prefill_steps": 800, "steps_per_round": 800},
    "data.pretrain_updates": 100,
    "data.prefill_updates": 100,
    "data.pattern.steps_per_update": 16,
    # One random plan beside the policy's. A wider search solves a corridor with any policy.
    "model.planner": {"horizon": 1, "samples": 1, "elites": 1, "iterations": 1},
    "task_switch": {"class_path": "FixedBudget", "init_args": {"max_steps": 4000}},
    "report": False,
}


@pytest.fixture(scope="module")
def with_arrow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrow") / "run"
    Experiment("tdmpc", "arrow", SETTINGS, run_dir=folder).fit()
    return folder


@pytest.fixture
def damaged(with_arrow, tmp_path):
    """Its policy prefers what it used to avoid."""
    folder = shutil.copytree(with_arrow, tmp_path / "run")
    saved = checkpoint(folder)
    policy = [w for key, w in saved["state_dict"].items() if key.startswith("heads.policy")]
    for weight_or_bias in policy[-2:]:
        weight_or_bias.mul_(-0.3)
    torch.save(saved, folder / "checkpoints" / "last.ckpt")
    return folder


def test_arrow_keeps_the_skill_that_resets_lose(with_arrow, tmp_path):
    naive = Experiment("naive_continual", SETTINGS, run_dir=tmp_path).fit()["fresh_return"]
    assert min(summary(with_arrow)["fresh_return"].values()) > 0.9
    assert naive["red lamps"] < 0.7 and naive["blue lamps"] > 0.9


class Backwards(ScaleFreeRealizedFirst):
    def __call__(self, dream, discount):
        return -super().__call__(dream, discount)


@pytest.mark.parametrize(
    ("grader", "repairs"), [(ScaleFreeRealizedFirst(), True), (Backwards(), False)]
)
def test_dream_rehearsal_repairs_the_policy_by_its_best_dreams(damaged, grader, repairs):
    run, rng = SavedRun(damaged), np.random.default_rng(0)
    run.load_replay()
    agent, data = run.agent, run.data
    move_to(data, phase=1, phase_round=1)

    def first_return():
        return mean_return(data.arena.play(agent.player, [0], 100, rng, 20)[0])

    before, rehearsal = first_return(), DreamRehearsal(100, 1e-3, grader, BestOfSiblings())
    rehearsal.on_train_start(None, agent)
    rehearsal.on_round_end(agent, data, rng)
    assert before < 0.7 and (first_return() > 0.9 if repairs else first_return() < 0.7)
    assert changed_parts(checkpoint(damaged)["state_dict"], agent.state_dict()) == {"heads.policy"}


def test_probe_blames_the_policy_and_recover_mends_it(damaged):
    assert result(damaged, "probe")["tasks"]["red lamps"]["verdict"] == "actor forgot"
    options = ("--task=red", "--every=60", "--max_updates=300", "--learning_rate=1e-3")
    for teacher in result(damaged, "recover", *options)["teachers"].values():
        assert teacher["before"]["red lamps"] < 0.7 and teacher["after"]["red lamps"] > 0.9
        recovered = load_agent(damaged / teacher["checkpoint"]).state_dict()
        changed = changed_parts(checkpoint(damaged)["state_dict"], recovered)
        assert "heads.policy" in changed and not changed & {"dynamics.net", "heads.reward"}


def test_the_gauge_finds_its_dreams_true(with_arrow):
    found = result(with_arrow, "gauge", "--horizon=4", "--starts=48")["tasks"]["red lamps"]
    assert found["ground_truth"]["graders"]["RealizedFirst"]["real"]["auc"] > 0.85
