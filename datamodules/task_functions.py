"""Tasks that a function makes, and how a config stores them."""

from collections.abc import Callable, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any

import gymnasium

from dreamer_lit.described import describe
from dreamer_lit.errors import InputError

TaskSetting = str | dict[str, Any] | Callable[..., gymnasium.Env]
CALL = "()"  # ends the id of a task that a function makes, as in my_envs:make()


def as_mapping(setting: TaskSetting) -> tuple[dict[str, Any], Any]:
    """With text for an id, and the function that stood there if one did."""
    given: dict[str, Any] = dict(setting) if isinstance(setting, dict) else {"id": setting}
    if not callable(maker := given.get("id")):
        return given, None
    if isinstance(maker, partial) and not maker.args:
        given["kwargs"] = maker.keywords | given.get("kwargs", {})
        maker = maker.func
    name = getattr(maker, "__qualname__", "<function>")
    return given | {"id": f"{getattr(maker, '__module__', '')}:{name}{CALL}"}, maker


def imported_maker(task_id: str) -> Any:
    try:
        # `__main__` is now another program, and importing the old one would run it.
        if task_id.startswith("__main__:") or "<" in task_id:
            raise ImportError("it was defined in a script or within a function")
        return resolve_name(task_id.removesuffix(CALL))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The function of task {task_id!r} cannot be imported: {error}. Put it in a module, "
            "and name it as module:function()."
        ) from None


def with_names(settings: Sequence[TaskSetting]) -> list[TaskSetting]:
    """A lambda is named by its first place in the chain."""
    return [
        {"id": each, "name": f"task {settings.index(each) + 1}"}
        if getattr(each, "__name__", "") == "<lambda>"
        else each
        for each in settings
    ]


def stored_form(written: Any) -> Any:
    """A list of tasks or wrappers as primitives, with functions and classes by their paths."""

    def stored(value: Any, key: Any = None) -> Any:
        if isinstance(value, dict):
            value = as_mapping(value)[0] if key == "entry" else value
            return {name: stored(inner, name) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return [stored(inner) for inner in value]
        if callable(value) and hasattr(value, "__qualname__"):
            return f"{value.__module__}:{value.__qualname__}"
        return describe(value)

    return written and [stored(each, "entry") for each in written]


def stored_tasks(settings: Sequence[TaskSetting]) -> list[Any]:
    return stored_form([{"id": x} if callable(x) else x for x in with_names(settings)])
