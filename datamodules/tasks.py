"""Tasks: how they are written, named and made."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from importlib import import_module
from typing import Any

import gymnasium

from dreamer_lit.datamodules.suites import atari, coinrun, dmc, four_rooms, minigrid
from dreamer_lit.errors import InputError, require_positive, suggestion

TaskSetting = str | dict[str, Any]


@dataclass(frozen=True)
class Task:
    """One environment of a chain. `time_limit` counts decisions, and `bar` is a pass mark."""

    id: str
    name: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    reward_scale: float = 1.0
    bar: float | None = None
    action_repeat: int = 1
    time_limit: int | None = None

    def make(self, **extra: Any) -> gymnasium.Env:
        kwargs = self.kwargs | extra
        if _is_coinrun(self.id):
            return coinrun.CoinRun(self.id, **kwargs)
        if self.id.startswith("ALE/"):
            return atari.make(self.id, **kwargs)
        return minigrid.speed_up(gymnasium.make(self.id, disable_env_checker=True, **kwargs))


_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "id": ((str,), "text"),
    "name": ((str,), "text"),
    "kwargs": ((dict,), "a mapping"),
    "reward_scale": ((int, float), "a number"),
    "bar": ((int, float, type(None)), "a number or null"),
    "action_repeat": ((int,), "a whole number"),
    "time_limit": ((int, type(None)), "a whole number or null"),
}


def parse_task(setting: TaskSetting) -> Task:
    given = {"id": setting} if isinstance(setting, str) else dict(setting)
    for key, value in given.items():
        if key not in _TYPES:
            hint = suggestion(str(key), _TYPES) or " The environment's own arguments go in kwargs."
            raise InputError(f"A task has no setting {key!r}.{hint}")
        types, wanted = _TYPES[key]
        if not isinstance(value, types) or isinstance(value, bool):
            raise InputError(f"A task's {key} must be {wanted}, but is {value!r}.")
    if "id" not in given:
        raise InputError(f"The task {given} needs an id.")
    task_id = resolve_id(given["id"].strip())
    settings: dict[str, Any] = {"name": task_id, **_suite_defaults(task_id), **given, "id": task_id}
    task = Task(**settings)
    require_positive(
        reward_scale=task.reward_scale, action_repeat=task.action_repeat, time_limit=task.time_limit
    )
    return task


def parse_chain(settings: Sequence[TaskSetting]) -> tuple[list[Task], list[int]]:
    """The distinct tasks, and the chain as indices into them. A task seen twice is one task."""
    if not settings:
        raise InputError("data.tasks is empty. Name at least one task, such as [CartPole-v1].")
    by_name: dict[str, Task] = {}
    chain = []
    for task in map(parse_task, settings):
        known = by_name.setdefault(task.name, task)
        if known != task:
            key = next(f.name for f in fields(task) if vars(known)[f.name] != vars(task)[f.name])
            raise InputError(
                f"Two tasks are named {task.name!r} but differ in {key}. Give each its own name."
            )
        chain.append(list(by_name).index(task.name))
    return list(by_name.values()), chain


def resolve_id(written: str) -> str:
    """The registered id for any accepted spelling, or an error that suggests the nearest."""
    if _is_coinrun(written):
        return written
    module, colon, name = written.rpartition(":")
    if colon:
        try:
            import_module(module)
        except Exception as error:
            raise InputError(f"The module of task {written!r} failed to import: {error}") from error
    if name.startswith("ALE/"):
        atari.register()
    if name in gymnasium.registry:
        return written
    spellings: dict[str, str] = {}
    for spec in sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0):
        spellings[_plain(spec.id)] = spellings[re.sub(r"-v\d+$", "", _plain(spec.id))] = spec.id
    if _plain(name) in spellings:
        return module + colon + spellings[_plain(name)]
    nearest = difflib.get_close_matches(_plain(name), spellings, n=1)
    hint = (
        f"Did you mean {spellings[nearest[0]]!r}?"
        if nearest
        else "Use a registered Gymnasium id, or module:Id for an environment of your own."
    )
    raise InputError(f"Unknown task {written!r}. {hint}")


def _plain(name: str) -> str:
    return re.sub(r"^minigrid[-_]", "", name.lower())


def _is_coinrun(task_id: str) -> bool:
    return task_id.split("+")[0] == coinrun.NAME


def _suite_defaults(task_id: str) -> dict[str, Any]:
    name = task_id.rpartition(":")[2]
    if name.startswith("MiniGrid-"):
        return {"bar": minigrid.BAR, "time_limit": minigrid.TIME_LIMIT}
    if name in four_rooms.TASKS:
        return {"bar": round(four_rooms.BAR_SHARE * four_rooms.best_return(name), 1)}
    if name in dmc.TASKS:
        return {"action_repeat": dmc.ACTION_REPEAT[dmc.TASKS[name][0]]}
    return {"action_repeat": atari.ACTION_REPEAT} if task_id.startswith("ALE/") else {}
