"""Writes that leave either the old file or the whole new one, and touch no other."""

import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_PARTIAL = re.compile(r"\..+\.dreamer-lit-[0-9a-f]{8}\.partial")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.dreamer-lit-{secrets.token_hex(4)}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)  # also, renaming onto a link to the same file removes none


def write_atomically(path: Path, content: bytes | memoryview | str) -> None:
    with _replacing(path) as partial, partial.open("xb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def duplicate(source: Path, target: Path) -> None:
    """Give a file a second name, or copy it where the file system has no hard links."""
    try:
        with _replacing(target) as partial:
            os.link(source, partial)
    except OSError:
        write_atomically(target, source.read_bytes())


def remove_partials(folder: Path) -> None:
    """Those that a kill left behind."""
    for path in folder.glob(".*.partial"):
        if _PARTIAL.fullmatch(path.name):
            path.unlink()
