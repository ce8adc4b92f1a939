"""Stacks layers so that benchmark, agent, method and size are independent of their order.

From the bottom: what follows from the tasks, fallbacks, the layers from left to right, and last the
sizes and `with` sections. By then the classes in use are known, so these neither revive a dropped
slot nor give one agent another's settings. They leave alone what the user set to their right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from dreamer_lit.configuration.choices import AGENTS, SLOTS, chosen, parameters, written
from dreamer_lit.configuration.layers import KINDS, VERBATIM, Layer, as_flag, mapping_layers
from dreamer_lit.datamodules.settings import full_name
from dreamer_lit.described import flatten, public_path, under
from dreamer_lit.errors import InputError
from dreamer_lit.runs.yaml_text import EXPONENT, parse_yaml

RATIO = "data.retention.ratio"


def setting(key: str, value: Any, is_preset: bool = False) -> Layer:
    return Layer({key: value}, flag=as_flag(key, value), is_preset=is_preset)


def with_fallbacks(layers: Sequence[Layer], usual: type) -> tuple[list[Layer], list[Layer]]:
    """Those that name the agent, which go first so that its settings fit anywhere; the rest."""
    kinds = {layer.kind for layer in layers}
    names = {layer.name for layer in layers if layer.kind}
    offers = [layer.unless for layer in layers]
    for layer in layers:
        sections = (x for name, x in layer.conditional.items() if name in names and "unless" in x)
        offers += [mapping_layers({"unless": x["unless"]}, "")[0].unless for x in sections]
    fallbacks = {kind: each for offer in offers for kind, each in offer.items()}
    of_agent = [replace(x, is_preset=True) for x in fallbacks.pop("agent", [])]
    beneath = [x for kind, each in fallbacks.items() if kind not in kinds for x in each]
    stacked = [*of_agent, *beneath, *layers]
    own = [layer for layer in layers if not layer.is_preset]
    agent = chosen(stacked).get("model") if "model" in written(stacked) else usual
    if agent and "model" not in written(layers):  # a setting that only one agent has names it
        wanted = {key.partition(".")[0] for key in under("model", written(own))}
        agent = next((x for x in (agent, *AGENTS) if wanted <= parameters(x).keys()), agent)
    naming = [setting("model", public_path(agent))] if agent else []
    return [*of_agent, *naming], [*beneath, *layers]


def stack(layers: Sequence[Layer]) -> list[Layer]:
    """As the parser must take them, one after another."""
    ratio = [layer for layer in layers if layer.flag and RATIO in layer.settings]
    in_place = list(_reviving([x for x in layers if x.kind != "size" and x not in ratio]))
    in_use = {base.__name__ for kind in chosen(in_place).values() for base in kind.__mro__}
    if ratio and "FifoAndReservoir" not in in_use:
        raise InputError("The replay ratio needs ARROW's two-part replay. Add --config arrow.")
    late = _late_layers(layers, in_use | {layer.name for layer in layers if layer.kind})
    return list(_with_numbers(list(_reviving([*in_place, *late, *ratio]))))


def _reviving(layers: Sequence[Layer]) -> Iterator[Layer]:
    """Tuning a slot that is off turns its usual class on."""
    is_on = {name: slot.is_on for name, slot in SLOTS.items()}
    for layer in layers:
        named = written([layer])
        for name, slot in SLOTS.items():
            if name in named:
                is_on[name] = named[name] is not None
            elif slot.usual and not is_on[name] and under(name, named):
                is_on[name] = True
                yield setting(name, public_path(slot.usual), layer.is_preset)
        yield layer


def _late_layers(layers: Sequence[Layer], in_use: set[str]) -> list[Layer]:
    late: dict[str, Layer] = {}
    for index, layer in sorted(
        enumerate(layers), key=lambda pair: (*KINDS, None).index(pair[1].kind)
    ):
        own = [x.settings for x in layers[index + 1 :] if x.kind is None]
        named_later = {key for settings in own for key, _ in flatten(settings)}
        sections = [layer.settings] if layer.kind == "size" else []
        sections += [settings for name, settings in layer.conditional.items() if name in in_use]
        for section in sections:
            for name, value in flatten({k: v for k, v in section.items() if k != "unless"}):
                if (key := full_name(name)) in VERBATIM:
                    layer.verbatim[key] = value
                elif key not in named_later:
                    # Naming a class drops what earlier presets set for the one it replaces.
                    late = {k: v for k, v in late.items() if not k.startswith(f"{key}.")}
                    late[key] = setting(key, value, layer.is_preset)
    return list(late.values())


def _with_numbers(layers: Sequence[Layer]) -> Iterator[Layer]:
    """To the parser, a flag's 1e5 is no count. It stays text only for a setting that takes text."""
    for index, layer in enumerate(layers):
        key, text = next(iter(layer.settings.items()), ("", None))
        if layer.flag and isinstance(text, str) and EXPONENT.match(text):
            place, _, name = next(flatten({key: text}))[0].rpartition(".")
            owner = chosen(layers[:index]).get(place)
            parameter = parameters(owner).get(name) if owner else None
            if not (parameter and "str" in str(parameter.annotation)):
                layer = setting(key, parse_yaml(text, key), layer.is_preset)
        yield layer
