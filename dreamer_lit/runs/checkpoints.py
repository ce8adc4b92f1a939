"""Checkpoint files: tensors and primitives only, checked before they are trusted."""

import io
import pickle
import zipfile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.migrations import migrate_checkpoint
from dreamer_lit.runs.versions import FORMAT_VERSION
from dreamer_lit.runs.yaml_text import SAVED, parse_yaml

# A callback's state often holds NumPy's numbers, which are data too.
_DATA: list[Any] = [np.ndarray, np.dtype, *(x.__reduce__()[0] for x in (np.zeros(1), np.int8(0)))]
_DATA += {type(np.dtype(code)) for code in "?bhilqBHILQefd"}
_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError)


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()
    try:
        torch.save(checkpoint | {"format_version": FORMAT_VERSION}, buffer)
    except _UNPICKLABLE as error:
        raise InputError(f"{_culprit(checkpoint)} cannot be saved: {error}.") from None
    if _unreadable(buffer):
        raise InputError(
            f"{_culprit(checkpoint)} saves more than tensors, arrays and primitives "
            f"({_unreadable(buffer)[0]}), so no checkpoint could be read back."
        )
    write_atomically(path, buffer.getbuffer())


def _unreadable(buffer: io.BytesIO) -> list[str]:
    buffer.seek(0)
    with safe_globals(_DATA):
        return get_unsafe_globals_in_checkpoint(buffer)


def _culprit(checkpoint: dict[str, Any]) -> str:
    parts = {f"The callback {key}": x for key, x in checkpoint.get("callbacks", {}).items()}
    for name, part in (parts | {f"The entry {key!r}": x for key, x in checkpoint.items()}).items():
        buffer = io.BytesIO()
        try:
            torch.save(part, buffer)
        except _UNPICKLABLE:
            return name
        if _unreadable(buffer):
            return name
    return "A callback"


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify checksums
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
        with safe_globals(_DATA):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is not a dreamer-lit checkpoint: it holds more than tensors and primitives."
        ) from None
    except Exception:
        raise InputError(f"{path} is damaged, or is not a checkpoint.") from None
    if isinstance(checkpoint, dict):
        migrate_checkpoint(checkpoint, path)
    if not isinstance(checkpoint, dict) or "agent" not in checkpoint:
        raise InputError(f"{path} is not a dreamer-lit checkpoint.")
    return checkpoint


def checkpoint_config(path: Path) -> dict[str, Any]:
    """The settings that a checkpoint was trained with; empty if it has none."""
    return parse_yaml(read_checkpoint(path).get("config", ""), path, SAVED) or {}


def training_state(checkpoint: dict[str, Any], source: object) -> dict[str, Any]:
    """The DataModule's part, which Lightning files under its class's name."""
    state = next((v for v in checkpoint.values() if isinstance(v, dict) and "replay" in v), None)
    if state is None:
        raise InputError(f"{source} holds an agent, but no training state.")
    return state


def import_class(path: str, needs: str) -> Any:
    try:
        kind = resolve_name(path)
    except (ImportError, AttributeError, ValueError):
        raise InputError(
            f"The checkpoint needs the class {path}, which is not importable."
        ) from None
    if not (isinstance(kind, type) and hasattr(kind, needs)):
        raise InputError(f"The checkpoint names {path}, which is no agent or policy.")
    return kind


def steps_at(checkpoint: dict[str, Any]) -> int:
    """The run's step count, or 0 if the checkpoint has weights alone."""
    states = (x for x in checkpoint.values() if isinstance(x, dict) and "replay" in x)
    return next((state["progress"]["env_steps"] for state in states), 0)
