"""Environments in worker processes, and training on two ranks."""

import os
import subprocess
import sys
import time

import psutil
import pytest
import torch
import toys
from lightning.pytorch import Callback
from support import (
    TWO_TASKS,
    assert_same_run,
    fit,
    refusal,
    rows,
    same_weights,
    smoke,
    summary,
    tasks,
    toy,
)

from dreamer_lit.__main__ import main

FRAGILE = tasks(toy("Fragile"), toy("Masked"))


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize("chain", [TWO_TASKS, FRAGILE], ids=["grids", "own"])
def test_workers_change_nothing_even_over_a_resume(tmp_path, chain):
    given = (chain, "--data.num_envs=3")
    here = fit(tmp_path / "here", *given)
    fit(tmp_path / "workers", *given, "--data.workers=2", "--trainer.max_epochs=2")
    assert_same_run(
        here, fit(tmp_path / "workers", *given, "--data.workers=3", "--trainer.max_epochs=-1")
    )


class Trigger(Callback):
    def on_train_epoch_start(self, trainer, agent):
        if trainer.current_epoch == 2 and "TOY_TRIGGER" in os.environ:
            open(os.environ["TOY_TRIGGER"], "w").close()


@pytest.mark.parametrize(
    "fault, words",
    [("crash", "exit code 9"), ("hang", "worker_timeout"), ("raise", "ZeroDivisionError")],
)
def test_a_failing_worker_is_named_and_costs_one_round(tmp_path, capsys, monkeypatch, fault, words):
    given = (tasks(toy("Fragile")), "--data.workers=2", "--trainer.callbacks=test_workers.Trigger")
    monkeypatch.setenv("TOY_TRIGGER", str(tmp_path / "trigger"))
    monkeypatch.setenv("TOY_FAILS", fault)
    timeout = f"--data.worker_timeout={3 if fault == 'hang' else 120}"
    message = refusal(capsys, smoke(tmp_path / "run", *given, timeout))
    assert "'Fragile'" in message and words in message and len(rows(tmp_path / "run")) == 2
    monkeypatch.delenv("TOY_TRIGGER")
    assert_same_run(fit(tmp_path / "run"), fit(tmp_path / "whole", *given))


@pytest.mark.parametrize(
    "task", [toy("Fragile", only_one=True), toy("Shared")], ids=["one", "shared"]
)
def test_a_simulator_can_have_a_process_to_itself(tmp_path, capsys, monkeypatch, task):
    monkeypatch.setattr(toys.Fragile, "made", 0)
    assert "data.workers" in refusal(capsys, smoke(tmp_path, tasks(task), "--data.workers=1"))
    fit(tmp_path, tasks(task), "--data.workers=2", "--evaluation.max_steps=60")
    assert list(summary(tmp_path)["fresh_return"].values()) == [5 if task["kwargs"] else 50]
    assert main(["evaluate", str(tmp_path), "--episodes=2"]) == 0 and toys.Fragile.made == 0


class Witness(Callback):
    """Saves what its rank has, and kills the rank named by KILL_RANK in round 4."""

    def on_train_batch_start(self, trainer, agent, batch, index):
        self.batch = batch.action
        if trainer.current_epoch == 4 and os.environ.get("KILL_RANK") == str(trainer.global_rank):
            psutil.Process().kill()

    def on_train_epoch_end(self, trainer, agent):
        lanes = trainer.datamodule.collector.lanes
        own = [index for index, lane in enumerate(lanes) if hasattr(lane.environment, "env")]
        seen = {
            "weights": agent.state_dict(),
            "batch": self.batch,
            "lanes": own,
            "pid": os.getpid(),
        }
        torch.save(seen, f"{os.environ['WITNESS']}{trainer.global_rank}")


def on_two_ranks(folder, *arguments, launcher=(), **variables):
    """The exit status, and what each rank last had."""
    given = smoke(folder, TWO_TASKS, "--trainer.callbacks=test_workers.Witness", *arguments)
    command = [*launcher, sys.executable, "-m", "dreamer_lit", *given, "--trainer.accelerator=cpu"]
    env = os.environ | {"WITNESS": f"{folder}.rank"} | variables
    done = subprocess.run(
        [*command, "--trainer.devices=2"], env=env, capture_output=True, text=True, timeout=300
    )
    print(done.stdout, done.stderr)
    seen = [torch.load(f"{folder}.rank{rank}") for rank in range(2)]
    for _ in range(100):
        if not (alive := [each for each in seen if is_alive(each["pid"])]):
            break
        time.sleep(0.1)
    assert not alive
    return done.returncode, *seen


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_two_ranks_keep_equal_weights_and_resume_after_either_is_killed(tmp_path):
    status, first, second = on_two_ranks(whole := tmp_path / "whole")
    assert status == 0 and summary(whole)["ranks"] == 2 and summary(whole)["complete"]
    assert same_weights(first["weights"], second["weights"])
    assert (first["lanes"], second["lanes"]) == ([0], [1])
    assert not torch.equal(first["batch"], second["batch"])
    for rank in "10":
        status, *_ = on_two_ranks(tmp_path / "killed", KILL_RANK=rank)
        assert status != 0 and len(rows(tmp_path / "killed")) == 4
    assert on_two_ranks(tmp_path / "killed")[0] == 0
    assert_same_run(whole, tmp_path / "killed")


@pytest.mark.skipif(
    "DREAMER_LIT_TEST_SLURM" not in os.environ, reason="needs the Slurm of .ci/slurm"
)
def test_two_ranks_under_srun(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", os.environ["DREAMER_LIT_TEST_SLURM"])
    launcher = ("srun", "--ntasks-per-node=2", "--ntasks=2", "--overcommit")
    status, first, second = on_two_ranks(tmp_path / "run", launcher=launcher)
    assert status == 0 and summary(tmp_path / "run")["ranks"] == 2
    assert same_weights(first["weights"], second["weights"])
