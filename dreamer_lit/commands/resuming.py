"""Decides what `fit` continues from, and which settings may change on the way."""

import json
import time
import warnings
from pathlib import Path
from typing import Any

from dreamer_lit.configuration.layers import Layer, flatten, mapping_layers
from dreamer_lit.configuration.reading import parse_yaml, read_mapping
from dreamer_lit.datamodules.replay.chunks import ChunkFiles
from dreamer_lit.datamodules.tasks import parse_chain
from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import duplicate
from dreamer_lit.runs.checkpoints import read_checkpoint, write_checkpoint
from dreamer_lit.runs.folder import RunFolder

# These say where and how long a run goes on, not what it learns from.
MAY_CHANGE = ("trainer.", "threads", "report", "model.compile", "task_switch.max_steps")
# A checkpoint's weights and replay fit only these settings.
MUST_FIT = (
    "model",
    "model.size.",
    "data.num_envs",
    "data.retention",
    "data.retention.",
    "data.image_size",
    "data.minigrid_pixels",
)


def new_run_folder() -> RunFolder:
    Path("runs").mkdir(exist_ok=True)
    stamp, copy = time.strftime("%Y%m%d-%H%M%S"), 1
    while True:
        path = Path("runs", stamp if copy == 1 else f"{stamp}-{copy}")
        try:
            path.mkdir()
        except FileExistsError:
            copy += 1
        else:
            return RunFolder(path)


def saved_config(folder: RunFolder) -> dict[str, Any] | None:
    """An existing run's config. Refuses a folder in which `fit` would overwrite other files."""
    if folder.config.is_file() and "format_version" in (saved := read_mapping(folder.config)):
        return saved
    for path in (
        folder.config,
        folder.metrics,
        folder.summary,
        folder.checkpoints,
        folder.replay,
        folder.report,
    ):
        if path.exists():
            raise InputError(
                f"{folder.path} is not a run folder, but already holds {path.name}. "
                "Use another --run_dir."
            )
    return None


def checkpoint_config(path: Path) -> dict[str, Any]:
    return parse_yaml(read_checkpoint(path).get("config", ""), path) or {}


def under(layers: list[Layer], saved: dict[str, Any], source: Path) -> list[Layer]:
    """The layers on top of a saved config. A repeated `key+=` must not append a second time."""
    saved = json.loads(json.dumps(saved, default=str))
    for key in (key for layer in layers for key, _ in flatten(layer.settings) if key.endswith("+")):
        section, _, name = key[:-1].partition(".")
        saved.get(section, {}).pop(name, None)
    return mapping_layers(saved, source) + layers


def changes(saved: dict[str, Any], wanted: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    before, after = dict(flatten(saved)), dict(flatten(wanted))
    for settings in (before, after):
        settings.pop("format_version", None)
        if "data.tasks" in settings:  # another spelling is the same task
            tasks, chain = parse_chain(settings["data.tasks"])
            settings["data.tasks"] = [tasks[index] for index in chain]
    # A key that the saved config lacks came with a later release, and has its default.
    return {key: (old, after.get(key)) for key, old in before.items() if old != after.get(key)}


def _matches(key: str, patterns: tuple[str, ...]) -> bool:
    return any(key.startswith(p) if p.endswith(".") else key == p for p in patterns)


def _naming(key: str, old: Any, new: Any) -> str:
    return key if isinstance(old, list) else f"{key} ({old} to {new})"


def refuse_changes(changed: dict[str, tuple[Any, Any]], folder: RunFolder, finished: bool) -> None:
    for key, (old, new) in changed.items():
        if finished and key == "task_switch.max_steps":
            raise InputError(
                f"The run in {folder.path} has finished, so {_naming(key, old, new)} cannot "
                "change. Use a new --run_dir."
            )
        if key == "trainer.callbacks" or not _matches(key, MAY_CHANGE):
            raise InputError(
                f"{folder.path} holds a run, and continuing it cannot change "
                f"{_naming(key, old, new)}. Leave that out, or branch off with "
                f"--ckpt_path {folder.last} and a new --run_dir."
            )


def refuse_misfits(changed: dict[str, tuple[Any, Any]], checkpoint: Path) -> None:
    for key, (old, new) in changed.items():
        if _matches(key, MUST_FIT) or (key == "data.tasks" and new[: len(old)] != old):
            raise InputError(
                f"Starting from {checkpoint} cannot change {_naming(key, old, new)}; tasks can "
                "only be added at the end. To take its world model alone, use "
                f"--transfer=WorldModelTransfer --transfer.checkpoint={checkpoint}."
            )


def continues_from(folder: RunFolder, source: Path) -> bool:
    """Whether this is the run's own last checkpoint, or the one it was branched from."""
    branched = folder.origin.read_text() if folder.origin.is_file() else None
    return str(source.resolve()) in (str(folder.last.resolve()), branched)


def branch(source: Path, folder: RunFolder) -> None:
    """Make a checkpoint, with the replay and metrics behind it, the start of a new run folder."""
    checkpoint = read_checkpoint(source)
    origin = RunFolder(source.resolve().parent.parent)
    state = next((v for v in checkpoint.values() if isinstance(v, dict) and "replay" in v), None)
    if state is None:
        raise InputError(f"{source} holds an agent, but no training state to go on from.")
    needed = state["replay"]["on_disk"]
    ours, theirs = ChunkFiles(folder.replay), ChunkFiles(origin.replay)
    present = [theirs.path(serial).is_file() for serial in needed.tolist()]
    if not all(present):
        warnings.warn(
            f"{present.count(False)} of {len(present)} replay chunks of {source} are no longer in "
            f"{origin.replay}. Going on without them.",
            stacklevel=1,
        )
        state["replay"]["on_disk"] = needed = needed[present]
    for serial in needed.tolist():
        duplicate(theirs.path(serial), ours.path(serial))
    write_checkpoint(checkpoint, folder.last)
    folder.write_rows(
        [row for row in origin.read_rows() if row["round"] < state["progress"]["round"]]
    )
