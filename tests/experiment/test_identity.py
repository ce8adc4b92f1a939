"""Runs are resumed, skipped and pooled only with their like."""

import csv
import json
import shutil

import pytest
import yaml
from dreamer_lit.cli import FitCLI
from support import fit, refusal, result, rows, snapshot, study, summary, tasks, toy

from dreamer_lit.__main__ import main
from dreamer_lit.commands.report.ceiling import ceiling_from
from dreamer_lit.commands.report.comparison import group
from dreamer_lit.commands.report.runs import find_runs
from dreamer_lit.errors import InputError
from dreamer_lit.identity import differences, identity

A, B = toy("Counter", "a"), toy("Counter", "b")


def identity_of(*arguments):
    return identity(FitCLI(list(arguments)).resolved.settings())


@pytest.fixture(scope="module")
def plain():
    return identity_of("--data.tasks=[DoorKey-5x5, CartPole-v1]")


@pytest.mark.parametrize(
    ("change", "keys"),
    [
        ("--seed=2 --threads=1 --method=x --trainer.max_epochs=3 --model.compile=true", []),
        ("--data.tasks=[{id: MiniGrid-DoorKey-5x5-v0,reward_scale: 1},cartpole]", []),
        ("--data.tasks=[CartPole-v1,DoorKey-5x5]", ["data.tasks"]),
        (
            "--data.tasks=[DoorKey-5x5,{id: CartPole-v1,kwargs: {x: null}}]",
            ["data.tasks[CartPole-v1].kwargs.x"],
        ),
        ("--data.num_envs=2", ["data.collection.num_envs"]),
        ("--data.schedule.reverse=true", ["data.schedule.reverse"]),
        ("--task_switch.max_steps=9", ["task_switch.max_steps"]),
        ("--trainer.callbacks+=corridor.LogWorstTask", ["trainer.callbacks.0"]),
    ],
)
def test_what_an_identity_holds(plain, change, keys):
    flags = [f"--{flag.strip()}" for flag in change.split("--")[1:]]
    other = identity_of("--data.tasks=[DoorKey-5x5, CartPole-v1]", *flags)
    assert list(differences(plain, other)) == keys


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("first") / "run", tasks(A, B))


def arms(*folders):
    comparisons = group(find_runs([str(folder) for folder in folders]))
    return [{arm: len(runs) for arm, runs in c.arms.items()} for c in comparisons]


def test_unlike_runs_under_one_name_are_arms_of_their_own(first, tmp_path):
    fit(tmp_path / "like", tasks(A, B), "--seed=2", "--threads=1")
    fit(tmp_path / "unlike", tasks(A, B), "--rehearsal.horizon=3")
    labels = [f"dream_rehearsal (rehearsal.horizon={horizon})" for horizon in (7, 3)]
    assert arms(first, tmp_path) == [dict(zip(labels, (2, 1), strict=True))]
    main(["report", str(first), str(tmp_path), f"--out={tmp_path / 'out'}", "--animations=false"])
    with (tmp_path / "out" / "results.csv").open() as table:
        assert {row["method"] for row in csv.DictReader(table)} == set(labels)


@pytest.mark.parametrize("chain", [(B, A), (A, B | {"time_limit": 3})])
def test_other_tasks_are_never_compared(first, tmp_path, chain):
    other = fit(tmp_path, tasks(*chain), "--method=other")
    assert arms(first, other) == [{"dream_rehearsal": 1}, {"other": 1}]
    assert len({c.title for c in group(find_runs([str(first), str(other)]))}) == 2


def test_a_copy_counts_once(first, tmp_path):
    shutil.copytree(first, tmp_path / "copy")
    fit(tmp_path / "from earlier", tasks(A, B), "--trainer.max_epochs=2")
    assert arms(tmp_path, first) == [{"dream_rehearsal": 1}]


def test_an_unfinished_run_and_an_old_probe_are_shown_as_such(first, tmp_path):
    run = fit(tmp_path / "run", tasks(A, B), "--seed=2", "--trainer.max_epochs=4")
    assert arms(run, first) == [
        {"dream_rehearsal": 1},
        {"dream_rehearsal (unfinished, 128 steps)": 1},
    ]
    result(run, "probe", "--tries=2")
    fit(run, "--trainer.max_epochs=-1", "--report=true")
    assert "Probes, after round 3 of 5: not the latest" in (run / "report/index.html").read_text()


def test_a_branch_is_not_a_run_that_always_had_its_settings(first, tmp_path):
    source = f"--ckpt_path={first / 'checkpoints' / 'phase_0.ckpt'}"
    fit(tmp_path / "branch", source, "--model.behaviour.entropy=0.1")
    fit(tmp_path / "whole", tasks(A, B), "--model.behaviour.entropy=0.1", "--seed=2")
    assert rows(tmp_path / "branch")[0]["before"] == {
        "model.behaviour.entropy until phase 1": "0.005"
    }
    assert [list(found.values()) for found in arms(tmp_path)] == [[1, 1]]


def test_a_reference_must_be_finished_and_of_the_same_task(first, tmp_path):
    (comparison,) = group(find_runs([str(first)]))
    fit(tmp_path / "a", tasks(A))
    fit(tmp_path / "b", tasks(B | {"time_limit": 2}))
    assert list(ceiling_from(comparison, find_runs([str(tmp_path)]))) == ["a"]
    fit(tmp_path / "c", tasks(B), "--trainer.max_epochs=1")
    with pytest.raises(InputError, match="not finished"):
        ceiling_from(comparison, find_runs([str(tmp_path)]))


@pytest.mark.parametrize(
    ("edit", "name"),
    [({"seed_everything": 9}, "seed_everything"), ({"data": {"tasks": [B]}}, "data.tasks")],
)
def test_editing_a_runs_config_is_refused_as_the_flag_is(tmp_path, capsys, edit, name):
    path = fit(tmp_path, tasks(A), "--trainer.max_epochs=1") / "config.yaml"
    config = yaml.safe_load(path.read_text())
    edit = {key: config[key] | new if key == "data" else new for key, new in edit.items()}
    path.write_text(yaml.safe_dump(config | edit, sort_keys=False))
    assert name in refusal(capsys, ["fit", f"--run_dir={tmp_path}", "--trainer.max_epochs=-1"])


def test_a_sweep_goes_on_past_a_lifted_limit_and_refuses_an_edited_arm(tmp_path, capsys):
    short, run = {"rehearsal": {"horizon": 3}}, tmp_path / "study" / "a" / "seed1"
    assert main(study(tmp_path, {"a": [short, {"trainer": {"max_epochs": 2}}]})) == 0
    assert "a/seed1 stopped at a trainer limit" in capsys.readouterr().out
    assert main(study(tmp_path, {"a": [short]})) == 0 and summary(run)["complete"]
    before = snapshot(tmp_path / "study")
    longer = {"rehearsal": {"horizon": 15}}
    for arm, change in (([longer], "3 to 15"), (["dream_rehearsal"], "3 to 7")):
        message = refusal(capsys, study(tmp_path, {"a": arm}, [1, 2]))
        assert f"rehearsal.horizon ({change})" in message
    assert snapshot(tmp_path / "study") == before


def test_an_empty_out_is_the_default_folder(tmp_path, monkeypatch):
    from dreamer_lit.commands.study import read_study

    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text(f"out:\nseeds: [1]\narms: {json.dumps({'a': []})}")
    assert read_study(tmp_path / "s.yaml", None)[0] == tmp_path / "runs" / "s"
