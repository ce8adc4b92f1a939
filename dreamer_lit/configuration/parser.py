"""Every setting of a run, and how layers resolve to one whole set of them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, get_args, get_type_hints

import yaml
from jsonargparse import ArgumentParser, Namespace, lazy_instance, set_dumper
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser

from dreamer_lit import callbacks
from dreamer_lit.agents.base import Agent
from dreamer_lit.configuration.labels import is_named_by_user, label
from dreamer_lit.configuration.layers import PER_SEED, Layer, as_flag, full_name, verbatim
from dreamer_lit.configuration.stacking import stack
from dreamer_lit.configuration.task_defaults import space_settings, suite_settings
from dreamer_lit.configuration.trainer import TRAINER_DEFAULTS
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.module import CHAIN4
from dreamer_lit.datamodules.tasks import parse_chain
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import InputError
from dreamer_lit.runs.yaml_text import dump_yaml
from dreamer_lit.sac.module import SAC  # noqa: F401 (--model=SAC finds only an imported class)
from dreamer_lit.tdmpc.module import TDMPC  # noqa: F401
from dreamer_lit.tdmpc.pets import PETS  # noqa: F401

# Name: (accepted class, default class). At a round's end they run in this order, with the user's
# own callbacks before the task switch.
SLOTS: dict[str, tuple[type[Callback], type[Callback] | None]] = {
    "transfer": (callbacks.WorldModelTransfer, None),
    "freeze": (callbacks.Freeze, None),
    "rehearsal": (callbacks.Rehearsal, callbacks.DreamRehearsal),
    "consolidation": (callbacks.Consolidation, None),
    "exploration": (callbacks.Exploration, None),
    "prediction_map": (callbacks.PredictionMap, None),
    "frozen_heads": (callbacks.FrozenHeads, None),
    "gauge": (callbacks.GradingGauge, callbacks.GradingGauge),
    "evaluation": (callbacks.Evaluation, callbacks.Evaluation),
    "probe": (callbacks.Probe, None),
    "task_switch": (callbacks.TaskSwitch, callbacks.UntilCompetent),
}
DROPPED = ("rehearsal",)  # off until asked for; a dotted flag revives its default class
_REQUIRED = {"model": Agent, "data": ReplayDataModule, "seed_everything": int}

set_dumper("yaml", dump_yaml)  # the parser's own writes the text "1e-4" as it reads a number


def add_run_arguments(parser: LightningArgumentParser) -> None:
    add = parser.add_argument
    parser.add_lightning_class_args(Trainer, "trainer")
    parser.set_defaults({f"trainer.{key}": value for key, value in TRAINER_DEFAULTS.items()})
    parser.add_subclass_arguments(
        Agent, "model", default=lazy_instance(Dreamer), fail_untyped=False, help="The agent."
    )
    parser.add_class_arguments(
        ReplayDataModule, "data", skip={"tasks", "wrappers"}, instantiate=False
    )
    add("--threads", type=int | None, help="CPU threads; by default, torch's choice.")
    add("--report", type=bool, default=True, help="Write the run's report at the end.")
    for slot, (accepted, default) in SLOTS.items():
        start = default and lazy_instance(default)
        text = "A class, or null for none." + " Off unless it is set or tuned." * (slot in DROPPED)
        add(f"--{slot}", type=accepted | None, default=start, help=text)
    # These are here for --help. Their values never pass through the parser, which would re-read
    # text such as "1e3" as a number.
    add("--data.tasks", help="Gymnasium ids, or mappings with an id; by default, chain4's.")
    add("--data.wrappers", help="Gymnasium wrappers for every task: class_path and init_args.")
    add("--run_dir", help="The run folder. An existing run is continued.")
    add("--ckpt_path", help="Start a new run from this checkpoint.")
    add("--method", help="The run's label in reports.")


@dataclass
class Resolved:
    parser: ArgumentParser
    config: Namespace
    method: str
    chain: dict[str, Any]  # the tasks and wrappers, as they were written
    is_named: bool  # whether the user chose `method`
    per_seed: dict[str, Any] | None

    def settings(self) -> dict[str, Any]:
        """As primitives, with every default spelled out."""
        settings = yaml.safe_load(self.parser.dump(self.config, skip_none=False))
        del settings["run_dir"], settings["ckpt_path"]
        settings["data"] = {"tasks": None} | settings["data"] | self.chain
        settings |= {PER_SEED: self.per_seed} if self.per_seed else {}
        return {"method": None} | settings | {"method": self.method}


def resolve(
    layers: Sequence[Layer],
    parser: ArgumentParser | None = None,
    announce: Callable[[dict[str, Any]], None] | None = None,
) -> Resolved:
    """`announce` gets the Trainer's settings before any environment is imported or built."""
    if parser is None:
        parser = LightningArgumentParser(exit_on_error=False)
        parser.add_argument("--config", action="config")
        parser.add_argument("--seed_everything", type=bool | int, default=1)
        add_run_arguments(parser)
    chain = {
        "tasks": verbatim(layers, "data.tasks", list(CHAIN4)),
        "wrappers": verbatim(layers, "data.wrappers"),
    }
    layers = [Layer(dict.fromkeys(DROPPED)), *layers]
    config = stack(parser, layers)
    if announce:
        announce(config.trainer.as_dict())
    if beneath := _task_layers(chain, config, layers):
        config = stack(parser, [*beneath, *layers])
    settings = config.as_dict()
    for key, expected in (
        _REQUIRED | {slot: kind | None for slot, (kind, _) in SLOTS.items()}
    ).items():
        _refuse_blanks(settings.get(key), expected, key)
    if (seed := config.seed_everything) is False or not 0 <= seed < 2**32:
        raise InputError(f"seed_everything must be true, or from 0 to 2^32 - 1, but is {seed}.")
    method, is_named = verbatim(layers, "method"), is_named_by_user(layers)
    if is_named and not isinstance(method, str):
        raise InputError(f"method must be text, but is {'empty' if method is None else method}.")
    if not is_named:
        ready_made = [layers[0], *(x for x in layers if x.is_preset or x.is_stored)]
        method = label(method, stack(parser, ready_made).as_dict(), settings)
    return Resolved(parser, config, method, chain, is_named, verbatim(layers, PER_SEED))


def _task_layers(chain: dict[str, Any], config: Namespace, layers: Sequence[Layer]) -> list[Layer]:
    """What follows from the tasks. A size preset or a stored config leaves it no room."""
    settings: dict[str, Any] = {}
    if config.model is None or not issubclass(resolve_name(config.model.class_path), Dreamer):
        return []
    with suppress(InputError, TypeError):  # bad tasks and blank settings are refused later
        tasks, _ = parse_chain(chain["tasks"], chain["wrappers"])
        settings = suite_settings(tasks)
        if not any(x.is_stored or x.kind == "size" for x in layers):
            settings = space_settings(tasks, config.data.as_dict()) | settings
    return [Layer({}, flag=as_flag(full_name(key), value)) for key, value in settings.items()]


def _refuse_blanks(value: Any, expected: Any, key: str) -> None:
    """The parser lets a setting that was left empty through, as None."""
    if value is None and type(None) not in get_args(expected):
        raise InputError(f"{key} is empty. Give it a value, or remove it to get the default.")
    if not isinstance(value, dict):
        return
    if "class_path" in value:
        expected, value = resolve_name(value["class_path"]), value.get("init_args", {})
    if isinstance(expected, type) and expected.__module__.startswith("dreamer_lit."):
        hints = get_type_hints(expected.__init__)  # type: ignore[misc]
        for name in (value.keys() & hints.keys()) - {"tasks", "wrappers"}:
            _refuse_blanks(value[name], hints[name], f"{key}.{name}")
