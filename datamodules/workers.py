"""A process that holds some environments, and calls their methods on request."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium
import psutil
import torch
from gymnasium.vector import AsyncVectorEnv

from dreamer_lit.errors import InputError, TrainingError

Requests = list[tuple[int, tuple[Any, ...]]]  # an environment's key, and the call's arguments
WATCH_SECONDS = 0.2


class _Host(gymnasium.Env):
    """The one sub-environment of a worker's vector. Through it, a worker can hold any number."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, make: Callable[..., Any], parent: int) -> None:
        self.make, self.held = make, dict[int, Any]()
        if os.getpid() != parent:  # Gymnasium also builds one there, to read its spaces
            torch.set_num_threads(1)
            multiprocessing.current_process().daemon = False  # a simulator may start processes
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides how a run ends
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()

    def serve(self, method: str, requests: Requests) -> list[Any] | InputError | str:
        try:
            return [self._answer(method, key, arguments) for key, arguments in requests]
        except InputError as error:
            return error
        except Exception as error:
            traceback.print_exc()
            return f"raised {type(error).__name__}: {error}"

    def _answer(self, method: str, key: int, arguments: tuple[Any, ...]) -> Any:
        if method == "make":
            self.held[key] = self.make(*arguments)
            return None
        environment = self.held.pop(key) if method == "close" else self.held[key]
        return getattr(environment, method)(*arguments)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(WATCH_SECONDS)
    _kill_children(os.getpid())
    os._exit(1)


def _kill_children(pid: int | None) -> None:
    """A simulator may have started processes of its own."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


class Worker:
    """`ask` starts a request, and `answer` waits for it.

    Attributes:
        keys: Those of the environments that it holds.
    """

    def __init__(self, make: Callable[..., Any], timeout: float) -> None:
        host = partial(_Host, make, os.getpid())
        self.vector, self.timeout = AsyncVectorEnv([host], shared_memory=False), timeout
        self.keys: set[int] = set()
        self.is_waiting = False

    @property
    def has_ended(self) -> bool:
        return self.vector.closed

    def ask(self, method: str, requests: Requests) -> None:
        self.is_waiting = True
        with suppress(OSError):  # `answer` finds that it has died
            self.vector.call_async("serve", method, requests)

    def answer(self, task: str) -> list[Any]:
        try:
            (reply,) = self.vector.call_wait(self.timeout)
            self.is_waiting = False
        except multiprocessing.TimeoutError:
            reply = f"gave no answer within data.worker_timeout, {self.timeout:g} seconds"
        except (EOFError, OSError, gymnasium.error.NoAsyncCallError):
            (process,) = self.vector.processes
            process.join(1)
            reply = f"died with exit code {process.exitcode}"
        if isinstance(reply, str):
            self.end()
            raise TrainingError(f"Task {task!r}: its worker process {reply}.")
        if isinstance(reply, InputError):
            raise reply
        return reply

    def end(self) -> None:
        if not self.has_ended:
            (process,), (pipe,) = self.vector.processes, self.vector.parent_pipes
            _kill_children(process.pid)
            process.kill()
            process.join()
            pipe.close()
            self.vector.closed = True  # its own `close` would wait for a reply
