"""What a Lightning user does by habit."""

import csv
import shutil
import tomllib

import lightning
import pytest
import torch
import yaml
from dreamer_lit.datamodules import Collection, ReplayDataModule
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from packaging.requirements import Requirement
from support import ROOT, assert_same_run, fit, rows, same_weights, smoke, summary, tasks, toy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from variants import Scaled

from dreamer_lit import SAC, TDMPC, Dreamer, InputError, callbacks, load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.commands.report.comparison import group
from dreamer_lit.commands.report.runs import find_runs
from dreamer_lit.settings import Architecture, LearnerSettings

SMALL = Architecture(deter=8, hidden=8, latents=2, classes=3, bins=7)
CHAIN = [{"id": "CartPole-v1", "name": name} for name in "ab"]
AGENTS = {
    "Dreamer": lambda: Dreamer(SMALL),
    "SAC": lambda: SAC(hidden=8),
    "TDMPC": lambda: TDMPC(LearnerSettings(hidden=8)),
    "subclass": lambda: Scaled(0.5, size=SMALL),
}


def small_data():
    short = {"prefill_steps": 32, "pretrain_updates": 2, "prefill_updates": 2, "batch_size": 4}
    return ReplayDataModule(CHAIN, collection=Collection(2, 32), sequence_length=4, **short)


def trainer_with(*own, every=1, **settings):
    slots = [callbacks.Evaluation(2, 3, every), callbacks.FixedBudget(64), *own]
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return Trainer(accelerator="cpu", callbacks=slots, **quiet | {"max_epochs": -1} | settings)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", AGENTS)
def test_a_plain_script_trains_keeps_its_best_agent_and_tests_it(kind):
    best, agent = ModelCheckpoint("best", monitor="returns/mean", mode="max"), AGENTS[kind]()
    trainer = trainer_with(best)
    trainer.fit(agent, data := small_data())
    means = [(returns["a"] + returns["b"]) / 2 for _, returns in data.progress.history]
    assert best.best_model_score == max(means) and trainer.global_step == data.progress.updates
    loaded = type(agent).load_from_checkpoint(best.best_model_path)
    stored = torch.load(best.best_model_path, weights_only=True)["state_dict"]
    assert loaded.settings() == agent.settings() and same_weights(loaded.state_dict(), stored)
    (figures,) = trainer.test(agent, data, verbose=False)
    assert {name: figures[f"returns/{name}"] for name in "ab"} == dict(data.progress.returns)
    assert trainer.validate(agent, data, "best", verbose=False)[0].keys() == figures.keys()
    assert same_weights(agent.state_dict(), stored)


def test_lightnings_own_checkpoint_resumes_to_the_same_weights():
    trainer_with(enable_checkpointing=False).fit(whole := Dreamer(SMALL), small_data())
    trainer_with(first := ModelCheckpoint("a"), max_steps=12).fit(Dreamer(SMALL), small_data())
    again = trainer_with(ModelCheckpoint("a"), max_steps=99)
    again.fit(parts := Dreamer(SMALL), small_data(), ckpt_path=first.best_model_path)
    assert same_weights(whole.state_dict(), parts.state_dict()) and again.current_epoch == 6


def test_early_stopping_ends_a_run_that_can_go_on(tmp_path):
    def train(patience, **given):
        stop = EarlyStopping("returns/mean", 1e9, patience, mode="max")
        recorder = callbacks.RunRecorder(tmp_path / "run")
        trainer_with(stop, recorder, every=2).fit(Dreamer(SMALL), small_data(), **given)
        return len(rows(tmp_path / "run")), summary(tmp_path / "run")["complete"]

    assert train(2) == (3, False)
    assert train(2, ckpt_path=tmp_path / "run/checkpoints/last.ckpt") == (4, False)


def test_every_logger_has_the_same_figures_on_one_axis_and_the_settings(tmp_path):
    loggers = [CSVLogger("logs", "csv", 0), TensorBoardLogger("logs", "board", 0)]
    trainer_with(callbacks.RunRecorder("run"), logger=loggers).fit(Dreamer(SMALL), small_data())
    with open("logs/csv/version_0/metrics.csv") as file:
        table = list(csv.DictReader(file))[:-1]  # the last has the final scores alone
    board, stored = EventAccumulator("logs/board/version_0").Reload(), rows(tmp_path / "run")
    for section, name in (("returns", "a"), ("losses", "reward")):
        expected = [number for r in stored for number in (r["env_steps"], r[section][name])]
        key = f"{section}/{name}"
        assert [float(r[column]) for r in table for column in ("step", key)] == expected
        events = [number for e in board.Scalars(key) for number in (e.step, e.value)]
        assert events == pytest.approx(expected)
    for name in ("csv", "board"):
        settings = yaml.safe_load((tmp_path / f"logs/{name}/version_0/hparams.yaml").read_text())
        assert settings["model"]["init_args"]["size"]["deter"] == 8


def test_fast_dev_run_takes_one_update_and_writes_nothing(tmp_path):
    trainer = trainer_with(callbacks.RunRecorder("run"), fast_dev_run=True)
    trainer.fit(Dreamer(SMALL), data := small_data())
    assert main(smoke("run", tasks(toy()), "--trainer.fast_dev_run=true")) == 0
    assert data.progress.updates == 1 and not list(tmp_path.iterdir())


def test_a_subclass_keeps_its_own_argument(tmp_path):
    arguments = (tasks(toy()), "--model=variants.Scaled", "--model.gain=3", "--config=smoke")
    fit(tmp_path / "parts", *arguments, "--trainer.max_epochs=2")
    assert main(["fit", "--run_dir=parts", "--trainer.max_epochs=-1"]) == 0
    assert_same_run(fit(tmp_path / "whole", *arguments), tmp_path / "parts")
    path = "parts/checkpoints/last.ckpt"
    assert load_policy(path).agent.gain == Dreamer.load_from_checkpoint(path).gain == 3
    assert Scaled.load_from_checkpoint(path, gain=2).gain == 2
    with pytest.raises(InputError, match="holds Scaled, not SAC"):
        SAC.load_from_checkpoint(path)


def test_an_argument_that_cannot_be_saved_is_asked_for_again():
    def critic(size):
        return torch.nn.Linear(size.features, size.bins)

    trainer_with(saved := ModelCheckpoint("a"), max_epochs=1).fit(
        Dreamer(SMALL, critic=critic), small_data()
    )
    with pytest.raises(InputError, match="'critic' could not be saved"):
        Dreamer.load_from_checkpoint(saved.best_model_path)
    loaded = Dreamer.load_from_checkpoint(saved.best_model_path, critic=critic)
    assert isinstance(loaded.actor_critic.critic, torch.nn.Linear)


def test_validate_and_test_need_the_checkpoint_alone(tmp_path, capsys):
    run = fit(tmp_path / "run", tasks(*CHAIN))
    lone, fresh = (
        shutil.copy(run / "checkpoints/last.ckpt", "lone.ckpt"),
        summary(run)["fresh_return"],
    )
    shutil.rmtree(run)
    for command in ("validate", "test"):
        capsys.readouterr()
        assert main([command, f"--ckpt_path={lone}"]) == 0
        shown = dict(line.split() for line in capsys.readouterr().out.splitlines() if "/" in line)
        assert shown.keys() == {"returns/a", "returns/b", "returns/mean"}
    assert float(shown["returns/b"]) == pytest.approx(fresh["b"], abs=1e-3)
    assert [path.name for path in tmp_path.iterdir()] == ["lone.ckpt"]


def test_a_scripts_runs_are_told_apart_and_replace_nothing(tmp_path):
    def train(folder, *own):
        trainer_with(*own, callbacks.RunRecorder(folder)).fit(Dreamer(SMALL), small_data())

    train("runs/a", callbacks.DreamRehearsal(1), callbacks.Probe(1, 2, 5))
    train("runs/b", callbacks.DreamRehearsal(2), callbacks.Probe(1, 2, 5))
    (comparison,) = group(find_runs(["runs"]))
    assert list(comparison.arms) == [f"custom (rehearsal.updates={n})" for n in (1, 2)]
    assert main(["test", "--ckpt_path=runs/a/checkpoints/last.ckpt"]) == 0
    shutil.rmtree("runs/b/checkpoints")
    for folder in ("runs/a", "runs/b"):
        with pytest.raises(InputError, match="holds"):
            train(folder)
        assert len(rows(tmp_path / folder)) == 6 and (tmp_path / folder / "probe.json").exists()


def test_only_the_data_module_moves_the_counters():
    with pytest.raises(AttributeError):
        small_data().progress.env_steps = 1


def test_the_internals_that_rounds_edit_are_as_in_the_pinned_release():
    """Before the pin moves, check `RoundLoop` and `Optimising` against the new release."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (pin,) = (x for x in map(Requirement, project["dependencies"]) if x.name == "lightning")
    assert lightning.__version__ in pin.specifier and "2.7" not in pin.specifier
    trainer = trainer_with(first := ModelCheckpoint("a"), max_steps=4)
    assert {"callbacks", "limit_val_batches", "reload_dataloaders_every_n_epochs"} < {
        *vars(trainer)
    }
    trainer.fit(agent := Dreamer(SMALL), small_data())
    assert trainer.strategy.model is agent and trainer.global_step == 4
    loop = torch.load(first.best_model_path, weights_only=True)["loops"]["fit_loop"]
    for key in ("epoch_progress", "epoch_loop.batch_progress"):
        assert loop[key]["current"].keys() == {"ready", "started", "processed", "completed"}
