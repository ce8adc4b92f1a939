"""Opens a run folder or a checkpoint, for the commands that inspect it."""

from pathlib import Path
from typing import Any, cast

import gymnasium

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.loading import load_agent, task_place
from dreamer_lit.agents.parts import Dreams, lack
from dreamer_lit.callbacks import GeneratedRehearsal
from dreamer_lit.configuration.trainer import allow_tf32
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import MAX_EPISODE_STEPS
from dreamer_lit.datamodules.layers import tell_run_steps
from dreamer_lit.datamodules.replay.chunks import ChunkFiles
from dreamer_lit.datamodules.tasks import Task, parse_chain
from dreamer_lit.described import construct
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import InputError
from dreamer_lit.runs.checkpoints import (
    checkpoint_config,
    read_checkpoint,
    steps_at,
    training_state,
)
from dreamer_lit.runs.folder import RunFolder, read_result, write_result
from dreamer_lit.runs.trust import require_trusted, trusting
from dreamer_lit.spaces import ChainSpaces
from dreamer_lit.terminal import say


def load_environment(
    path: str | Path, task: str | int = 0, trust: bool = False, **extra: Any
) -> gymnasium.Env:
    """One task's environment, built as the run built it. A step is a decision, and pays unscaled.

    Args:
        path: A checkpoint file, or a run folder.
        task: Its name or a part of it, or its place among the tasks.
        trust: Let the run name any code, not only environments and their wrappers.
        extra: Further arguments for the environment, such as `render_mode`.
    """
    _, checkpoint, config = _open(Path(path))
    stored = read_checkpoint(checkpoint)
    as_declared = ChainSpaces.from_dict(stored["agent"]).as_declared
    written = {key: config["data"].get(key) for key in ("tasks", "wrappers")}
    with trusting("all" if trust else None):
        require_trusted(written, checkpoint)
        tasks, _ = parse_chain(*written.values())
        env = tasks[task_index(tasks, task)].make(as_declared, **extra)
    tell_run_steps(env, steps_at(stored))
    return env


def task_index(tasks: list[Task], name: str | int) -> int:
    return task_place([task.name for task in tasks], name)


def find_checkpoint(path: Path) -> tuple[RunFolder, Path]:
    if not path.exists():
        raise InputError(f"There is no run folder or checkpoint at {path}.")
    folder = RunFolder(path) if path.is_dir() else RunFolder.around(path)
    checkpoint = folder.latest_checkpoint() if path.is_dir() else path
    if checkpoint is None:
        raise InputError(f"{path} holds no checkpoint. Give a folder that `fit` wrote.")
    return folder, checkpoint


def _open(path: Path) -> tuple[RunFolder, Path, dict[str, Any]]:
    folder, checkpoint = find_checkpoint(path)
    if "data" not in (config := checkpoint_config(checkpoint)):
        raise InputError(f"{checkpoint} names no tasks: it was not written by `dreamer-lit fit`.")
    return folder, checkpoint, config


class SavedRun:
    """The agent and tasks of a run folder's latest checkpoint, or of one checkpoint file.

    `tasks` are played in place of its own.
    """

    def __init__(self, path: str | Path, device: str = "cpu", tasks: Any = None) -> None:
        self.folder, self.checkpoint, self.config = _open(Path(path))
        self.device = device
        allow_tf32()
        data = self.config["data"]
        # As tuples, these are passed on as they are.
        written = {
            "tasks": data["tasks"] if tasks is None else tasks,
            "wrappers": data.get("wrappers"),
        }
        require_trusted(data if tasks is None else data | {"tasks": []}, self.checkpoint)
        self.agent: Agent = load_agent(self.checkpoint, device)
        verbatim = {k: tuple(v) if isinstance(v, list) else v for k, v in written.items()}
        self.data: ReplayDataModule = construct(ReplayDataModule, data | verbatim)
        self.data.fit_to(self.agent.spaces)
        stored = read_checkpoint(self.checkpoint)
        self.data.simulators.run_steps = steps_at(stored)
        if tasks is None:
            self.data.levels.load_state_dict(stored.get("ReplayDataModule", {}).get("levels", {}))

    @property
    def evaluation_settings(self) -> dict[str, Any]:
        return (self.config.get("evaluation") or {}).get("init_args", {})

    @property
    def episode_limit(self) -> int:
        return self.evaluation_settings.get("max_steps", MAX_EPISODE_STEPS)

    def dreaming(self, command: str) -> Dreams:
        if lacking := lack(type(self.agent), Dreams):
            kind = type(self.agent).__name__
            raise InputError(f"`{command}` needs {lacking}, but this run is {kind}.")
        return cast(Dreams, self.agent)

    def training_state(self) -> dict[str, Any]:
        return training_state(read_checkpoint(self.checkpoint), self.checkpoint)

    @property
    def phase(self) -> int:
        """The phase of the checkpoint's last round."""
        return self.training_state()["progress"]["history"][-1][0]

    @property
    def round(self) -> int:
        """The checkpoint's last round."""
        return self.training_state()["progress"]["round"] - 1

    def result_path(self, name: str, out: str | None) -> Path:
        """Where a diagnosis goes. Asked before the work, so that a refusal costs nothing."""
        path = Path(out) / self.folder.result(name).name if out else self.folder.result(name)
        read_result(path)
        return path

    def save_result(self, path: Path, result: dict[str, Any]) -> None:
        write_result(path, {"round": self.round} | result)
        say(f"Wrote {path}")

    def load_replay(self) -> None:
        state = self.training_state()
        self.data.setup()
        self.data.replay.load_state_dict(state["replay"], ChunkFiles(self.folder.replay))
        self.data.progress.load_state_dict(state["progress"])
        self.generation().lend(self.data)

    def generation(self) -> GeneratedRehearsal:
        """With the run's generator, if it has one."""
        callback = GeneratedRehearsal()
        for state in read_checkpoint(self.checkpoint).get("callbacks", {}).values():
            if isinstance(self.agent, Dreamer) and "copies" in state:
                callback.load_state_dict(state)
                callback.restore(self.agent)
        return callback
