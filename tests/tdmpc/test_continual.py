"""TD-MPC with the methods and diagnoses that it shares with Dreamer, by real returns."""

import pytest
from support import changed_parts, checkpoint, result, summary
from tdmpc_repair import SETTINGS, Backwards, damaged_copy, rehearse

from dreamer_lit import Experiment, load_agent
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.grading import ScaleFreeRealizedFirst


@pytest.fixture(scope="module")
def with_arrow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrow") / "run"
    Experiment("tdmpc", "arrow", SETTINGS, run_dir=folder).fit()
    return folder


@pytest.fixture
def damaged(with_arrow, tmp_path):
    return damaged_copy(with_arrow, tmp_path / "run")


def test_arrow_keeps_the_skill_that_resets_lose(with_arrow, tmp_path):
    naive = Experiment("naive_continual", SETTINGS, run_dir=tmp_path).fit()["fresh_return"]
    assert min(summary(with_arrow)["fresh_return"].values()) > 0.9
    assert naive["red lamps"] < 0.7 and naive["blue lamps"] > 0.9


@pytest.mark.parametrize(
    ("grader", "repairs"), [(ScaleFreeRealizedFirst(), True), (Backwards(), False)]
)
def test_dream_rehearsal_repairs_the_policy_by_its_best_dreams(damaged, grader, repairs):
    before, after = rehearse(run := SavedRun(damaged), grader)
    assert before < 0.7 and (after > 0.9 if repairs else after < 0.7)
    stored = checkpoint(damaged)["state_dict"]
    assert changed_parts(stored, run.agent.state_dict()) == {"heads.policy"}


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
