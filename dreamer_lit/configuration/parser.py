"""Every setting of a run, and how layers resolve to one whole set of them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, get_args, get_type_hints

import yaml
from jsonargparse import ArgumentError, ArgumentParser, Namespace, lazy_instance, set_dumper
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.parts import lack
from dreamer_lit.agents.slots import as_settings
from dreamer_lit.configuration.choices import SLOTS, chosen, parameters, written
from dreamer_lit.configuration.labels import is_named_by_user, label
from dreamer_lit.configuration.layers import Layer, verbatim
from dreamer_lit.configuration.messages import shorten
from dreamer_lit.configuration.stacking import setting, stack, with_fallbacks
from dreamer_lit.configuration.trainer import TRAINER_DEFAULTS
from dreamer_lit.datamodules import Batches, Collection, Images, ReplayDataModule
from dreamer_lit.datamodules.module import CHAIN4
from dreamer_lit.datamodules.settings import GROUP_OF
from dreamer_lit.datamodules.simulators import Simulators
from dreamer_lit.datamodules.task_defaults import task_defaults
from dreamer_lit.datamodules.task_functions import stored_form, stored_tasks
from dreamer_lit.datamodules.tasks import parse_chain
from dreamer_lit.described import describe, flatten, settled, under
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import InputError
from dreamer_lit.identity import PER_SEED
from dreamer_lit.runs.yaml_text import as_list, dump_yaml
from dreamer_lit.tdmpc.module import TDMPC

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
    for name, (accepted, usual, is_on) in SLOTS.items():
        text = "A class, or null for none." + " Off unless it is set or tuned." * (not is_on)
        start = lazy_instance(usual) if usual and is_on else None
        add(f"--{name}", type=accepted | None, default=start, help=text)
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
    objects: dict[str, Any]  # the settings of the callbacks that were given as objects

    def settings(self) -> dict[str, Any]:
        """As primitives, with every default spelled out."""
        settings = yaml.safe_load(
            self.parser.dump(self.config, skip_none=False, skip_validation=True)
        )
        del settings["run_dir"], settings["ckpt_path"]
        tasks, wrappers = self.chain.values()
        if describe(self.chain) != self.chain:  # functions and classes, from a script
            tasks, wrappers = stored_tasks(tasks), stored_form(wrappers)
        settings["data"] = (
            {"tasks": None} | settings["data"] | {"tasks": tasks, "wrappers": wrappers}
        )
        if listed := self.objects["trainer"]["callbacks"]:
            settings["trainer"]["callbacks"] = as_list(settings["trainer"]["callbacks"]) + listed
        settings |= {slot: self.objects[slot] for slot in SLOTS if slot in self.objects}
        settings |= {PER_SEED: self.per_seed} if self.per_seed else {}
        return {"method": None} | settings | {"method": self.method}


def resolve(
    layers: Sequence[Layer],
    parser: ArgumentParser | None = None,
    announce: Callable[[dict[str, Any]], None] | None = None,
    objects: Sequence[Callback] = (),
) -> Resolved:
    """`announce` gets the Trainer's settings before any environment is imported or built."""
    if parser is None:
        parser = LightningArgumentParser(exit_on_error=False)
        parser.add_argument("--config", action="config")
        parser.add_argument("--seed_everything", type=bool | int, default=1)
        add_run_arguments(parser)
    if announce:
        announce(TRAINER_DEFAULTS | under("trainer", written(layers)))
    agent, layers = with_fallbacks(layers, _usual_agent(layers, objects))
    described = as_settings(objects)
    chain = {
        "tasks": verbatim(layers, "data.tasks", list(CHAIN4)),
        "wrappers": verbatim(layers, "data.wrappers"),
    }
    layers = [*agent, *_task_layers(chain, [*agent, *layers]), *layers]
    stacked = stack(layers)
    config = _parse(parser, stacked)
    settings, slots = config.as_dict(), {name: x.accepted | None for name, x in SLOTS.items()}
    for key, expected in (_REQUIRED | slots).items():
        _refuse_blanks(settings.get(key), expected, key)
    for slot in SLOTS.keys() & described.keys():
        config[slot] = None
    if (seed := config.seed_everything) is False or not 0 <= seed < 2**32:
        raise InputError(f"seed_everything must be true, or from 0 to 2^32 - 1, but is {seed}.")
    names = (label(layers, stacked, objects), chain, is_named_by_user(layers))
    return Resolved(parser, config, *names, verbatim(layers, PER_SEED), described)


def _parse(parser: ArgumentParser, layers: Sequence[Layer]) -> Namespace:
    try:
        return parser.parse_args([argument for layer in layers for argument in layer.arguments])
    except ArgumentError as error:
        known = [key for key, _ in flatten(parser.parse_args([]).as_dict())]
        known += [f"data.{name}" for name in GROUP_OF]
        known += [f"{at}.{name}" for at, x in chosen(layers).items() for name in parameters(x)]
        raise InputError(shorten(str(error), known)) from None


def _usual_agent(layers: Sequence[Layer], objects: Sequence[Callback]) -> type[Agent]:
    """TD-MPC has no memory, so it is for chains that are known to need none."""
    callbacks = (*chosen(layers).values(), *map(type, objects))
    if any(lack(TDMPC, getattr(kind, "needs", Agent)) for kind in callbacks):
        return Dreamer
    tunes_dreamer = any("Dreamer" in x.conditional and x.name != "smoke" for x in layers)
    if tunes_dreamer or written(layers).get("data.batches.burn_in"):
        return Dreamer
    with suppress(InputError, TypeError):  # bad tasks are refused later
        given = (verbatim(layers, "data.tasks", CHAIN4), verbatim(layers, "data.wrappers"))
        tasks, _ = parse_chain(*given)
        if all(task.is_fully_observed for task in tasks):
            return TDMPC
    return Dreamer


def _task_layers(chain: dict[str, Any], layers: Sequence[Layer]) -> list[Layer]:
    """What follows from the agent and the tasks. A size or a stored config has its own sizes."""
    agent: Any = chosen(layers).get("model")
    own = under("model", written(stack(layers)))
    family = agent.family_for(own) if agent and issubclass(agent, Agent) else None
    named, is_sized = written(layers), any(x.is_stored or x.kind == "size" for x in layers)
    with suppress(InputError, TypeError):  # bad tasks and blank settings are refused later
        tasks, _ = parse_chain(chain["tasks"], chain["wrappers"])
        collection = settled(Collection(), under("data.collection", named))
        images = settled(Images(), under("data.images", named))
        length = named.get("data.batches.sequence_length", Batches().sequence_length)
        spaces = None if is_sized else Simulators(tasks, images, collection, False).declared_spaces
        defaults = task_defaults(family, tasks, spaces, collection.num_envs, length)
        return [setting(key, value) for key, value in defaults.items()]
    return []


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
