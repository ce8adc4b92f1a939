"""Writes a report's files, and replaces only those that an earlier report wrote."""

import base64
import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import json_text, write_atomically
from dreamer_lit.runs.folder import read_json, require_reachable

MANIFEST = ".dreamer-lit-report.json"  # each file's digests: two while it is being replaced
PAGE, TABLE, SCORES, LATEX = "index.html", "results.csv", "scores.csv", "scores.tex"
CURVES = "curves.csv"
Files = dict[str, bytes]  # by path within the report's folder


def require_room(
    folder: Path, names: Iterable[str] = (PAGE, TABLE, SCORES, LATEX, CURVES)
) -> dict[str, list[str]]:
    """Refuse to replace anyone else's file. Returns the digests of the earlier report's."""
    written = _earlier_report(folder)
    for name in names:
        require_reachable((path := folder / name).parent)
        if os.path.lexists(path) and _digest_of(path) not in written.get(name, ()):
            raise InputError(
                f"{path} was not written by a report, or has been edited since. Move it, or write "
                "the report to another folder with --out."
            )
    return written


def write_report(folder: Path, files: Files) -> None:
    require_reachable(folder)
    folder = folder.resolve()
    old = require_room(folder, files)
    new = {name: [_digest(content)] for name, content in files.items()}
    both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
    write_atomically(folder / MANIFEST, json_text(both))
    for name, content in files.items():
        write_atomically(folder / name, content)
    for stale in folder.glob("figures/*"):
        name = f"figures/{stale.name}"
        if name not in new and _digest_of(stale) in old.get(name, ()):
            stale.unlink()
    write_atomically(folder / MANIFEST, json_text(new))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_of(path: Path) -> str | None:
    return _digest(path.read_bytes()) if path.is_file() and not path.is_symlink() else None


def _earlier_report(folder: Path) -> dict[str, list[str]]:
    if os.path.lexists(folder / MANIFEST):
        return read_json(folder / MANIFEST)
    # A report of format 1 has no manifest, but its page is signed and holds every picture.
    with suppress(OSError):
        if b'<p class="note">Written by dreamer-lit ' in (page := (folder / PAGE).read_bytes()):
            return {name: [_digest_of(folder / name) or ""] for name in _shown_by(page, folder)}
    return {}


def _shown_by(page: bytes, folder: Path) -> list[str]:
    names, table = [PAGE], folder / TABLE
    header = b"run,method,seed,task,final_retention,fresh_return,stability\r\n"
    if table.is_file() and table.read_bytes().startswith(header):
        names.append(TABLE)
    for picture in folder.glob("figures/*"):
        if picture.is_file() and b',%s"' % base64.b64encode(picture.read_bytes()) in page:
            names += [f"figures/{picture.name}", f"figures/{picture.stem}.pdf"]
    return names
