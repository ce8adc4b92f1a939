"""Settings for a process that runs a command, and its exit on a user's error."""

import ctypes
import errno
import io
import logging
import os
import platform
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dreamer_lit.errors import InputError, TrainingError
from dreamer_lit.signals import Terminated

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
# As torch says it.
_OUT_OF_MEMORY = "out of memory|can't allocate memory|size calculation overflowed"
_NOISE = (
    ".*`srun` command is available.*",
    ".*LeafSpec.*",
    ".*callbacks used to create the checkpoint.*",  # only a branch can drop one, and means to
    ".*number of training batches.*",
    ".*resuming from a checkpoint that ended.*",
    ".*Checkpoint directory .* exists.*",
    ".*sync_dist=True.*",  # every rank has the same returns
    ".*MLFlow only allows.*",  # it drops the other characters, and would say so for every metric
    ".*GPU available but not used.*",
)


def prepare_process(finds_modules: bool = True) -> None:
    # As `python -m` does, so that module:Id finds a file beside the user.
    if finds_modules and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    quieten()
    warnings.formatwarning = _one_line
    _print_any_text()
    keep_freed_memory()


def quieten() -> None:
    """Lightning's notes and warnings that do not apply to a run of rounds."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("lightning.pytorch.profilers").setLevel(logging.INFO)  # a profiler's table
    for message in _NOISE:
        warnings.filterwarnings("ignore", message)


def _print_any_text() -> None:
    """A name that the locale cannot encode must not end a run."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if sys.stdout.isatty():
        sys.stdout.reconfigure(errors="backslashreplace")
    else:  # it may be a config, and those are read as UTF-8
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


def keep_freed_memory() -> None:
    """glibc returns large blocks to the system, and each update would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _one_line(message: Warning | str, *args: Any, **kwargs: Any) -> str:
    return f"warning: {message}\n"


@contextmanager
def short_errors() -> Iterator[None]:
    """One message and a non-zero exit for what the user can mend. Bugs keep their traceback."""
    try:
        yield
    except InputError as error:
        _exit(f"error: {error}", 2)
    except TrainingError as error:
        _exit(f"error: {error}", 1)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _exit(
                f"error: The disk is full ({error}). Free some space, then run again to go on.", 1
            )
        if error.filename is None:
            raise
        _exit(f"error: Cannot use {error.filename}: {error.strerror}.", 1)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search(_OUT_OF_MEMORY, str(error)):
            raise
        _exit("error: Out of memory. Use a smaller model, batch or replay.", 1)
    except KeyboardInterrupt as stop:
        number = signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT
        _exit("Interrupted.", 128 + number)


def _exit(message: str, status: int) -> None:
    from dreamer_lit.terminal import printable

    print(printable(message), file=sys.stderr)
    raise SystemExit(status)
