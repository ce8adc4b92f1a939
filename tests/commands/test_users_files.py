"""A command removes or replaces only what the product wrote."""

import json
import shutil

import pytest
from support import fit, refusal, result, smoke, snapshot, tasks, toy

from dreamer_lit.__main__ import main
from dreamer_lit.commands.report.output import MANIFEST

RACE = ("--max_updates=1", "--episodes=1")


def mine(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def report(run, out):
    return ["report", str(run), f"--out={out}", "--animations=false"]


@pytest.mark.parametrize("run_dir", ["runs/../thesis", "a/b/../../thesis", "thesis", "link"])
@pytest.mark.parametrize("name", ["report/draft.tex", "summary.json", "metrics.jsonl", ".lock"])
def test_a_folder_with_other_files_is_refused_untouched(tmp_path, capsys, run_dir, name):
    mine(tmp_path / "thesis" / name)
    (tmp_path / "link").symlink_to("thesis")
    before = sorted(tmp_path.rglob("*"))
    refusal(capsys, smoke(tmp_path / run_dir, tasks(toy())))
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "thesis" / name).read_text() == "mine"


def test_a_refused_run_removes_only_the_folders_that_it_made(tmp_path, capsys):
    notes, late = mine(tmp_path / "old" / "notes.txt"), ("--config=sac", "--rehearsal=RealCloning")
    for folder in (tmp_path / "new" / "deeper" / "run", tmp_path / "old", tmp_path / "old/../old"):
        assert "needs" in refusal(capsys, smoke(folder, tasks(toy()), *late))
    assert [path.name for path in tmp_path.iterdir()] == ["old"] and notes.read_text() == "mine"


def test_files_put_in_a_run_folder_outlive_resuming(tmp_path):
    fit(tmp_path, "--config=no_replay", tasks(toy()), "--trainer.max_epochs=1")
    names = ("checkpoints/last.ckpt.partial", "replay/a.partial", "replay/20261229.npz")
    kept = [mine(tmp_path / name) for name in (*names, "summary.json.partial")]
    fit(tmp_path, "--trainer.max_epochs=-1")
    assert [path.read_text() for path in kept] == ["mine"] * 4


@pytest.mark.parametrize("name", ["index.html", "results.csv", "figures/retention.pdf"])
def test_a_report_replaces_its_own_files_alone(smoke_run, tmp_path, capsys, name):
    theirs = mine(tmp_path / "site" / name)
    assert name in refusal(capsys, report(smoke_run, tmp_path / "site"))
    assert list(snapshot(tmp_path).items()) == [(theirs, b"mine")]


def test_a_report_is_written_again_unless_it_was_edited(smoke_run, tmp_path, capsys):
    notes, command = mine(tmp_path / "figures" / "notes.png"), report(smoke_run, tmp_path)
    assert main(command) == main(command) == 0
    for name in (MANIFEST, "scores.csv", "scores.tex", "curves.csv"):  # as format 1 left it
        (tmp_path / name).unlink()
    assert main(command) == 0 and notes.read_text() == "mine"
    table = tmp_path / "results.csv"
    mine(table, table.read_text() + "my,row\n")
    assert "edited" in refusal(capsys, command) and "my,row" in table.read_text()
    table.unlink()
    table.symlink_to("nowhere")
    assert "results.csv" in refusal(capsys, command) and table.is_symlink()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("probe", "probe.json"),
        ("gauge", "gauge.json"),
        ("recover", "recover.json"),
        ("recover", "recovered/task0_rl.ckpt"),
    ],
)
def test_a_diagnosis_replaces_no_one_elses_file(smoke_run, tmp_path, capsys, command, name):
    theirs = mine(tmp_path / name, '{"tasks": []}')
    options = ("--task=Door", *RACE) if command == "recover" else ()
    assert name in refusal(capsys, [command, smoke_run, f"--out={tmp_path}", *options])
    assert list(snapshot(tmp_path)) == [theirs]


def test_a_race_on_another_task_keeps_the_first(own_run, tmp_path):
    for task, teacher in (("Door", "rl"), ("Lava", "rl"), ("Door", "imitation"), ("Lava", "rl")):
        found = result(own_run, "recover", f"--task={task}", f"--teachers=[{teacher}]", *RACE)
    held = [(race["task"][9:13], *race["teachers"]) for race in (*found["earlier"], found)]
    assert held == [("Door", "rl"), ("Door", "imitation"), ("Lava", "rl")]
    main(report(own_run, tmp_path / "out"))
    assert (tmp_path / "out" / "index.html").read_text().count("Recovery race on") == 3


def test_a_lone_checkpoints_diagnosis_stays_beside_it(smoke_run, tmp_path):
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    lone = shutil.copy(smoke_run / "checkpoints" / "phase_0.ckpt", folder)
    assert main(["probe", str(lone), "--tries=2"]) == 0
    assert json.loads((folder / "probe.json").read_text())["round"] == 2
