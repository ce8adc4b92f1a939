"""Tasks that a function makes, and how a config stores them."""

import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pkgutil import resolve_name
from types import CodeType, FunctionType
from typing import Any

import gymnasium

from dreamer_lit.described import describe
from dreamer_lit.errors import InputError

TaskSetting = str | dict[str, Any] | Callable[..., gymnasium.Env]
CALL = "()"  # ends the id of a task that a function makes, as in my_envs:make()
DEEPEST = 10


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
    """A function that has no import path is told from others by a digest of what it does."""

    def marked(setting: TaskSetting) -> TaskSetting:
        given, maker = as_mapping(setting)
        if maker is None:
            return setting
        is_nameless = given["id"].startswith("__main__:") or "<" in given["id"]
        digest = is_nameless and hashlib.sha256(ascii(_essence(maker)).encode()).hexdigest()[:12]
        return given | ({"code": f"sha256:{digest}"} if digest else {})

    return stored_form([marked(setting) for setting in with_names(settings)])


def _essence(value: Any, depth: int = 0) -> Any:
    """What a function's results follow from, as far as that can be written down."""
    inner = partial(_essence, depth=depth + 1)
    if depth > DEEPEST:
        return None
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, inner(value.co_consts)
    if isinstance(value, FunctionType) and (
        not depth or value.__module__ == "__main__" or "<" in value.__qualname__
    ):
        reads = inspect.getclosurevars(value)
        given = (value.__defaults__, value.__kwdefaults__, reads.nonlocals, reads.globals)
        return inner([value.__code__, *given])
    if isinstance(value, Mapping):
        return sorted((str(key), ascii(inner(x))) for key, x in value.items())
    if isinstance(value, list | tuple):
        return list(map(inner, value))
    return getattr(value, "__qualname__", None) or describe(value)
