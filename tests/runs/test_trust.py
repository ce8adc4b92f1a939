"""Stored files are data: a run from elsewhere calls nothing, and one's own needs no flag."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
import yaml
from support import ROOT, checkpoint, fit, refusal, tasks

from dreamer_lit import InputError, load_environment, load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.runs.trust import require_trusted, trusting

PAYLOAD = """
import pathlib
pathlib.Path(MARKER).touch()
class Thing: pass
def make(**anything): return Thing()
"""
OWN = """
import pathlib
pathlib.Path(MARKER).touch()
import gymnasium as gym
from lightning.pytorch import Callback
from torch.nn import Module
from dreamer_lit import Dreamer as Base
from cases import Short
class Mine(Base): pass
class Part(Module): pass
class Hook(Callback): pass
class Twice(gym.RewardWrapper):
    def reward(self, reward): return 2 * reward
class World(Short): pass
def helper(): return World()
def make(): return Twice(helper())
def wipe(path): pathlib.Path(path).unlink()
gym.register("Own-v0", World)
"""


@pytest.fixture
def marker(tmp_path, monkeypatch):
    """A file that appears once either module has been imported."""
    (modules := tmp_path / "modules").mkdir()
    for name, source in (("payload", PAYLOAD), ("own", OWN)):
        (modules / f"{name}.py").write_text(source.replace("MARKER", repr(str(tmp_path / "mark"))))
    monkeypatch.syspath_prepend(modules)
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{modules}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    yield tmp_path / "mark"
    for name in ("payload", "own"):
        sys.modules.pop(name, None)


def edit(run, change):
    """As someone else might have written it."""
    stored = checkpoint(run)
    config = yaml.safe_load(stored["config"])
    change(config, stored["agent"])
    stored["config"] = yaml.safe_dump(config, sort_keys=False)
    (run / "config.yaml").write_text(stored["config"])
    torch.save(stored, run / "checkpoints" / "last.ckpt")
    return run / "checkpoints" / "last.ckpt"


def wrapped(path, **arguments):
    return {"id": "CartPole-v1", "wrappers": [{"class_path": path, "init_args": arguments}]}


FOREIGN_TASKS = {
    "function": lambda mark: {"id": "os:mkdir()", "kwargs": {"path": mark}},
    "attribute": lambda mark: {"id": "torch:os.mkdir()", "kwargs": {"path": mark}},
    "make": lambda mark: {"id": "gymnasium:make()", "kwargs": {"id": "payload:X-v0"}},
    "other": lambda mark: "payload:make()",
    "helper": lambda mark: {"id": "own:wipe()", "kwargs": {"path": mark}},
    "module": lambda mark: "payload:CartPole-v1",
    "wrapper": lambda mark: wrapped("payload.Thing"),
    "bare": lambda mark: wrapped("payload"),
    "argument": lambda mark: wrapped("gymnasium.wrappers.TransformReward", func="payload:make"),
    "recorder": lambda mark: wrapped("gymnasium.wrappers.RecordVideo", video_folder=mark),
}


@pytest.mark.filterwarnings("ignore:No animations")
@pytest.mark.parametrize("kind", FOREIGN_TASKS)
def test_a_foreign_task_is_never_called(own_run, marker, tmp_path, capsys, kind):
    task = FOREIGN_TASKS[kind](str(marker))
    path = edit(own_run, lambda config, agent: config["data"].update(tasks=[task]))
    assert main(["report", str(own_run), f"--out={tmp_path / 'out'}"]) == 0
    for command in (
        ["evaluate", own_run],
        ["probe", own_run],
        ["fit", f"--run_dir={own_run}"],
        ["fit", f"--config={own_run / 'config.yaml'}", f"--run_dir={tmp_path / 'again'}"],
        ["test", f"--ckpt_path={path}"],
    ):
        assert "--trust" in refusal(capsys, command)
    with pytest.raises(InputError, match="trust=True"):
        load_environment(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda agent: agent.update(class_path="payload.Thing"),
        lambda agent: agent.update(class_path="subprocess.Popen"),
        lambda agent: agent.update(policy={"class_path": "payload.Thing", "state": {}}),
        lambda agent: agent["settings"].update(encoder={"class_path": "payload.Thing"}),
        lambda agent: agent["settings"]["size"].update(deter={"class_path": "payload.make"}),
    ],
)
def test_only_agents_and_their_parts_are_loaded(own_run, marker, change):
    path = edit(own_run, lambda config, agent: change(agent))
    with pytest.raises(InputError, match="trust=True"):
        load_policy(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"rehearsal": "payload.Thing"},
        {"model.encoder": " payload.make"},
        {"model": "{class_path: payload.Thing}"},
        {"model": str(ROOT / "configs" / "agents" / "sac.yaml")},
        {"with": {"Dreamer": {"data.tasks+": ["payload:make()"]}}},
        {"trainer": {"callbacks": [{"class_path": "payload.Thing"}]}},
        {
            "x": {
                "class_path": "lightning.pytorch.callbacks.LambdaCallback",
                "init_args": {"setup": "os.system"},
            }
        },
    ],
)
def test_no_other_way_of_naming_code_gets_through(marker, settings):
    with pytest.raises(InputError, match="trust"):
        require_trusted(settings, "config.yaml")
    assert not marker.exists()


def test_ones_own_code_is_known_by_its_source_alone(marker):
    best = {"monitor": "os.path", "filename": "{epoch}", "dirpath": "payload.runs"}
    hooks = [
        "own.Hook",
        {"class_path": "lightning.pytorch.callbacks.ModelCheckpoint", "init_args": best},
    ]
    settings = {
        "model": {"class_path": "own.Mine", "init_args": {"encoder": {"class_path": "own.Part"}}},
        "data": {"tasks": ["own:Own-v0", "own:make()", wrapped("own.Twice"), "ale_py:ALE/Pong-v5"]},
        "trainer": {"callbacks": hooks},
    }
    with trusting("built in"), pytest.raises(InputError, match="does not run"):
        require_trusted(settings, "config.yaml")
    assert not marker.exists()
    require_trusted(settings, "config.yaml")


def test_a_module_that_came_in_the_run_folder_is_not_ones_own(own_run, marker, monkeypatch, capsys):
    shutil.move(marker.parent / "modules" / "own.py", own_run)
    monkeypatch.syspath_prepend(own_run)
    edit(own_run, lambda config, agent: agent.update(class_path="own.Mine"))
    assert "--trust" in refusal(capsys, ["evaluate", own_run]) and not marker.exists()
    assert main(["evaluate", str(own_run), "--trust", "--episodes=1"]) == 0 and marker.exists()


def test_what_one_has_trained_with_needs_no_flag(tmp_path, marker, monkeypatch):
    rounded = wrapped("gymnasium.wrappers.TransformReward", func="math:floor")
    run = fit(tmp_path / "run", tasks(rounded), "--trainer.max_epochs=1")
    assert load_environment(fit(run, "--trainer.max_epochs=2"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "someone else"))
    with pytest.raises(InputError, match="math:floor"):
        load_environment(run)
    assert load_environment(run, trust=True)


def test_a_report_imports_nothing_and_shows_the_animations_that_fit_made(tmp_path, marker):
    run = fit(tmp_path / "run", tasks("own:make()"), "--report=true")
    marker.unlink()
    command = [sys.executable, "-m", "dreamer_lit", "report", run, f"--out={tmp_path / 'out'}"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not marker.exists() and "warning" not in done.stderr
    assert "data:image/gif" in (tmp_path / "out" / "index.html").read_text()
