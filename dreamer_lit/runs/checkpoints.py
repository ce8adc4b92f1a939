"""Checkpoint files: tensors and primitives only, checked before they are trusted."""

import io
import pickle
import zipfile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.migrations import migrate_checkpoint
from dreamer_lit.runs.versions import FORMAT_VERSION
from dreamer_lit.runs.yaml_text import SAVED, parse_yaml


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()
    torch.save(checkpoint | {"format_version": FORMAT_VERSION}, buffer)
    write_atomically(path, buffer.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify checksums
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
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
