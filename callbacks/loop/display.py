"""What the terminal shows during a run."""

import time
from typing import Any

from dreamer_lit.callbacks.base import data_of
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.memory import format_bytes
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from rich.live import Live

from dreamer_lit.runs.scores import scores_in
from dreamer_lit.terminal import console, number, say, table

REFRESH_SECONDS = 0.5


class ProgressDisplay(ProgressBar):
    """A live table in a terminal, and a line a round anywhere else."""

    def __init__(self) -> None:
        super().__init__()
        self._live: Live | None = None
        self._shown = 0.0

    def disable(self) -> None:
        self._stop()

    def enable(self) -> None:
        pass

    def print(self, *args: Any, **kwargs: Any) -> None:
        say(" ".join(map(str, args)))

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        say("\n".join(_describe_run(pl_module, data_of(trainer))))
        if console().is_terminal:
            self._live = Live(console=console(), auto_refresh=False, transient=True)
            self._live.start()

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        if self._live and time.monotonic() - self._shown > REFRESH_SECONDS:
            self._shown, data = time.monotonic(), data_of(trainer)
            latest = scores_in(data.progress.latest)
            rows = [(task.name, latest.get(task.name), task.bar) for task in data.tasks]
            view = table(("task", f"latest {_unit(data)}", "bar"), rows, _status(data))
            self._live.update(view, refresh=True)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        if trainer.is_global_zero and (not self._live or data.progress.phase_ends):
            returns = " ".join(number(value, 2) for value in data.progress.scores.values())
            say(f"{_status(data)} | {_unit(data)}s {returns or 'not evaluated'}")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._stop()

    def on_exception(self, trainer: Trainer, *args: Any) -> None:
        self._stop()

    def _stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _unit(data: ReplayDataModule) -> str:
    return "score" if data.progress.by_success else "return"


def _status(data: ReplayDataModule) -> str:
    progress = data.progress
    minutes, seconds = divmod(int(data.clock.seconds), 60)
    return (
        f"round {progress.round} | {data.phase_name} ({progress.phase + 1}/{progress.phases}) | "
        f"{progress.env_steps:,} steps | {progress.env_steps / data.clock.seconds:,.0f} steps/s | "
        f"{minutes}:{seconds:02d}"
    )


def _describe_run(agent: LightningModule, data: ReplayDataModule) -> list[str]:
    """The start-up summary: how observations are routed, and how large things are."""
    routes: dict[str, list[str]] = {}
    for task, route in data.routing.items():
        routes.setdefault(route, []).append(task)
    lines = [f"Tasks: {', '.join(data.routing)}"]
    for route, tasks in routes.items():
        lines.append(f"Observations{f' of {tasks}' if len(routes) > 1 else ''}: {route}")
    parameters = sum(weight.numel() for weight in agent.parameters() if weight.requires_grad)
    replay = f"at most {data.bytes_per_row:,.0f} bytes a row"
    if data.most_steps is not None:
        size = format_bytes(data.most_steps * data.bytes_per_row)
        replay = f"up to {data.most_steps:,} steps and each episode's first frame, about {size}"
    discards = ". This method discards it at each task switch, on disk too" * data.discards_replay
    if in_turn := [view.own.name for view in data.simulators.views if not view.own.stateless]:
        lines.append(
            f"Evaluation: one episode at a time for {', '.join(in_turn)}. If episodes follow from "
            "their seeds alone, `stateless: true` is faster"
        )
    if data.spaces.is_labelled:
        lines.append("Task label: on, so the agent is told which task it is in")
    return lines + [
        f"Actions: {data.actions.describe()}",
        f"Agent: {type(agent).__name__}, {parameters:,} parameters",
        f"Replay: {replay} if no frame repeats{discards}",
    ]
