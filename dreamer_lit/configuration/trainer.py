"""The Trainer's settings: defaults, and those that cannot work here."""

import os
from typing import Any

import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.utilities import rank_zero_only

from dreamer_lit.errors import InputError
from dreamer_lit.ranks import Ranks
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.runs.yaml_text import as_list
from dreamer_lit.terminal import console, say_device

TRAINER_DEFAULTS = {"max_epochs": -1, "devices": 1, "enable_model_summary": False}
PRECISIONS = (None, 32, "32", "32-true", 16, "16", "16-mixed", "bf16", "bf16-mixed")
_EVALUATION = "Set --evaluation.every, .episodes and .fresh_episodes."
# Setting: (the values that do no harm, what to use instead).
UNSUPPORTED: dict[str, tuple[tuple[Any, ...], str]] = {
    "gradient_clip_val": ((None,), "Set the agent's own clip, such as --model.world.clip."),
    "accumulate_grad_batches": ((1,), "Raise --data.batch_size."),
    # The parser may read 1, which is one batch, as 1.0, which is all.
    "limit_train_batches": ((None,), "Set --data.steps_per_round and --data.pattern."),
    "overfit_batches": ((0,), "Use --config smoke."),
    "gradient_clip_algorithm": ((None, "norm"), "The agents clip by norm."),
    "val_check_interval": ((None,), _EVALUATION),
    "check_val_every_n_epoch": ((1,), _EVALUATION),
    "limit_val_batches": ((None, 1), _EVALUATION),
    "limit_test_batches": ((None, 1), _EVALUATION),
    "num_sanity_val_steps": ((None, 0), _EVALUATION),
    "reload_dataloaders_every_n_epochs": ((0, 1), "Every round has its own batches."),
    "model_registry": ((None,), "Add the registry's own checkpoint callback."),
    "barebones": ((False,), "A run folder needs checkpoints."),
    "enable_checkpointing": ((None, True), "A run folder needs checkpoints."),
}


def tune_torch(threads: int | None) -> None:
    if threads:
        torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    allow_tf32()


def allow_tf32() -> None:
    """For fp32 matrix products on a GPU."""
    torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else "highest")


def precision_name(written: Any) -> str:
    name = str(written or 32)
    return {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}.get(name, name)


def announce(settings: dict[str, Any]) -> None:
    """A run's first line."""
    device, precision = _accelerator(settings), precision_name(settings.get("precision"))
    if device == "cpu" and precision == "16-mixed":
        precision = "bf16-mixed"  # as Lightning has it there
    count = _devices(settings) * (nodes if type(nodes := settings.get("num_nodes")) is int else 1)
    console().quiet = rank_zero_only.rank > 0 and count > 1  # type: ignore[attr-defined]
    say_device(f"{count} x {device}" if count > 1 else device, precision)


def _accelerator(settings: dict[str, Any]) -> Any:
    if (
        settings.get("accelerator", "auto") == "auto"
    ):  # Apple's GPU backend is untested, so it is not chosen
        return "cuda" if torch.cuda.is_available() else "cpu"
    return settings["accelerator"]


def trainer_arguments(settings: dict[str, Any], folder: RunFolder | None) -> dict[str, Any]:
    """With no folder, nothing is written unless a logger is named."""
    _refuse_unsupported(settings)
    settings = dict(settings)
    if _devices(settings) == 1 and settings["devices"] in ("auto", -1, "-1"):
        settings["devices"] = 1
    settings["accelerator"] = _accelerator(settings)
    is_distributed = count_processes(settings) > 1
    # By its name, single_device is always the CPU.
    settings["strategy"] = "ddp" if is_distributed else "auto"
    if settings["logger"] in (None, True):
        own = folder and TensorBoardLogger(folder.path, "tensorboard", "", default_hp_metric=False)
        settings["logger"] = own or False
    if folder:
        settings["default_root_dir"] = folder.path
    else:
        settings["enable_checkpointing"] = any(
            isinstance(callback, Checkpoint) for callback in as_list(settings["callbacks"])
        )
    if not (is_distributed and _was_launched()):
        # Slurm or MPI variables that are set around it are then not about this run.
        settings["plugins"] = [*as_list(settings["plugins"]), LightningEnvironment()]
    elif "SLURM_PROCID" in os.environ and not TorchElasticEnvironment.detect():
        # Lightning's requeueing would write a checkpoint of its own, within a round.
        settings["plugins"] = [*as_list(settings["plugins"]), SLURMEnvironment(auto_requeue=False)]
    return settings


def join_ranks(settings: dict[str, Any]) -> Ranks:
    """Start the other ranks, or meet those that a launcher started, before any touches the disk."""
    _refuse_unsupported(settings)
    if count_processes(settings) == 1:
        return Ranks()
    if settings["num_nodes"] > 1 and not (_was_launched() or "NODE_RANK" in os.environ):
        raise InputError("Several nodes need a launcher. Run `srun dreamer-lit fit ...`.")
    needed = ("accelerator", "strategy", "devices", "num_nodes", "plugins")
    given = trainer_arguments(settings | {"callbacks": None, "logger": False}, None)
    try:
        trainer = Trainer(**{name: given[name] for name in needed}, logger=False)
        assert trainer.strategy.launcher
        trainer.strategy.launcher.launch(trainer.strategy.setup_environment, trainer=trainer)
    except (MisconfigurationException, ValueError) as error:
        raise InputError(f"Bad trainer settings: {error}") from None
    return Ranks.of(trainer)


def _was_launched() -> bool:
    """Whether `srun` or `torchrun` started a process for each rank."""
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 or TorchElasticEnvironment.detect()


def count_processes(settings: dict[str, Any]) -> int:
    return _devices(settings) * settings["num_nodes"]


def _devices(settings: dict[str, Any]) -> int:
    devices = settings["devices"]
    if isinstance(devices, str) and "," in devices:
        devices = [part for part in devices.split(",") if part.strip()]
    if devices in (-1, "-1"):
        devices = max(1, torch.cuda.device_count())
    if isinstance(devices, list):
        return len(devices)
    return int(devices) if str(devices).isdigit() else 1


def _refuse_unsupported(settings: dict[str, Any]) -> None:
    strategy = settings["strategy"]
    if strategy not in ("auto", "ddp", "ddp_find_unused_parameters_true") and (
        strategy != "single_device" or count_processes(settings) > 1
    ):
        raise InputError(f"trainer.strategy={strategy} is not supported. Use auto or ddp.")
    if settings["precision"] not in PRECISIONS:
        raise InputError(
            f"trainer.precision={settings['precision']} is not supported. "
            "Use 32-true, bf16-mixed or 16-mixed."
        )
    for key, (harmless, instead) in UNSUPPORTED.items():
        if settings[key] not in harmless:
            raise InputError(f"trainer.{key}={settings[key]} is not supported. {instead}")
