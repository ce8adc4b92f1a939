"""Plays a chain briefly before training, to find what would break it or falsify it."""

import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from dreamer_lit.datamodules.tasks import Task

from dreamer_lit.errors import InputError
from dreamer_lit.randomness import stream
from dreamer_lit.spaces import ActionAdapter

SHORTEST_TRACE, LONGEST_TRACE = 32, 300  # steps; between them, a trace stops at an episode's end
TRACES_OF_EACH_KIND = 20  # chance alone then tells the two kinds apart in under 1e-11 of bytes
Make = Callable[[int], Any]


def random_frames(
    environment: Any, actions: ActionAdapter, count: int, rng: np.random.Generator
) -> list[bytes]:
    frames = [environment.reset(0)]
    for action in actions.random(count - 1, rng):
        step = environment.step(action)
        frames.append(environment.reset(len(frames)) if step.done else step.frame)
    return frames


def sharing_fault(
    make: Make, task: int, tasks: Sequence[Task], actions: ActionAdapter
) -> str | None:
    """Why a task cannot run beside other instances, if it cannot. It is known to run alone."""
    name, neighbours = tasks[task].name, [task, (task + 1) % len(tasks)]
    try:
        with ExitStack() as made:
            for index in (task, *neighbours):
                made.enter_context(closing(make(index))).reset(0)
    except (InputError, RuntimeError) as error:
        return f"Task {name!r}: a second instance fails in the same process ({error})."
    if _is_disturbed(make, task, neighbours, actions):
        return (
            f"Task {name!r}: its instances share one simulator, since making or playing another "
            "changes what one of them does."
        )
    return None


def _is_disturbed(make: Make, task: int, neighbours: list[int], actions: ActionAdapter) -> bool:
    """Whether some part of a task's play is always one way alone, and never so beside others.

    An environment that ignores its seed differs from play to play anyway, so one pair is no proof.
    """
    alone = _trace(make, actions, task, [], LONGEST_TRACE, until_an_end=True)
    later = [True] * (TRACES_OF_EACH_KIND - 1) + [False] * (TRACES_OF_EACH_KIND - 1)
    random.Random(0).shuffle(later)
    suspect = np.ones(alone.shape, bool)  # [steps, bytes]
    for in_company in (True, *later):
        steps = 1 + int(np.flatnonzero(suspect.any(1))[-1])
        again = _trace(make, actions, task, neighbours if in_company else [], steps)
        suspect = suspect[:steps] & ((again != alone[:steps]) == in_company)
        if not suspect.any():
            return False
    return True


def _trace(
    make: Make,
    space: ActionAdapter,
    task: int,
    company: list[int],
    steps: int,
    until_an_end: bool = False,
) -> np.ndarray:
    """Each step's frame, reward and ending as bytes, under fixed seeds and actions."""
    with stream(0, "trace") as rng, ExitStack() as made:
        watched = made.enter_context(closing(make(task)))
        actions = space.random(LONGEST_TRACE, rng)[:steps]
        with stream(0, "company"):  # some environments draw from the global generators
            others = [made.enter_context(closing(make(index))) for index in company]
        rows, has_ended = [], False
        watched.reset(0)
        for tick, action in enumerate(actions):
            if others and tick % 3 == 0:
                with stream(tick, "company") as own:
                    for other in others:
                        other.reset(1 + tick)
                        other.step(space.random(1, own)[0])
            step = watched.step(action)
            rows.append(step.frame + np.array([step.reward, step.done], float).tobytes())
            has_ended |= step.done
            if until_an_end and has_ended and len(rows) >= SHORTEST_TRACE:
                break
            if step.done:
                watched.reset(1000 + tick)
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)
