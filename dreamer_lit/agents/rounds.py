"""Runs Lightning's epochs as rounds. Every agent adds this callback, after all of the user's."""

from collections.abc import Iterator
from statistics import fmean
from typing import TYPE_CHECKING, Any, cast

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.strategies import DDPStrategy

from dreamer_lit.agents.memories import Memories
from dreamer_lit.agents.slots import as_settings, in_order, only_records
from dreamer_lit.batch import Batch
from dreamer_lit.described import describe
from dreamer_lit.errors import InputError
from dreamer_lit.randomness import stream
from dreamer_lit.runs.migrations import migrate_checkpoint
from dreamer_lit.runs.trust import note_as_own
from dreamer_lit.runs.versions import FORMAT_VERSION
from dreamer_lit.runs.yaml_text import dump_yaml

if TYPE_CHECKING:
    from dreamer_lit.agents.base import Agent
    from dreamer_lit.datamodules import ReplayDataModule


def log_figures(agent: LightningModule, figures: dict[str, Any], logger: bool = True) -> None:
    """Log every number of a nested mapping as `outer/inner`, and the means over the tasks."""
    # float32 would round the step axis above 16.7 million.
    widest = torch.float32 if agent.device.type == "mps" else torch.float64
    exact = {k: torch.tensor(x, dtype=widest) for k, x in _with_means(figures).items()}
    agent.log_dict(exact, logger=None if logger else False, batch_size=1)


def _with_means(figures: dict[str, Any]) -> dict[str, float]:
    scalars = dict(_scalars(figures))
    for name in filter(figures.get, ("returns", "success")):
        if "mean" in (by_task := figures[name]):
            scalars[f"{name}/mean (task)"] = by_task["mean"]
        scalars[f"{name}/mean"] = fmean(by_task.values())
    return scalars


def _scalars(value: Any, name: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _scalars(inner, f"{name}/{key}" if name else str(key))
    elif isinstance(number := describe(value), int | float):
        yield name, float(number)


def _agent(trainer: Trainer) -> "Agent":
    return cast("Agent", trainer.lightning_module)


def _data(trainer: Trainer) -> "ReplayDataModule":
    return trainer.datamodule  # type: ignore[attr-defined]


def _callbacks(trainer: Trainer) -> list[Callback]:
    return trainer.callbacks  # type: ignore[attr-defined]


class RoundLoop(Callback):
    """Puts the callbacks in order, calls the phases' hooks, logs each round, and ends the chain."""

    def __init__(self) -> None:
        self._stored_memories: dict[str, Any] = {}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.world_size > 1 and type(trainer.strategy) is not DDPStrategy:
            raise InputError("Several devices need Lightning's plain DDP. Set strategy to ddp.")
        others = [callback for callback in _callbacks(trainer) if callback is not self]
        self.acting = in_order(others)
        shows, saves = (
            [x for x in others if only_records(x) and isinstance(x, Checkpoint) == y]
            for y in (False, True)
        )
        # The run's own checkpoint comes last, and so holds what every other callback has done.
        saves.sort(key=lambda callback: hasattr(callback, "run_folder"))
        trainer.callbacks = [*self.acting, *shows, self, *saves]  # type: ignore[attr-defined]
        self.memories = Memories(self.acting, _agent(trainer))
        self._own_callbacks = as_settings(self.acting)["trainer"]  # before any state is loaded
        self._validation_limit = trainer.limit_val_batches
        if stage == "fit":
            _refuse_other_ends(trainer)
            trainer.limit_val_batches = 0  # validation would come before the round's rehearsal
            # Rounds differ in length.
            trainer.reload_dataloaders_every_n_epochs = 1  # type: ignore[attr-defined]

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer.limit_val_batches = self._validation_limit

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # DDP's wrapper expects one backward pass for each forward one, and an update has several.
        # The agent averages each optimiser's gradients itself.
        trainer.strategy.model = pl_module
        torch.set_flush_denormal(True)  # they slow a CPU down severalfold
        for logger in trainer.loggers if trainer.enable_autolog_hparams else ():
            logger.log_hyperparams(self.settings(trainer))

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        progress, _agent(trainer).timed = _data(trainer).progress, _data(trainer).clock.timed
        trainer.should_stop |= progress.finished
        self.memories.restore(self._stored_memories)
        # A monitor needs the last returns, even if the first round after resuming has none.
        log_figures(pl_module, progress.latest, logger=False)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = _data(trainer)
        for callback in self.acting if data.progress.phase_round == 0 else ():
            if hook := getattr(callback, "on_phase_start", None):
                with stream(data.seed, f"{callback.state_key} starts", data.progress.phase):
                    hook(pl_module, data)
        _agent(trainer).on_round_start(data.progress.position)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Batch, index: int
    ) -> None:
        if self._stored_memories:
            self.memories.name_lost_additions(self._stored_memories)
            self._stored_memories = {}
        for vectors, is_new in _data(trainer).current_vectors() if index == 0 else ():
            _agent(trainer).measure(vectors, is_new)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = _data(trainer)
        data.progress.record["losses"] = _agent(trainer).loss_log.drain()
        data.progress.phase_ends = any(data.ranks.gather(data.progress.phase_ends))
        if data.progress.phase_ends:
            for callback in _callbacks(trainer):
                if hook := getattr(callback, "on_phase_end", None):
                    hook(pl_module, data)
        row = data.finish_round()
        with data.clock.timed("logging"):
            log_figures(pl_module, row | {"step": row["env_steps"]})
        trainer.should_stop |= data.progress.finished

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        progress = _data(trainer).progress
        fresh = {f"final/{name}": x for name, x in _with_means(progress.figures).items()}
        for logger in trainer.loggers if progress.finished and fresh else ():
            logger.log_metrics(fresh, progress.env_steps)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["format_version"] = FORMAT_VERSION
        note_as_own(settings := self.settings(trainer))
        checkpoint["memories"] = self.memories.state_dict()
        checkpoint["config"] = dump_yaml({"format_version": FORMAT_VERSION} | settings)

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        migrate_checkpoint(checkpoint)
        self._stored_memories = checkpoint.get("memories", {})
        if "loops" in checkpoint:
            _start_a_new_epoch(checkpoint["loops"]["fit_loop"])

    def settings(self, trainer: Trainer) -> dict[str, Any]:
        return constructed(trainer) | {"trainer": self._own_callbacks}


def constructed(trainer: Trainer) -> dict[str, Any]:
    """What a trainer runs, laid out as a config is."""
    data = _data(trainer)
    own = {"model": describe(trainer.lightning_module), "data": data.settings()}
    acting = [callback for callback in _callbacks(trainer) if not isinstance(callback, RoundLoop)]
    return {"seed_everything": data.seed} | own | as_settings(acting)


def _refuse_other_ends(trainer: Trainer) -> None:
    for name in ("min_epochs", "min_steps"):
        if (getattr(trainer, name) or 0) > 1:
            raise InputError(
                f"trainer.{name} is not supported, since a run ends with its chain. "
                "Set --task_switch.min_steps."
            )
    limit = trainer.limit_train_batches
    if not vars(trainer)["fast_dev_run"] and (limit != 1.0 or isinstance(limit, int)):
        raise InputError(
            "trainer.limit_train_batches is not supported. "
            "Set --data.steps_per_round and --data.pattern."
        )


def _start_a_new_epoch(saved_loop: dict[str, Any]) -> None:
    """Under `max_steps`, Lightning would go on within the saved epoch. A round is never entered."""
    for key in ("epoch_progress", "epoch_loop.batch_progress"):
        for span in ("total", "current"):
            counts = saved_loop[key][span]
            saved_loop[key][span] = dict.fromkeys(counts, counts["ready"])
    batches = saved_loop["epoch_loop.batch_progress"]
    batches |= {"current": dict.fromkeys(batches["current"], 0), "is_last_batch": False}
