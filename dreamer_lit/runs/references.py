"""Finds the code that stored settings name."""

import inspect
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

Role = Literal["part", "function", "registry", "wrapper", "settings"]
_NAME = re.compile(r"\s*[^\W\d]\w*([.:]\w+)+\s*")
_YAML = re.compile(r"""[{\[\n'"!&]|: |^\s*[-?] """)
_TEXT_TYPES = re.compile(
    r"Literal\[.*?\]|\b(typing|pathlib|_local|os|class|Optional|Union|str|Path|PathLike|_PATH|None"
    r"|NoneType|bool|int|float|list|tuple|Sequence|collections|abc)\b|\W"
)
_FREE_TEXT = ("method", "per_seed", "default_root_dir")


class Reference(NamedTuple):
    """Attributes:
    role: A `function` makes a task, a `registry` is the module before an id, and `settings` is
        text that the parser would read as further settings.
    entry: All that is stored with the name, such as its arguments.
    """

    role: Role
    name: str
    entry: Any


Load = Callable[[Reference], Any]


def references(value: Any, load: Load, key: str = "") -> Iterator[Reference]:
    """`load` gives a class that was just yielded, to tell its text from its import paths."""
    last = key.removesuffix("+").rpartition(".")[2]
    if isinstance(value, list | tuple) and last in ("tasks", "wrappers"):
        for entry in value:
            yield from (_of_task if last == "tasks" else _of_wrapper)(entry, load)
    elif isinstance(value, list | tuple):
        for entry in value:
            yield from references(entry, load)
    elif isinstance(value, dict) and "class_path" in value:
        yield (own := Reference("part", str(value["class_path"]), value))
        yield from of_arguments(load(own), value.get("init_args"), load)
        others = {k: v for k, v in value.items() if k not in ("class_path", "init_args")}
        yield from references(others, load)
    elif isinstance(value, dict):
        for name, inner in value.items():
            if name not in _FREE_TEXT or (key and not isinstance(inner, str)):
                yield from references(inner, load, str(name))
    elif isinstance(value, str) and _NAME.fullmatch(value):
        yield Reference("part", value.strip(), value)
    elif isinstance(value, str) and (_YAML.search(value) or os.path.isfile(value)):
        yield Reference("settings", value, value)


def of_arguments(kind: Any, arguments: Any, load: Load) -> Iterator[Reference]:
    if not isinstance(arguments, dict):
        yield from references(arguments, load)
        return
    for name, value in arguments.items():
        if not _takes_text(kind, name):
            yield from references(value, load, f"init_args.{name}_")


def _takes_text(kind: Any, name: str) -> bool:
    for each in getattr(kind, "__mro__", ()):  # a subclass may pass its arguments on
        own = vars(each).get("__init__")
        if inspect.isfunction(own) and (parameter := inspect.signature(own).parameters.get(name)):
            return not _TEXT_TYPES.sub("", str(parameter.annotation))
    return False


def _of_task(task: Any, load: Load) -> Iterator[Reference]:
    given = task if isinstance(task, dict) else {"id": task}
    written = str(given.get("id", "")).strip()
    if written.endswith("()"):
        yield Reference("function", written.removesuffix("()"), [written, given.get("kwargs")])
    elif ":" in written:
        yield Reference("registry", written.rpartition(":")[0], written)
    yield from references(given.get("wrappers"), load, "wrappers")


def _of_wrapper(wrapper: Any, load: Load) -> Iterator[Reference]:
    given = wrapper if isinstance(wrapper, dict) else {"class_path": wrapper}
    yield (own := Reference("wrapper", str(given.get("class_path")), wrapper))
    kind, arguments = load(own), given.get("init_args")
    if callable(kind) and isinstance(arguments, dict):
        for name in import_arguments(kind, arguments):
            yield Reference("part", arguments[name], wrapper)


def import_arguments(wrapper: Any, arguments: dict[str, Any]) -> list[str]:
    """Text for a wrapper's argument that is typed Callable is an import path."""
    return [
        name
        for name, parameter in inspect.signature(wrapper).parameters.items()
        if "Callable" in str(parameter.annotation) and isinstance(arguments.get(name), str)
    ]
