"""Ways to run the product that many tests share."""

import json
import math
import re
import signal
from pathlib import Path

import numpy as np
import torch
import yaml
from dreamer_lit.cli import FitCLI
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.replay.chunks import ChunkFiles
from dreamer_lit.datamodules.settings import GROUP_OF, full_name

from dreamer_lit import Dreamer
from dreamer_lit.__main__ import main
from dreamer_lit.described import flatten
from dreamer_lit.settings import Architecture, BehaviourSettings

ROOT = Path(__file__).parent.parent
ROOMS = ("--config=four_rooms", "--task_switch.max_steps=32")
TWO_TASKS = "--data.tasks=[DoorKey-5x5, LavaGapS5]"


def toy(kind="Any", name=None, settings=None, **kwargs):
    return {"id": f"toys:{kind}-v0", "name": name or kind, "kwargs": kwargs, **(settings or {})}


def case(kind, name=None, settings=None, **kwargs):
    return toy(kind, name, settings, **kwargs) | {"id": f"cases:Case{kind}-v0"}


def evaluated(capsys, folder, *arguments):
    """Each task's returns, episode by episode."""
    assert main(["evaluate", str(folder), *arguments]) == 0
    return json.loads(capsys.readouterr().out.splitlines()[-1])["episodes"]


def tasks(*entries):
    return f"--data.tasks={json.dumps(entries)}"


def smoke(folder, *arguments):
    """A new Dreamer rehearses unless it is told otherwise, so that tests cover that too."""
    is_new = not Path(folder, "config.yaml").exists() and "--ckpt_path" not in str(arguments)
    is_dreamer = not re.search(r"=(sac|pets|tdmpc|SAC|PETS|TDMPC)\b", str(arguments))
    method = ["--config=dream_rehearsal"] * (is_new and is_dreamer)
    return ["fit", "--config=smoke", "--report=false", f"--run_dir={folder}", *method, *arguments]


def interruptible_main(arguments):
    """A test runner started in the background would pass on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main(arguments)


def fit(folder, *arguments):
    assert main(smoke(folder, *arguments)) == 0
    return folder


def refusal(capsys, arguments):
    """The one short message of a command that must fail."""
    capsys.readouterr()
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        assert stop.code not in (0, None)
    else:
        raise AssertionError("the command was not refused")
    message = capsys.readouterr().err.strip().splitlines()[-1]
    assert message.startswith("error: ") and len(message) < 600
    return message


def rows(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def finite_losses(folder):
    return all(math.isfinite(value) for row in rows(folder) for value in row["losses"].values())


def result(folder, command, *arguments):
    assert main([command, str(folder), *arguments]) == 0
    return json.loads((folder / f"{command}.json").read_text())


def checkpoint(folder, name="last"):
    return torch.load(folder / "checkpoints" / f"{name}.ckpt", weights_only=True)


def stored_bytes(folder, name):
    """A checkpoint's size, less its copy of the metrics."""
    size = (folder / "checkpoints" / f"{name}.ckpt").stat().st_size
    return size - len(checkpoint(folder, name)["metrics"])


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def changed_parts(before, after):
    """Such as `actor_critic.actor`, for every weight that differs."""
    differ = (key for key in before if not torch.equal(before[key], after[key]))
    return {".".join(key.split(".")[:2]) for key in differ}


def stored_chunks(folder):
    files = ChunkFiles(folder / "replay")
    serials = checkpoint(folder)["ReplayDataModule"]["replay"]["on_disk"].tolist()
    return [files.read(serial) for serial in serials]


def assert_same_training(first, second, has_replay=True):
    assert same_weights(checkpoint(first)["state_dict"], checkpoint(second)["state_dict"])
    ours, theirs = (
        [(c.rows.tobytes(), c.frames) for c in stored_chunks(f)] for f in (first, second)
    )
    assert bool(ours) == has_replay and ours == theirs


def assert_same_run(first, second, has_replay=True):
    assert_same_training(first, second, has_replay)
    ours, theirs = ([row | {"seconds": 0} for row in rows(folder)] for folder in (first, second))
    assert ours == theirs
    assert summary(first)["fresh_return"] == summary(second)["fresh_return"]


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def collected(entries, ticks=40, lanes=(0,), **settings):
    """A DataModule whose replay holds random play."""
    data = ReplayDataModule(entries, **{"sequence_length": 4, "batch_size": 4} | settings)
    data.setup()
    rng = np.random.default_rng(0)
    data.collector.begin(lanes, 0, False, rng)
    data.collector.collect(lambda frames, first: data.actions.random(len(frames), rng), ticks, rng)
    return data


def move_to(data, history=(), **counters):
    data.progress.load_state_dict(data.progress.state_dict() | counters | {"history": history})


def tiny_dreamer(data, modes=4, **behaviour):
    size = Architecture(
        deter=12, hidden=16, latents=3, classes=4, cnn_depth=2, bins=21, prior_modes=modes
    )
    agent = Dreamer(size, behaviour=BehaviourSettings(**{"starts": 6, "horizon": 3} | behaviour))
    agent.build(data.observations, data.actions).configure_optimizers()
    return agent


def loss_and_gradients(module, compute):
    torch.manual_seed(1)
    module.zero_grad()
    loss = compute()
    loss.backward()
    return [loss.detach(), *(p.grad.clone() for p in module.parameters() if p.grad is not None)]


def assert_agree(module, fast, plain):
    ours, theirs = loss_and_gradients(module, fast), loss_and_gradients(module, plain)
    assert len(ours) == len(theirs) > 1
    for our, their in zip(ours, theirs, strict=True):
        torch.testing.assert_close(
            our, their, rtol=1e-3, atol=1e-5 + 1e-4 * their.abs().max().item()
        )


def settings(*arguments):
    text = FitCLI([str(argument) for argument in arguments]).config_text()
    short = {full_name(f"data.{name}"): f"data.{name}" for name in GROUP_OF}
    return {
        short.get(key, key): value.rpartition(".")[2]
        if str(value).startswith("dreamer_lit.")
        else value
        for key, value in flatten(yaml.safe_load(text))
    }


def stacked(*names):
    return settings(*(f"--config={name}" for name in names))


def study(tmp_path, arms, seeds=(1,), **settings):
    common = ["smoke", {"data": {"tasks": [toy()]}, "trainer": {"accelerator": "cpu"}, **settings}]
    content = {"out": "study", "seeds": seeds, "config": common, "arms": arms}
    (tmp_path / "study.yaml").write_text(json.dumps(content))
    return ["sweep", str(tmp_path / "study.yaml")]
