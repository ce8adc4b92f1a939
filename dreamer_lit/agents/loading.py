"""Agents and policies from a checkpoint file alone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dreamer_lit.agents.base import Agent
from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.randomness import draw_seed, generator
from dreamer_lit.spaces import TaskSpaces, View
from dreamer_lit.spaces.views import MASK_KEY


def load_agent(path: str | Path, device: str | torch.device = "cpu", trust: bool = False) -> Agent:
    """The agent in a checkpoint, with the evaluation policy that was stored with it."""
    return Agent.load_from_checkpoint(path, device, trust=trust)


def task_place(names: Sequence[str], name: str | int) -> int:
    """A task by its place, its name, or a part of its name that no other task has."""
    if isinstance(name, int):
        found = list(names[name : name + 1 or None])
    else:
        found = [n for n in names if n == name] or [n for n in names if name.lower() in n.lower()]
    if len(found) != 1:
        hint = suggestion(str(name), names) or f" It has {', '.join(names)}."
        raise InputError(f"{name!r} names no single task of this run.{hint}")
    return names.index(found[0])


def views_for(agent: Agent, task: str | int | None) -> list[View]:
    """One task's view, or with no task, every task's."""
    views = agent.spaces.views
    if task is not None and agent.spaces.tasks:
        return [views[task_place([view.own.name for view in views], task)]]
    return views


def are_alike(views: Sequence[View]) -> bool:
    def essence(view: View) -> tuple[Any, ...]:
        own, label = view.own, view.label * view.is_labelled
        return own.form, own.actions, bool(own.gives_masks), len(own.missions) > 1, label

    return len(set(map(essence, views))) == 1


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Torch's draws for one decision, which leave its generator as it was."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        generators = torch.cuda.default_generators if device.type == "cuda" else None
        source = generators[device.index] if generators else torch.default_generator
        source.manual_seed(draw_seed(rng))
        yield


class LoadedPolicy:
    """Takes an environment's raw observation, and gives an action in its space.

    Call it once for each decision, and `reset` it at the start of each episode. Equal seeds and
    observations give equal actions.
    """

    def __init__(self, agent: Agent, greedy: bool = True, task: str | int | None = None) -> None:
        self.agent, self.greedy = agent, greedy
        self._views = views_for(agent, task)
        self.reset()

    def reset(self, seed: int = 0, task: str | int | None = None) -> None:
        """A `task` holds for this episode and the later ones."""
        if task is not None:
            self._views = views_for(self.agent, task)
        self._player = self.agent.player(1, self.greedy)
        self._rng, self._first = generator(seed, "policy"), True

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """`info` is the environment's, and is needed if the task's action masks are there."""
        if self._first:
            self._view = self._recognise(observation)
        view, allowed = self._view, None
        if view.observations.has_mask:
            allowed = view.allowed(_mask(view.own, observation, info))
        with seeded(self._rng, self.agent.device):
            action = self._player([view.pack(observation, allowed)], [self._first])[0]
        self._first = False
        return view.to_env(action if allowed is None else view.within(action, allowed, 0))

    def _recognise(self, observation: Any) -> View:
        views = self._views
        if not are_alike(views):
            views = [view for view in views if view.could_show(observation)]
            if isinstance(observation, Mapping) and (mission := observation.get("mission")):
                views = [view for view in views if mission in view.own.missions] or views
        if not views:
            raise InputError("The observation fits none of this agent's tasks.")
        if not are_alike(views):
            names = ", ".join(view.own.name for view in views)
            raise InputError(f"The observation could be of {names}. Name one with task=.")
        return views[0]


def _mask(task: TaskSpaces, observation: Any, info: Any) -> Any:
    if not task.gives_masks:
        return None
    for holder in (info, observation) if task.mask_in == "observation" else (info,):
        if isinstance(holder, Mapping) and MASK_KEY in holder:
            return holder[MASK_KEY]
    if task.mask_in == "info" and isinstance(info, Mapping):
        return None
    given = '{"action_mask": env.action_masks()}' if task.mask_in == "method" else "info"
    raise InputError(f"Task {task.name!r} masks actions: call policy(observation, {given}).")


def load_policy(
    path: str | Path,
    greedy: bool = True,
    device: str | torch.device = "cpu",
    task: str | int | None = None,
    trust: bool = False,
) -> LoadedPolicy:
    """A policy from a checkpoint file. It takes the most likely action unless `greedy` is off.

    `task` is needed only where observations cannot show which task is being played. With
    `trust`, the file may name any code, and else only an agent and its parts.
    """
    return LoadedPolicy(load_agent(path, device, trust), greedy, task)
