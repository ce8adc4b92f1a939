"""Reads and writes every checkpoint of a run, and keeps its own from other callbacks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning.pytorch.plugins import TorchCheckpointIO

from dreamer_lit.errors import InputError
from dreamer_lit.runs.atomic import duplicate
from dreamer_lit.runs.checkpoints import read_checkpoint, training_state, write_checkpoint
from dreamer_lit.runs.folder import RunFolder

_OWN_NAME = re.compile(r"(last|previous|phase_\d+)\.ckpt")
_NEEDED = ("state_dict", "optimizer_states", "loops", "callbacks", "agent")


class RunCheckpointIO(TorchCheckpointIO):
    def __init__(self, folder: RunFolder, writes: bool) -> None:
        self.folder, self.writes, self.rewinds = folder, writes, True
        self._is_recording = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Only within this are the run's own checkpoints written."""
        self._is_recording = True
        try:
            yield
        finally:
            self._is_recording = False

    def _place(self, path: Any) -> Path:
        path = Path(path)
        is_own = _OWN_NAME.fullmatch(path.name) and self.folder.keeps_checkpoints_in(path.parent)
        return (
            self.folder.other_checkpoints / path.name if is_own and not self._is_recording else path
        )

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        if self._is_recording:
            if lost := [key for key in _NEEDED if key not in checkpoint]:
                raise InputError(f"A callback removes {lost[0]!r} from the run's checkpoints.")
            training_state(checkpoint, "After a callback's on_save_checkpoint, the checkpoint")
        write_checkpoint(checkpoint, self._place(path))

    def remove_checkpoint(self, path: Any) -> None:
        super().remove_checkpoint(self._place(path))

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint, folder = read_checkpoint(Path(path)), self.folder
        is_last = Path(path).resolve() == folder.last.resolve()
        if self.rewinds and is_last and checkpoint.get("cut_short") and folder.previous.is_file():
            # That round is played again whole, as an unbroken run has it.
            if self.writes:
                duplicate(folder.previous, folder.last)
            return read_checkpoint(folder.previous)
        return checkpoint
