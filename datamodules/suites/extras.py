"""Importing the packages behind optional suites."""

from importlib import import_module
from types import ModuleType

from gymnasium.envs.registration import EnvSpec

from dreamer_lit.errors import InputError


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the {extra!r} extra ({error.name} is not installed). "
            f"In the dreamer-lit checkout, run: pip install '.[{extra}]'"
        ) from None


def home_package(spec: EnvSpec) -> str:
    """The package whose code an id builds."""
    maker = spec.entry_point
    module = maker if isinstance(maker, str) else getattr(maker, "__module__", "")
    return module.partition(":")[0].partition(".")[0]
