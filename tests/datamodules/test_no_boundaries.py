"""Environments that drift, tasks for evaluation only, and a preset that reads no label."""

from unittest.mock import patch

import gymnasium
import pytest
from dreamer_lit.datamodules import Drift, ReplayDataModule
from dreamer_lit.datamodules.replay.chunks import Origin
from support import (
    assert_same_run,
    case,
    checkpoint,
    evaluated,
    fit,
    refusal,
    rows,
    same_weights,
    smoke,
    stored_chunks,
    summary,
    tasks,
)

from dreamer_lit import InputError, load_environment
from dreamer_lit.__main__ import main

RISING = {"attribute": "level", "to": 1000, "steps": 1000}  # so a step pays the step count
DRIFT = {"wrappers": [{"class_path": "dreamer_lit.datamodules.Drift", "init_args": RISING}]}


@pytest.mark.parametrize("stateless, workers", [(True, 0), (False, 1)])
def test_every_instance_follows_the_runs_step_count(tmp_path, capsys, stateless, workers):
    given = (tasks(case("Tide", settings=DRIFT | {"stateless": stateless})),)
    given += (f"--data.workers={workers}",)
    whole = fit(tmp_path / "whole", *given)
    for lane in (0, 1):
        own = [x.rows for x in stored_chunks(whole) if x.origin.lane == lane]
        paid = [reward for each in own for reward in each["reward"][~each["first"]]]
        assert paid == pytest.approx(list(range(0, 96, 2)))
    assert [row["returns"]["Tide"] for row in rows(whole)] == pytest.approx([96, 192, 288])
    assert evaluated(capsys, whole, "--episodes=2")["Tide"] == pytest.approx([288, 288])
    assert load_environment(whole).unwrapped.level == pytest.approx(96)
    assert main(["test", f"--ckpt_path={whole / 'checkpoints' / 'last.ckpt'}"]) == 0
    assert "288" in capsys.readouterr().out

    parts = fit(tmp_path / "parts", *given, "--trainer.max_epochs=2")
    assert_same_run(whole, fit(parts, "--trainer.max_epochs=-1"))


def test_drift_reaches_into_arrays_and_stops_at_its_end():
    env = Drift(gymnasium.make("MountainCar-v0"), "high.0", to=1.6, steps=10)
    for steps, value in ((5, 1.1), (50, 1.6), (0, 0.6)):
        env.set_run_steps(steps)
        assert env.unwrapped.high[0] == pytest.approx(value)
    for attribute in ("gravty", "high", "high.7", "__class__.gravity"):
        with pytest.raises(InputError, match=f"has no number '{attribute}'"):
            Drift(env, attribute, to=1, steps=1)


def test_a_task_for_evaluation_only_is_scored_and_never_played(tmp_path, capsys):
    held_out = case("Side", "held out", {"evaluation_only": True}, place=1)
    run = fit(tmp_path / "run", tasks(held_out, case("Side")), "--report=true")
    assert {row["task"] for row in rows(run)} == {"Side"}
    assert {chunk.origin.task for chunk in stored_chunks(run)} == {1}
    assert summary(run)["fresh_return"].keys() == {"held out", "Side"}
    assert "Every task is for" in refusal(capsys, smoke(tmp_path / "none", tasks(held_out)))


@pytest.mark.parametrize("method, is_blind", [("boundary_free", True), ("plain_replay", False)])
def test_hiding_every_label_changes_nothing_in_the_boundary_free_preset(tmp_path, method, is_blind):
    chain = tasks(case("Side", "a"), case("Side", "b", centre=50, prize=100))
    given = (chain, f"--config={method}", "--gauge=null")
    shown = fit(tmp_path / "shown", *given)

    def unlabelled(lane, task, phase, prefill):
        return Origin(lane, 0, 0, prefill)

    with (
        patch("dreamer_lit.datamodules.collector.Origin", unlabelled),
        patch.object(ReplayDataModule, "earlier_tasks", []),
    ):
        hidden = fit(tmp_path / "hidden", *given)
    assert {chunk.origin[1:3] for chunk in stored_chunks(hidden)} == {(0, 0)}
    assert same_weights(*(checkpoint(run)["state_dict"] for run in (shown, hidden))) == is_blind
    assert sum(row["prefill"] for row in rows(shown)) == (1 if is_blind else 2)
