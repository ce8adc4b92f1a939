"""What the product writes it reads back, and each Trainer flag works or is refused."""

import inspect
import json
import logging
import random
import shutil

import numpy as np
import pytest
import toys
import yaml
from dreamer_lit.callbacks import RunRecorder
from dreamer_lit.cli import FitCLI
from dreamer_lit.datamodules import ReplayDataModule, UniformSampler
from dreamer_lit.datamodules.replay.store import Replay
from lightning.pytorch import Trainer
from support import ROOT, assert_same_run, fit, refusal, rows, smoke, summary, tasks, toy

from dreamer_lit import TDMPC, Dreamer, Experiment, load_agent, load_environment, load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.configuration.choices import SLOTS
from dreamer_lit.configuration.trainer import UNSUPPORTED
from dreamer_lit.described import construct
from dreamer_lit.identity import differences, identity
from dreamer_lit.runs.yaml_text import dump_yaml, parse_yaml
from dreamer_lit.settings import Architecture
from dreamer_lit.tdmpc.settings import LearnerSettings

TEXTS = ["1e3", "1e-4", "null", "no", "010", "12:30", "2026-01-01", "[a]", "a: b", "- a", "夢 🌙"]
TEXTS += ["", " x ", "${x}", "#", "'\"", "1_0", ".5", "0x1f", "a\nb", "~", "\x85", "{seed}", "="]
FIXTURES = ROOT / "tests" / "fixtures" / "format1_runs"
FORMAT_2 = FIXTURES.with_name("format2_runs")


def anything(rng, depth=0):
    numbers = [0, -3, 10**20, 1e-9, 1e16, 0.1, float("inf"), True, None]
    if depth == 3 or rng.random() < 0.5:
        return rng.choice(TEXTS + numbers)
    values = [anything(rng, depth + 1) for _ in range(rng.randrange(4))]
    keys = rng.sample([*TEXTS, 2, 7.5, False, None, "class_path", "a.b", "<<"], len(values))
    return values if rng.random() < 0.5 else dict(zip(keys, values, strict=True))


def test_any_value_is_read_as_it_was_written():
    rng = random.Random(0)
    for value in (anything(rng) for _ in range(500)):
        assert parse_yaml(dump_yaml([value]), "text") == [value]


@pytest.mark.parametrize("seed", range(12))
def test_any_accepted_settings_are_equal_once_saved_and_read(tmp_path, seed):
    rng = random.Random(seed)
    label, name, kwargs = *rng.sample(TEXTS, 2), {key: anything(rng) for key in "abc"}
    table = {rng.randrange(9): rng.random()}
    own = {"class_path": "variants.Takes", "init_args": {"text": "1e-4", "table": table}}
    written = {"data": {"tasks": [toy("Pays", name, **kwargs)]}, "trainer": {"callbacks": [own]}}
    (tmp_path / "mine.yaml").write_text(dump_yaml(written))
    presets = [
        rng.choice(["sac", "arrow", "drago", "paper", "real_cloning"]),
        tmp_path / "mine.yaml",
    ]
    flags = [f"--method={label}", f"--data.batch_size={rng.randrange(1, 9)}e1"]
    first = FitCLI([*(f"--config={preset}" for preset in presets), *flags])
    (tmp_path / "saved.yaml").write_text(first.config_text())
    again = FitCLI([f"--config={tmp_path / 'saved.yaml'}"])
    assert again.config_text() == first.config_text() and again.resolved.method == label
    assert not differences(*(identity(cli.resolved.settings()) for cli in (first, again)))
    again.datamodule.make_environment(0)
    (callback,) = again.config_init.trainer.callbacks
    assert (toys.Pays.given, callback.text, callback.table) == (kwargs, "1e-4", table)
    assert again.datamodule.tasks[0].name == (name or "Pays")


def test_a_flag_that_looks_like_a_number_is_what_its_setting_takes():
    own = ["+=variants.Takes", ".text=1e3", ".count=2e3"]
    (callback,) = FitCLI(
        [f"--trainer.callbacks{flag}" for flag in own]
    ).config_init.trainer.callbacks
    assert (callback.text, callback.count) == ("1e3", 2000)


def test_a_large_config_and_numeric_names_resume(tmp_path):
    grid = [[0.123456789012345] * 97] * 97
    (config := tmp_path / "big.json").write_text(
        json.dumps({"data": {"tasks": [toy("Pays", "1e3", grid=grid)]}})
    )
    run = fit(tmp_path / "run", f"--config={config}", "--method", "1e-4", "--trainer.max_epochs=1")
    assert main(["fit", f"--run_dir={run}", "--trainer.max_epochs=-1", "--report=true"]) == 0
    assert (summary(run)["method"], summary(run)["tasks"]) == ("1e-4", ["1e3"])
    assert toys.Pays.given["grid"] == grid


@pytest.mark.parametrize("stops", [[3], [1, 4, 5, 11]])
@pytest.mark.parametrize("method", ["dream_rehearsal", "frozen_actor"])
def test_max_steps_stops_at_that_update_and_changes_nothing(tmp_path, method, stops):
    arguments = (f"--config={method}", tasks(toy(name="a"), toy(name="b")))
    for stop in stops:
        parts = fit(tmp_path / "parts", *arguments, f"--trainer.max_steps={stop}")
        assert summary(parts)["updates"] == stop and not summary(parts)["complete"]
    assert_same_run(fit(tmp_path / "whole", *arguments), fit(parts, "--trainer.max_steps=-1"))


REFUSED = {
    "min_epochs": 7,
    "min_steps": 99,
    "limit_train_batches": 1,
    "limit_val_batches": 0.5,
    "limit_test_batches": 0.5,
    "val_check_interval": 0.5,
    "check_val_every_n_epoch": 2,
    "num_sanity_val_steps": 2,
    "overfit_batches": 2,
    "accumulate_grad_batches": 2,
    "gradient_clip_val": 1,
    "gradient_clip_algorithm": "value",
    "reload_dataloaders_every_n_epochs": 3,
    "enable_checkpointing": "false",
    "barebones": "true",
    "model_registry": "name",
    "precision": "64-true",
}
LEFT_TO_LIGHTNING = """accelerator strategy devices num_nodes logger callbacks fast_dev_run
max_epochs max_steps max_time limit_predict_batches log_every_n_steps enable_progress_bar
enable_model_summary deterministic benchmark inference_mode use_distributed_sampler profiler
detect_anomaly plugins sync_batchnorm default_root_dir enable_autolog_hparams"""


def test_every_trainer_flag_has_been_considered():
    flags = inspect.signature(Trainer).parameters.keys()
    assert flags == REFUSED.keys() | set(LEFT_TO_LIGHTNING.split()) > UNSUPPORTED.keys()


@pytest.mark.parametrize("flag", REFUSED)
def test_a_flag_that_cannot_work_is_refused(tmp_path, capsys, flag):
    given = f"--trainer.{flag}={REFUSED[flag]}"
    assert flag in refusal(capsys, smoke(tmp_path / "run", "--data.tasks=[CartPole-v1]", given))
    assert not (tmp_path / "run").exists()


def test_the_profiler_a_strategy_and_a_root_folder_take_effect(tmp_path):
    said, logger = [], logging.getLogger("lightning.pytorch")
    handler = logging.Handler()
    handler.emit = lambda record: said.append(record.getMessage())
    logger.addHandler(handler)
    flags = ("profiler=simple", "strategy=single_device", f"default_root_dir={tmp_path}")
    main(
        [
            "fit",
            "--config=smoke",
            "--report=false",
            tasks(toy()),
            *(f"--trainer.{f}" for f in flags),
        ]
    )
    logger.removeHandler(handler)
    assert "run_training_epoch" in "".join(said) and list(tmp_path.glob("*/summary.json"))


@pytest.mark.parametrize("task", ["DoorKey-5x5", "ALE/Pong-v5", "DMC-Walker-walk-v0"])
def test_the_manuals_loading_recipe_plays_as_the_run_did(tmp_path, task):
    limited = tasks({"id": task, "time_limit": 12})
    fit(tmp_path, limited, "--trainer.max_epochs=1")
    recipe = (ROOT / "docs/runs.md").read_text().split("```python")[1].split("```")[0]
    exec(recipe.replace("DIR", str(tmp_path)), found := {})
    assert found["env"].action_space.contains(found["action"]) and found["env"].decisions == 12
    ours, theirs = load_environment(tmp_path), FitCLI([limited]).datamodule.make_environment(0)
    pack = found["policy"].agent.observations.pack
    assert pack(ours.reset(seed=3)[0]) == theirs.reset(3)
    for action in theirs.actions.random(5, np.random.default_rng(0)):
        observation, reward, *_ = ours.step(theirs.actions.to_env(action))
        assert (pack(observation), reward) == theirs.step(action)[:2]


def assert_ends_as_format_1_did(folder, expected):
    assert summary(folder)["complete"] and rows(folder)[-1]["returns"] == expected["returns"]
    # For these two, format 1 logged a round's last value, not its mean.
    pinned = {k: v for k, v in expected["losses"].items() if k not in ("vae", "review_reward")}
    found = {name: rows(folder)[-1]["losses"][name] for name in pinned}
    assert found == pytest.approx(pinned, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_a_run_of_format_1_acts_resumes_reports_and_repeats(tmp_path, monkeypatch, name):
    """expected.json holds what that release did: its actions, and its last round once resumed."""
    folder = shutil.copytree(FIXTURES / name, tmp_path / "run")
    expected = json.loads((folder / "expected.json").read_text())
    path = folder / "checkpoints" / "last.ckpt"
    policy, seen = load_policy(path, greedy=False), np.random.default_rng(0).normal(size=(40, 4))
    assert [policy(observation) for observation in seen.astype("f")] == expected["actions"]
    assert type(agent := load_agent(path)).load_from_checkpoint(path).settings() == agent.settings()
    go_on = ["fit", f"--config={FIXTURES / name / 'config.yaml'}", "--trainer.max_epochs=-1"]
    assert main(["fit", f"--run_dir={folder}", "--trainer.max_epochs=-1", "--report=true"]) == 0
    assert_ends_as_format_1_did(folder, expected["last_row"])
    assert name in (folder / "report" / "results.csv").read_text()
    # That release dropped a stream's last few rows from a bounded replay.
    monkeypatch.setattr(Replay, "end_stream", lambda self, lane: self._seal(self._open.pop(lane)))
    main([*go_on, f"--run_dir={tmp_path / 'new'}"])
    assert_ends_as_format_1_did(tmp_path / "new", expected["last_row"])


@pytest.mark.parametrize(
    ("task", "repeat", "limit", "actions"),
    [
        ({"id": "Empty-8x8", "kwargs": {"max_steps": 1000}}, 1, 256, 7),
        ("ale_py:ALE/Pong-v5", 1, None, 6),
        ({"id": "ALE/Pong-v5", "kwargs": {"frameskip": 2}}, 4, None, 18),
        ("ALE/Skiing-v5", 4, None, 9),
    ],
)
def test_a_task_of_format_1_keeps_its_meaning(tmp_path, task, repeat, limit, actions):
    stored = {
        "format_version": 1,
        "data": {"tasks": [task]},
        "trainer": {"num_sanity_val_steps": 2},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(stored))
    cli = FitCLI([f"--config={tmp_path / 'config.yaml'}"])
    made = cli.datamodule.make_environment(0)
    assert (made.task.action_repeat, made.task.time_limit) == (repeat, limit)
    assert made.actions.size == actions and cli.config.trainer.num_sanity_val_steps is None


def test_an_agent_of_format_1_keeps_its_view_of_a_wrapped_grid(tmp_path, monkeypatch):
    with monkeypatch.context() as then:
        then.setattr("dreamer_lit.datamodules.suites.minigrid.cell_layouts", lambda env: None)
        fit(tmp_path, tasks(toy("Grid", wrap=["ImgObsWrapper"])), "--trainer.max_epochs=2")
    assert "vector" in rows(fit(tmp_path, "--trainer.max_epochs=-1"))[-1]["losses"]
    assert main(["evaluate", str(tmp_path), "--episodes=1"]) == 0


@pytest.mark.parametrize("method", ["dream_rehearsal", "ewc"])
def test_a_script_resumes_format_1_without_naming_the_newer_settings(tmp_path, method):
    folder = shutil.copytree(FIXTURES / method, tmp_path / "run")
    config = yaml.safe_load((folder / "config.yaml").read_text())
    given = config["model"]["init_args"]
    if "size" in given:
        agent = Dreamer(Architecture(**given["size"]))
    else:
        agent = TDMPC(LearnerSettings(**given["learner"]))
    data = construct(ReplayDataModule, config["data"] | {"tasks": tuple(config["data"]["tasks"])})
    slots = Experiment(run_dir=folder).cli.config_init
    callbacks = [*filter(None, (slots[name] for name in SLOTS)), RunRecorder(folder)]
    last = folder / "checkpoints" / "last.ckpt"
    trainer = Trainer(max_epochs=-1, accelerator="cpu", logger=False, callbacks=callbacks)
    trainer.fit(agent, data, ckpt_path=last)
    assert summary(folder)["complete"]
    resumed = load_agent(last)
    assert resumed.size.prior_modes == 1 if "size" in given else not resumed.learner.layer_norm


@pytest.mark.filterwarnings("ignore:Task .* earlier episodes", "ignore:Task .* not restored")
@pytest.mark.parametrize("name", sorted(path.name for path in FORMAT_2.iterdir()))
def test_a_run_of_format_2_acts_resumes_and_reports(tmp_path, monkeypatch, name):
    """expected.json holds what that release did: its actions, and its last round once resumed."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    folder = shutil.copytree(FORMAT_2 / name, tmp_path / "run")
    expected = json.loads((folder / "expected.json").read_text())
    path = folder / "checkpoints" / "last.ckpt"
    policy, env = load_policy(path, greedy=False), load_environment(path)
    observation, _ = env.reset(seed=0)
    for tick, action in enumerate(expected["actions"]):
        taken = policy(observation)
        assert taken == pytest.approx(action, abs=1e-4)
        observation, _, terminated, _, _ = env.step(taken)
        if terminated:
            observation, _ = env.reset(seed=tick)
            policy.reset()
    assert main(["fit", f"--run_dir={folder}", "--trainer.max_epochs=-1", "--report=true"]) == 0
    assert rows(folder)[-1]["losses"] == pytest.approx(expected["last_row"]["losses"], rel=1e-3)
    assert (
        summary(folder)["complete"]
        and "data:image/gif" in (folder / "report/index.html").read_text()
    )


def test_format_1_stays_unweighted_with_a_sampler_of_ones_own(tmp_path):
    stored = {"format_version": 1, "data": {"sampler": {"class_path": "test_reading_back.Own"}}}
    (tmp_path / "config.yaml").write_text(dump_yaml(stored))
    data = FitCLI([f"--config={tmp_path / 'config.yaml'}"]).datamodule
    assert isinstance(data.sampler, Own) and not data.batches.weighted


class Own(UniformSampler):
    def __init__(self):
        super().__init__(0.5)
