"""A command line as layers of settings: one for each config and each flag."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from dreamer_lit.configuration.arrow import convert_arrow_config, is_arrow_config
from dreamer_lit.configuration.reading import (
    EXPONENT,
    check_limits,
    exponent_number,
    parse_yaml,
    read_mapping,
)
from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.runs.versions import check_version

KINDS = ("benchmark", "experiment", "method", "size")  # later kinds have the last word
PRESETS = Path(str(files("dreamer_lit.configs")))
SWITCHES = ("-h", "--help", "--print_config")  # flags that take no value
TEXT_FLAGS = ("run_dir", "ckpt_path", "method")
ALIASES = {"--arrow-replay-ratio": "--data.retention.ratio", "--seed": "--seed_everything"}


@dataclass
class Layer:
    """One config or flag.

    Attributes:
        kind: One of KINDS for a preset; None for the user's own settings.
        conditional: Settings that apply only where the named class or preset is in use.
        flag: The argument as typed, if this layer is a flag.
        part_of: The preset that includes this one.
    """

    settings: dict[str, Any]
    name: str = ""
    kind: str | None = None
    conditional: dict[str, dict[str, Any]] = field(default_factory=dict)
    flag: str | None = None
    part_of: str | None = None

    @property
    def arguments(self) -> list[str]:
        if self.flag:
            return [self.flag]
        return [f"--config={inline(self.settings)}"] if self.settings else []


def inline(value: Any) -> str:
    """A value as one argument. It is read back as YAML, which refuses JSON's escapes for emoji."""
    return json.dumps(value, default=str, ensure_ascii=False)


def flatten(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Leaves by their flag's name: `a.init_args.b` is `a.b`, and `a.class_path` is `a`."""
    for key, value in settings.items():
        parts = [prefix, *str(key).split(".")]
        name = ".".join(part for part in parts if part not in ("", "init_args", "class_path"))
        if isinstance(value, dict):
            yield from flatten(value, name)
        else:
            yield name, value


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def config_layers(reference: str) -> list[Layer]:
    """The layers of a packaged name, a path, or a mapping written in place."""
    if reference.lstrip().startswith("{"):
        return mapping_layers(parse_yaml(reference, "--config"), "--config")
    path = Path(reference).expanduser()
    if reference in preset_names() and not path.is_file():
        path = PRESETS / f"{reference}.yaml"
    elif not path.exists():
        hint = suggestion(path.stem, preset_names()) or f" Presets: {', '.join(preset_names())}."
        raise InputError(f"There is no config file or preset named {reference!r}.{hint}")
    return mapping_layers(read_mapping(path), path)


def mapping_layers(settings: dict[str, Any], source: Path | str) -> list[Layer]:
    settings = (
        convert_arrow_config(settings, source) if is_arrow_config(settings) else dict(settings)
    )
    if "format_version" in settings:
        check_version(settings.pop("format_version"), source)
    for section in ("trainer", "data"):
        if not isinstance(settings.get(section) or {}, dict):
            raise InputError(f"{source}: {section} must be a mapping of settings.")
        if section in settings and not settings[section]:
            del settings[section]  # a heading whose lines are all commented out
    kind, conditional = settings.pop("kind", None), settings.pop("with", {})
    included = settings.pop("include", [])
    if kind is not None and kind not in KINDS:
        raise InputError(f"{source}: kind must be one of {', '.join(KINDS)}, but is {kind!r}.")
    if not isinstance(conditional, dict) or not all(
        isinstance(s, dict) for s in conditional.values()
    ):
        raise InputError(f"{source}: `with` must map class or preset names to settings.")
    if not isinstance(included, list) or not all(name in preset_names() for name in included):
        raise InputError(f"{source}: `include` must be a list of presets, but is {included!r}.")
    layers = [layer for name in included for layer in config_layers(str(PRESETS / f"{name}.yaml"))]
    for layer in layers if kind else ():
        layer.part_of = Path(source).stem
    return [*layers, Layer(settings, Path(source).stem, kind, conditional)]


def parse_layers(arguments: Sequence[str]) -> list[Layer]:
    """Layers in the order given. Of several presets of one kind, the last replaces the others."""
    layers: list[Layer] = []
    pending = list(arguments)
    while pending:
        flag, has_value, value = (argument := pending.pop(0)).partition("=")
        if flag in SWITCHES or flag.endswith(".help"):
            layers.append(Layer({}, flag=argument))
            if flag.endswith(".help") and not has_value and pending:
                layers[-1].flag = f"{flag}={pending.pop(0)}"
            continue
        if not flag.startswith("-"):
            raise InputError(f"Unexpected argument {argument!r}. Settings look like --key=value.")
        if not has_value:
            if not pending or pending[0].startswith("--"):
                raise InputError(f"{flag} needs a value.")
            value = pending.pop(0)
        if flag in ("--config", "-c"):
            layers += config_layers(value)
        else:
            layers.append(_flag_layer(ALIASES.get(flag, flag), value))
    last = {layer.kind: layer.name for layer in layers}
    return [x for x in layers if x.kind is None or last[x.kind] == (x.part_of or x.name)]


def _flag_layer(flag: str, text: str) -> Layer:
    key = flag.lstrip("-")
    value: Any = text
    if key not in TEXT_FLAGS:
        if text.lstrip().startswith(("{", "[")):
            value = parse_yaml(text, flag)
            text = inline(value)
        elif EXPONENT.match(text):
            text = str(value := exponent_number(text))
        elif re.search(r"[\[{&*]|- ", text):
            with suppress(yaml.YAMLError):  # plain text that only looks like YAML
                check_limits(text, flag)
    return Layer({key: value}, flag=as_flag(key, text) if flag.startswith("--") else flag)


def as_flag(key: str, text: str) -> str:
    if text == "null" and key.count(".") > 1:
        # jsonargparse turns a null this deep into the text "None", unless it is in a mapping.
        parent, _, leaf = key.rpartition(".")
        if not parent.endswith(("init_args", "kwargs")):
            return f"--{parent}={inline({leaf: None})}"
    return f"--{key}={text}"


def take_setting(layers: Sequence[Layer], key: str) -> str | None:
    """Remove a top-level path setting from the layers, and return its last value."""
    found = None
    for layer in layers:
        if key in layer.settings:
            found, layer.flag = layer.settings.pop(key), None
    return None if found in (None, "null") else str(found)
