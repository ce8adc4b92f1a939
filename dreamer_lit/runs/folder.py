"""The files of a run."""

import json
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import json_text, write_atomically
from dreamer_lit.runs.checkpoints import checkpoint_config, read_checkpoint
from dreamer_lit.runs.versions import FORMAT_VERSION, NewerFormat, check_version
from dreamer_lit.runs.yaml_text import SAVED, parse_yaml, read_mapping

Row = dict[str, Any]
_KEYS = {"round", "phase", "task", "env_steps", "returns"}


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
        self.other_checkpoints = self.path / "lightning" / "checkpoints"  # a user's callbacks'

    def keeps_checkpoints_in(self, folder: Path) -> bool:
        return folder.resolve() == self.checkpoints.resolve()

    def phase_checkpoint(self, phase: int) -> Path:
        return self.checkpoints / f"phase_{phase}.ckpt"

    def result(self, name: str) -> Path:
        """Where a diagnosis (`probe`, `gauge`, `recover`) is stored."""
        return self.path / f"{name}.json"

    @classmethod
    def around(cls, checkpoint: Path) -> Self:
        """The run that a checkpoint lies in, or else the file's own folder."""
        own, *above = checkpoint.resolve().parents
        if own.name in ("checkpoints", "recovered"):
            for folder in map(cls, above[:2]):  # Lightning's own lie under tensorboard/
                if folder.metrics.is_file() or folder.replay.is_dir():
                    return folder
        return cls(own)

    def read_config(self) -> dict[str, Any] | None:
        """config.yaml, if a run wrote it."""
        saved = read_mapping(self.config) if self.config.is_file() else {}
        return saved if "format_version" in saved else None

    def trained_config(self) -> dict[str, Any]:
        """The settings that the run really has. Unlike config.yaml, a checkpoint is not edited."""
        is_new_branch = self.origin.is_file() and not self.previous.exists()
        for path in () if is_new_branch else (self.last, self.previous):
            with suppress(InputError):
                if config := checkpoint_config(path):
                    return config
        try:
            return read_mapping(self.config) if self.config.is_file() else {}
        except InputError as fault:
            warnings.warn(f"{fault} It is left out.", stacklevel=1)
            return {}

    def repair(self) -> None:
        """Replace a damaged config.yaml from a checkpoint, and put a damaged summary aside."""
        try:
            text = str(read_checkpoint(self.last).get("config", ""))
        except InputError:
            return
        if "method" not in (parse_yaml(text, self.last, SAVED) or {}):  # a script's run
            return
        try:
            is_sound = self.read_config() is not None
        except InputError:
            is_sound = False
        held = self.config.read_bytes() if self.config.is_file() else b""
        is_cut_short = text.encode().startswith(held) and len(held) < len(text.rstrip().encode())
        if is_cut_short or not is_sound:
            _put_aside(self.config, f"It is restored from {self.last}.")
            write_atomically(self.config, text)
        try:
            self.read_summary()
        except NewerFormat:
            raise
        except InputError:
            _put_aside(self.summary, "It will be written again.")

    def require_room(self, needs_config: bool) -> None:
        """Refuse a folder in which a new run would replace anything."""
        own = [self.summary, self.checkpoints]
        own += [self.config, self.origin, self.report] if needs_config else []
        if not self._has_only_begun():
            own += [self.metrics, self.replay]
        if taken := next((path for path in own if _holds_anything(path)), None):
            raise InputError(
                f"{self.path} is not a run folder that can go on, but already holds {taken.name}. "
                "Use another folder."
            )

    def _has_only_begun(self) -> bool:
        """Whether a run was killed here before its first checkpoint."""
        with suppress(InputError):
            rows = read_json_lines(self.metrics) if self.metrics.is_file() else []
            return len(rows) == 1 and {"phase_ended", "env_steps", "replay"} <= rows[0].keys()
        return False

    @contextmanager
    def locked(self, is_new: bool = False) -> Iterator[None]:
        """Be the only writer. The system frees the lock if the process dies.

        A folder that was made for this, by the caller if `is_new`, goes again if no run begins.
        """
        path = self.path / ".lock"
        if path.is_symlink() or _holds_anything(path):
            raise InputError(f"{path} is not dreamer-lit's lock. Use another --run_dir.")
        made = [self.path] if is_new else _make_folders(self.path)
        lock = FileLock(path)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another process is already using {self.path}. Stop it, or use another --run_dir."
            ) from None
        try:
            yield
        finally:
            lock.release()
            if self.path in made and not self.config.exists():
                shutil.rmtree(made.pop(), ignore_errors=True)
                for parent in reversed(made):
                    with suppress(OSError):  # another run has come to use it
                        parent.rmdir()

    def read_rows(self) -> list[Row]:
        return read_json_lines(self.metrics, skips=True) if self.metrics.is_file() else []

    def whole_rows(self, rounds: int, copy: str) -> list[Row]:
        """The first rounds' rows. Any that the file has lost come from a checkpoint's `copy`."""
        kept = {row["round"]: row for row in self.read_rows() if row.keys() >= _KEYS}
        spare = {row["round"]: row for row in map(json.loads, copy.splitlines())}
        missing = [number for number in range(rounds) if number not in kept]
        for fate, numbers in (
            ("They are taken from the checkpoint.", [n for n in missing if n in spare]),
            ("Going on without them.", [n for n in missing if n not in spare]),
        ):
            if numbers:
                listed = ", ".join(map(str, numbers))
                warnings.warn(f"{self.metrics} has lost rounds {listed}. {fate}", stacklevel=1)
        return [row for number in range(rounds) if (row := kept.get(number, spare.get(number)))]

    def append_row(self, row: Row) -> str:
        """Returns the text that it wrote, as does `write_rows`."""
        with self.metrics.open("a", encoding="utf-8") as file:
            file.write(line := json.dumps(row, default=_plain) + "\n")
            file.flush()
            os.fsync(file.fileno())
        return line

    def write_rows(self, rows: list[Row]) -> str:
        write_atomically(self.metrics, text := "".join(json.dumps(row) + "\n" for row in rows))
        return text

    def read_summary(self) -> dict[str, Any] | None:
        if not self.summary.is_file():
            return None
        summary = read_json(self.summary)
        check_version(summary.get("format_version"), self.summary)
        return summary

    def latest_checkpoint(self) -> Path | None:
        """The newest sound checkpoint, or None if no round was ever saved."""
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


def _put_aside(path: Path, remedy: str) -> None:
    state = "missing"
    if path.exists():
        names = (path.with_name(f"{path.name}.damaged{number or ''}") for number in count())
        state = f"damaged, and is now {path.rename(next(x for x in names if not x.exists())).name}"
    warnings.warn(f"{path} is {state}. {remedy}", stacklevel=1)


def require_reachable(folder: Path) -> None:
    """Refuse a path that names another folder once its missing parents have been made."""
    for part in (folder, *folder.parents):
        if part.name == ".." and not part.parent.is_dir():
            raise InputError(f"{folder} passes through {part.parent}, which does not exist.")
        if os.path.lexists(part) and not part.is_dir():
            raise InputError(f"{part} is a file, not a folder.")


def _make_folders(folder: Path) -> list[Path]:
    """Returns those that this very call made, outermost first."""
    require_reachable(folder)
    made = []
    for part in reversed([part for part in (folder, *folder.parents) if not part.exists()]):
        with suppress(FileExistsError):
            part.mkdir()
            made.append(part)
    return made


def _holds_anything(path: Path) -> bool:
    if path.is_dir():
        return any(path.iterdir())
    return path.is_symlink() or (path.exists() and path.stat().st_size > 0)


def read_result(path: Path) -> dict[str, Any] | None:
    """A summary or diagnosis that is about to be replaced. Any other file there is refused."""
    require_reachable(path.parent)
    if not os.path.lexists(path):
        return None
    with suppress(InputError, OSError):
        found = read_json(path)
        is_ours = "format_version" in found and found.keys() & {"tasks", "teachers"}
        if is_ours and not path.is_symlink():
            return found
    raise InputError(f"{path} was not written by dreamer-lit. Move it, or use another folder.")


def write_result(path: Path, result: dict[str, Any]) -> None:
    if earlier := read_result(path):
        check_version(earlier["format_version"], path)
    write_atomically(path, json_text({"format_version": FORMAT_VERSION} | result))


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


def read_json_lines(path: Path, skips: bool = False) -> list[Row]:
    """Every row, or with `skips`, every sound one. A last line that a kill cut short is none."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                rows.append(dict(json.loads(line)))
        except (ValueError, TypeError):
            fault = f"Line {number} of {path} is not a JSON object."
            if number < len(lines) and not skips:
                raise InputError(fault) from None
            if number < len(lines):
                warnings.warn(f"{fault} It is left out.", stacklevel=1)
    return rows
