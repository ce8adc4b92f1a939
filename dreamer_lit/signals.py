"""Has SIGTERM stop a command at once, and sees that nothing outlives it.

Run as a script, this is the watcher. It is a process of its own, since a simulator that hangs in
native code lets no handler run, and SIGKILL has none.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

GRACE_SECONDS, POLL_SECONDS = 10.0, 0.25


class Terminated(KeyboardInterrupt):
    """SIGTERM. Every write is atomic, so it can stop a run anywhere, as Ctrl-C does."""


def _terminate(*_: Any) -> None:
    raise Terminated


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def watched() -> Iterator[None]:
    """For a whole process. If it does not end well, its descendants end with it."""
    if os.name != "posix":
        yield
        return
    signals, wake_up = os.pipe()
    os.set_blocking(wake_up, False)
    watcher = subprocess.Popen(
        [sys.executable, "-P", __file__, str(os.getpid())],
        stdin=signals,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    signal.set_wakeup_fd(wake_up)
    os.register_at_fork(after_in_child=_forget_handlers)
    try:
        yield
    except BaseException:
        watcher.kill()
        end_processes(psutil.Process().children(recursive=True), 2.0)
        raise
    finally:
        watcher.kill()
        watcher.wait()


def _forget_handlers() -> None:
    """A signal to a forked simulator is not one to the run."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def end_processes(processes: Iterable[psutil.Process], grace: float = 0.0) -> None:
    alive = list(processes)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in alive:
            with suppress(psutil.Error):
                end(process)
        alive = psutil.wait_procs(alive, grace)[1]


def _watch(pid: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    descendants: set[psutil.Process] = set()
    deadline = float("inf")
    with suppress(psutil.Error):
        command = psutil.Process(pid)
        while os.getppid() == pid:
            descendants = set(filter(psutil.Process.is_running, descendants))
            descendants |= set(command.children(recursive=True)) - {psutil.Process()}
            received = os.read(0, 256) if select.select([0], [], [], POLL_SECONDS)[0] else b""
            if signal.SIGTERM in received or signal.SIGINT in received:
                deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            if time.monotonic() > deadline:
                command.kill()
    end_processes(descendants, 1.0)


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
