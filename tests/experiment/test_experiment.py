"""One way in: the command line, a study, `Experiment` and a bare Trainer make the same run."""

import json

import pytest
import yaml
from cases import Side
from dreamer_lit.callbacks import (
    DreamRehearsal,
    Evaluation,
    FixedBudget,
    RunRecorder,
    UntilCompetent,
)
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import Trainer, seed_everything
from support import assert_same_training, case, checkpoint, rows, same_weights, stacked, toy

from dreamer_lit import TDMPC, Dreamer, Experiment, InputError
from dreamer_lit.__main__ import main
from dreamer_lit.identity import identity
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.settings import Architecture

CHAIN = [case("Side", "left"), case("Side", "right", place=1)]
DATA = {"num_envs": 2, "steps_per_round": 32, "prefill_steps": 64, "batch_size": 4}
DATA |= {"pretrain_updates": 2, "prefill_updates": 2}
SIZE = {"deter": 16, "hidden": 16, "latents": 4, "classes": 4}
EXAM = {"episodes": 2, "fresh_episodes": 2, "max_steps": 10}
SETTINGS = {
    "seed_everything": 3,
    "report": False,
    "data": {"tasks": CHAIN, **DATA},
    "model": {"size": SIZE},
    "rehearsal": {"class_path": "DreamRehearsal", "init_args": {"updates": 2}},
    "evaluation": EXAM,
    "task_switch": {"class_path": "FixedBudget", "init_args": {"max_steps": 64}},
}


def script(folder, tasks=CHAIN, seed=3, agent=None, callbacks=None, resumes=False, **limits):
    seed_everything(seed, verbose=False)
    usual = [FixedBudget(64), Evaluation(**EXAM), DreamRehearsal(updates=2)]  # out of order
    trainer = Trainer(
        accelerator="cpu",
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=[RunRecorder(folder), *(callbacks or usual)],
        **{"max_epochs": -1} | limits,
    )
    agent, data = agent or Dreamer(Architecture(**SIZE)), ReplayDataModule(tasks, **DATA)
    trainer.fit(agent, data, ckpt_path=RunFolder(folder).last if resumes else None)
    return agent


def test_every_way_in_gives_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(SETTINGS))
    assert main(["fit", "--config=mine.yaml", "--run_dir=typed"]) == 0
    experiment = Experiment(SETTINGS, run_dir="made")
    assert experiment.fit() == json.loads((tmp_path / "made" / "summary.json").read_text())
    script(tmp_path / "bare")
    study = {"config": ["mine.yaml"], "seeds": [3], "arms": {"only": []}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    assert main(["sweep", "study.yaml", "--out=swept"]) == 0
    (swept,) = (found.parent for found in tmp_path.glob("swept/**/summary.json"))
    for other in (tmp_path / "made", tmp_path / "bare", swept):
        assert_same_training(tmp_path / "typed", other)
    assert same_weights(experiment.agent.state_dict(), checkpoint(swept)["state_dict"])


def test_an_experiment_goes_on_in_its_folder_and_then_holds_the_trained_agent(tmp_path):
    Experiment(SETTINGS, run_dir=tmp_path / "whole").fit()
    stopped = Experiment(SETTINGS, {"trainer": {"max_epochs": 4}}, run_dir=tmp_path / "parts")
    assert not stopped.fit()["complete"]
    with pytest.raises(InputError, match="make another"):
        stopped.fit()
    assert Experiment({"trainer": {"max_epochs": -1}}, run_dir=tmp_path / "parts").fit()["complete"]
    assert_same_training(tmp_path / "whole", tmp_path / "parts")
    done = Experiment(run_dir=tmp_path / "parts")
    assert done.fit()["complete"]
    assert same_weights(done.agent.state_dict(), checkpoint(tmp_path / "whole")["state_dict"])


def test_a_callback_given_as_an_object_takes_its_slot(tmp_path):
    Experiment(SETTINGS, run_dir=tmp_path / "written").fit()
    other = {"rehearsal": {"updates": 7}}
    given = [DreamRehearsal(updates=2)]
    Experiment(SETTINGS, other, callbacks=given, run_dir=tmp_path / "given").fit()
    assert_same_training(tmp_path / "written", tmp_path / "given")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (3, "a preset, a path or a mapping"),
        ({"data": {"nun_envs": 2}}, "nun_envs"),
        ({"model": {"encoder": object()}}, "cannot hold"),
        ("no_such_preset", "no_such_preset"),
    ],
)
def test_a_bad_config_is_an_error_that_a_script_can_catch(config, cause):
    with pytest.raises(InputError, match=cause):
        Experiment(config)


@pytest.mark.parametrize("kind", [Dreamer, TDMPC])
@pytest.mark.parametrize("tasks", [["Pendulum-v1"], ["DoorKey-5x5"]], ids=str)
def test_a_bare_trainer_has_the_task_defaults(tmp_path, kind, tasks):
    agent, data = kind(), ReplayDataModule(tasks)
    Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, max_epochs=0).fit(
        agent, data
    )
    made = Experiment({"model": kind, "data": {"tasks": tasks}})
    assert agent.settings() == made.agent.settings() and data.settings() == made.data.settings()


def test_what_a_script_gives_outranks_the_task_defaults():
    agent = Dreamer(Architecture(deter=24))
    data = ReplayDataModule(["Pendulum-v1"], batch_size=5)
    Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, max_epochs=0).fit(
        agent, data
    )
    assert (agent.size.deter, data.batches.batch_size) == (24, 5)
    assert (agent.behaviour.horizon, Dreamer().behaviour.horizon) == (8, 15)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"seed": 4}, "seed"),
        (lambda: {"tasks": CHAIN[::-1]}, "data.tasks"),
        (lambda: {"callbacks": [FixedBudget(64), Evaluation(**EXAM)]}, "rehearsal"),
        (
            lambda: {"callbacks": [FixedBudget(64), Evaluation(**EXAM), DreamRehearsal(2, 0.1)]},
            "rehearsal.learning_rate",
        ),
    ],
)
def test_a_script_cannot_resume_as_another_run(tmp_path, change, cause):
    script(tmp_path / "run", max_epochs=4)
    with pytest.raises(InputError, match=cause):
        script(tmp_path / "run", resumes=True, **change())
    script(tmp_path / "run", resumes=True)
    script(tmp_path / "whole")
    assert_same_training(tmp_path / "run", tmp_path / "whole")


def test_lambdas_that_pay_differently_are_different_chains(tmp_path):
    def made(name, maker):
        script(tmp_path / name, [{"id": maker, "name": "side"}], max_epochs=1)
        return identity(RunFolder(tmp_path / name).trained_config())

    one = made("one", lambda: Side(prize=1))
    assert one == made("again", lambda: Side(prize=1)) != made("hundred", lambda: Side(prize=100))


def test_a_switch_listed_before_evaluation_still_sees_its_returns(tmp_path):
    task = toy("Pays", settings={"bar": 0.5}, prizes={0: 1, 1: 1})
    switch = UntilCompetent(max_steps=3200, min_steps=0)
    script(tmp_path, [task], callbacks=[switch, Evaluation(**EXAM)])
    assert rows(tmp_path)[-1]["phase_ended"] and rows(tmp_path)[-1]["env_steps"] < 400


@pytest.mark.parametrize(
    ("presets", "agent", "retention", "resets"),
    [
        (("tdmpc", "arrow"), "TDMPC", "FifoAndReservoir", False),
        (("arrow", "tdmpc"), "TDMPC", "FifoAndReservoir", False),
        (("naive_continual", "arrow"), "TDMPC", "FifoAndReservoir", False),
        (("arrow", "pets"), "PETS", "FifoAndReservoir", False),
        (("sac", "balanced_replay"), "SAC", "Unbounded", False),
        (("ewc",), "Dreamer", "CurrentPhase", False),
        (("ewc", "tdmpc"), "TDMPC", "CurrentPhase", True),
        (("four_rooms", "ewc"), "TDMPC", "CurrentPhase", True),
        (("dreamer", "naive_continual"), "Dreamer", "CurrentPhase", False),
        (("drago",), "TDMPC", "CurrentPhase", True),
        (("pets",), "PETS", "CurrentPhase", True),
    ],
)
def test_the_agent_and_the_method_are_separate_choices(presets, agent, retention, resets):
    found = stacked(*presets)
    assert (found["model"], found["data.retention"]) == (agent, retention)
    assert bool(found.get("reset")) == resets


def test_naming_the_agents_class_is_enough(tmp_path):
    made = Experiment("smoke", {"model": TDMPC, "data": {"tasks": CHAIN}}, run_dir=tmp_path)
    assert made.fit()["complete"] and type(made.agent) is TDMPC
