"""The files of a run."""

import json
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.versions import NewerFormat, check_version

Row = dict[str, Any]


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config = self.path / "config.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.summary = self.path / "summary.json"
        self.origin = self.path / "branched_from.txt"
        self.replay = self.path / "replay"
        self.report = self.path / "report"
        self.checkpoints = self.path / "checkpoints"
        self.last = self.checkpoints / "last.ckpt"
        self.previous = self.checkpoints / "previous.ckpt"

    def phase_checkpoint(self, phase: int) -> Path:
        return self.checkpoints / f"phase_{phase}.ckpt"

    def result(self, name: str) -> Path:
        """Where a diagnosis (`probe`, `gauge`, `recover`) is stored."""
        return self.path / f"{name}.json"

    @contextmanager
    def locked(self, remove_if_unused: bool = False) -> Iterator[None]:
        """Be the only writer. The system frees the lock if the process dies."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a run folder.")
        created = remove_if_unused or not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another process is already using {self.path}. Stop it, or use another --run_dir."
            ) from None
        try:
            yield
        finally:
            if created and not self.config.exists():  # refused before it began: leave no trace
                shutil.rmtree(self.path, ignore_errors=True)
            lock.release()

    def read_rows(self) -> list[Row]:
        return read_json_lines(self.metrics) if self.metrics.is_file() else []

    def append_row(self, row: Row) -> None:
        with self.metrics.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, default=_plain) + "\n")
            file.flush()
            os.fsync(file.fileno())

    def write_rows(self, rows: list[Row]) -> None:
        write_atomically(self.metrics, "".join(json.dumps(row) + "\n" for row in rows))

    def read_summary(self) -> dict[str, Any] | None:
        if not self.summary.is_file():
            return None
        summary = read_json(self.summary)
        check_version(summary.get("format_version"), self.summary)
        return summary

    def latest_checkpoint(self) -> Path | None:
        """The newest sound checkpoint, or None if no round was ever saved."""
        from dreamer_lit.runs.checkpoints import read_checkpoint  # slow: it imports torch

        faults = []
        for path in (self.last, self.previous):
            try:
                read_checkpoint(path)
            except NewerFormat:
                raise
            except InputError as fault:
                faults.append(str(fault))
                continue
            if faults:
                warnings.warn(f"{faults[0]} Falling back to {path}.", stacklevel=1)
            return path
        if self.last.exists() or len(self.read_rows()) > 1:
            raise InputError(f"{' '.join(faults)} Restore one, or start anew in another --run_dir.")
        return None


def _plain(value: Any) -> Any:
    """A callback may log a NumPy or torch value."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return value


def read_json_lines(path: Path) -> list[Row]:
    """Every row. A last line that a kill cut short is no row yet."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                rows.append(dict(json.loads(line)))
        except (ValueError, TypeError):
            if number < len(lines):
                raise InputError(f"Line {number} of {path} is not a JSON object.") from None
    return rows
