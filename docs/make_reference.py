"""Writes reference.md from the public classes' own docstrings: python docs/make_reference.py"""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import docstring_parser

MODULES = ("", ".settings", ".datamodules", ".callbacks", ".grading", ".parts", ".metrics")
MODULES += (".networks",)
PAGE = Path(__file__).with_name("reference.md")
OPENING = """# Reference

Every public name, with its settings and their defaults.
Some defaults [follow from the tasks](defaults.md).
`python docs/make_reference.py` writes this page.
"""


def line(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", r"\|")


def default(value: Any) -> str:
    if value is inspect.Parameter.empty:
        return ""
    if isinstance(value, bool | int | float | str | tuple | dict | None):
        return f"`{value!r}`"
    return (
        "" if isinstance(value, list) else f"`{getattr(value, '__name__', type(value).__name__)}`"
    )


def entry(name: str, thing: Any) -> Iterator[str]:
    yield f"\n### {name}\n"
    if not (inspect.isclass(thing) or inspect.isfunction(thing)):
        yield f"One of {', '.join(f'`{value}`' for value in thing.__args__)}."
        return
    family = [x for x in getattr(thing, "__mro__", [thing]) if "dreamer_lit" in x.__module__]
    docs = [docstring_parser.parse(x.__doc__ or "", docstring_parser.Style.GOOGLE) for x in family]
    meanings = {p.arg_name: p.description for doc in docs[::-1] for p in doc.params}
    summary = line(docs[0].short_description)
    if summary and not re.match(rf"{name}\(|Attributes:", summary):
        yield summary + "\n"
    constructor = thing.__init__ if inspect.isclass(thing) else thing
    if "dreamer_lit" not in getattr(constructor, "__module__", ""):
        return
    if settings := list(inspect.signature(thing).parameters.values()):
        yield "| Argument | Default | |\n|---|---|---|"
        for each in settings:
            yield f"| `{each.name}` | {default(each.default)} | {line(meanings.get(each.name))} |"


def reference() -> str:
    lines = [OPENING]
    for suffix in MODULES:
        module = import_module(f"dreamer_lit{suffix}")
        lines.append(f"\n## `{module.__name__}`")
        for name in sorted(module.__all__):
            lines += entry(name, getattr(module, name))
    return re.sub("\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
