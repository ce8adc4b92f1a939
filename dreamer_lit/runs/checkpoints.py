"""Checkpoint files: tensors and primitives only, checked before they are trusted."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.versions import FORMAT_VERSION, check_version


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
    if isinstance(checkpoint, dict) and "format_version" in checkpoint:
        check_version(checkpoint["format_version"], path)
    if not isinstance(checkpoint, dict) or "agent" not in checkpoint:
        raise InputError(f"{path} is not a dreamer-lit checkpoint.")
    return checkpoint
