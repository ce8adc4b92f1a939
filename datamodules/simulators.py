"""A chain's environments, wherever they run: in this process, in workers, or on other ranks."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from dreamer_lit.datamodules.environments import Environment, Step
from dreamer_lit.datamodules.settings import Collection, Images
from dreamer_lit.datamodules.tasks import Task, resolve_id
from dreamer_lit.datamodules.trial import random_frames, sharing_fault
from dreamer_lit.datamodules.workers import Requests, Worker

from dreamer_lit.errors import InputError, TrainingError
from dreamer_lit.ranks import Ranks
from dreamer_lit.spaces import ChainSpaces, TaskSpaces, View
from dreamer_lit.terminal import announced


@dataclass
class Remote:
    """Stands for an environment in a worker or, with no worker, on another rank."""

    task: Task
    worker: Worker | None = None
    key: int = 0

    def call(self, method: str, *arguments: Any) -> Any:
        assert self.worker
        self.worker.ask(method, [(self.key, arguments)])
        return self.worker.answer(self.task.name)[0]

    def reset(self, seed: int) -> bytes:
        return self.call("reset", seed)

    def step(self, action: np.ndarray) -> Step:
        return self.call("step", action)

    def declared(self) -> TaskSpaces:
        return self.call("declared")

    def survey(self, *arguments: Any) -> TaskSpaces:
        return self.call("survey", *arguments)

    def close(self) -> None:
        if (worker := self.worker) is None:
            return
        if not (worker.has_ended or worker.is_waiting) and self.key in worker.keys:
            with suppress(TrainingError):
                self.call("close")
        worker.keys.discard(self.key)
        if worker.is_waiting or not worker.keys:
            worker.end()


Simulator = Environment | Remote


def _make(tasks: list[Task], images: Images, task: int, *arguments: Any) -> Environment:
    if tasks[task].maker is None:
        resolve_id(tasks[task].id)  # a worker that was not forked has yet to register it
    return Environment(tasks[task], images, *arguments)


class Simulators:
    """Every rank asks for the same environments and calls, and all get every result.

    Attributes:
        trained_on: A stored agent's spaces, which the tasks must then fit.
        run_steps: The run's step count, for environments that follow it.
    """

    def __init__(
        self, tasks: list[Task], images: Images, collection: Collection, labelled: bool
    ) -> None:
        self.tasks, self.images, self.collection = tasks, images, collection
        self.labelled, self.ranks, self.run_steps = labelled, Ranks(), 0
        self.trained_on: ChainSpaces | None = None
        self._workers: dict[int, Worker] = {}
        self._keys = itertools.count()

    def fit_to(self, trained_on: ChainSpaces) -> None:
        self.trained_on = trained_on
        for name in ("_surveys", "spaces", "views"):
            vars(self).pop(name, None)

    def _each_task(self, doing: str) -> Iterator[int]:
        """Names each task as it is reached, if it is a user's or the wait has grown long."""
        steps = [(f"{doing} {x.name}", not x.is_known_to_be_separate) for x in self.tasks]
        return announced(steps)

    def declared_spaces(self) -> ChainSpaces:
        """The chain's spaces without masks and missions, for which nothing need be played."""
        found = []
        for task in self._each_task("Building"):
            with closing(self._place(task, None, None)) as simulator:
                found.append(simulator.declared())
        return ChainSpaces.join(found)

    @cached_property
    def _surveys(self) -> list[TaskSpaces]:
        found, known = [], self.trained_on.observations if self.trained_on else None
        for task in self._each_task("Checking"):
            with closing(self._place(task, None, None)) as simulator:
                found.append(simulator.survey(known))
        return found

    @cached_property
    def spaces(self) -> ChainSpaces:
        if self.trained_on:
            return self.trained_on.extended(self._surveys)
        return ChainSpaces.join(self._surveys, self.labelled)

    @cached_property
    def views(self) -> list[View]:
        return [self.spaces.admit(survey) for survey in self._surveys]

    @cached_property
    def _sharing_fault(self) -> str | None:
        """Why some task's instances cannot be in one process, if they cannot."""

        def together(task: int) -> Simulator:
            return self._place(task, self.views[task], -1)

        faults = (
            sharing_fault(together, task, self.tasks, self.spaces.actions)
            for task in self._each_task("Trying two instances of")
            if not self.tasks[task].is_known_to_be_separate
        )
        return next(filter(None, faults), None)

    @property
    def are_solitary(self) -> bool:
        """Whether each instance gets a process of its own."""
        return self.collection.workers > 0 and self._sharing_fault is not None

    def try_out(self, rng: np.random.Generator) -> list[bytes]:
        """Play every task briefly, to find what would break or falsify a run. Returns frames."""
        frames = []
        views = self.views
        for task in self._each_task("Playing"):
            with closing(self._place(task, views[task], None)) as simulator:
                frames += random_frames(simulator, views[task].actions, rng)
        if self._sharing_fault and self.collection.workers < self.collection.num_envs:
            raise InputError(
                f"{self._sharing_fault} Give each instance its own state, or its own process by "
                f"setting data.workers to data.num_envs, {self.collection.num_envs}."
            )
        return frames

    def here(self, task: int, **extra: Any) -> Environment:
        environment = Environment(self.tasks[task], self.images, self.views[task], **extra)
        environment.follow(self.run_steps)
        return environment

    def open(self, task: int, slot: int) -> Simulator:
        """An environment for `each`. Slots go round the ranks, and then round a rank's workers."""
        turn, rank = divmod(slot, self.ranks.size)
        if rank != self.ranks.own:
            return Remote(self.tasks[task])
        worker = None if self.are_solitary else turn % max(1, self.collection.workers)
        return self._place(task, self.views[task], worker)

    def _place(self, task: int, view: View | None, number: int | None) -> Simulator:
        """In the worker of this number, or with none, in a new one. Without workers, here."""
        as_declared = bool(self.trained_on and self.trained_on.as_declared)
        if not self.collection.workers:
            return Environment(self.tasks[task], self.images, view, as_declared)
        worker = None if number is None else self._workers.get(number)
        if worker is None or worker.has_ended:
            make = partial(_make, self.tasks, self.images)
            worker = Worker(make, self.collection.worker_timeout)
            if number is not None:
                self._workers[number] = worker
        remote = Remote(self.tasks[task], worker, next(self._keys))
        try:
            remote.call("make", task, view, as_declared)
        except BaseException:
            remote.close()
            raise
        worker.keys.add(remote.key)
        return remote

    def each(self, method: str, simulators: Sequence[Simulator], arguments: Any) -> list[Any]:
        """Call a method on each with its own argument. Workers and ranks do so at once."""
        pairs = list(zip(simulators, arguments, strict=True))
        if not pairs or (self.ranks.size == 1 and not self.collection.workers):
            return [getattr(simulator, method)(argument) for simulator, argument in pairs]
        results: dict[int, Any] = {}
        for share in self.ranks.gather(self._own_share(method, pairs)):
            results |= share
        return [results[place] for place in range(len(pairs))]

    def _own_share(self, method: str, pairs: list[tuple[Simulator, Any]]) -> dict[int, Any]:
        results: dict[int, Any] = {}
        # A request is of one task, so that a worker's failure can be put down to that task.
        by_task: dict[str, dict[Worker, dict[int, Any]]] = {}
        for place, (simulator, argument) in enumerate(pairs):
            if isinstance(simulator, Environment):
                results[place] = getattr(simulator, method)(argument)
            elif simulator.worker:
                jobs = by_task.setdefault(simulator.task.name, {}).setdefault(simulator.worker, {})
                jobs[place] = (simulator.key, (argument,))
        for task, by_worker in by_task.items():
            for worker, jobs in by_worker.items():
                requests: Requests = list(jobs.values())
                worker.ask(method, requests)
            for worker, jobs in by_worker.items():
                results |= zip(jobs, worker.answer(task), strict=True)
        return results
