"""Which classes some layers choose, told without the parser, which takes a while each time."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any, NamedTuple

from lightning.pytorch import Callback, Trainer
from torch import nn

import dreamer_lit.callbacks as callbacks
from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.slots import ORDER
from dreamer_lit.configuration.layers import Layer
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.described import Described, flatten
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import InputError
from dreamer_lit.runs.yaml_text import as_list, parse_yaml
from dreamer_lit.sac.module import SAC
from dreamer_lit.tdmpc.module import TDMPC
from dreamer_lit.tdmpc.pets import PETS

AGENTS = (Dreamer, TDMPC, SAC, PETS)
CALLBACKS = "trainer.callbacks"


class Slot(NamedTuple):
    accepted: type[Callback]
    usual: type[Callback] | None = None  # what tuning it turns on, if it is off
    is_on: bool = False


_SLOTS = {
    "transfer": Slot(callbacks.WorldModelTransfer),
    "reset": Slot(callbacks.Reset, callbacks.Reset),
    "freeze": Slot(callbacks.Freeze, callbacks.Freeze),
    "rehearsal": Slot(callbacks.Rehearsal, callbacks.DreamRehearsal),
    "consolidation": Slot(callbacks.Consolidation),
    "exploration": Slot(callbacks.Exploration),
    "prediction_map": Slot(callbacks.PredictionMap),
    "frozen_heads": Slot(callbacks.HeadKeeper, callbacks.FrozenHeads),
    "gauge": Slot(callbacks.GradingGauge, callbacks.GradingGauge, is_on=True),
    "evaluation": Slot(callbacks.Evaluation, callbacks.Evaluation, is_on=True),
    "probe": Slot(callbacks.Probe, callbacks.Probe),
    "task_switch": Slot(callbacks.TaskSwitch, callbacks.UntilCompetent, is_on=True),
}
SLOTS = {name: _SLOTS[name] for name in ORDER if name}


def written(layers: Sequence[Layer]) -> dict[str, Any]:
    """The last value of each setting, by its flag's name. Callbacks are a list of class names."""
    found: dict[str, Any] = {}
    for layer in layers:
        for key, value in flatten(layer.settings):
            if layer.flag and isinstance(value, str):
                with suppress(InputError):
                    value = parse_yaml(value, key)
            if key.removesuffix("+") == CALLBACKS:
                earlier = found.get(CALLBACKS, []) if key.endswith("+") else []
                names = (x.get("class_path") if isinstance(x, dict) else x for x in as_list(value))
                key, value = CALLBACKS, [*earlier, *names]
            found[key] = value
    return found


def find_class(name: Any, base: type) -> type | None:
    """As the parser finds it. If it cannot, the parser will say why."""
    if not isinstance(name, str):
        return None
    if "." not in name:
        return next((kind for kind in _family(base) if kind.__name__ == name), None)
    with suppress(Exception):
        if isinstance(found := resolve_name(name), type):
            return found
    return None


def _family(base: type) -> Iterator[type]:
    yield base
    children: list[type] = base.__subclasses__()
    for kind in children:
        yield from _family(kind)


def chosen(layers: Sequence[Layer]) -> dict[str, type]:
    """The class in each place, such as `model`, `data.retention` or `rehearsal.grader`."""
    named, found = written(layers), dict[str, type]()

    def visit(place: str, base: type, default: type | None) -> None:
        if (kind := find_class(named[place], base) if place in named else default) is None:
            return
        found[place] = kind
        for name, parameter in parameters(kind).items():
            if isinstance(inner := parameter.default, Described):
                visit(f"{place}.{name}", Described, type(inner))
            elif place == "model" and "Callable" in str(parameter.annotation):
                visit(f"{place}.{name}", nn.Module, None)

    visit("model", Agent, Dreamer)
    visit("data", ReplayDataModule, ReplayDataModule)
    for place, slot in SLOTS.items():
        visit(place, slot.accepted, slot.usual if slot.is_on else None)
    for number, name in enumerate(named.get(CALLBACKS, ())):
        if kind := find_class(name, Callback):
            found[f"{CALLBACKS}.{number}"] = found[CALLBACKS] = kind  # a flag tunes the last
    return found | {"trainer": Trainer}


def parameters(kind: type) -> dict[str, inspect.Parameter]:
    """Its constructor's, and those that it passes on to its parents'."""
    found: dict[str, inspect.Parameter] = {}
    for each in kind.__mro__[:-1]:
        if inspect.isfunction(own := vars(each).get("__init__")):
            listed = inspect.signature(own).parameters
            found = dict(listed) | found
            if not any(x.kind is x.VAR_KEYWORD for x in listed.values()):
                break
    return found
