"""Plays whole episodes outside training: for evaluation, probes and animations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
import torch
from dreamer_lit.datamodules.instances import Instance, Instances
from dreamer_lit.datamodules.replay.frames import distinct_frames
from dreamer_lit.datamodules.simulators import Simulators
from dreamer_lit.datamodules.tasks import Task
from torch import Tensor

from dreamer_lit.agents.policy import Player, PolicyState
from dreamer_lit.batch import Batch, Frames
from dreamer_lit.randomness import draw_seed
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter

MAX_ENVS_PER_TASK = 34
FEWER_ENVS = {"metaworld": 10}  # by suite; each of these holds 20 MB
MAX_EPISODE_STEPS = 27_000  # Atari's own limit; it also ends an environment that never would
Figures = dict[str, dict[str, float]]  # `returns`, and `success` if there is any, each by task


@dataclass
class Episode:
    """Rows timed as in the replay. Frames and actions are kept only when recording."""

    seed: int
    frames: list[bytes] = field(default_factory=list)
    actions: list[np.ndarray] = field(default_factory=list)
    rewards: list[float] = field(default_factory=lambda: [0.0])  # unscaled
    terminal: bool = False
    is_recorded: bool = False
    success: bool | None = None  # None if the environment did not say
    by_success: bool = False  # how its task is scored

    @property
    def total(self) -> float:
        return sum(self.rewards)

    @property
    def score(self) -> float:
        return float(bool(self.success)) if self.by_success else self.total


def mean_return(episodes: Sequence[Episode]) -> float:
    return float(np.mean([episode.total for episode in episodes]))


def mean_score(episodes: Sequence[Episode]) -> float:
    return float(np.mean([episode.score for episode in episodes]))


def figures_of(played: Mapping[str, Sequence[Episode]]) -> Figures:
    """Some environments speak of success only when it comes, so silence counts as failure."""
    returns, success = {}, {}
    for name, episodes in played.items():
        returns[name] = fmean(episode.total for episode in episodes)
        has_said = any(episode.success is not None for episode in episodes)
        if has_said or episodes[0].by_success:
            success[name] = fmean(bool(episode.success) for episode in episodes)
    return {"returns": returns} | ({"success": success} if success else {})


class RandomPolicy:
    """Uniform actions: the floor that returns are compared with."""

    def __init__(self, actions: ActionAdapter, rng: np.random.Generator) -> None:
        self.actions, self.rng = actions, rng

    def initial_state(self, count: int) -> PolicyState:
        return {}

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        return torch.from_numpy(self.actions.random(len(first), self.rng)), state


class Arena:
    """Keeps environments of its own, so that playing never disturbs collection.

    A stateless task's episodes are played side by side. Any other task plays them one after another
    in one instance, since copies of it might all play the same ones.
    """

    def __init__(self, simulators: Simulators) -> None:
        self.simulators = simulators
        self._pool, self._continued = Instances(simulators), Instances(simulators)

    def play(
        self,
        make_player: Callable[[int], Player],
        tasks: Sequence[int],
        episodes: int | Sequence[int],
        rng: np.random.Generator,
        max_steps: int = MAX_EPISODE_STEPS,
        record: bool | int = False,
        continues: bool = False,
    ) -> list[list[Episode]]:
        """New episodes of each task: the same number, or one given for each.

        `record` keeps the frames and actions of all, or of this many of each task. With
        `continues`, a task goes on from the last such call in this phase, and else it starts anew.
        """
        counts = [episodes] * len(tasks) if isinstance(episodes, int) else episodes
        played = [
            [
                Episode(draw_seed(rng), is_recorded=record is True or n < record)
                for n in range(count)
            ]
            for count in counts
        ]
        most, simulators = MAX_ENVS_PER_TASK, self.simulators
        if simulators.are_solitary:
            most = max(1, simulators.collection.workers // len(simulators.tasks))
        waves: dict[int, list[tuple[Instance, Episode]]] = {}
        for task, of_task in zip(tasks, played, strict=True):
            stateless = simulators.views[task].own.stateless
            pool = self._continued if continues and not stateless else self._pool
            at_once = min(most, FEWER_ENVS.get(simulators.tasks[task].suite, most))
            for number, episode in enumerate(of_task):
                episode.by_success = simulators.tasks[task].by_success
                # A lone instance has its task's slot, so that tasks go to different workers.
                wave, slot = divmod(number, at_once) if stateless else (number, task)
                waves.setdefault(wave, []).append((pool.get(task, slot), episode))
        for running in waves.values():
            _play_together(self._pool, make_player(len(running)), running, max_steps)
        self._pool.close(key for key, x in self._pool.held.items() if not x.stateless)
        return played

    def end_phase(self) -> None:
        """Its journals would else grow with the whole run, and the time to resume with them."""
        self._continued.close()

    def close(self) -> None:
        self._pool.close()
        self._continued.close()

    def state_dict(self) -> list[dict[str, Any]]:
        return [instance.state_dict() for instance in self._continued.held.values()]

    def load_state_dict(self, journals: list[dict[str, Any]]) -> None:
        self._continued.close()
        self._continued.restore(journals)


@dataclass(frozen=True)
class Exam:
    """How an agent is scored. `Evaluation` explains the settings."""

    episodes: int = 30
    fresh_episodes: int = 100
    greedy: bool = True
    max_steps: int = MAX_EPISODE_STEPS

    def play(
        self,
        arena: Arena,
        tasks: Sequence[Task],
        make_player: Callable[[int, bool], Player],
        episodes: int | Sequence[int],
        rng: np.random.Generator,
        continues: bool = False,
    ) -> dict[str, list[Episode]]:
        """Each task's episodes, by its name."""
        played = arena.play(
            lambda count: make_player(count, self.greedy),
            range(len(tasks)),
            episodes,
            rng,
            self.max_steps,
            continues=continues,
        )
        return {task.name: of_task for task, of_task in zip(tasks, played, strict=True)}


def _play_together(
    instances: Instances, player: Player, running: list[tuple[Instance, Episode]], max_steps: int
) -> None:
    instances.reset([x for x, _ in running], [episode.seed for _, episode in running])
    frames = [instance.frame for instance, _ in running]
    for frame, (_, episode) in zip(frames, running, strict=True):
        if episode.is_recorded:
            episode.frames.append(frame)
            episode.actions.append(np.zeros(instances.simulators.spaces.actions.size, np.float32))
    for tick in range(max_steps):
        actions = player(frames, [tick == 0] * len(frames))
        frames, going = [], []
        steps = instances.step([instance for instance, _ in running], actions)
        for index, ((_, episode), step) in enumerate(zip(running, steps, strict=True)):
            episode.rewards.append(step.reward)
            episode.terminal, episode.success = step.terminal, step.success
            if episode.is_recorded:
                episode.frames.append(step.frame)
                episode.actions.append(step.action)
            if not step.done:
                frames.append(step.frame)
                going.append(index)
        if not going:
            return
        if len(going) < len(running):
            player.keep(going)
            running = [running[index] for index in going]


def episodes_as_batch(
    episodes: Sequence[Episode], observations: ObservationAdapter, reward_scale: float = 1.0
) -> Batch:
    """Recorded episodes end to end, as one sequence [T, 1]."""
    distinct, index = distinct_frames(frame for episode in episodes for frame in episode.frames)
    rows = [(episode, t) for episode in episodes for t in range(len(episode.frames))]
    columns = (
        torch.tensor(index),
        torch.from_numpy(np.stack([episode.actions[t] for episode, t in rows])),
        torch.tensor([reward_scale * episode.rewards[t] for episode, t in rows]),
        torch.tensor([t == 0 for _, t in rows]),
        torch.tensor([episode.terminal and t == len(episode.frames) - 1 for episode, t in rows]),
    )
    frame_index, action, reward, first, terminal = (column[:, None] for column in columns)
    return Batch(observations.unpack(distinct), frame_index, action, reward, first, terminal)
