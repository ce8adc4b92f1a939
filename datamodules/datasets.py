"""A task's Minari dataset, as rows of the replay."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
from dreamer_lit.datamodules.replay.chunks import Origin
from dreamer_lit.datamodules.replay.store import Replay
from dreamer_lit.datamodules.simulators import Simulators
from dreamer_lit.datamodules.suites.extras import import_extra
from gymnasium import spaces

from dreamer_lit.errors import InputError
from dreamer_lit.spaces import ActionAdapter
from dreamer_lit.spaces.views import MASK_KEY


class Dataset:
    """Opens it, and refuses it unless it fits its task."""

    def __init__(self, simulators: Simulators, task: int) -> None:
        self.task, self.view = simulators.tasks[task], simulators.views[task]
        minari = import_extra("minari", "minari")
        try:
            self.episodes = minari.load_dataset(self.task.dataset)
        except FileNotFoundError:
            advice = f"Check its id and MINARI_DATASETS_PATH, or run `minari download {self.name}`."
            raise self._refusal(f"is not on this machine. {advice}") from None
        except (ValueError, OSError, KeyError, AssertionError) as error:
            raise self._refusal(f"cannot be read: {error}") from None
        self.steps = int(self.episodes.total_steps)
        if not self.steps:
            raise self._refusal("is empty.")
        if self.task.action_repeat != 1:
            raise self._refusal("has an action for every step. Set the task's action_repeat to 1.")
        with closing(simulators.here(task)) as environment:
            shown = environment.env.observation_space
        if _form(theirs := self.episodes.observation_space) != _form(shown):
            raise self._refusal(f"has the observations {theirs}, but the task has {shown}.")
        if (taken := ActionAdapter.from_space(self.episodes.action_space)) != self.view.own.actions:
            own = self.view.own.actions.describe()
            raise self._refusal(f"has actions that are {taken.describe()}; the task's are {own}.")

    @property
    def name(self) -> str:
        return str(self.task.dataset)

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"The dataset {self.name!r} of task {self.task.name!r} {fault}")

    def add_to(self, replay: Replay, origin: Origin) -> None:
        replay.begin_stream(origin)
        for episode in self.episodes.iterate_episodes():
            try:
                for row in self._rows(episode):
                    replay.add(origin.lane, *row)
            except InputError as fault:
                raise self._refusal(f"has a fault in episode {episode.id}: {fault}") from None
        replay.end_stream(origin.lane)

    def _rows(self, episode: Any) -> Iterator[tuple[Any, ...]]:
        """Each one's frame, action and reward, and whether it is first and terminal."""
        view, rewards = self.view, episode.rewards * self.task.reward_scale
        if not np.isfinite(rewards).all():
            raise InputError("a reward is not finite.")
        masks = episode.observations if view.own.mask_in == "observation" else episode.infos or {}
        if view.own.gives_masks and MASK_KEY not in masks:
            raise InputError(f"the task masks actions, but no {MASK_KEY} was recorded.")

        def frame(t: int) -> bytes:
            mask = _at(masks[MASK_KEY], t) if view.own.gives_masks else None
            allowed = view.allowed(mask) if view.observations.has_mask else None
            return view.pack(_at(episode.observations, t), allowed, exact=True)

        yield frame(0), 0.0, 0.0, True, False
        for t, reward in enumerate(rewards.tolist()):
            action = view.from_env(_at(episode.actions, t))
            yield frame(t + 1), action, reward, False, bool(episode.terminations[t])


def _at(values: Any, t: int) -> Any:
    """One step of a Dict's, a Tuple's or a plain space's series."""
    if isinstance(values, dict):
        return {key: _at(inner, t) for key, inner in values.items()}
    return tuple(_at(inner, t) for inner in values) if isinstance(values, tuple) else values[t]


def _form(space: spaces.Space) -> Any:
    """What must agree. A float's bounds and precision need not."""
    if isinstance(space, spaces.Dict):
        return {key: _form(inner) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return [_form(inner) for inner in space]
    if isinstance(space, spaces.Box):
        return space.shape, np.issubdtype(space.dtype, np.floating)
    is_counted = isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)
    return space if is_counted else "text"
