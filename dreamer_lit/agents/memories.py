"""Keeps what a user's callbacks hold across resuming, where they have no `state_dict` for it."""

import inspect
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import torch
from lightning.pytorch import Callback
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.agents.added import Target
from dreamer_lit.agents.attributes import Attributes, Lost
from dreamer_lit.described import describe

if TYPE_CHECKING:
    from dreamer_lit.agents.base import Agent

_LIBRARIES = ("dreamer_lit.", "lightning.")
_LOST = "lost"


def _is_users(thing: Any) -> bool:
    return not getattr(thing, "__module__", "").startswith(_LIBRARIES)


class Memories:
    """Of the callbacks' attributes, and of the losses and rewards that they have added.

    A setting that has not changed since the run began is not stored, so a branch can change it.
    """

    def __init__(self, callbacks: Sequence[Callback], agent: "Agent") -> None:
        self.agent, self.callbacks, counts = agent, dict[str, Callback](), Counter[str]()
        for callback in filter(_is_users, callbacks):
            counts[callback.state_key] += 1
            self.callbacks[f"{callback.state_key} {counts[callback.state_key]}"] = callback
        self._at_first = {key: describe(self._held(x)) for key, x in self.callbacks.items()}

    def _held(self, callback: Callback) -> dict[str, Any]:
        saves = type(callback).state_dict
        if _is_users(saves):
            return {}
        # A built-in parent that saves its own state keeps what it needs under private names.
        private = "_" if saves is not Callback.state_dict else ("_constructed_with", "_settled")
        held = vars(callback).items()
        return {k: v for k, v in held if not k.startswith(private) and not inspect.isroutine(v)}

    def _attributes(self) -> Attributes:
        agent = self.agent
        known = dict([*agent.named_modules(), *agent.named_parameters(), *agent.named_buffers()])
        if isinstance(actor := getattr(agent, "actor", None), nn.Module):
            known.setdefault("actor", actor)
        trainer = agent.trainer
        known |= {f"optimizer {name}": each for name, each in agent.named_optimizers.items()}
        return Attributes(known | {"the trainer": trainer, "the data": vars(trainer)["datamodule"]})

    def _additions(self) -> dict[str, Any]:
        losses = {f"loss {name}": x.compute for name, x in self.agent.added_losses.items()}
        rewards = {f"reward {name}": x for name, x in self.agent.added_rewards.items()}
        return {name: x for name, x in (losses | rewards).items() if _is_users(x)}

    def state_dict(self) -> dict[str, Any]:
        if not self.callbacks:
            return {}
        attributes, held = self._attributes(), {}
        for key, callback in self.callbacks.items():
            first = self._at_first[key]
            changed = {
                name: value
                for name, value in self._held(callback).items()
                if _has_weights(value) or name not in first or describe(value) != first[name]
            }
            held[key] = _stored(attributes, changed)
        additions = {}
        for name, compute in self._additions().items():
            owner = getattr(compute, "__self__", None)
            key = next((key for key, each in self.callbacks.items() if each is owner), "")
            term = self.agent.added_losses.get(name.removeprefix("loss "))
            is_simple = key and not (term and term.optimizer)
            additions[name] = {
                "method": (key, compute.__name__, term and term.to) if is_simple else None,
                "closure": _stored(attributes, _closure(compute)),
            }
        return {"held": held, "additions": additions}

    def restore(self, state: dict[str, Any]) -> None:
        """Once the callbacks have built whatever they build as a fit starts."""
        if not state:
            return
        attributes, device = self._attributes(), self.agent.device
        for key in state["held"].keys() & self.callbacks.keys():
            own = vars(self.callbacks[key])
            for name, stored in state["held"][key].items():
                try:
                    if not (isinstance(stored, tuple) and stored[0] == _LOST):
                        own[name] = attributes.restore(stored, own.get(name), device)
                    elif own.get(name) is None:
                        raise Lost
                except Lost:
                    _warn(f"{type(self.callbacks[key]).__name__}.{name}", "Give it a state_dict.")
        for name, saved in state["additions"].items():
            if name not in self._additions() and saved["method"]:
                self._add_again(name, *saved["method"])
            held = _closure(self._additions().get(name))
            for variable in held.keys() & saved["closure"].keys():
                with suppress(Lost):
                    attributes.restore(saved["closure"][variable], held[variable], device)

    def _add_again(self, name: str, key: str, method: str, to: Target) -> None:
        kind, _, own_name = name.partition(" ")
        if compute := getattr(self.callbacks.get(key), method, None):
            if kind == "loss":
                self.agent.add_loss(own_name, compute, to=to)
            else:
                self.agent.add_reward(own_name, compute)

    def name_lost_additions(self, state: dict[str, Any]) -> None:
        """By the first update, when every hook has had its chance to add them again."""
        if self.callbacks.keys() >= state.get("held", {}).keys():  # else a branch has dropped some
            for name in sorted(state.get("additions", {}).keys() - self._additions().keys()):
                _warn(f"The added {name}", "Add it in on_fit_start, or make it a method.")


def _has_weights(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_weights, value.values() if isinstance(value, dict) else value))
    kinds = (Tensor, nn.Module, Optimizer, torch.Generator)
    return isinstance(value, kinds) or hasattr(value, "bit_generator") or hasattr(value, "maxlen")


def _closure(compute: Any) -> dict[str, Any]:
    held = inspect.getclosurevars(compute).nonlocals if inspect.isfunction(compute) else {}
    return {name: value for name, value in held.items() if _has_weights(value)}


def _stored(attributes: Attributes, values: dict[str, Any]) -> dict[str, Any]:
    stored = {}
    for name, value in values.items():
        try:
            stored[name] = attributes.store(value)
        except Lost:
            stored[name] = (_LOST,)
    return stored


def _warn(what: str, remedy: str) -> None:
    warnings.warn(
        f"{what} cannot be restored, so this run differs from an unbroken one. {remedy}",
        stacklevel=1,
    )
