"""Objects as plain settings, in the form that a config has, and back."""

import dataclasses
import inspect
import sys
from functools import partial
from pathlib import PurePath
from typing import Any, Self

from dreamer_lit.errors import InputError

UNSAVED = "<cannot be saved>"


class Described:
    """Remembers its constructor's arguments, those of a subclass included."""

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        self = super().__new__(cls)
        vars(self)["_constructed_with"] = (arguments, named)
        return self

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as primitives."""
        arguments, named = vars(self)["_constructed_with"]
        signature = inspect.signature(type(self).__init__)
        bound = signature.bind_partial(self, *arguments, **named)
        bound.apply_defaults()
        given: dict[str, Any] = {}
        for name, value in list(bound.arguments.items())[1:]:
            kind = signature.parameters[name].kind
            if kind is not inspect.Parameter.VAR_POSITIONAL:
                given |= value if kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        return describe(given)


def public_path(kind: Any) -> str:
    """Our own classes are stored by their shortest import path, so that their files can move."""
    parts, name = kind.__module__.split("."), kind.__name__
    for depth in range(1, len(parts)) if parts[0] == "dreamer_lit" else ():
        if getattr(sys.modules[home := ".".join(parts[:depth])], name, None) is kind:
            return f"{home}.{name}"
    return f"{'.'.join(parts)}.{name}"


def describe(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, dict):
        return {describe(key): describe(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [describe(inner) for inner in value]
    if isinstance(value, PurePath | str):
        return str(value)
    if isinstance(value, type):
        return {"class_path": public_path(value)}
    if isinstance(value, partial):  # the parser's own has the class as its first argument
        *_, kind = (value.func, *value.args)
        if isinstance(kind, type):
            return describe(kind) | {"init_args": describe(value.keywords)}
    if isinstance(value, Described):
        settings = value.settings()
        return describe(type(value)) | ({"init_args": settings} if settings else {})
    if dataclasses.is_dataclass(value):
        return describe({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    return value.tolist() if hasattr(value, "tolist") else UNSAVED


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float | str)


def construct(kind: type, settings: dict[str, Any]) -> Any:
    """An object from its settings. Any of them may be an object already."""
    from jsonargparse import ArgumentError, ArgumentParser

    if lost := [name for name, value in settings.items() if UNSAVED in repr(value)]:
        raise InputError(
            f"{kind.__name__}'s argument {lost[0]!r} could not be saved. Pass it again, as in "
            f"{kind.__name__}.load_from_checkpoint(path, {lost[0]}=...)."
        )
    nested = {k: v for k, v in settings.items() if isinstance(v, dict | list) and _is_plain(v)}
    ready = {name: value for name, value in settings.items() if name not in nested}
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(kind, skip=set(ready), fail_untyped=False, instantiate=False)
    try:
        built = parser.instantiate(parser.parse_object(nested))
    except ArgumentError as error:
        raise InputError(f"{kind.__name__} cannot be rebuilt: {error}") from None
    return kind(**ready, **{name: built[name] for name in nested})
