"""A command line as layers of settings: one for each config and each flag."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from dreamer_lit.configuration.arrow import convert_arrow_config, is_arrow_config
from dreamer_lit.datamodules.settings import full_name
from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.identity import PER_SEED
from dreamer_lit.runs.migrations import migrate_config
from dreamer_lit.runs.trust import require_trusted
from dreamer_lit.runs.yaml_text import as_list, dump_yaml, parse_yaml, read_mapping

KINDS = ("benchmark", "experiment", "agent", "method", "size")  # later kinds have the last word
PRESETS = Path(str(files("dreamer_lit.configs")))
SWITCHES = ("-h", "--help", "--print_config")  # flags that take no value
TEXT_FLAGS = ("run_dir", "ckpt_path", "method")
VERBATIM = (*TEXT_FLAGS, PER_SEED, "data.tasks", "data.tasks+", "data.wrappers")
ALIASES = {"--arrow-replay-ratio": "--data.retention.ratio", "--seed": "--seed_everything"}


@dataclass
class Layer:
    """One config or flag.

    Attributes:
        kind: One of KINDS for a preset; None for the user's own settings.
        conditional: Settings that apply only where the named class or preset is in use.
        unless: By kind, the layers that apply only if nothing of that kind is chosen.
        flag: The argument for the parser, if this layer is a flag.
        part_of: The preset that includes this one.
        verbatim: The settings that are kept from the parser.
        is_stored: Whether it is a run's whole config.
        is_preset: Whether it comes with the package.
    """

    settings: dict[str, Any]
    name: str = ""
    kind: str | None = None
    conditional: dict[str, dict[str, Any]] = field(default_factory=dict)
    unless: dict[str, list["Layer"]] = field(default_factory=dict)
    flag: str | None = None
    part_of: str | None = None
    verbatim: dict[str, Any] = field(default_factory=dict)
    is_stored: bool = False
    is_preset: bool = False

    @property
    def arguments(self) -> list[str]:
        if self.flag:
            return [self.flag]
        return [f"--config={inline(self.settings)}"] if self.settings else []


def inline(value: Any) -> str:
    """A value as one argument."""
    if isinstance(value, dict | list):
        return dump_yaml(value, default_flow_style=True, width=math.inf).strip()
    return value if isinstance(value, str) else json.dumps(value)


@cache
def _presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*/*.yaml"), key=lambda x: x.stem)}


def preset_names() -> list[str]:
    return list(_presets())


def config_layers(reference: str) -> list[Layer]:
    """The layers of a packaged name, a path, or a mapping written in place."""
    if reference.lstrip().startswith("{"):
        return mapping_layers(parse_yaml(reference, "--config"), "--config")
    path = Path(reference).expanduser()
    if reference in preset_names() and not path.is_file():
        path = _presets()[reference]
    elif not path.exists():
        hint = suggestion(path.stem, preset_names()) or f" Presets: {', '.join(preset_names())}."
        raise InputError(f"There is no config file or preset named {reference!r}.{hint}")
    return mapping_layers(read_mapping(path), path)


def mapping_layers(settings: dict[str, Any], source: Path | str) -> list[Layer]:
    if is_arrow_config(settings):
        settings = convert_arrow_config(settings, source)
    for section in ("trainer", "data"):
        if not isinstance(settings.get(section) or {}, dict):
            raise InputError(f"{source}: {section} must be a mapping of settings.")
    is_stored, settings = "format_version" in settings, migrate_config(settings, source)
    if is_stored:
        require_trusted(settings, source)
    kind, conditional = settings.pop("kind", None), settings.pop("with", {})
    included, unless = settings.pop("include", []), settings.pop("unless", {})
    if not isinstance(unless, dict) or any(
        x not in KINDS or type(y) is not dict for x, y in unless.items()
    ):
        raise InputError(f"{source}: `unless` must map kinds of preset to settings.")
    if kind is not None and kind not in KINDS:
        raise InputError(f"{source}: kind must be one of {', '.join(KINDS)}, but is {kind!r}.")
    if not isinstance(conditional, dict) or {*map(type, conditional.values())} - {dict}:
        raise InputError(f"{source}: `with` must map class or preset names to settings.")
    if not isinstance(included, list) or not all(name in preset_names() for name in included):
        raise InputError(f"{source}: `include` must be a list of presets, but is {included!r}.")
    layers = [layer for name in included for layer in config_layers(str(_presets()[name]))]
    for layer in layers if kind else ():
        layer.part_of = Path(source).stem
    if not settings.get("trainer"):  # a heading whose lines are all commented out
        settings.pop("trainer", None)
    data = settings.pop("data", None) or {}
    dotted = {full_name(f"data.{key}"): value for key, value in data.items()}
    settings = dotted | {full_name(str(key)): value for key, value in settings.items()}
    kept = {key: settings.pop(key) for key in VERBATIM if key in settings}
    own = Layer(settings, Path(source).stem, kind, conditional, verbatim=kept, is_stored=is_stored)
    own.unless = {kind: mapping_layers(each, source) for kind, each in unless.items()}
    own.is_preset = Path(source).parent.parent == PRESETS
    return [*layers, own]


def parse_layers(arguments: Sequence[str | Layer]) -> list[Layer]:
    """Layers in the order given. Of several presets of one kind, the last replaces the others."""
    layers: list[Layer] = []
    pending: list[Any] = list(arguments)
    while pending:
        if isinstance(argument := pending.pop(0), Layer):
            layers.append(argument)
            continue
        flag, has_value, value = argument.partition("=")
        if flag in SWITCHES or flag.endswith(".help"):
            named = [pending.pop(0)] if flag.endswith(".help") and not has_value and pending else []
            layers.append(Layer({}, flag="=".join([argument, *named])))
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
            layers += _flag_layers(ALIASES.get(flag, flag), value)
    return without_replaced_presets(layers)


def without_replaced_presets(layers: Sequence[Layer]) -> list[Layer]:
    """A method that is replaced leaves its agent, which only the choice of another changes."""
    last, kept = {layer.kind: layer.name for layer in layers}, []
    for layer in layers:
        if layer.kind is None or last[layer.kind] == (layer.part_of or layer.name):
            kept.append(layer)
        elif "agent" in layer.unless:
            kept.append(Layer({}, unless={"agent": layer.unless["agent"]}, is_preset=True))
    return kept


def _flag_layers(flag: str, text: str) -> list[Layer]:
    key = full_name(flag.removeprefix("--"))
    if key in TEXT_FLAGS:
        return [Layer({}, verbatim={key: text})]
    is_yaml = key in VERBATIM or re.match(r"\s*([\[{&]|- )", text)
    value = parse_yaml(text, flag) if is_yaml else text
    is_file = "." not in key and text.endswith((".yaml", ".yml", ".json"))
    if not is_yaml and (key == "data" or is_file):
        value = read_mapping(Path(text))
    if key in (*VERBATIM, "data"):
        return mapping_layers({key: value}, flag)
    return [Layer({key: value}, flag=as_flag(key, value) if flag.startswith("--") else flag)]


def as_flag(key: str, value: Any) -> str:
    if (text := inline(value)) == "null" and key.count(".") > 1:
        # jsonargparse turns a null this deep into the text "None", unless it is in a mapping.
        parent, _, leaf = key.rpartition(".")
        if not parent.endswith(("init_args", "kwargs")):
            return f"--{parent}={inline({leaf: None})}"
    return f"--{key}={text}"


def verbatim(layers: Sequence[Layer], key: str, value: Any = None) -> Any:
    """One of VERBATIM, exactly as it was last given; `value` if it never was."""
    for layer in layers:
        value = layer.verbatim.get(key, value)
        if f"{key}+" in layer.verbatim:
            value = as_list(value) + as_list(layer.verbatim[f"{key}+"])
    return value
