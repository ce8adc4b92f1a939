"""Stacks layers so that benchmark, method and size are independent of their order.

Layers apply left to right. Sizes and `with` sections then apply in a second pass, once the classes
in use are known, so that they neither revive a dropped slot nor give one agent another's settings.
That pass leaves alone whatever the user set to the right of the preset.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser, Namespace

from dreamer_lit.configuration.layers import KINDS, VERBATIM, Layer, as_flag, flatten, full_name
from dreamer_lit.configuration.messages import shorten
from dreamer_lit.datamodules.settings import GROUP_OF
from dreamer_lit.errors import InputError
from dreamer_lit.runs.yaml_text import EXPONENT, parse_yaml

RATIO = "data.retention.ratio"


def stack(parser: ArgumentParser, layers: Sequence[Layer]) -> Namespace:
    ratio = [layer for layer in layers if layer.flag and RATIO in layer.settings]
    in_place = [layer for layer in layers if layer.kind != "size" and layer not in ratio]
    in_place = list(_keeping_pets(in_place))
    config = _parse(parser, in_place)
    in_use = set(_class_names(config.as_dict())) | {layer.name for layer in layers if layer.kind}
    if ratio and "FifoAndReservoir" not in in_use:
        raise InputError("The replay ratio needs ARROW's two-part replay. Add --config arrow.")
    late = [Layer({}, flag=as_flag(*setting)) for setting in _late_settings(layers, in_use).items()]
    return _parse(parser, in_place + late + ratio) if late or ratio else config


def _keeping_pets(layers: Sequence[Layer]) -> Iterator[Layer]:
    """A method that is built on TD-MPC leaves PETS in place, since it serves both."""
    agent = None
    for layer in layers:
        named = dict(flatten(layer.settings)).get("model")
        if layer.kind == "method" and (agent, named) == ("PETS", "dreamer_lit.TDMPC"):
            layer = replace(layer, settings={k: v for k, v in layer.settings.items() if v != named})
        elif named:
            agent = str(named).removeprefix("dreamer_lit.")
        yield layer


def _late_settings(layers: Sequence[Layer], in_use: set[str]) -> dict[str, Any]:
    late: dict[str, Any] = {}
    for index, layer in sorted(
        enumerate(layers), key=lambda pair: (*KINDS, None).index(pair[1].kind)
    ):
        own = [later.settings for later in layers[index + 1 :] if later.kind is None]
        named_later = {key for settings in own for key, _ in flatten(settings)}
        sections = [layer.settings] if layer.kind == "size" else []
        sections += [settings for name, settings in layer.conditional.items() if name in in_use]
        for section in sections:
            for written, value in flatten(section):
                if (key := full_name(written)) in VERBATIM:
                    layer.verbatim[key] = value
                elif key not in named_later:
                    # Naming a class drops what earlier presets set for the one it replaces.
                    late = {k: v for k, v in late.items() if not k.startswith(f"{key}.")}
                    late[key] = value
    return late


def _class_names(config: Any) -> Iterator[str]:
    if isinstance(config, dict):
        if isinstance(config.get("class_path"), str):
            kind = resolve_name(config["class_path"])
            yield from (base.__name__ for base in getattr(kind, "__mro__", ()))
        for value in config.values():
            yield from _class_names(value)


def _parse(parser: ArgumentParser, layers: Sequence[Layer]) -> Namespace:
    arguments = [argument for layer in layers for argument in layer.arguments]
    try:
        return parser.parse_args(arguments)
    except ArgumentError as error:
        # To the parser 1e5 is no count. Only the refused flag changes: to another it may be text.
        for layer in layers:
            for key, text in layer.settings.items() if layer.flag else ():
                if EXPONENT.match(str(text)) and f'{key.rpartition(".")[2]}":' in str(error):
                    number = Layer({}, flag=as_flag(key, parse_yaml(text, key)))
                    return _parse(parser, [number if x is layer else x for x in layers])
        known = [key for key, _ in flatten(parser.parse_args([]).as_dict())]
        short = [f"data.{name}" for name in GROUP_OF]
        raise InputError(shorten(str(error), known + short)) from None
