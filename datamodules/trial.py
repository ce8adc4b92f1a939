"""Plays a task briefly before training, to find what would break a run or falsify it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from itertools import chain, cycle, islice
from typing import Any

import numpy as np
from dreamer_lit.datamodules.tasks import Task

from dreamer_lit.errors import InputError, TrainingError
from dreamer_lit.randomness import stream
from dreamer_lit.spaces import ActionAdapter

TRIAL_STEPS, LONGEST_TRACE = 32, 300
# Only a task that still looks disturbed is played again. Chance survives them all in under 1e-11.
MOST_TRACES = 40
Make = Callable[[int], Any]


def random_frames(
    environment: Any, actions: ActionAdapter, rng: np.random.Generator
) -> list[bytes]:
    """The start of one episode."""
    frames = [environment.reset(0)]
    for action in actions.random(TRIAL_STEPS - 1, rng):
        frames.append((step := environment.step(action)).frame)
        if step.done:
            break
    return frames


def sharing_fault(
    make: Make, task: int, tasks: Sequence[Task], actions: ActionAdapter
) -> str | None:
    """Why a task cannot run beside other instances, if it cannot.

    It is disturbed if some part of its play is always one way alone, and never so beside others.
    One that ignores its seed differs from play to play anyway, so one pair is no proof.
    """
    name, neighbours = tasks[task].name, sorted({task, (task + 1) % len(tasks)})
    alone = _trace(make, actions, task, [], LONGEST_TRACE)
    suspect = np.ones(alone.shape, bool)  # [steps, bytes]
    for in_company in islice(chain([True, False], cycle([False, False, True])), MOST_TRACES):
        try:
            again = _trace(make, actions, task, neighbours if in_company else [], len(alone))
        except (InputError, TrainingError) as error:
            return f"Task {name!r}: a second instance fails in the same process ({error})."
        differs = np.ones_like(suspect)
        differs[: len(again)] = again != alone[: len(again)]
        if not in_company:  # a byte that varies by itself at one step may do so at any
            differs[:] = differs[: len(again)].any(0) | (len(again) < len(alone))
        if not (suspect := suspect & (differs == in_company)).any():
            return None
    return (
        f"Task {name!r}: its instances share one simulator, since making or playing another "
        "changes what one of them does."
    )


def _trace(
    make: Make, space: ActionAdapter, task: int, company: list[int], steps: int
) -> np.ndarray:
    """One episode's frames, rewards and ending as bytes, under a fixed seed and fixed actions."""
    with stream(0, "trace") as rng, ExitStack() as made:
        watched = made.enter_context(closing(make(task)))
        actions, rows = space.random(LONGEST_TRACE, rng), []
        others = [made.enter_context(closing(make(index))) for index in company]
        watched.reset(0)
        for other in others:
            other.reset(1)
        for action, theirs in zip(actions[:steps], actions[::-1], strict=False):
            others = [other for other in others if not other.step(theirs).done]
            step = watched.step(action)
            rows.append(step.frame + np.array([step.reward, step.done], float).tobytes())
            if step.done:
                break
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)
