"""Weights & Biases and MLflow, offline on local files, and a search with Optuna."""

import json

import pytest
import wandb
from support import case, checkpoint, fit, summary, tasks

CHAIN = tasks(case("Side", "a (1)"))


def logger(kind, **settings):
    return f"--trainer.logger={json.dumps({'class_path': kind, 'init_args': settings})}"


def test_mlflow_has_one_run_with_its_name_method_and_final_scores(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    from mlflow import MlflowClient

    store = f"sqlite:///{tmp_path / 'mlflow.db'}"
    given = (CHAIN, logger("MLFlowLogger", tracking_uri=store, tags={"group": "mine"}))
    folder = fit(tmp_path / "seed1", *given, "--trainer.max_epochs=2")
    fit(folder, "--trainer.max_epochs=-1", "--task_switch.max_steps=96")
    client = MlflowClient(store)
    (run,) = client.search_runs([client.get_experiment_by_name("lightning_logs").experiment_id])
    assert run.info.run_name == "dream_rehearsal/seed1"
    assert run.data.tags.items() >= {"method": "dream_rehearsal", "group": "mine"}.items()
    assert run.data.metrics["final/returns/mean"] == summary(folder)["fresh_return"]["a (1)"]
    steps = [each.step for each in client.get_metric_history(run.info.run_id, "returns/mean")]
    assert steps == [32, 64, 96, 128]

    branch = fit(tmp_path / "branch", f"--ckpt_path={folder / 'checkpoints' / 'previous.ckpt'}")
    assert checkpoint(branch)["tracker_ids"] != checkpoint(folder)["tracker_ids"]


def test_wandb_goes_on_under_the_same_id(tmp_path, monkeypatch):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    finish, ended = wandb.Run.finish, []

    def note_and_finish(run, *arguments, **named):
        ended.append((run.id, run.name, run.group, run.config["method"], dict(run.summary)))
        finish(run, *arguments, **named)

    monkeypatch.setattr(wandb.Run, "finish", note_and_finish)
    given = (CHAIN, logger("WandbLogger", offline=True, save_dir=str(tmp_path)))
    folder = fit(tmp_path / "trial", *given, "--trainer.max_epochs=2")
    fit(folder, "--trainer.max_epochs=-1", "--task_switch.max_steps=96")
    wandb.teardown()
    (*first, before), (*second, after) = ended
    assert first == second and first[1:] == ["trial", "dream_rehearsal", "dream_rehearsal"]
    assert "final/returns/mean" not in before
    assert after["final/returns/a (1)"] == pytest.approx(summary(folder)["fresh_return"]["a (1)"])
    assert len(list(tmp_path.glob(f"wandb/offline-run-*-{first[0]}/*.wandb"))) == 2


def test_the_optuna_example_scores_each_trial_by_its_run(tmp_path):
    from search import search

    study = search(tmp_path, 2, "smoke", json.dumps({"data": {"tasks": [case("Side")]}}))
    for trial in study.trials:
        folder = tmp_path / f"trial{trial.number}"
        assert trial.value == summary(folder)["fresh_return"]["Side"]
        behaviour = checkpoint(folder)["agent"]["settings"]["behaviour"]
        assert behaviour.items() >= trial.params.items()
    assert len(study.trials) == 2
