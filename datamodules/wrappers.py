"""Gymnasium wrappers, as a config writes them."""

import copy
from pkgutil import resolve_name
from typing import Any

import gymnasium

from dreamer_lit.errors import InputError
from dreamer_lit.runs.references import import_arguments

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
    return {"class_path": given["class_path"], "init_args": arguments}


def require_importable(wrappers: tuple[Wrapper, ...]) -> None:
    for wrapper in wrappers:
        _imported(wrapper["class_path"])


def _imported(path: Any) -> Any:
    try:
        found = resolve_name(path) if isinstance(path, str) else path
    except Exception as error:
        raise InputError(f"The wrapper's {path!r} cannot be imported: {error}") from None
    if not callable(found):
        raise InputError(f"The wrapper's {path!r} is no class or function.")
    return found


def wrap(env: gymnasium.Env, wrappers: tuple[Wrapper, ...]) -> gymnasium.Env:
    """The first goes innermost."""
    for wrapper in wrappers:
        kind, arguments = _imported(wrapper["class_path"]), copy.deepcopy(wrapper["init_args"])
        arguments |= {
            name: _imported(arguments[name]) for name in import_arguments(kind, arguments)
        }
        env = kind(env, **arguments)
    return env
