"""Studies, in local processes and on a real Slurm. .ci/slurm starts one."""

import json
import os
import subprocess
import threading
import time

import pytest
from support import ROOT, refusal, rows, snapshot, study, summary

from dreamer_lit.__main__ import main
from dreamer_lit.changes import with_seed_and_label
from dreamer_lit.commands.study import Job, read_study
from dreamer_lit.commands.sweep import _run_here
from dreamer_lit.identity import differences
from dreamer_lit.runs.folder import RunFolder


def test_a_failed_run_stops_no_other_and_finished_ones_are_skipped(tmp_path, capsys):
    broken = {"data": {"tasks": ["Nowhere-v0"]}}
    command = study(tmp_path, {"broken": [broken], "mine": {"config": "arrow", "seeds": [7]}})
    assert "1 of 2 runs failed: broken/seed1" in refusal(capsys, command)
    run = tmp_path / "study" / "mine" / "seed7"
    assert (summary(run)["method"], summary(run)["seed"]) == ("mine", 7)
    assert "mine" in (tmp_path / "study" / "report" / "results.csv").read_text()
    before = snapshot(run)
    assert main(study(tmp_path, {"mine": "arrow"}, [7])) == 0
    assert "1 skipped as done, 0 to run" in capsys.readouterr().out and snapshot(run) == before


@pytest.mark.parametrize(
    ("arms", "seeds", "cause"),
    [
        ({"../up": []}, [1], "cannot name an arm"),
        ({"a": ["arow"]}, [1], "'arrow'"),
        ({"a": {"seed": [1]}}, [1], "'seeds'"),
        ({"a": []}, [1, 1], "distinct"),
        ({}, [1], "needs `arms`"),
    ],
)
def test_a_bad_study_runs_nothing(tmp_path, capsys, arms, seeds, cause):
    assert cause in refusal(capsys, study(tmp_path, arms, seeds))
    assert not (tmp_path / "study").exists()


@pytest.mark.skipif(
    "DREAMER_LIT_TEST_SLURM" not in os.environ, reason="needs the Slurm of .ci/slurm"
)
def test_a_slurm_array_survives_a_requeue(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", os.environ["DREAMER_LIT_TEST_SLURM"])
    monkeypatch.setattr("dreamer_lit.commands.sweep.POLL_SECONDS", 1)
    command = study(tmp_path, {"a": []}, [1, 2], task_switch={"max_steps": 3200})
    first, seen = tmp_path / "study" / "a" / "seed1", []

    def slurm(*words):
        return subprocess.run(words, capture_output=True, text=True).stdout

    def pre_empt():
        while len(RunFolder(first).read_rows()) < 3:
            time.sleep(0.05)
        job = min(slurm("squeue", "-hr", "-o%i").split())
        seen.append(slurm("scontrol", "show", "job", job))
        slurm("scontrol", "requeue", job)
        while slurm("squeue", "-hj", job, "-o%T").strip() != "PENDING":
            time.sleep(0.2)
        slurm("scontrol", "update", f"JobId={job}", "StartTime=now")  # else it waits two minutes

    threading.Thread(target=pre_empt, daemon=True).start()
    assert (
        main([*command, "--executor=slurm", "--partition=second", "--time=9", "--memory=900M"]) == 0
    )
    assert all(
        word in seen[0] for word in ("ArrayTaskId=0", "Partition=second", "00:09:00", "900M")
    )
    assert "continuing from" in (first.parent / "seed1.log").read_text()
    assert [row["round"] for row in rows(first)] == list(range(101))
    assert summary(first.parent / "seed2")["complete"]


def transfer_from(path):
    return {"transfer": {"class_path": "WorldModelTransfer", "init_args": {"checkpoint": path}}}


def test_a_setting_can_hold_any_text(tmp_path):
    study(tmp_path, {"a": [transfer_from("rêve 🌙.ckpt")]}, [1])
    _, (job,) = read_study(tmp_path / "study.yaml", None)
    assert job.settings["transfer"]["init_args"]["checkpoint"] == "rêve 🌙.ckpt"


def test_a_setting_can_name_the_runs_seed(tmp_path):
    study(tmp_path, {"a": [transfer_from("seed{seed}/last.ckpt")]}, [3, 4])
    _, jobs = read_study(tmp_path / "study.yaml", None)
    assert ["seed3/last" in str(job.settings) for job in jobs] == [True, False]


def test_runs_share_a_card_and_those_on_a_cpu_take_the_other_cores(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(6))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    together, started = threading.Barrier(6, timeout=30), []

    def meet(job, environment):
        started.append((job.name, environment["CUDA_VISIBLE_DEVICES"]))
        together.wait()

    monkeypatch.setattr(Job, "__call__", meet)
    kinds = ["cpu"] * 2 + ["auto"] * 4
    jobs = [
        Job(kind, str(tmp_path / str(n)), {"trainer": {"accelerator": kind}})
        for n, kind in enumerate(kinds)
    ]
    assert len(list(_run_here(jobs, None, 1, per_gpu=2))) == 6
    assert sorted(started) == [("auto", gpu) for gpu in "5577"] + [("cpu", "")] * 2


def gridded(tmp_path, **content):
    (path := tmp_path / "study.yaml").write_text(json.dumps({"seeds": [1]} | content))
    return path


def test_a_grid_gives_each_arm_every_combination(tmp_path):
    grid = {"model.behaviour.entropy": [1e-3, 0.01], "config": ["arrow", "fifo"]}
    path = gridded(tmp_path, grid=grid, arms={"short": [{"model.behaviour.horizon": 3}]})
    found = {job.name: job.settings for job in read_study(path, None)[1]}
    names = [f"short+entropy_{x}+{y}/seed1" for x in (0.001, 0.01) for y in ("arrow", "fifo")]
    assert list(found) == names
    behaviour = (last := found[names[-1]])["model"]["init_args"]["behaviour"]
    assert (behaviour["entropy"], behaviour["horizon"]) == (0.01, 3)
    assert last["data"]["retention"]["class_path"].endswith(".Fifo")
    (job,) = read_study(gridded(tmp_path, grid={"data.batch_size": [7]}), None)[1]
    assert (job.name, job.settings["data"]["batches"]["batch_size"]) == ("batch_size_7/seed1", 7)


@pytest.mark.parametrize(
    "grid, cause",
    [
        ({"data.batch_size": 7}, "a list of its values"),
        ({"data.batch_size": [7, 7]}, "two arms would be named 'batch_size_7'"),
        ({"data.batch_sise": [7]}, "batch_size"),
        ({name: list(range(11)) for name in "abc"}, "1,331 points"),
    ],
)
def test_a_bad_grid_is_refused(tmp_path, capsys, grid, cause):
    assert cause in refusal(capsys, ["sweep", gridded(tmp_path, grid=grid)])


# Settings that a study's runs do not state, and that do nothing on its tasks.
BITS = {"model.size.bits"}  # for symbols of two values
OFF_GRID = {f"model.size.{name}" for name in ("min_std", "standardise")}
OFF_GRID |= {f"model.behaviour.{name}" for name in ("pathwise", "replay_critic")}
IDLE = dict.fromkeys(("any_chain", "dmc_dreamer"), BITS) | {"quick": BITS | OFF_GRID}
IDLE |= {name: {"data.batches.level_rewards"} for name in ("cw10", "dmc")}  # it is off for TD-MPC
IDLE["chain4"] = {"model.size.keep_plastic"}  # and this for MiniGrid


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("benchmarks/studies/*.yaml")), ids=lambda path: path.stem
)
def test_committed_results_are_those_that_their_study_asks_for(path):
    """A study that leans on a default must pin it when the default moves, or is new."""
    folder, jobs = read_study(path, None)
    assert {str(found.parent) for found in folder.rglob("summary.json")} == {
        j.run_dir for j in jobs
    }
    for job in {job.settings["method"]: job for job in jobs}.values():
        stored = with_seed_and_label(RunFolder(job.run_dir).trained_config())
        changed = differences(stored, with_seed_and_label(job.settings))
        unstated = {key for key, (old, _) in changed.items() if old is None}
        assert job.done and not changed.keys() - (unstated & IDLE.get(path.stem, set())), job.name
