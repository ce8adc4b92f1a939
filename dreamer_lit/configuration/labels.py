"""A run's label in reports. Unless the user gives one, it says what the run really does."""

from collections.abc import Sequence
from typing import Any

from dreamer_lit.configuration.layers import Layer
from dreamer_lit.runs.yaml_text import as_list

METHOD_SLOTS = ("transfer", "freeze", "rehearsal", "consolidation", "exploration", "frozen_heads")


def is_named_by_user(layers: Sequence[Layer]) -> bool:
    naming = [layer for layer in layers if "method" in layer.verbatim]
    return bool(naming) and not (naming[-1].is_preset or naming[-1].is_stored)


def label(name: str | None, promised: dict[str, Any], used: dict[str, Any]) -> str:
    """`name` stands for the settings in `promised`. Each class that differs is added to it."""
    before, after = _classes(promised), _classes(used)
    if name is None:
        name = "balanced_replay"
        if after.get("rehearsal") == "DreamRehearsal":
            name, before["rehearsal"] = "dream_rehearsal", "DreamRehearsal"
    added = [f"+{kind}" for place, kind in after.items() if before.get(place) != kind]
    dropped = [f"-{kind}" for place, kind in before.items() if place not in after]
    return "".join([name, *added, *dropped])


def _classes(settings: dict[str, Any]) -> dict[str, str]:
    found = {place: settings[place] for place in ("model", *METHOD_SLOTS)}
    found |= {place: settings["data"][place] for place in ("retention", "sampler")}
    for callback in as_list(settings["trainer"]["callbacks"]):
        if not callback["class_path"].startswith(("lightning.", "dreamer_lit.callbacks.Progress")):
            found[callback["class_path"]] = callback
    return {place: x["class_path"].rpartition(".")[2] for place, x in found.items() if x}
