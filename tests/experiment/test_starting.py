"""A run says at once what it is doing, names a task that fails, and stops when it is told to."""

import signal
import subprocess
import sys
import time

import cases
import minigrid.envs
import psutil
import pytest
from dreamer_lit.datamodules import ReplayDataModule
from PIL import Image, ImageSequence
from support import case, fit, refusal, smoke, summary, tasks

from dreamer_lit.__main__ import main
from dreamer_lit.commands.report import figures
from dreamer_lit.runs.yaml_text import dump_yaml


@pytest.mark.parametrize(
    ("given", "shown"), [("32", "32-true"), ("bf16-mixed",) * 2, ("16-mixed", "bf16-mixed")]
)
def test_the_first_line_comes_before_any_simulator(capsys, given, shown):
    main(["fit", tasks(case("Loud")), f"--trainer.precision={given}", "--trainer.fast_dev_run=1"])
    said = capsys.readouterr()
    assert said.out.splitlines()[:2] == [f"Device: cpu, precision {shown}", "simulator built"]
    assert "Checking Loud (1/1)" in said.err


@pytest.mark.parametrize("kind", ["Short", "OwnDice", "Days", "Side", "MaskInMethod"])
def test_the_checks_take_at_most_ten_resets_a_task(monkeypatch, kind):
    monkeypatch.setattr(cases.Short, "resets", 0)
    ReplayDataModule([case(kind, "a"), case(kind, "b")]).setup()
    assert 0 < cases.Short.resets <= 2 * 10


@pytest.mark.parametrize(("task", "missions"), [("DoorKey-5x5", 1), ("GoToDoor-5x5", 6)])
def test_declared_missions_take_few_resets(monkeypatch, task, missions):
    resets, reset = [], minigrid.minigrid_env.MiniGridEnv.reset
    counted = lambda env, **named: resets.append(1) or reset(env, **named)  # noqa: E731
    monkeypatch.setattr(minigrid.minigrid_env.MiniGridEnv, "reset", counted)
    (data := ReplayDataModule([task])).setup()
    assert len(resets) <= 10 and len(data.spaces.tasks[0].missions) == missions


def test_a_simulator_may_start_processes_in_a_worker(tmp_path):
    before = set(psutil.Process().children(recursive=True))
    fit(tmp_path, tasks(case("OwnProcess")), "--data.workers=1")
    assert summary(tmp_path)["fresh_return"] == {"OwnProcess": 10}
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("kind", "words"), [("OldStyle", "seed=None"), ("Breaks", "step raised KeyError: 'gear' (")]
)
def test_a_failure_names_its_task_first(tmp_path, capsys, kind, words, workers):
    message = refusal(capsys, smoke(tmp_path, tasks(case(kind)), f"--data.workers={workers}"))
    assert message.startswith(f"error: Task {kind!r}: ") and words in message


def stop_once_it_hangs(arguments, note, number):
    """The exit status, once it and all that it started have ended."""
    command = subprocess.Popen([sys.executable, "-m", "dreamer_lit", *arguments])
    try:
        while not (note.exists() and note.read_text()):
            assert command.poll() is None
            time.sleep(0.1)
        started = psutil.Process(command.pid).children(recursive=True)
        command.send_signal(number)
        status = command.wait(60)
        for _ in range(300):
            if not (alive := [process for process in started if is_alive(process)]):
                break
            time.sleep(0.1)
        for process in alive:
            process.kill()
        assert not alive and started
        return status
    finally:
        command.kill()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("how", "status"), [("sleep", 143), ("native", -signal.SIGKILL)])
def test_sigterm_stops_a_run_whose_environment_hangs(tmp_path, how, status):
    task = case("Breaks", how=how, note=str(note := tmp_path / "note"))
    assert stop_once_it_hangs(smoke(tmp_path / "run", tasks(task)), note, signal.SIGTERM) == status


def test_the_runs_of_a_killed_sweep_stop(tmp_path):
    task = case("Breaks", how="sleep", note=str(note := tmp_path / "note"))
    study = {"out": "out", "seeds": [1], "arms": {"a": ["smoke", {"data": {"tasks": [task]}}]}}
    (path := tmp_path / "study.yaml").write_text(dump_yaml(study))
    assert stop_once_it_hangs(["sweep", str(path)], note, signal.SIGKILL) == -signal.SIGKILL


@pytest.mark.parametrize("kind", ["rgba", "first", "two"])
def test_a_video_shows_what_the_cameras_see(tmp_path, kind):
    fit(tmp_path, tasks(case("Camera", form=kind)), "--trainer.max_epochs=1")
    main(["evaluate", str(tmp_path), "--episodes=1", "--video"])
    with Image.open(tmp_path / "videos" / "Camera_1.gif") as gif:
        middles = [
            frame.convert("RGB").crop((0, 100, 168, 101)) for frame in ImageSequence.Iterator(gif)
        ]
    starts = [[x.getpixel((at, 0))[0] > 200 for at in range(168)].index(True) for x in middles]
    assert len(starts) == 11 and starts == sorted(set(starts))


@pytest.mark.filterwarnings("error:Glyph")
def test_no_name_is_drawn_as_boxes(tmp_path):
    names = ("迷宫", "\U0010fffd")  # no font has the second
    fit(tmp_path, tasks(*(case("Short", name) for name in names)), "--report=true")
    assert "<td>task 2</td><td>\U0010fffd</td>" in (tmp_path / "report" / "index.html").read_text()
    with figures.figure_style(task=["Дверь"]) as stand_ins:
        assert not stand_ins
