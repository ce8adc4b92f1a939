"""Importing the packages behind optional suites."""

from importlib import import_module
from types import ModuleType

from dreamer_lit.errors import InputError


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the {extra!r} extra ({error.name} is not installed). "
            f"In the dreamer-lit checkout, run: pip install '.[{extra}]'"
        ) from None
