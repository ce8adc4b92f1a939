"""Refuses settings left empty in a file, which the parser lets through as None."""

from pkgutil import resolve_name
from typing import Any, get_args, get_type_hints

from dreamer_lit.errors import InputError


def refuse_blanks(value: Any, expected: Any, key: str) -> None:
    """Check a parsed value against its type, and each of our classes' arguments against theirs."""
    if value is None and type(None) not in get_args(expected):
        raise InputError(f"{key} is empty. Give it a value, or remove it to get the default.")
    if not isinstance(value, dict):
        return
    if "class_path" in value:
        expected, value = resolve_name(value["class_path"]), value.get("init_args", {})
    if isinstance(expected, type) and expected.__module__.startswith("dreamer_lit."):
        hints = get_type_hints(expected.__init__)  # type: ignore[misc]
        for name in value.keys() & hints.keys():
            refuse_blanks(value[name], hints[name], f"{key}.{name}")
