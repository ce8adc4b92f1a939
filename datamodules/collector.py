"""Steps several environments side by side, and writes their rows to the replay."""

import warnings
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from dreamer_lit.datamodules.environments import Step
from dreamer_lit.datamodules.explorers import Chooser
from dreamer_lit.datamodules.replay.chunks import Origin
from dreamer_lit.datamodules.replay.store import Replay
from dreamer_lit.datamodules.simulators import Simulator, Simulators

from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.randomness import draw_seed


@dataclass
class Lane:
    """One environment, with the seed and actions that bring back its episode in flight."""

    task: int
    environment: Simulator
    seed: int = 0
    actions: array = field(default_factory=lambda: array("f"))
    frame: bytes = b""
    total: float = 0.0


class Collector:
    def __init__(self, replay: Replay, simulators: Simulators) -> None:
        self.replay, self.simulators = replay, simulators
        self.lanes: list[Lane] = []
        self.finished_returns: list[float] = []
        self.policy_state: PolicyState | None = None  # of the episodes in flight, between rounds
        self._lost: list[int] = []

    def begin(
        self, tasks: Sequence[int], phase: int, prefill: bool, rng: np.random.Generator
    ) -> None:
        """Start new streams of rows, one for each entry of `tasks`, at the start of an episode."""
        if [lane.task for lane in self.lanes] != list(tasks):
            self.close()
            self._open(tasks)
        self._reset(self.lanes, rng)
        for index, lane in enumerate(self.lanes):
            self.replay.begin_stream(Origin(index, lane.task, phase, prefill))
            self.replay.add(index, lane.frame, first=True)
        self._lost, self.policy_state = [], None

    def collect(self, choose: Chooser, ticks: int, rng: np.random.Generator) -> None:
        """Step every environment `ticks` times."""
        while self._lost:
            self._reset([lane := self.lanes[index := self._lost.pop()]], rng)
            self.replay.add(index, lane.frame, first=True)
        lanes = self.lanes
        for _ in range(ticks):
            actions = choose([lane.frame for lane in lanes], [not lane.actions for lane in lanes])
            steps = self._step(lanes, actions)
            ended = [lane for lane, step in zip(lanes, steps, strict=True) if step.done]
            self.finished_returns += [lane.total for lane in ended]
            self._reset(ended, rng)
            for index, (lane, step) in enumerate(zip(lanes, steps, strict=True)):
                reward = step.reward * lane.environment.task.reward_scale
                self.replay.add(index, step.frame, step.action, reward, terminal=step.terminal)
                if step.done:
                    self.replay.add(index, lane.frame, first=True)

    def drain_returns(self) -> dict[str, Any]:
        """For a row of metrics: the episodes that have ended since the last call."""
        returns, self.finished_returns = self.finished_returns, []
        collected = {"episodes": len(returns), "return": np.mean(returns or [0.0]).item()}
        return {"collected": collected} if returns else {}

    def _open(self, tasks: Sequence[int]) -> None:
        for slot, task in enumerate(tasks):  # one by one, so that a failure can close the others
            self.lanes.append(Lane(task, self.simulators.open(task, slot)))

    def _reset(self, lanes: list[Lane], rng: np.random.Generator) -> None:
        self._start(lanes, [draw_seed(rng) for _ in lanes])

    def _start(self, lanes: list[Lane], seeds: list[int]) -> None:
        frames = self.simulators.each("reset", [lane.environment for lane in lanes], seeds)
        for lane, seed, frame in zip(lanes, seeds, frames, strict=True):
            lane.seed, lane.actions, lane.frame, lane.total = seed, array("f"), frame, 0.0

    def _step(self, lanes: list[Lane], actions: Any) -> list[Step]:
        steps = self.simulators.each("step", [lane.environment for lane in lanes], actions)
        for lane, step in zip(lanes, steps, strict=True):
            lane.frame, lane.total = step.frame, lane.total + step.reward
            lane.actions.frombytes(step.action.astype(np.float32, copy=False).tobytes())
        return steps

    def close(self) -> None:
        for lane in self.lanes:
            lane.environment.close()
        self.lanes, self.policy_state = [], None

    def state_dict(self) -> list[dict[str, Any]]:
        return [
            {
                "task": lane.task,
                "seed": lane.seed,
                "actions": torch.from_numpy(np.array(lane.actions, np.float32)),
                "frame": torch.from_numpy(np.frombuffer(lane.frame, np.uint8).copy()),
            }
            for lane in self.lanes
        ]

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        """Play each episode in flight again. One that ends up elsewhere will restart."""
        self.close()
        self._open([saved["task"] for saved in state])
        self._start(self.lanes, [saved["seed"] for saved in state])
        size = self.simulators.spaces.actions.size
        taken, ended = [saved["actions"].numpy().reshape(-1, size) for saved in state], set()
        for t in range(max(map(len, taken), default=0)):
            going = [i for i, actions in enumerate(taken) if t < len(actions) and i not in ended]
            steps = self._step([self.lanes[i] for i in going], [taken[i][t] for i in going])
            ended |= {index for index, step in zip(going, steps, strict=True) if step.done}
        self._lost = [
            index
            for index, (lane, saved) in enumerate(zip(self.lanes, state, strict=True))
            if index in ended or lane.frame != saved["frame"].numpy().tobytes()
        ]
        if self._lost:
            name = self.lanes[self._lost[0]].environment.task.name
            warnings.warn(
                f"Task {name!r} is not restored by its seed and actions, so "
                f"{len(self._lost)} episodes in flight restart.",
                stacklevel=1,
            )
