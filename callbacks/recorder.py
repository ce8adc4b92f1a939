"""Writes the run folder, so that a kill at any moment costs at most the unfinished round."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from dreamer_lit import __version__
from dreamer_lit.callbacks.base import data_of
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.replay.chunks import ChunkFiles
from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import PARTIAL, duplicate, write_atomically, write_json
from dreamer_lit.runs.checkpoints import read_checkpoint, write_checkpoint
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.runs.scores import final_retention, stability
from dreamer_lit.runs.versions import FORMAT_VERSION

PACKAGES = ("torch", "lightning", "gymnasium", "minigrid", "numpy")


class _CheckedIO(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        write_checkpoint(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class RunRecorder(Checkpoint):
    """Saves metrics, replay and a checkpoint after each round, and the summary at the end.

    Args:
        run_dir: The run folder.
        method: The run's label in reports.
        config: The text of config.yaml. Checkpoints carry it too.
    """

    def __init__(self, run_dir: str | Path, method: str = "custom", config: str = "") -> None:
        self.folder, self.method, self.config = RunFolder(run_dir), method, config
        self.files = ChunkFiles(self.folder.replay)
        self._on_disk: set[int] = set()
        self._needed_by_last: set[int] = set()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer.strategy.checkpoint_io = _CheckedIO()
        data_of(trainer).replay.files = self.files

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Every check has passed. Put the folder back to the round that training starts from."""
        data, folder = data_of(trainer), self.folder
        if folder.last.exists() and not trainer.ckpt_path:
            raise InputError(f"{folder.path} holds a run. To go on, pass ckpt_path={folder.last}.")
        if self.config:
            write_atomically(folder.config, self.config)
        folder.write_rows([row for row in folder.read_rows() if row["round"] < data.progress.round])
        folder.summary.unlink(missing_ok=True)
        if trainer.ckpt_path and Path(trainer.ckpt_path) == folder.previous:
            duplicate(folder.previous, folder.last)
        for leftover in (
            *folder.checkpoints.glob(f"*{PARTIAL}"),
            *folder.replay.glob(f"*{PARTIAL}"),
        ):
            leftover.unlink()
        self._on_disk, self._needed_by_last = self.files.serials(), data.replay.save()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        with data.progress.timed("saving"):
            self.folder.append_row(data.progress.last_row)
            self._save(trainer, data)
        with data.progress.timed("logging"):
            scalars = dict(_scalars(data.progress.last_row))
            for logger in trainer.loggers:
                logger.log_metrics(scalars, data.progress.env_steps)

    def _save(self, trainer: Trainer, data: ReplayDataModule) -> None:
        folder, row = self.folder, data.progress.last_row
        needed = data.replay.save()
        if folder.last.exists():
            duplicate(folder.last, folder.previous)
        if row["phase_ended"]:
            trainer.save_checkpoint(folder.phase_checkpoint(row["phase"]), weights_only=False)
        trainer.save_checkpoint(folder.last, weights_only=False)
        if data.replay_was_cleared:  # the fallback must not keep the rows that were to be forgotten
            write_atomically(folder.previous, folder.last.read_bytes())
            self._needed_by_last = set()
        for serial in self._on_disk - needed - self._needed_by_last:
            self.files.path(serial).unlink(missing_ok=True)
        self._on_disk, self._needed_by_last = needed | self._needed_by_last, needed

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["config"] = self.config
        # The round is over. Lightning would take it as half done if the next one is longer.
        batches = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
        batches["current"] = dict.fromkeys(batches["current"], 0)
        batches["is_last_batch"] = False

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        write_json(self.folder.summary, self._summary(trainer, data_of(trainer)))

    def _summary(self, trainer: Trainer, data: ReplayDataModule) -> dict[str, Any]:
        progress, rows = data.progress, self.folder.read_rows()
        fresh = {name: fmean(returns) for name, returns in progress.fresh_episodes.items()}
        verdicts = [fresh[t.name] >= t.bar for t in data.tasks if fresh and t.bar is not None]
        return {
            "format_version": FORMAT_VERSION,
            "tasks": [task.name for task in data.tasks],
            "method": self.method,
            "seed": data.seed,
            "complete": progress.finished,
            "env_steps": progress.env_steps,
            "updates": progress.updates,
            "seconds": round(progress.seconds, 1),
            "seconds_by_part": {k: round(v, 1) for k, v in progress.seconds_by_part.items()},
            "peak_memory_mb": _peak_memory_mb(),
            "bars": {task.name: task.bar for task in data.tasks},
            "final_retention": {t.name: final_retention(rows, t.name) for t in data.tasks},
            "stability": {t.name: stability(rows, t.name, t.bar) for t in data.tasks},
            "fresh_return": fresh,
            "passed": all(verdicts) if verdicts else None,
            "device": trainer.strategy.root_device.type,
            "versions": {"dreamer-lit": __version__} | {name: version(name) for name in PACKAGES},
        }


def _scalars(value: Any, name: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _scalars(inner, f"{name}/{key}" if name else key)
    elif isinstance(value, int | float):
        yield name, float(value)


def _peak_memory_mb() -> int | None:
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) // 1024 for line in lines if line.startswith("VmHWM")), None)
