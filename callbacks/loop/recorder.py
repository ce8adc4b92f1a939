"""Writes the run folder, so that a kill at any moment costs at most the unfinished round."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dreamer_lit.callbacks.base import data_of
from dreamer_lit.callbacks.loop.checkpoint_io import RunCheckpointIO
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.replay.chunks import ChunkFiles
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from dreamer_lit.agents.rounds import constructed
from dreamer_lit.changes import (
    earlier_settings,
    refuse_changes,
    refuse_misfits,
    with_seed_and_label,
)
from dreamer_lit.errors import InputError
from dreamer_lit.identity import differences
from dreamer_lit.runs.atomic import duplicate, remove_partials, write_atomically
from dreamer_lit.runs.folder import RunFolder, read_result, require_reachable, write_result
from dreamer_lit.runs.scores import final_retention, scored, stability, verdict
from dreamer_lit.runs.versions import __version__
from dreamer_lit.runs.yaml_text import SAVED, parse_yaml

PACKAGES = ("torch", "lightning", "gymnasium", "minigrid", "numpy")


class RunRecorder(Checkpoint):
    """Saves metrics, replay and a checkpoint after each round, and the summary at the end.

    Args:
        run_dir: The run folder.
        method: The run's label in reports.
        config: The text of config.yaml. Checkpoints carry it too.
        before: Settings that the run had until now, to note in its first row of metrics.
    """

    def __init__(
        self,
        run_dir: str | Path,
        method: str = "custom",
        config: str = "",
        before: Mapping[str, str] = {},
    ) -> None:
        self.before = dict(before)
        self.tracker_ids: dict[str, str] = {}  # the run's, in loggers that have their own
        self.folder, self.method, self.config = RunFolder(run_dir), method, config
        self.files = ChunkFiles(self.folder.replay)
        self._on_disk: set[int] = set()
        self._needed_by_last: set[int] = set()
        self._records = self._has_checkpoint = False
        self._metrics = ""  # as in metrics.jsonl; checkpoints carry a copy
        self._stored: dict[str, Any] = {}  # the config of the checkpoint being resumed

    @property
    def run_folder(self) -> RunFolder:
        return self.folder

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._records = stage == "fit" and not trainer.fast_dev_run  # type: ignore[attr-defined]
        if isinstance(trainer.strategy.checkpoint_io, RunCheckpointIO):
            trainer.strategy.checkpoint_io.rewinds = self._records
        if not self._records:
            return
        if type(trainer.strategy.checkpoint_io) not in (TorchCheckpointIO, RunCheckpointIO):
            raise InputError("A CheckpointIO plugin is not supported: a run folder has its own.")
        require_reachable(self.folder.path)
        self._own_callbacks = constructed(trainer)["trainer"]  # before any state is loaded
        self._io = RunCheckpointIO(self.folder, trainer.is_global_zero)
        trainer.strategy.checkpoint_io = self._io
        self.files.writes = trainer.is_global_zero
        for other in trainer.checkpoint_callbacks:
            # It links and removes files by itself, and its `last.ckpt` is not the run's.
            if isinstance(other, ModelCheckpoint):
                other.setup(trainer, pl_module, stage)
                if self.folder.keeps_checkpoints_in(Path(other.dirpath or "")):
                    other.dirpath = str(self.folder.other_checkpoints.resolve())

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._metrics = checkpoint.get("metrics", "")
        self._stored = parse_yaml(checkpoint.get("config", ""), "The checkpoint", SAVED) or {}
        self._is_older = "migrated_from" in checkpoint

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Every check has passed. Put the folder back to the round that training starts from."""
        if not (self._records and trainer.is_global_zero):
            return
        data, folder = data_of(trainer), self.folder
        self._require_own_folder(trainer.ckpt_path and Path(trainer.ckpt_path).resolve())
        if self._stored and not self.config:  # an Experiment has compared them already
            self._check_changes(trainer)
        if self.config and folder.read_config() != parse_yaml(self.config, "The config", SAVED):
            write_atomically(folder.config, self.config)
        rows = folder.whole_rows(data.progress.round, self._metrics)
        if rows and self.before:
            rows[0]["before"] = self.before | rows[0].get("before", {})
        self._metrics = folder.write_rows(rows)
        if read_result(folder.summary):
            folder.summary.unlink()
        if trainer.ckpt_path and Path(trainer.ckpt_path) == folder.previous:
            duplicate(folder.previous, folder.last)
        for place in (folder.path, folder.checkpoints, folder.replay):
            remove_partials(place)
        self._needed_by_last = data.replay.save(self.files)
        self._on_disk = self._needed_by_last | self.files.strays(self._needed_by_last)
        self._has_checkpoint = bool(trainer.ckpt_path)
        resumed = trainer.ckpt_path and Path(trainer.ckpt_path).resolve()
        if resumed in (folder.last.resolve(), folder.previous.resolve()) and not data.replay.chunks:
            self._remove_old_rows(set(), cleared=True)  # a kill may have cut that short

    def _check_changes(self, trainer: Trainer) -> None:
        """Within its folder a run keeps its settings. In a new one, it notes those that it had."""
        checkpoint, progress = Path(trainer.ckpt_path or ""), data_of(trainer).progress
        kept = {"trainer": self._own_callbacks, "method": self._stored.get("method")}
        now = with_seed_and_label(constructed(trainer) | kept)
        changed = differences(with_seed_and_label(self._stored), now)
        if self._is_older:  # it names fewer settings
            changed = {key: x for key, x in changed.items() if x[0] is not None or "." not in key}
        if RunFolder.around(checkpoint).path == self.folder.path.resolve():
            advice = f"Undo that, or branch off with Experiment(ckpt_path={str(checkpoint)!r})."
            refuse_changes(changed, self.folder, progress.finished, advice)
        refuse_misfits(changed, checkpoint)
        self.before |= earlier_settings(changed, progress.phase)

    def _require_own_folder(self, checkpoint: Any) -> None:
        folder = self.folder
        if checkpoint and RunFolder.around(checkpoint).path == folder.path.resolve():
            return
        if self.config and folder.read_config():  # `fit` has checked that it is this run's
            return
        if folder.last.exists():
            raise InputError(f"{folder.path} holds a run. To go on, pass ckpt_path={folder.last}.")
        folder.require_room(needs_config=bool(self.config))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        if self._records:
            with data.clock.timed("saving"):
                (self._save if trainer.is_global_zero else self._follow)(trainer, data)

    def _follow(self, trainer: Trainer, data: ReplayDataModule) -> None:
        """The first rank writes all, but Lightning has every rank take part in a save."""
        data.replay.save(self.files)
        self._save_checkpoints(trainer, data.last_row)

    def _save_checkpoints(self, trainer: Trainer, row: dict[str, Any]) -> None:
        ended = [self.folder.phase_checkpoint(row["phase"])] if row["phase_ended"] else []
        with self._io.recording():
            for path in (*ended, self.folder.last):
                trainer.save_checkpoint(path, weights_only=False)

    def _save(self, trainer: Trainer, data: ReplayDataModule) -> None:
        folder, row = self.folder, data.last_row
        self._metrics += folder.append_row(row)
        needed = data.replay.save(self.files)
        if self._has_checkpoint and folder.last.exists():
            duplicate(folder.last, folder.previous)
        self._has_checkpoint = True
        self._save_checkpoints(trainer, row)
        self._remove_old_rows(needed, data.replay_was_cleared)

    def _remove_old_rows(self, needed: set[int], cleared: bool) -> None:
        """Those that neither the last checkpoint nor the one before it needs."""
        if cleared:  # the fallback must not keep the rows that were to be forgotten
            write_atomically(self.folder.previous, self.folder.last.read_bytes())
            self._needed_by_last = set()
        for serial in self._on_disk - needed - self._needed_by_last:
            self.files.path(serial).unlink(missing_ok=True)
        self._on_disk, self._needed_by_last = needed | self._needed_by_last, needed

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["cut_short"] = "cut_short" in data_of(trainer).last_row
        checkpoint["metrics"], checkpoint["tracker_ids"] = self._metrics, self.tracker_ids
        if self.config:
            checkpoint["config"] = self.config

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._records and trainer.is_global_zero:
            write_result(self.folder.summary, self._summary(trainer, data_of(trainer)))

    def _summary(self, trainer: Trainer, data: ReplayDataModule) -> dict[str, Any]:
        progress, rows = data.progress, scored(self.folder.read_rows())
        success = {"fresh_success": dict(progress.success), "by_success": progress.by_success}
        bars = {task.name: task.bar for task in data.tasks}
        return {
            "tasks": [task.name for task in data.tasks],
            "method": self.method,
            "seed": data.seed,
            "task_label": data.spaces.is_labelled,
            "complete": progress.finished,
            "env_steps": progress.env_steps,
            "updates": progress.updates,
            "seconds": round(data.clock.seconds, 1),
            "seconds_by_part": {k: round(v, 1) for k, v in data.clock.by_part.items()},
            "peak_memory_mb": _peak_memory_mb(),
            "kept_bytes": {
                "replay": _bytes_in(map(self.files.path, self._needed_by_last)),
                "checkpoint": _bytes_in([self.folder.last]),
            },
            "bars": bars,
            "final_retention": {t.name: final_retention(rows, t.name) for t in data.tasks},
            "stability": {t.name: stability(rows, t.name, t.bar) for t in data.tasks},
            "fresh_return": dict(progress.returns),
            **(success if any(success.values()) else {}),
            "passed": verdict(progress.scores, bars),
            "device": trainer.strategy.root_device.type,
            "precision": trainer.precision,
            "ranks": trainer.world_size,
            "versions": {"dreamer-lit": __version__} | {name: version(name) for name in PACKAGES},
        }


def _bytes_in(files: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in files if path.is_file())


def _peak_memory_mb() -> int | None:
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) // 1024 for line in lines if line.startswith("VmHWM")), None)
