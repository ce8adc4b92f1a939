"""Opens a run folder for the commands that inspect it."""

from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser

from dreamer_lit.agents.base import Agent
from dreamer_lit.commands.resuming import checkpoint_config
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import MAX_EPISODE_STEPS
from dreamer_lit.datamodules.replay.chunks import ChunkFiles
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.runs.atomic import write_json
from dreamer_lit.runs.checkpoints import read_checkpoint
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.runs.loading import load_agent
from dreamer_lit.runs.versions import FORMAT_VERSION
from dreamer_lit.terminal import say


class SavedRun:
    """The agent and tasks of a run folder's latest checkpoint, or of one checkpoint file."""

    def __init__(self, path: str | Path, device: str = "cpu") -> None:
        path = Path(path)
        if not path.exists():
            raise InputError(f"There is no run folder or checkpoint at {path}.")
        self.folder = RunFolder(path if path.is_dir() else path.resolve().parent.parent)
        checkpoint = self.folder.latest_checkpoint() if path.is_dir() else path
        if checkpoint is None:
            raise InputError(f"{path} holds no checkpoint. Give a folder that `fit` wrote.")
        self.checkpoint, self.device = checkpoint, device
        self.config = checkpoint_config(checkpoint)
        if "data" not in self.config:
            raise InputError(
                f"{checkpoint} names no tasks: it was not written by `dreamer-lit fit`."
            )
        self.agent: Agent = load_agent(checkpoint, device)
        parser = ArgumentParser(exit_on_error=False)
        parser.add_class_arguments(ReplayDataModule, "data")
        try:
            settings = parser.parse_object({"data": self.config["data"]})
        except ArgumentError as error:
            raise InputError(f"The tasks of {checkpoint} cannot be rebuilt: {error}") from None
        self.data: ReplayDataModule = parser.instantiate(settings).data

    @property
    def evaluation_settings(self) -> dict[str, Any]:
        return (self.config.get("evaluation") or {}).get("init_args", {})

    @property
    def episode_limit(self) -> int:
        return self.evaluation_settings.get("max_steps", MAX_EPISODE_STEPS)

    def dreamer(self, command: str) -> Dreamer:
        if not isinstance(self.agent, Dreamer):
            kind = type(self.agent).__name__
            raise InputError(f"`{command}` needs Dreamer's world model, but this run is {kind}.")
        return self.agent

    def training_state(self) -> dict[str, Any]:
        state = read_checkpoint(self.checkpoint).get(ReplayDataModule.__qualname__)
        if state is None:
            raise InputError(f"{self.checkpoint} holds an agent, but no training state.")
        return state

    @property
    def phase(self) -> int:
        """The phase of the checkpoint's last round."""
        return self.training_state()["progress"]["history"][-1][0]

    def save_result(self, name: str, result: dict[str, Any], out: str | None) -> None:
        path = Path(out) / self.folder.result(name).name if out else self.folder.result(name)
        write_json(path, {"format_version": FORMAT_VERSION} | result)
        say(f"Wrote {path}")

    def load_replay(self) -> None:
        state = self.training_state()
        self.data.setup()
        self.data.replay.files = ChunkFiles(self.folder.replay)
        self.data.replay.load_state_dict(state["replay"])
        self.data.progress.load_state_dict(state["progress"])

    def task_index(self, name: str) -> int:
        """A task by its name, or by a part of it that no other task has."""
        names = [task.name for task in self.data.tasks]
        found = [n for n in names if n == name] or [n for n in names if name.lower() in n.lower()]
        if len(found) != 1:
            hint = suggestion(name, names) or f" It has {', '.join(names)}."
            raise InputError(f"{name!r} names no single task of this run.{hint}")
        return names.index(found[0])
