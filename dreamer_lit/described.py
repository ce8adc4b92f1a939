"""Objects as plain settings, in the form that a config has, and back."""

import dataclasses
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import partial, wraps
from pathlib import PurePath
from typing import Any, Self, TypeVar

from dreamer_lit.errors import InputError

UNSAVED = "<cannot be saved>"
Group = TypeVar("Group")


class Described:
    """Remembers its constructor's arguments, those of a subclass included."""

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        self = super().__new__(cls)
        vars(self)["_constructed_with"] = (arguments, named)
        return self

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as primitives."""
        return describe(self._arguments(with_defaults=True))

    def was_given(self, name: str) -> bool:
        return name in self._arguments(with_defaults=False)

    def settle(self, name: str, value: Any) -> None:
        """From now on, say that an argument which was not given had this value."""
        vars(self).setdefault("_settled", {})[name] = value

    def _arguments(self, with_defaults: bool) -> dict[str, Any]:
        arguments, named = vars(self)["_constructed_with"]
        signature = inspect.signature(type(self).__init__)
        bound = signature.bind_partial(self, *arguments, **named)
        if with_defaults:
            bound.apply_defaults()
        given: dict[str, Any] = {}
        for name, value in list(bound.arguments.items())[1:]:
            kind = signature.parameters[name].kind
            if kind is not inspect.Parameter.VAR_POSITIONAL:
                given |= value if kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        return given | vars(self).get("_settled", {}) if with_defaults else given


def group(kind: type[Group]) -> type[Group]:
    """Has a dataclass of settings remember which it was given. `settled` fills in the others."""
    construct: Any = kind.__init__
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]

    @wraps(construct)
    def remembering(self: Any, *arguments: Any, **named: Any) -> None:
        construct(self, *arguments, **named)
        self._given = {*names[: len(arguments)], *named}

    kind.__init__ = remembering  # type: ignore[method-assign]
    return kind


def is_group(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and hasattr(value, "_given")


def settled(settings: Group, defaults: Mapping[str, Any], **given: Any) -> Group:
    """A copy of a group with `given`, and with `defaults` for whatever it was not given."""
    old: Any = settings
    open_names = {field.name for field in dataclasses.fields(old)} - old._given
    filled = {name: defaults[name] for name in open_names & defaults.keys()}
    new = dataclasses.replace(old, **{k: _hashable(v) for k, v in filled.items()} | given)
    new._given = old._given | given.keys()
    return new


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Leaves by their flag's name: `a.init_args.b` is `a.b`, and `a.class_path` is `a`."""
    for key, value in settings.items():
        parts = [prefix, *str(key).split(".")]
        name = ".".join(part for part in parts if part not in ("", "init_args", "class_path"))
        if isinstance(value, dict):
            yield from flatten(value, name)
        else:
            yield name, value


def under(prefix: str, named: Mapping[str, Any]) -> dict[str, Any]:
    """Of settings by their flags' names, those within one section, by the rest of their names."""
    start = f"{prefix}."
    return {key.removeprefix(start): x for key, x in named.items() if key.startswith(start)}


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
