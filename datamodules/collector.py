"""Steps several environments side by side, and writes their rows to the replay."""

import warnings
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from dreamer_lit.datamodules.environments import Environment
from dreamer_lit.datamodules.explorers import Chooser
from dreamer_lit.datamodules.replay.chunks import Origin
from dreamer_lit.datamodules.replay.store import Replay

from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.randomness import draw_seed


@dataclass
class Lane:
    """One environment, with the seed and actions that bring back its episode in flight."""

    task: int
    environment: Environment
    seed: int = 0
    actions: array = field(default_factory=lambda: array("f"))
    frame: bytes = b""
    total: float = 0.0


class Collector:
    def __init__(self, replay: Replay, make_environment: Callable[[int], Environment]) -> None:
        self.replay, self.make_environment = replay, make_environment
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
            self.lanes = [Lane(task, self.make_environment(task)) for task in tasks]
        for index, task in enumerate(tasks):
            self.replay.begin_stream(Origin(index, task, phase, prefill))
            self._reset(index, rng)
        self._lost, self.policy_state = [], None

    def collect(self, choose: Chooser, ticks: int, rng: np.random.Generator) -> None:
        """Step every environment `ticks` times."""
        while self._lost:
            self._reset(self._lost.pop(), rng)
        for _ in range(ticks):
            frames = [lane.frame for lane in self.lanes]
            actions = choose(frames, [not lane.actions for lane in self.lanes])
            for index, (lane, action) in enumerate(zip(self.lanes, actions, strict=True)):
                step = lane.environment.step(action)
                reward = step.reward * lane.environment.task.reward_scale
                self.replay.add(index, step.frame, action, reward, terminal=step.terminal)
                lane.frame, lane.total = step.frame, lane.total + step.reward
                lane.actions.frombytes(action.astype(np.float32).tobytes())
                if step.done:
                    self.finished_returns.append(lane.total)
                    self._reset(index, rng)

    def drain_returns(self) -> dict[str, Any]:
        """For a row of metrics: the episodes that have ended since the last call."""
        returns, self.finished_returns = self.finished_returns, []
        collected = {"episodes": len(returns), "return": np.mean(returns or [0.0]).item()}
        return {"collected": collected} if returns else {}

    def _reset(self, index: int, rng: np.random.Generator) -> None:
        lane = self.lanes[index]
        lane.seed, lane.actions, lane.total = draw_seed(rng), array("f"), 0.0
        lane.frame = lane.environment.reset(lane.seed)
        self.replay.add(index, lane.frame, first=True)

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
        for index, saved in enumerate(state):
            lane = Lane(saved["task"], self.make_environment(saved["task"]), saved["seed"])
            self.lanes.append(lane)
            if not _retrace(lane, saved["actions"].numpy(), saved["frame"].numpy().tobytes()):
                self._lost.append(index)
        if self._lost:
            name = self.lanes[self._lost[0]].environment.task.name
            warnings.warn(
                f"Task {name!r} is not restored by its seed and actions, so "
                f"{len(self._lost)} episodes in flight restart.",
                stacklevel=1,
            )


def _retrace(lane: Lane, actions: np.ndarray, expected: bytes) -> bool:
    lane.frame = lane.environment.reset(lane.seed)
    lane.actions.frombytes(actions.tobytes())
    for action in actions.reshape(-1, lane.environment.actions.size):
        step = lane.environment.step(action)
        lane.frame, lane.total = step.frame, lane.total + step.reward
        if step.done:
            return False
    return lane.frame == expected
