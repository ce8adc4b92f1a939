"""A score is of the task's own rewards and episodes, and claims only what happened."""

import csv
import json
import shutil
from statistics import fmean

import cases
import numpy as np
import pytest
import torch
from dreamer_lit.callbacks import RoundCallback
from dreamer_lit.datamodules.tasks import parse_task
from pytest import approx
from support import (
    assert_same_run,
    case,
    evaluated,
    fit,
    rows,
    settings,
    summary,
    tasks,
    toy,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dreamer_lit import metrics
from dreamer_lit.__main__ import main
from dreamer_lit.commands.report.comparison import group
from dreamer_lit.commands.report.runs import find_runs
from dreamer_lit.commands.study import read_study
from dreamer_lit.runs.scores import learning_area, verdict
from dreamer_lit.runs.yaml_text import dump_yaml
from dreamer_lit.terminal import number


@pytest.mark.parametrize("workers", [0, 2])
def test_episodes_follow_each_other_as_the_tasks_own_do(tmp_path, capsys, workers):
    chain = tasks(case("Days"), case("OwnDice"))
    counts = ("--evaluation.fresh_episodes=100", "--evaluation.unreached_episodes=null")
    fit(tmp_path, chain, *counts, f"--data.workers={workers}", "--probe=Probe")
    draws = np.random.default_rng(0).uniform(size=100)
    assert summary(tmp_path)["fresh_return"] == pytest.approx(
        {"Days": 9.5, "OwnDice": fmean(draws)}
    )
    assert [row["returns"]["Days"] for row in rows(tmp_path)[:3]] == [0.5, 2.5, 4.5]
    assert evaluated(capsys, tmp_path) == {"Days": [*range(20)] * 5, "OwnDice": draws.tolist()}


def test_only_tasks_that_are_known_or_said_to_be_stateless_play_side_by_side(tmp_path, capsys):
    said = case("Days", "said", {"stateless": True})
    bonus = {"id": "Empty-5x5", "name": "bonus", "wrappers": ["minigrid.wrappers.PositionBonus"]}
    fit(tmp_path, tasks(said, "CartPole-v1", bonus), "--trainer.max_epochs=1")
    assert "one episode at a time for bonus." in capsys.readouterr().out
    assert summary(tmp_path)["fresh_return"]["said"] == approx(2 / 3)  # three copies, two on day 1


@pytest.mark.filterwarnings("error:Task")
@pytest.mark.parametrize("schedule", ["Sequential", "Mixed"])
def test_state_between_episodes_survives_resuming(tmp_path, schedule):
    chain = tasks(case("Curriculum"), case("OwnDice"))
    given = (chain, "--task_switch.max_steps=128", f"--data.schedule={schedule}")
    fit(tmp_path / "parts", *given, "--trainer.max_epochs=4")
    whole = fit(tmp_path / "whole", *given)
    assert_same_run(whole, fit(tmp_path / "parts", *given, "--trainer.max_epochs=-1"))
    assert schedule == "Mixed" or rows(whole)[4]["collected"]["return"] == 9  # episodes 17 to 20


def test_state_that_cannot_be_restored_is_named(tmp_path):
    fit(tmp_path, tasks(case("OwnDice", seed=None)), "--trainer.max_epochs=2")
    with pytest.warns(UserWarning, match="'OwnDice' is not restored.*between episodes"):
        fit(tmp_path, "--trainer.max_epochs=-1")


def test_returns_are_the_tasks_own_however_a_normaliser_was_put_on(tmp_path):
    named = ("cases.Scaled", "gymnasium.wrappers.NormalizeReward")
    chain = [case("Short", wrapper, {"wrappers": [wrapper]}) for wrapper in named]
    fit(tmp_path, tasks("cases:normalised()", case("Adapter"), *chain))
    assert list(summary(tmp_path)["fresh_return"].values()) == [10] * 4
    assert {row["collected"]["return"] for row in rows(tmp_path)} == {10}


def test_observations_are_neither_normalised_nor_clipped_for_it():
    env = parse_task(lambda: cases.normalised(cases.Side(centre=100))).make()
    assert abs(env.reset(seed=0)[0][0] - 100) <= 1.5


@pytest.mark.parametrize(
    ("bars", "expected"),
    [((1, 0), True), ((1, None), None), ((2, None), False), ((None, None), None)],
)
def test_a_verdict_is_of_every_task(bars, expected):
    assert verdict({"a": 1, "b": 0}, dict(zip("ab", bars, strict=True))) is expected


def test_a_task_with_no_bar_is_not_said_to_have_passed(tmp_path, capsys):
    fit(tmp_path, tasks(case("Short", "a", {"bar": 10}), case("Side", "b", prize=0)))
    said = capsys.readouterr().out
    assert summary(tmp_path)["passed"] is None and "b had no bar" in said and "Passed" not in said


def test_one_seed_is_never_counted_twice(tmp_path):
    fit(tmp_path / "a", tasks(toy()))
    fit(tmp_path / "b", tasks(toy()), "--trainer.precision=bf16-mixed")
    elsewhere = shutil.copytree(tmp_path / "a", tmp_path / "c")
    changed = [row | {"losses": {}} for row in rows(elsewhere)]
    (elsewhere / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in changed))
    (comparison,) = group(find_runs([str(tmp_path)]))
    assert [len(runs) for runs in comparison.arms.values()] == [1, 1, 1]
    assert "trainer.precision=bf16-mixed" in list(comparison.arms)[1]


@pytest.mark.parametrize("written", ['"{seed}"', "{seed}"])
def test_a_studys_seed_is_a_number_and_keeps_its_arm_together(tmp_path, written):
    task = f"{{id: 'cases:CaseOwnDice-v0', kwargs: {{seed: {written}}}}}"
    (study := tmp_path / "study.yaml").write_text(
        f"seeds: [1, 2]\narms:\n  a: [smoke, {{data: {{tasks: [{task}]}}}}]"
    )
    folder, jobs = read_study(study, str(tmp_path / "out"))
    for seed, job in enumerate(jobs, 1):
        assert job.settings["data"]["tasks"][0]["kwargs"] == {"seed": seed}
        (config := tmp_path / "job.yaml").write_text(dump_yaml(job.settings))
        main(["fit", f"--config={config}", f"--run_dir={job.run_dir}"])
    (comparison,) = group(find_runs([str(folder)]))
    assert {arm: len(runs) for arm, runs in comparison.arms.items()} == {"a": 2}


@pytest.mark.parametrize("slot", ["consolidation", "task_switch", "evaluation", "model"])
def test_a_heading_with_only_comments_under_it_changes_nothing(tmp_path, slot):
    (mine := tmp_path / "mine.yaml").write_text(f"{slot}:\n  # rows: 5\n")
    preset = "--config=generated_rehearsal"
    assert settings(preset, f"--config={mine}") == settings(preset)


class Spoil(RoundCallback):
    def on_fit_start(self, trainer, agent):
        agent.evaluation_policy = Always(0)

    def on_phase_end(self, agent, data):
        agent.evaluation_policy = Always(data.progress.phase == 1)


class Always:
    def __init__(self, choice):
        self.choice = int(choice)

    def initial_state(self, count):
        return {}

    def act(self, frames, first, state, greedy):
        return torch.eye(2)[[self.choice] * len(first)], state


@pytest.mark.parametrize(
    ("arguments", "label"),
    [
        ("--trainer.callbacks+=test_scores.Spoil", "balanced_replay+Spoil"),
        ("--config=arrow --trainer.callbacks+=test_scores.Spoil", "arrow+Spoil"),
        ("--trainer.callbacks+=ModelCheckpoint --probe=Probe", "balanced_replay"),
        ("--config=drago --exploration=null", "drago-Reviewer"),
        ("--rehearsal=RealCloning --data.retention=Fifo", "balanced_replay+RealCloning+Fifo"),
        ("--rehearsal.updates=3", "dream_rehearsal"),
        ("--method=mine --rehearsal=RealCloning", "mine"),
    ],
)
def test_a_label_shows_what_the_run_does(arguments, label):
    assert settings(*arguments.split())["method"] == label


@pytest.mark.parametrize("switch", ["FixedBudget", "UntilCompetent"])
def test_a_budget_is_kept_to_the_step(tmp_path, capsys, switch):
    budget = (f"--task_switch={switch}", "--task_switch.max_steps=77")
    fit(tmp_path, tasks(case("Short", "a"), case("Short", "b")), *budget)
    assert [row["env_steps"] for row in rows(tmp_path)] == [32, 64, 96, 109, 141, 173, 205, 218]
    assert "up to 218 steps" in capsys.readouterr().out


def test_forgetting_shows_what_a_callback_spoils_after_the_last_evaluation(tmp_path):
    chain = tasks(*(toy("Pays", name, prizes={}) for name in "ab")).replace("{}", "{0: 1}")
    fit(tmp_path / "run", chain, "--trainer.callbacks+=test_scores.Spoil")
    assert rows(tmp_path / "run")[-1]["returns"]["a"] == 1
    own = [row for row in rows(tmp_path / "run") if row["task"] == "a"][-1]["returns"]["a"]
    main(["report", str(tmp_path / "run"), f"--out={tmp_path / 'out'}", "--animations=false"])
    with (tmp_path / "out" / "scores.csv").open() as file:
        scores = {row["score"]: float(row["mean"]) for row in csv.DictReader(file)}
    assert own == 1 and scores == {"final score": 0, "forgetting": 1}


def test_small_returns_can_be_told_apart(tmp_path, capsys):
    assert [number(x, 2) for x in (0.0006, 0.00091, 0, 0.456)] == [
        "0.00060",
        "0.00091",
        "0.00",
        "0.46",
    ]
    fit(tmp_path, tasks(case("Side", prize=1e-4)), "--report=true")
    shown = number(summary(tmp_path)["fresh_return"]["Side"])
    assert shown.startswith("0.000") and float(shown) > 0 and shown in capsys.readouterr().out
    for name in ("index.html", "scores.tex"):
        assert shown in (tmp_path / "report" / name).read_text()


def test_areas_are_weighted_by_steps():
    points = ((900, 0.0), (950, 0.4), (1000, 0.8))
    found = [{"task": "a", "env_steps": steps, "returns": {"a": x}} for steps, x in points]
    assert learning_area(found, "a") == pytest.approx(0.06)
    transfer = metrics.ForwardTransfer(torch.tensor([0.03]))
    for steps, score in ((900, 0.0), (50, 0.4), (50, 0.8)):
        transfer.update(torch.tensor([score]), 0, 0, steps)
    assert transfer.compute().item() == pytest.approx(1.0)


def test_a_task_named_mean_has_its_own_curve(tmp_path):
    fit(tmp_path, tasks(case("Short", "mean"), case("Side", prize=0)))
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    found = [events.Scalars(f"returns/{name}")[-1].value for name in ("mean (task)", "mean")]
    assert found == [10, 5]
