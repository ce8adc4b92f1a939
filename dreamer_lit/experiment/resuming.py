"""Decides what `fit` continues from."""

import itertools
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from dreamer_lit.changes import with_seed_and_label
from dreamer_lit.configuration.choices import SLOTS
from dreamer_lit.configuration.layers import Layer, mapping_layers
from dreamer_lit.configuration.parser import resolve
from dreamer_lit.datamodules.replay.chunks import ChunkFiles
from dreamer_lit.described import flatten
from dreamer_lit.identity import (
    TASKS,
    Changes,
    differences,
    identity,
)
from dreamer_lit.runs.atomic import duplicate
from dreamer_lit.runs.checkpoints import (
    checkpoint_config,
    read_checkpoint,
    training_state,
    write_checkpoint,
)
from dreamer_lit.runs.folder import RunFolder, require_reachable
from dreamer_lit.runs.yaml_text import as_list


def new_run_folder(parent: Path) -> RunFolder:
    require_reachable(parent)
    parent.mkdir(parents=True, exist_ok=True)
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for name in itertools.chain([stamp], (f"{stamp}-{copy}" for copy in itertools.count(2))):
        with suppress(FileExistsError):
            (parent / name).mkdir()
            break
    return RunFolder(parent / name)


def saved_config(folder: RunFolder) -> dict[str, Any] | None:
    """An existing run's config. Refuses a folder in which `fit` would overwrite other files."""
    require_reachable(folder.path)
    folder.repair()
    if (saved := folder.read_config()) is None:
        folder.require_room(needs_config=True)
    return saved


def starting_config(checkpoint: Path) -> dict[str, Any]:
    """What a command takes from a checkpoint. A script's own callbacks may not be importable."""
    config = checkpoint_config(checkpoint)
    if "method" in config:
        return config
    paths = {slot: config[slot]["class_path"] for slot in SLOTS if config.get(slot)}
    own = [slot for slot, path in paths.items() if not path.startswith("dreamer_lit.")]
    return {key: value for key, value in config.items() if key not in own} | {"trainer": {}}


def without(saved: dict[str, Any], objects: dict[str, Any]) -> dict[str, Any]:
    """A saved config, less the callbacks that are given again as objects."""
    given = [each["class_path"] for each in objects["trainer"]["callbacks"]]
    trainer = dict(saved.get("trainer") or {})
    if given and (listed := as_list(trainer.get("callbacks"))):
        trainer["callbacks"] = [each for each in listed if each["class_path"] not in given] or None
    return saved | dict.fromkeys(objects) | {"trainer": trainer}


def under(layers: list[Layer], saved: dict[str, Any], source: Path) -> list[Layer]:
    """The layers on top of a saved config. A repeated `key+=` must not append a second time."""
    (base,) = mapping_layers(saved, source)
    base.is_stored = True
    for layer in layers:
        for key in (key for key, _ in flatten(layer.settings) if key.endswith("+")):
            section, _, name = key[:-1].partition(".")
            (base.settings.get(section) or {}).pop(name, None)
        if f"{TASKS}+" in layer.verbatim and source.suffix != ".ckpt":
            base.verbatim.pop(TASKS, None)
    return [base, *layers]


def changes(
    saved: dict[str, Any],
    wanted: dict[str, Any],
    source: Path,
    parsable: dict[str, Any] | None = None,
) -> Changes:
    """What differs in identity, seed or label. `wanted` has been resolved."""
    if not saved:
        return {}
    before, after = with_seed_and_label(saved), with_seed_and_label(wanted)
    if before.keys() != after.keys():  # a setting that the saved config lacks has its default
        before |= identity(resolve(under([], parsable or saved, source)).settings())
    return differences(before, after)


def continues_from(folder: RunFolder, source: Path) -> bool:
    """Whether this is the run's own last checkpoint, or the one it was branched from."""
    branched = folder.origin.read_text() if folder.origin.is_file() else None
    return str(source.resolve()) in (str(folder.last.resolve()), branched)


def resume_checkpoint(folder: RunFolder) -> Path | None:
    """None if training starts from nothing, as it does again if its first round was cut short."""
    latest = folder.latest_checkpoint()
    if latest and not folder.previous.exists() and read_checkpoint(latest).get("cut_short"):
        return None
    return latest


def branch(source: Path, folder: RunFolder) -> None:
    """Make a checkpoint, with the replay and metrics behind it, the start of a new run folder."""
    checkpoint, origin = read_checkpoint(source), RunFolder.around(source)
    state = training_state(checkpoint, source)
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
    rounds = state["progress"]["round"]
    folder.write_rows([row for row in origin.read_rows() if row.get("round", rounds) < rounds])
    write_checkpoint(checkpoint | {"cut_short": False, "tracker_ids": {}}, folder.last)
