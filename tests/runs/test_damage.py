"""Other callbacks cannot harm a run's files, no row is lost unseen, and damage stays local."""

import shutil
from collections import Counter

import numpy as np
import pytest
from lightning.pytorch import Callback
from support import (
    TWO_TASKS,
    assert_same_run,
    case,
    checkpoint,
    fit,
    refusal,
    result,
    rows,
    smoke,
    stored_chunks,
    summary,
    tasks,
    toy,
)

from dreamer_lit import load_agent
from dreamer_lit.__main__ import main
from dreamer_lit.commands.report.runs import find_runs

CHAIN = tasks(toy(name="a"), toy(name="b"))


class Overwrites(Callback):
    def on_train_batch_end(self, trainer, *arguments):
        for name in ("last", "previous", "phase_0"):
            path = f"{trainer.default_root_dir}/checkpoints/{name}.ckpt"
            trainer.save_checkpoint(path, weights_only=True)
        trainer.strategy.remove_checkpoint(path)


@pytest.mark.parametrize(
    "callback",
    [
        "{class_path: ModelCheckpoint, init_args: {save_last: true}}",
        "{class_path: ModelCheckpoint, init_args: {save_last: link, every_n_train_steps: 1}}",
        "{class_path: ModelCheckpoint, init_args: {filename: last, dirpath: 'RUN/checkpoints'}}",
        "test_damage.Overwrites",
    ],
)
def test_a_users_checkpoints_never_touch_the_runs(tmp_path, callback):
    mine = f"--trainer.callbacks=[{callback.replace('RUN', str(run := tmp_path / 'run'))}]"
    fit(run, CHAIN, mine, "--trainer.logger=false", "--trainer.max_epochs=4")
    fit(run, "--trainer.max_epochs=-1")
    assert_same_run(run, whole := fit(tmp_path / "whole", CHAIN))
    ours, theirs = ({x.name for x in (each / "checkpoints").iterdir()} for each in (run, whole))
    assert ours == theirs and "loops" in checkpoint(run, "phase_0")
    assert load_agent(next((run / "lightning" / "checkpoints").glob("[lp]*.ckpt")))


class Keeps(Callback):
    def __init__(self, what: str):
        self.what, self.restored = what, None

    def state_dict(self):
        states = {"arrays": [np.arange(3), np.float32(2)], "object": self, "lambda": lambda: 0}
        return {"kept": states.get(self.what)}

    def load_state_dict(self, state):
        assert state["kept"][0].sum() + state["kept"][1] == 5

    def on_save_checkpoint(self, trainer, agent, checkpoint):
        if self.what == "less":
            del checkpoint["optimizer_states"]


def keeping(what):
    return ("--trainer.callbacks+=test_damage.Keeps", f"--trainer.callbacks.what={what}")


def test_a_callbacks_arrays_are_stored(tmp_path):
    fit(tmp_path, CHAIN, *keeping("arrays"), "--trainer.max_epochs=2")
    assert summary(fit(tmp_path, "--trainer.max_epochs=-1"))["complete"]


@pytest.mark.parametrize(
    ("what", "words"), [("object", "Keeps"), ("lambda", "Keeps"), ("less", "optimizer_states")]
)
def test_a_callback_that_would_spoil_every_checkpoint_is_named(tmp_path, capsys, what, words):
    assert words in refusal(capsys, smoke(tmp_path, CHAIN, *keeping(what)))
    assert not (tmp_path / "checkpoints" / "last.ckpt").exists()


class Drawable(Callback):
    """Counts the updates that could draw each frame."""

    chances = Counter()  # noqa: RUF012

    def on_train_batch_start(self, trainer, *arguments):
        replay = trainer.datamodule.replay
        assert len(replay) <= replay.retention.capacity
        self.chances.update({frame for chunk in replay.chunks.values() for frame in chunk.frames})


@pytest.mark.parametrize(
    "given",
    [
        "--config=arrow --data.retention.capacity=256",
        "--config=fifo --data.retention.capacity=48 --data.num_envs=5 --data.pretrain_updates=40",
        "--config=arrow --data.retention.capacity=256 --data.steps_per_round=400 "
        "--data.pattern=CollectThenUpdate --data.pattern.world_updates=12",
    ],
)
def test_every_collected_row_can_be_learned_from(tmp_path, monkeypatch, given):
    from dreamer_lit.datamodules.replay.store import Replay

    added, add = [], Replay.add
    monkeypatch.setattr(Replay, "add", lambda *x, **named: added.append(x[2]) or add(*x, **named))
    monkeypatch.setattr(Drawable, "chances", Counter())
    prefill = [
        "--data.prefill_steps=600",
        "--data.pretrain_updates=20",
        "--data.prefill_updates=40",
    ]
    arguments = [CHAIN, *prefill, *given.split(), "--task_switch.max_steps=400"]
    fit(tmp_path / "whole", *arguments, "--trainer.callbacks+=test_damage.Drawable")
    assert min(Drawable.chances[frame] for frame in added[:680]) >= 2
    assert all(Drawable.chances[frame] for frame in added[:-100])  # the last are in open chunks
    for rounds in (1, 3, -1):
        fit(tmp_path / "parts", *arguments, f"--trainer.max_epochs={rounds}")
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_rows_do_not_pile_up_where_updates_are_few(tmp_path):
    given = ("--config=fifo", "--data.retention.capacity=16", "--data.pattern.steps_per_update=32")
    fit(tmp_path, tasks(toy()), *given, "--task_switch.max_steps=640")
    assert max(row["replay"]["frames"] for row in rows(tmp_path)) < 120


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    return fit(folder / "run", TWO_TASKS, "--trainer.max_epochs=4")


def cut(path, lines):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:lines]))


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("metrics.jsonl", lambda path: cut(path, 2), "lost rounds 2, 3"),
        ("metrics.jsonl", lambda path: path.unlink(), "lost rounds 0, 1, 2, 3"),
        ("metrics.jsonl", lambda x: x.write_bytes(b"\0" * 9 + x.read_bytes()[9:]), "lost rounds 0"),
        ("config.yaml", lambda path: cut(path, 40), "config.yaml is damaged"),
        ("config.yaml", lambda path: path.write_bytes(b"\xff\0"), "config.yaml is damaged"),
        ("config.yaml", lambda path: path.unlink(), "config.yaml is missing"),
        ("summary.json", lambda path: cut(path, 3), "summary.json is damaged"),
    ],
)
def test_a_damaged_record_is_named_and_restored(smoke_run, stopped, tmp_path, name, damage, words):
    damage((run := shutil.copytree(stopped, tmp_path / "run")) / name)
    with pytest.warns(UserWarning, match=words):
        main(["fit", f"--run_dir={run}", "--trainer.max_epochs=-1"])
    assert_same_run(run, smoke_run)


def test_a_report_reads_around_damage(own_run):
    whole = rows(own_run)
    cut(own_run / "metrics.jsonl", 2)
    (own_run / "probe.json").write_text("{")
    with pytest.warns(UserWarning) as said:
        (run,) = find_runs([str(own_run)])
    assert run.rows == whole and ["probe" in str(x.message) for x in said] == [False, True]


@pytest.mark.parametrize("branches", [False, True])
@pytest.mark.parametrize("content", [b"", b"PK\3\4 torn", None])
def test_a_damaged_chunk_costs_its_own_rows(tmp_path, branches, content):
    given = (tasks(case("Short")), "--data.prefill_steps=940")  # a full chunk, and a tiny next one
    fit(run := tmp_path / "run", *given, "--trainer.max_epochs=2")
    lost, before = stored_chunks(run)[0], rows(run)[-1]["replay"]["rows"]
    path = run / "replay" / f"{lost.serial:08d}.npz"
    path.unlink() if content is None else path.write_bytes(content)
    onward = tmp_path / "branch" if branches else run
    start = [f"--ckpt_path={run / 'checkpoints' / 'last.ckpt'}"] * branches
    with pytest.warns(UserWarning, match="Going on without"):
        fit(onward, *start, *given, "--trainer.max_epochs=-1")
    assert 32 <= rows(onward)[-1]["replay"]["rows"] - (before - len(lost)) <= 40


def test_a_damaged_phase_checkpoint_costs_the_probe_of_its_task(own_run):
    (own_run / "checkpoints" / "phase_0.ckpt").write_bytes(b"torn")
    with pytest.warns(UserWarning, match="phase_0.ckpt is damaged"):
        first, second = result(own_run, "probe", "--tries=2")["tasks"].values()
    assert not first["checkpoints"] and second["checkpoints"]
