"""What makes two runs alike. Resuming, scripts, sweeps and reports all ask here.

A run's identity is its tasks with their arguments and order, its agent, its data settings and its
callbacks. Its seed, label, paths, threads, workers and other Trainer settings are no part of it.
"""

import math
import re
from typing import Any

from dreamer_lit.datamodules.settings import full_name
from dreamer_lit.datamodules.tasks import parse_task
from dreamer_lit.described import flatten
from dreamer_lit.errors import InputError
from dreamer_lit.runs.migrations import migrate_config
from dreamer_lit.runs.yaml_text import as_list

TASKS, SEED = "data.tasks", "{seed}"
PER_SEED = "per_seed"  # in a study's runs: the settings that had `{seed}`, as they were written
Identity = dict[str, Any]
Changes = dict[str, tuple[Any, Any]]
_LEFT_OUT = (
    "seed_everything",
    "method",
    "threads",
    "report",
    "model.compile",
    "model.cuda_graphs",
    "data.collection.workers",
    "data.collection.worker_timeout",
    TASKS,
)
_PATH = re.compile(r"(.*\.)?(checkpoint|dirpath|lead_in|\w+_dir)")


def identity(config: dict[str, Any]) -> Identity:
    """By flag name. A setting that is null is absent."""
    config = migrate_config(config, "The config")
    config.pop(PER_SEED, None)
    callbacks = as_list((config.pop("trainer", None) or {}).get("callbacks"))
    named = {full_name(key): value for key, value in flatten(config)}
    if named.get("data.task_label") is False:  # as in a run from before there was one
        del named["data.task_label"]
    found = _tasks(as_list(named.get(TASKS)), named.pop("data.wrappers", None)) | _without_paths(
        named
    )
    for place, callback in enumerate(callbacks):
        found |= _without_paths(dict(flatten({f"trainer.callbacks.{place}": callback})))
    return {
        key: _comparable(value) for key, value in found.items() if value not in (None, {}, [], ())
    }


def differences(before: Identity, after: Identity) -> Changes:
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: (old, new) for key, (old, new) in pairs.items() if repr(old) != repr(new)}


def with_seed(value: Any, seed: int, key: Any = None) -> Any:
    """A study's settings for one seed. Where `{seed}` stands alone, it is the number."""
    # Without quotes, YAML reads it as a mapping.
    if value == SEED or (value == {"seed": None} and key not in ("kwargs", "init_args")):
        return str(seed) if key == "name" else seed
    if isinstance(value, dict):
        return {name: with_seed(inner, seed, name) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [with_seed(inner, seed) for inner in value]
    return value.replace(SEED, str(seed)) if isinstance(value, str) else value


def across_seeds(config: dict[str, Any]) -> Identity:
    """The identity, with `{seed}` again wherever a study filled in the run's seed."""
    found, seed = identity(config), config.get("seed_everything", 0)
    templates = config.get(PER_SEED) or {}
    return found | {k: v for k, v in templates.items() if with_seed(v, seed) == found.get(k)}


def task_keys(name: str) -> str:
    """What every setting of one task starts with."""
    return f"{TASKS}[{name}]."


def _without_paths(named: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in named.items() if k not in _LEFT_OUT and not _PATH.fullmatch(k)}


def _tasks(written: list[Any], wrappers: Any) -> Identity:
    found: Identity = {TASKS: []}
    for setting in written:
        try:
            task = dict(vars(parse_task(setting, wrappers, imports=False)))  # in one spelling
        except InputError:  # its suite is not installed here
            task = dict(setting) if isinstance(setting, dict) else {"id": setting}
        found[TASKS].append(name := task.pop("name", task.get("id")))
        task.pop("maker", None)
        kwargs = task.pop("kwargs", None)
        for key, value in kwargs.items() if isinstance(kwargs, dict) else ():
            # In a list, since a null or empty argument is not an absent one.
            task[f"kwargs.{key}"] = [bool(value) if key == "lead_in" else value]
        found |= {task_keys(name) + key: value for key, value in task.items()}
    return found


def _comparable(value: Any) -> Any:
    """Equal settings get an equal `repr`, whatever the order of their keys."""
    if isinstance(value, dict):
        return {key: _comparable(value[key]) for key in sorted(value, key=repr)}
    if isinstance(value, list | tuple):
        return [_comparable(inner) for inner in value]
    is_whole = isinstance(value, float) and math.isfinite(value) and value.is_integer()
    return int(value) if is_whole else value


def in_words(key: str, value: Any) -> str:
    """A setting's value, short enough for a label."""
    if isinstance(value, list) and "].kwargs." in key:
        (value,) = value
    text = "none" if value is None else re.sub(r"^dreamer_lit\.(\w+\.)?", "", str(value))
    return text if len(text) <= 60 else f"{text[:57]}..."
