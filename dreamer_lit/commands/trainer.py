"""The Trainer's settings for `fit`: defaults, and those that cannot work here."""

from typing import Any

import torch
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment

from dreamer_lit.configuration.reading import as_list
from dreamer_lit.errors import InputError
from dreamer_lit.runs.folder import RunFolder

TRAINER_DEFAULTS = {"max_epochs": -1, "devices": 1, "enable_model_summary": False}
PRECISIONS = (None, 32, "32", "32-true", 16, "16", "16-mixed", "bf16", "bf16-mixed")
# Setting: (the values that do no harm, what to use instead).
UNSUPPORTED: dict[str, tuple[tuple[Any, ...], str]] = {
    "gradient_clip_val": ((None,), "Set the agent's own clip, such as --model.world.clip."),
    "accumulate_grad_batches": ((1,), "Raise --data.batch_size."),
    "limit_train_batches": ((None,), "Set --data.steps_per_round and --data.pattern."),
    "overfit_batches": ((0,), "Use --config smoke."),
    "fast_dev_run": ((False,), "Use --config smoke."),
    "barebones": ((False,), "A run folder needs checkpoints."),
    "enable_checkpointing": ((None, True), "A run folder needs checkpoints."),
}


def trainer_arguments(settings: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    _refuse_unsupported(settings)
    settings = dict(settings)
    if settings["devices"] in ("auto", -1, "-1"):
        settings["devices"] = 1
    if settings["accelerator"] == "auto":  # Apple's GPU backend is untested, so it is not chosen
        settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if settings["logger"] in (None, True):
        settings["logger"] = TensorBoardLogger(
            folder.path, "tensorboard", "", default_hp_metric=False
        )
    settings["default_root_dir"] = folder.path
    settings["callbacks"] = as_list(settings["callbacks"])
    # One process, whatever Slurm or MPI variables are set around it.
    settings["plugins"] = [*as_list(settings["plugins"]), LightningEnvironment()]
    return settings


def _refuse_unsupported(settings: dict[str, Any]) -> None:
    devices = settings["devices"]
    if isinstance(devices, str) and "," in devices:
        devices = [part for part in devices.split(",") if part.strip()]
    if devices in (-1, "-1"):
        devices = max(1, torch.cuda.device_count())
    count = (
        len(devices) if isinstance(devices, list) else int(devices) if str(devices).isdigit() else 1
    )
    if (
        count > 1
        or settings["num_nodes"] > 1
        or settings["strategy"] not in ("auto", "single_device")
    ):
        raise InputError(
            "Training on more than one device is not supported. Set --trainer.devices=1, and use "
            "`dreamer-lit sweep` to run one seed on each device."
        )
    if settings["precision"] not in PRECISIONS:
        raise InputError(
            f"trainer.precision={settings['precision']} is not supported. "
            "Use 32-true, bf16-mixed or 16-mixed."
        )
    for key, (harmless, instead) in UNSUPPORTED.items():
        if settings[key] not in harmless:
            raise InputError(f"trainer.{key}={settings[key]} is not supported. {instead}")
