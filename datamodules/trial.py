"""Plays a chain briefly before training, to find what would break it or falsify it."""

import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np
from dreamer_lit.datamodules.environments import Environment

from dreamer_lit.errors import InputError
from dreamer_lit.randomness import stream
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter

TRIAL_FRAMES = 32
LONGEST_TRACE = 300  # steps; a trace stops earlier once it has TRIAL_FRAMES and an episode's end
TRACES_OF_EACH_KIND = 20  # chance alone then tells the two kinds apart in under 1e-11 of bytes
MakeEnvironment = Callable[[int], Environment]


class Trial(NamedTuple):
    observations: ObservationAdapter
    actions: ActionAdapter
    routing: dict[str, str]  # by task
    frames: list[bytes]


def try_chain(make: MakeEnvironment, tasks: int, rng: np.random.Generator) -> Trial:
    with ExitStack() as made:
        environments = [made.enter_context(closing(make(task))) for task in range(tasks)]
        _require_same_spaces(environments)
        frames = [f for env in environments for f in random_frames(env, TRIAL_FRAMES, rng)]
    for task, environment in enumerate(environments):
        if not environment.task.is_known_to_be_separate and _is_disturbed(make, task, tasks):
            raise InputError(
                f"Task {environment.task.name!r}: its instances share one simulator, since making "
                "or playing another changes what one of them does. Training and evaluation run "
                "many at once, so give each instance its own state."
            )
    routing = {env.task.name: env.observations.describe() for env in environments}
    return Trial(environments[0].observations, environments[0].actions, routing, frames)


def random_frames(environment: Environment, count: int, rng: np.random.Generator) -> list[bytes]:
    frames = [environment.reset(0)]
    for action in environment.actions.random(count - 1, rng):
        step = environment.step(action)
        frames.append(environment.reset(len(frames)) if step.done else step.frame)
    return frames


def _require_same_spaces(environments: Sequence[Environment]) -> None:
    first = environments[0]
    for other in environments[1:]:
        ours: ActionAdapter | ObservationAdapter
        theirs: ActionAdapter | ObservationAdapter
        if other.actions != first.actions:
            kind, ours, theirs = "actions", first.actions, other.actions
        elif not other.observations.matches(first.observations):
            kind, ours, theirs = "observations", first.observations, other.observations
        else:
            continue
        raise InputError(
            f"Tasks {first.task.name!r} and {other.task.name!r} cannot share one agent: their "
            f"{kind} differ ({ours.describe()}; against {theirs.describe()}). "
            "Wrap them to the same spaces, or train them in separate runs."
        )


def _is_disturbed(make: MakeEnvironment, task: int, tasks: int) -> bool:
    """Whether some part of a task's play is always one way alone, and never so beside others.

    An environment that ignores its seed differs from play to play anyway, so one pair is no proof.
    """
    neighbours = [task, (task + 1) % tasks]
    alone = _trace(make, task, [], LONGEST_TRACE, until_an_end=True)
    later = [True] * (TRACES_OF_EACH_KIND - 1) + [False] * (TRACES_OF_EACH_KIND - 1)
    random.Random(0).shuffle(later)
    suspect = np.ones(alone.shape, bool)  # [steps, bytes]
    for in_company in (True, *later):
        steps = 1 + int(np.flatnonzero(suspect.any(1))[-1])
        again = _trace(make, task, neighbours if in_company else [], steps)
        suspect = suspect[:steps] & ((again != alone[:steps]) == in_company)
        if not suspect.any():
            return False
    return True


def _trace(
    make: MakeEnvironment, task: int, company: list[int], steps: int, until_an_end: bool = False
) -> np.ndarray:
    """Each step's frame, reward and ending as bytes, under fixed seeds and actions."""
    with stream(0, "trace") as rng, ExitStack() as made:
        watched = made.enter_context(closing(make(task)))
        actions = watched.actions.random(LONGEST_TRACE, rng)[:steps]
        with stream(0, "company"):  # some environments draw from the global generators
            others = [made.enter_context(closing(make(index))) for index in company]
        rows, has_ended = [], False
        watched.reset(0)
        for tick, action in enumerate(actions):
            if others and tick % 3 == 0:
                with stream(tick, "company") as own:
                    for other in others:
                        other.reset(1 + tick)
                        other.step(other.actions.random(1, own)[0])
            step = watched.step(action)
            rows.append(step.frame + np.array([step.reward, step.done], float).tobytes())
            has_ended |= step.done
            if until_an_end and has_ended and len(rows) >= TRIAL_FRAMES:
                break
            if step.done:
                watched.reset(1000 + tick)
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)
