"""Stored files are data: what they name is built only if it is an agent, a part or an environment.

That is told from its source, before anything is imported. Whatever else this user has trained with,
argument for argument, is noted in their state folder, and so needs no flag either.
"""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

import gymnasium
import numpy as np
from torch import nn

from dreamer_lit.errors import InputError
from dreamer_lit.runs.references import Reference, of_arguments, references
from dreamer_lit.runs.sources import Definition, Module, Reader, is_installed

Level = Literal["built in", "own", "all"]
_LIBRARIES = ("dreamer_lit", "lightning", "torch", "gymnasium", "minigrid", "ale_py", "numpy")
_level: ContextVar[Level] = ContextVar("trust", default="own")


@contextmanager
def trusting(level: Level | None) -> Iterator[None]:
    """Which code stored files may name. Once the user has said "all", that holds."""
    token = _level.set("all" if _level.get() == "all" else level or _level.get())
    try:
        yield
    finally:
        _level.reset(token)


def require_trusted(settings: Any, source: object, kind: type | None = None) -> None:
    """`kind` is the class that these are the arguments of, if the caller has chosen it."""
    if _level.get() == "all":
        return
    for reference in _named_by(settings, kind):
        if _is_built_in(reference):
            continue
        if _level.get() == "built in":
            reason = "which this command does not run"
        elif _note_of(reference).exists() or _is_what_it_claims(reference, Path(str(source))):
            continue
        else:
            reason = "which is not known to be an agent, a part of one or an environment"
        raise InputError(
            f"{source} names {reference.name!r:.100}, {reason}. If you trust the run, give "
            "--trust, or trust=True in Python."
        )


def note_as_own(settings: Any) -> None:
    """Called with what is being trained. If it cannot be noted, its source must speak for it."""
    for reference in _named_by(settings, None):
        if not _is_built_in(reference):
            with suppress(OSError):
                (note := _note_of(reference)).parent.mkdir(parents=True, exist_ok=True)
                note.touch()


def _named_by(settings: Any, kind: type | None) -> Iterator[Reference]:
    def load(reference: Reference) -> Any:
        return _imported(reference.name)

    return of_arguments(kind, settings, load) if kind else references(settings, load)


def _note_of(reference: Reference) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    digest = hashlib.sha256(ascii(tuple(reference)).encode()).hexdigest()
    return Path(state, "dreamer-lit", "trusted", digest)


def _imported(name: str) -> Any:
    with suppress(Exception, SystemExit):  # whoever builds it will say why it cannot be
        return resolve_name(name)
    return None


def _package(name: str) -> str:
    return name.replace(":", ".").partition(".")[0]


def _from_library(name: str) -> Any:
    is_plain = not any(part.startswith("__") for part in name.replace(":", ".").split("."))
    return _imported(name) if _package(name) in _LIBRARIES and is_plain else None


def _is_built_in(reference: Reference) -> bool:
    role, name, _ = reference
    if role == "part" and name.isidentifier():  # a class that is imported already, by its name
        return name not in sys.modules and find_spec(name) is None
    if role in ("function", "settings") or (found := _from_library(name)) is None:
        return False
    if role == "wrapper":  # those that record write files wherever they are told to
        return _is_environment(found) and found.__module__ != "gymnasium.wrappers.rendering"
    return role == "registry" or _is_part(found) or isinstance(found, np.ufunc)


def _is_environment(found: Any) -> bool:
    return isinstance(found, type) and issubclass(found, gymnasium.Env)


def _is_part(found: Any) -> bool:
    """A network, or of a kind that this package or Lightning defines."""
    homes = {_package(base.__module__) for base in getattr(found, "__mro__", ())}
    is_ours = bool(homes & {"dreamer_lit", "lightning"})
    return isinstance(found, type) and (is_ours or issubclass(found, nn.Module))


def _is_what_it_claims(reference: Reference, source: Path) -> bool:
    role, name = reference.role, reference.name.replace(":", ".")
    if role == "settings" or not all(map(str.isidentifier, name.split("."))):
        return "<" in name and role != "settings"  # a script's lambda, which is never imported
    if (package := _package(name)) == "__main__":  # the user's own script is running
        return role != "part" or not callable(found := _imported(name)) or _is_own_class(found)
    if package not in sys.modules and find_spec(package) is None:
        return True  # nothing can be imported, and building it will say so
    reader = Reader(_LIBRARIES)
    if role == "registry":
        registers = (
            module.calls("register") and _uses(module, "gymnasium", "minigrid")
            for module in reader.imported(name)
            if not _came_with(module, source)
        )
        return name in sys.modules or any(registers)
    reached = list(reader.reached(name))
    module, node = next(((m, node) for _, m, node in reached if m and node), (None, None))
    if not (module and node) or any(m and _came_with(m, source) for _, m, _ in reached):
        return False
    if isinstance(node, ast.FunctionDef) and is_installed(module.path):
        return False
    met = [_from_library(each) for each, _, _ in reached]
    if role != "part":
        return any(each is gymnasium.make or _is_environment(each) for each in met)
    if isinstance(node, ast.FunctionDef):
        return _uses(module, "gymnasium", "torch", "dreamer_lit")
    return any(map(_is_part, met)) or _is_policy(node)


def _is_own_class(found: Any) -> bool:
    return _is_part(found) or (isinstance(found, type) and hasattr(found, "from_checkpoint"))


def _is_policy(node: Definition) -> bool:
    return {"act", "from_checkpoint"} <= {getattr(each, "name", "") for each in node.body}


def _uses(module: Module, *packages: str) -> bool:
    return any(_package(name) in packages for name in module.imports)


def _came_with(module: Module, source: Path) -> bool:
    """Whether it lies in the run folder, and so was downloaded with it."""
    folders = (x for x in source.resolve().parents[:2] if (x / "metrics.jsonl").is_file())
    return any(map(module.path.is_relative_to, folders))
