"""Where callbacks stand: in a round's order, and in a config."""

import inspect
from collections.abc import Sequence
from typing import Any

from lightning.pytorch import Callback
from lightning.pytorch.callbacks import Checkpoint, ModelSummary, ProgressBar

from dreamer_lit.described import Described, describe

# At a round's end they run in this order. None stands for the callbacks that have no slot.
ORDER = (
    *("transfer", "reset", "freeze", "rehearsal", "consolidation", "exploration"),
    *("prediction_map", "frozen_heads", "gauge", "evaluation", "probe", None, "task_switch"),
)


def slot_of(callback: Callback) -> str | None:
    return slot if (slot := getattr(callback, "slot", None)) in ORDER else None


def only_records(callback: Callback) -> bool:
    return isinstance(callback, Checkpoint | ProgressBar | ModelSummary)


def in_order(callbacks: Sequence[Callback]) -> list[Callback]:
    """Those that take part in a round, without those that only record it."""
    acting = (callback for callback in callbacks if not only_records(callback))
    return sorted(acting, key=lambda callback: ORDER.index(slot_of(callback)))


def as_settings(callbacks: Sequence[Callback]) -> dict[str, Any]:
    """Laid out as a config is. A second callback for one slot goes with those that have none."""
    slots: dict[str, Any] = {}
    others = []
    for callback in in_order(callbacks):
        if (slot := slot_of(callback)) and slot not in slots:
            slots[slot] = _described(callback)
        else:
            others.append(_described(callback))
    return slots | {"trainer": {"callbacks": others}}


def _described(callback: Callback) -> dict[str, Any]:
    if isinstance(callback, Described):
        return describe(callback)
    # Any other says what it was given only by attributes of the same names.
    names = inspect.signature(type(callback)).parameters.keys() & vars(callback).keys()
    arguments = {name: describe(getattr(callback, name)) for name in sorted(names)}
    return describe(type(callback)) | ({"init_args": arguments} if arguments else {})
