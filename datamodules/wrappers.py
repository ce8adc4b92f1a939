"""Gymnasium wrappers, as a config writes them."""

import copy
import inspect
from pkgutil import resolve_name
from typing import Any

import gymnasium
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from dreamer_lit.errors import InputError

Wrapper = dict[str, Any]  # class_path and init_args


def parse_wrappers(written: Any) -> tuple[Wrapper, ...]:
    if not isinstance(written, list | tuple | None):
        raise InputError(f"wrappers must be a list, but is {written!r}.")
    return tuple(map(_parse, written or ()))


def _parse(written: Any) -> Wrapper:
    given = written if isinstance(written, dict) else {"class_path": written}
    arguments = given.get("init_args") or {}
    if given.keys() - {"init_args"} != {"class_path"} or not isinstance(arguments, dict):
        raise InputError(f"A wrapper has a class_path and perhaps init_args, but is {written!r}.")
    if _imported(given["class_path"]) in (NormalizeObservation, NormalizeReward):
        raise InputError(
            f"The wrapper {given['class_path']} keeps statistics for each instance, so evaluation "
            "would see another task than training. Remove it: the agent scales both by itself."
        )
    return {"class_path": given["class_path"], "init_args": arguments}


def _imported(path: Any) -> Any:
    try:
        found = resolve_name(path) if isinstance(path, str) else path
    except Exception as error:
        raise InputError(f"The wrapper's {path!r} cannot be imported: {error}") from None
    if not callable(found):
        raise InputError(f"The wrapper's {path!r} is no class or function.")
    return found


def wrap(env: gymnasium.Env, wrappers: tuple[Wrapper, ...]) -> gymnasium.Env:
    """The first goes innermost. Text for an argument that is typed Callable is an import path."""
    for wrapper in wrappers:
        kind, arguments = _imported(wrapper["class_path"]), copy.deepcopy(wrapper["init_args"])
        for name, parameter in inspect.signature(kind).parameters.items():
            if "Callable" in str(parameter.annotation) and isinstance(arguments.get(name), str):
                arguments[name] = _imported(arguments[name])
        env = kind(env, **arguments)
    return env
