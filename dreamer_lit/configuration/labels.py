"""A run's label in reports. Unless the user gives one, it says what the run really does."""

from collections.abc import Sequence

from lightning.pytorch import Callback

from dreamer_lit.agents.slots import in_order, slot_of
from dreamer_lit.configuration.choices import CALLBACKS, chosen
from dreamer_lit.configuration.layers import Layer, verbatim
from dreamer_lit.errors import InputError

_METHODS = ("transfer", "reset", "freeze", "rehearsal", "consolidation", "exploration")
_PLACES = ("model", *_METHODS, "frozen_heads", "data.retention", "data.sampler")


def is_named_by_user(layers: Sequence[Layer]) -> bool:
    naming = [layer for layer in layers if "method" in layer.verbatim]
    return bool(naming) and not (naming[-1].is_preset or naming[-1].is_stored)


def label(layers: Sequence[Layer], stacked: Sequence[Layer], objects: Sequence[Callback]) -> str:
    """A preset's or a stored run's label, and each class that differs from what that one has."""
    name = verbatim(layers, "method")
    if is_named_by_user(layers):
        if not isinstance(name, str):
            raise InputError(f"method must be text, but is {'empty' if name is None else name}.")
        return name
    before = _classes([x for x in stacked if (x.is_preset and x.kind != "agent") or x.is_stored])
    after = _classes(stacked)
    for callback in in_order(objects):
        if (place := slot_of(callback)) in (*_PLACES, None) and _is_own(kind := type(callback)):
            after[place or kind.__name__] = kind.__name__
    if name is None:
        name = "balanced_replay"
        if after.get("rehearsal") == "DreamRehearsal":
            name, before["rehearsal"] = "dream_rehearsal", "DreamRehearsal"
    if after.get("model", "").lower() in name.split("_"):
        before["model"] = after["model"]
    added = [f"+{kind}" for place, kind in after.items() if before.get(place) != kind]
    dropped = [f"-{kind}" for place, kind in before.items() if place not in after]
    return "".join([name, *added, *dropped])


def _is_own(kind: type) -> bool:
    return not kind.__module__.startswith(("lightning.", "dreamer_lit.callbacks.loop."))


def _classes(layers: Sequence[Layer]) -> dict[str, str]:
    found = chosen(layers)
    listed = [
        x.__name__ for at, x in found.items() if at.startswith(f"{CALLBACKS}.") and _is_own(x)
    ]
    return {at: found[at].__name__ for at in _PLACES if at in found} | {x: x for x in listed}
