"""A run is never lost, and a resumed one equals an unbroken one."""

import errno
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from dreamer_lit.datamodules.replay import chunks
from support import (
    ROOT,
    TWO_TASKS,
    assert_same_run,
    assert_same_training,
    checkpoint,
    fit,
    interruptible_main,
    refusal,
    rows,
    smoke,
    snapshot,
    stored_chunks,
    summary,
    tasks,
    toy,
)
from toys import Counter

from dreamer_lit import Dreamer, load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.runs.folder import RunFolder

# Children fork from a process that has already done the slow imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["dreamer_lit.cli", "torch._dynamo", "torch.utils.tensorboard"])
CPU = "--trainer.accelerator=cpu"
LONG = (TWO_TASKS, "--config=arrow_rehearsal", "--threads=1", CPU, "--task_switch=FixedBudget")
LONG += (
    "--task_switch.max_steps=1600",
    "--data.retention.capacity=128",
    "--evaluation.every=5",
    "--gauge.every=5",
)


def interrupt(arguments, folder, number, delay=0.0):
    """Start `fit`, wait for it to add a round, and signal it `delay` seconds later."""
    before = len(RunFolder(folder).read_rows())
    process = PROCESSES.Process(target=interruptible_main, args=(arguments,))
    process.start()
    while process.is_alive() and len(RunFolder(folder).read_rows()) <= before:
        time.sleep(0.002)
    time.sleep(delay)
    os.kill(process.pid, number)
    process.join()
    return process.exitcode


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("unbroken"), *LONG)


def test_twenty_kills_at_random_moments_lose_nothing(unbroken, tmp_path):
    rng, saved = random.Random(0), 0
    arguments = smoke(tmp_path, *LONG)
    pace = rows(unbroken)[-1]["seconds"] / len(rows(unbroken))
    signals = [signal.SIGKILL] * 10 + [signal.SIGTERM, signal.SIGINT] + [signal.SIGKILL] * 10
    for number in signals:
        # Half land inside the save that follows a new row; the rest anywhere in the next rounds.
        delay = rng.uniform(0, pace * rng.choice([0.2, 2]))
        assert interrupt(arguments, tmp_path, number, delay) != 0
        if (tmp_path / "checkpoints" / "last.ckpt").exists():
            now = checkpoint(tmp_path)["ReplayDataModule"]["progress"]["round"]
            assert now >= max(saved, len(RunFolder(tmp_path).read_rows()) - 1)
            saved = now
    assert main(["fit", f"--run_dir={tmp_path}"]) == 0
    assert_same_run(unbroken, tmp_path)
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize("method", ["dream_rehearsal", "frozen_heads", "no_replay", "sac"])
def test_stopping_after_any_round_changes_nothing(tmp_path, method):
    arguments = (f"--config={method}", TWO_TASKS, "--data.prefill_updates=5")
    whole = fit(tmp_path / "whole", *arguments, "--trainer.max_epochs=5")
    for stop in (1, 2, 3, 4, 5):
        parts = fit(tmp_path / "parts", *arguments, f"--trainer.max_epochs={stop}")
        assert len(rows(parts)) == stop and not summary(parts)["complete"]
    assert_same_run(whole, parts)


def test_two_processes_agree_and_their_environments_differ(smoke_run, tmp_path):
    command = [sys.executable, ROOT / "cli.py", *smoke(tmp_path, TWO_TASKS, CPU)]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "77"}, check=True)
    assert_same_run(smoke_run, tmp_path)
    assert len({chunk.frames[0] for chunk in stored_chunks(tmp_path) if chunk.origin.task == 0}) > 2


def test_episodes_that_cannot_be_restored_restart(tmp_path):
    fit(tmp_path, tasks(toy(seeded=False)), "--trainer.max_epochs=2")
    with pytest.warns(UserWarning, match="episodes in flight restart"):
        main(["fit", f"--run_dir={tmp_path}", "--trainer.max_epochs=-1"])
    assert summary(tmp_path)["complete"] and summary(tmp_path)["env_steps"] == 96


@pytest.mark.parametrize("failing_write", [3, 9, 14])
def test_a_full_disk(smoke_run, tmp_path, monkeypatch, capsys, failing_write):
    writes = iter(range(1000))

    def fsync(descriptor):
        if next(writes) >= failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fsync)
        assert "disk is full" in refusal(capsys, smoke(tmp_path, TWO_TASKS))
    assert_same_run(smoke_run, fit(tmp_path, TWO_TASKS))


@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_checkpoint_falls_back(smoke_run, tmp_path, damage):
    last = fit(tmp_path, TWO_TASKS, "--trainer.max_epochs=5") / "checkpoints" / "last.ckpt"
    content = last.read_bytes()
    middle = len(content) // 2
    last.write_bytes(
        content[:middle] + (b"" if damage == "cut" else b"x" * 999 + content[middle + 999 :])
    )
    with pytest.warns(UserWarning, match="damaged.*Falling back"):
        fit(tmp_path, TWO_TASKS, "--trainer.max_epochs=-1")
    assert_same_run(smoke_run, tmp_path)


def test_saving_writes_each_chunk_once(tmp_path, monkeypatch):
    written, write = [], chunks.ChunkFiles.write
    monkeypatch.setattr(
        chunks.ChunkFiles, "write", lambda files, c: (written.append(c.serial), write(files, c))
    )
    fit(tmp_path, TWO_TASKS)
    assert sorted(written) == [chunk.serial for chunk in stored_chunks(tmp_path)]


def test_a_finished_run_says_so_and_changes_nothing(own_run, capsys):
    before = snapshot(own_run)
    assert main(["fit", "--run_dir", str(own_run)]) == 0
    fit(own_run, "--data.tasks=[minigrid_DoorKey-5x5, MiniGrid-LavaGapS5-v0]")
    assert (
        capsys.readouterr().out.count("has already finished") == 2 and snapshot(own_run) == before
    )


def test_a_run_killed_before_its_summary_trains_no_more(smoke_run, own_run):
    (own_run / "summary.json").unlink()
    assert_same_run(smoke_run, fit(own_run))


@pytest.mark.parametrize(
    "change",
    [
        "model.world.learning_rate=0.1",
        "seed_everything=9",
        "task_switch.max_steps=999",
        "rehearsal=null",
    ],
)
def test_a_changed_setting_is_refused_by_name(own_run, capsys, change):
    before = snapshot(own_run)
    assert change.partition("=")[0] in refusal(
        capsys, ["fit", f"--run_dir={own_run}", f"--{change}"]
    )
    assert snapshot(own_run) == before


def test_a_longer_budget_takes_effect(tmp_path):
    fit(tmp_path, tasks(toy()), "--trainer.max_epochs=2")
    main(["fit", f"--run_dir={tmp_path}", "--trainer.max_epochs=-1", "--task_switch.max_steps=128"])
    assert summary(tmp_path)["env_steps"] == 32 + 128


def test_branching_from_a_checkpoint(smoke_run, tmp_path):
    source = f"--ckpt_path={smoke_run / 'checkpoints' / 'phase_0.ckpt'}"
    main(["fit", source, f"--run_dir={tmp_path / 'same'}"])
    assert_same_run(smoke_run, tmp_path / "same")
    main(["fit", source, f"--run_dir={tmp_path / 'slow'}", "--model.world.learning_rate=1e-7"])
    assert checkpoint(tmp_path / "slow")["optimizer_states"][0]["param_groups"][0]["lr"] == 1e-7


def test_a_branch_that_adds_a_task_trains_as_the_longer_chain_does(smoke_run, tmp_path):
    longer = "--data.tasks=[DoorKey-5x5, LavaGapS5, Unlock]"
    source = f"--ckpt_path={smoke_run / 'checkpoints' / 'phase_1.ckpt'}"
    branch, whole = fit(tmp_path / "branch", source, longer), fit(tmp_path / "whole", longer)
    assert_same_training(branch, whole)
    assert summary(branch)["fresh_return"] == summary(whole)["fresh_return"]


def test_a_second_process_is_refused(tmp_path, capsys):
    with RunFolder(tmp_path).locked():
        assert "Another process" in refusal(capsys, smoke(tmp_path))


def test_other_peoples_files_are_not_overwritten(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("mine: true")
    assert "not a run folder" in refusal(capsys, smoke(tmp_path))
    assert (tmp_path / "config.yaml").read_text() == "mine: true"


@pytest.mark.parametrize("source", ["reward", "observation"])
def test_a_nan_from_the_environment_is_named(tmp_path, capsys, monkeypatch, source):
    with monkeypatch.context() as broken:
        broken.setenv("TOY_BREAKS", source)
        broken.setenv("TOY_BREAKS_AFTER", str(Counter.steps_taken + 110))
        message = refusal(capsys, smoke(tmp_path / "run", tasks(toy("Counter"))))
    assert "'Counter'" in message and source in message and "NaN" in message
    assert rows(tmp_path / "run")
    assert_same_training(
        *(fit(tmp_path / name, tasks(toy("Counter"))) for name in ("run", "clean"))
    )


def test_a_nan_in_a_loss_is_named(tmp_path, capsys, monkeypatch):
    def update(agent, batch, sound=Dreamer.update):
        return sound(
            agent, batch._replace(reward=batch.reward + torch.nan) if agent.current_epoch else batch
        )

    monkeypatch.setattr(Dreamer, "update", update)
    assert "'reward' loss" in refusal(capsys, smoke(tmp_path, tasks(toy())))
    assert all(weight.isfinite().all() for weight in checkpoint(tmp_path)["state_dict"].values())


def test_newer_formats_are_refused_by_name(own_run, capsys, monkeypatch):
    (own_run / "summary.json").unlink()
    with monkeypatch.context() as newer:
        chunk = stored_chunks(own_run)[0]
        newer.setattr(chunks, "FORMAT_VERSION", 5)
        chunks.ChunkFiles(own_run / "replay").write(chunk)
    assert ".npz has format version 5" in refusal(capsys, smoke(own_run))
    torch.save(checkpoint(own_run) | {"format_version": 7}, own_run / "checkpoints" / "last.ckpt")
    assert "last.ckpt has format version 7" in refusal(capsys, smoke(own_run))


def test_a_stored_run_of_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "format1", tmp_path / "run")
    stored, replay = rows(folder), [chunk.frames for chunk in stored_chunks(folder)]
    assert load_policy(folder / "checkpoints" / "last.ckpt")([0.0, 0.1, 0.0, -0.1]) in (0, 1)
    assert main(["fit", f"--run_dir={folder}", "--trainer.max_epochs=-1"]) == 0
    assert summary(folder)["complete"] and rows(folder)[:2] == stored
    assert [chunk.frames for chunk in stored_chunks(folder)][: len(replay)] == replay
