"""Gives a run its name in Weights & Biases or MLflow, and keeps it one run there when it resumes.

Lightning builds these loggers before the run has a folder, and they open their run on first use.
What the user has set stays.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from lightning.pytorch import Trainer
from lightning.pytorch.loggers import Logger, MLFlowLogger, WandbLogger


@contextmanager
def tracked(
    trainer: Trainer, folder: Path, method: str, stored: dict[str, str]
) -> Iterator[dict[str, str]]:
    """Yields each tracker's id for the run, which is the `stored` one if it has one."""
    name, ids, opened = folder.resolve().name, dict(stored), []
    if re.fullmatch(r"seed\d+", name):  # a study's
        name = f"{method}/{name}"
    loggers: Sequence[Logger] = trainer.loggers if trainer.is_global_zero else ()
    for logger in loggers:
        if isinstance(logger, WandbLogger) and logger._experiment is None:
            ours = {"name": name, "group": method, "job_type": "fit"}
            ours["id"] = stored.get("wandb") or token_hex(8)
            logger._wandb_init |= {k: v for k, v in ours.items() if not logger._wandb_init.get(k)}
            logger._name, logger._id = logger._wandb_init["name"], logger._wandb_init["id"]
            logger.log_hyperparams({"method": method})
            ids["wandb"] = logger.experiment.id
            opened += [logger.experiment] * (ids["wandb"] == logger._id)
        if isinstance(logger, MLFlowLogger):
            key = f"mlflow {logger._tracking_uri}"
            if logger._run_id is None and key in stored and _has_run(logger, stored[key]):
                logger._run_id = stored[key]
                # MLflow refuses a new value for a setting, such as a longer budget.
                trainer.enable_autolog_hparams = False
            logger._run_name = logger._run_name or name
            logger.tags = {"method": method, "group": method} | (logger.tags or {})
            ids[key] = str(logger.run_id)
    try:
        yield ids
    except BaseException:
        for run in opened:
            run.finish(exit_code=1)
        raise
    for run in opened:  # or the script's next run would write into this one
        run.finish()


def _has_run(logger: MLFlowLogger, run_id: str) -> bool:
    """The store may have been cleared, or left behind on another machine."""
    from mlflow.exceptions import MlflowException

    try:
        return logger._mlflow_client.get_run(run_id).info.lifecycle_stage == "active"
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return False
