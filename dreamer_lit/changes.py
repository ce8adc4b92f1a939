"""Which settings may change when a run goes on, in its own folder or in another."""

from pathlib import Path
from typing import Any

from dreamer_lit.errors import InputError
from dreamer_lit.identity import TASKS, Changes, Identity, identity, in_words, task_keys
from dreamer_lit.runs.folder import RunFolder

BUDGET = "task_switch.max_steps"
# A checkpoint's weights and replay fit only these settings, and whatever lies under them.
MUST_FIT = (
    *(f"model.{part}" for part in ("size", "encoder", "decoder", "dynamics", "prior", "actor")),
    "model.critic",
    "model.learner.original",
    "data.collection.num_envs",
    "data.retention",
    "data.images",
    "data.task_label",
)


def with_seed_and_label(config: dict[str, Any]) -> Identity:
    """All that a run must keep while it stays in its folder."""
    return identity(config) | {key: config.get(key) for key in ("seed_everything", "method")}


def _naming(key: str, old: Any, new: Any) -> str:
    return f"{key} ({in_words(key, old)} to {in_words(key, new)})"


def refuse_changes(changed: Changes, folder: RunFolder, finished: bool, advice: str) -> None:
    for key, (old, new) in changed.items():
        if key != BUDGET or finished:
            raise InputError(
                f"{folder.path} holds a {'finished run' if finished else 'run'}, which cannot "
                f"change {_naming(key, old, new)}. {advice}"
            )


def _is_added_task(key: str, changed: Changes) -> bool:
    old, new = changed.get(TASKS, ([], []))
    added = tuple(task_keys(name) for name in new if name not in old)
    return new[: len(old or [])] == old and (key == TASKS or key.startswith(added))


def refuse_misfits(changed: Changes, checkpoint: Path) -> None:
    for key, (old, new) in changed.items():
        must_fit = key == "model" or f"{key}.".startswith(tuple(f"{part}." for part in MUST_FIT))
        if must_fit or (key.startswith(TASKS) and not _is_added_task(key, changed)):
            raise InputError(
                f"Starting from {checkpoint} cannot change {_naming(key, old, new)}; tasks can "
                "only be added at the end. To take its world model alone, use "
                f"--transfer=WorldModelTransfer --transfer.checkpoint={checkpoint}."
            )


def earlier_settings(changed: Changes, phase: int) -> dict[str, str]:
    """The values that a run had until now. They keep it apart from runs that never had them."""
    return {
        f"{key} until phase {phase}": in_words(key, old)
        for key, (old, _) in changed.items()
        if key not in ("seed_everything", "method")
        and not _is_added_task(key, changed)
        and (phase > 0 or key != BUDGET)
    }
