"""Decides what `fit` continues from, and which settings may change on the way."""

import itertools
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from dreamer_lit.configuration.identity import (
    TASKS,
    Changes,
    differences,
    identity,
    in_words,
    task_keys,
)
from dreamer_lit.configuration.layers import Layer, flatten, mapping_layers
from dreamer_lit.configuration.parser import resolve
from dreamer_lit.datamodules.replay.chunks import ChunkFiles
from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import duplicate
from dreamer_lit.runs.checkpoints import (
    checkpoint_config,
    read_checkpoint,
    training_state,
    write_checkpoint,
)
from dreamer_lit.runs.folder import RunFolder, require_reachable

BUDGET = "task_switch.max_steps"
# A checkpoint's weights and replay fit only these settings, and whatever lies under them.
MUST_FIT = (
    *(f"model.{part}" for part in ("size", "encoder", "decoder", "dynamics", "prior", "actor")),
    "model.critic",
    "data.collection.num_envs",
    "data.retention",
    "data.images",
    "data.task_label",
)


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
    """What a command takes from a checkpoint. A script's callbacks fill no slots, so stay out."""
    config = checkpoint_config(checkpoint)
    return config if "method" in config else config | {"trainer": {}}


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


def changes(saved: dict[str, Any], wanted: dict[str, Any], source: Path) -> Changes:
    """What differs in identity, seed or label. `wanted` has been resolved."""
    if not saved:
        return {}
    before, after = (
        identity(config) | {key: config.get(key) for key in ("seed_everything", "method")}
        for config in (saved, wanted)
    )
    if before.keys() != after.keys():  # a setting that the saved config lacks has its default
        before |= identity(resolve(under([], saved, source)).settings())
    return differences(before, after)


def _naming(key: str, old: Any, new: Any) -> str:
    return f"{key} ({in_words(key, old)} to {in_words(key, new)})"


def refuse_changes(changed: Changes, folder: RunFolder, finished: bool, advice: str) -> None:
    for key, (old, new) in changed.items():
        if key != BUDGET or finished:
            raise InputError(
                f"{folder.path} holds a {'finished run' if finished else 'run'}, which cannot "
                f"change {_naming(key, old, new)}. {advice}"
            )


def _is_added_task(key: str, changed: Changes) -> bool:
    old, new = changed.get(TASKS, ([], []))
    added = tuple(task_keys(name) for name in new if name not in old)
    return new[: len(old or [])] == old and (key == TASKS or key.startswith(added))


def refuse_misfits(changed: Changes, checkpoint: Path) -> None:
    for key, (old, new) in changed.items():
        must_fit = key == "model" or f"{key}.".startswith(tuple(f"{part}." for part in MUST_FIT))
        if must_fit or (key.startswith(TASKS) and not _is_added_task(key, changed)):
            raise InputError(
                f"Starting from {checkpoint} cannot change {_naming(key, old, new)}; tasks can "
                "only be added at the end. To take its world model alone, use "
                f"--transfer=WorldModelTransfer --transfer.checkpoint={checkpoint}."
            )


def earlier_settings(changed: Changes, checkpoint: Path) -> dict[str, str]:
    """The values that a run had until now. They keep it apart from runs that never had them."""
    phase = training_state(read_checkpoint(checkpoint), checkpoint)["progress"]["phase"]
    return {
        f"{key} until phase {phase}": in_words(key, old)
        for key, (old, _) in changed.items()
        if key not in ("seed_everything", "method")
        and not _is_added_task(key, changed)
        and (phase > 0 or key != BUDGET)
    }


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
    write_checkpoint(checkpoint | {"cut_short": False}, folder.last)
