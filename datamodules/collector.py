"""Steps several environments side by side, and writes their rows to the replay."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dreamer_lit.datamodules.explorers import Chooser
from dreamer_lit.datamodules.instances import Instance, Instances
from dreamer_lit.datamodules.replay.chunks import Origin
from dreamer_lit.datamodules.replay.store import Replay
from dreamer_lit.datamodules.simulators import Simulators

from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.randomness import draw_seed


class Collector:
    """Attributes:
    lanes: The instances being stepped. In a mixed phase, others wait for their task's next turn.
    """

    def __init__(self, replay: Replay, simulators: Simulators) -> None:
        self.replay, self.simulators = replay, simulators
        self.instances = Instances(simulators)
        self.lanes: list[Instance] = []
        self.finished_returns: list[float] = []
        self.policy_state: PolicyState | None = None  # of the episodes in flight, between rounds
        self._lost: list[Instance] = []

    def begin(
        self, tasks: Sequence[int], phase: int, prefill: bool, rng: np.random.Generator
    ) -> None:
        """Start new streams of rows, one for each entry of `tasks`, at the start of an episode."""
        wanted = {(task, slot) for slot, task in enumerate(tasks)}
        held = self.instances.held
        self.instances.close(key for key in held.keys() - wanted if held[key].stateless)
        self.lanes = [self.instances.get(task, slot) for slot, task in enumerate(tasks)]
        self._reset(self.lanes, rng)
        for lane in self.lanes:
            self.replay.begin_stream(Origin(lane.slot, lane.task, phase, prefill))
            self.replay.add(lane.slot, lane.frame, first=True)
        self._lost, self.policy_state = [], None

    def collect(
        self, choose: Chooser, ticks: int, rng: np.random.Generator, limit: int | None = None
    ) -> int:
        """Step every environment `ticks` times, up to `limit` steps in all. Returns the steps."""
        while self._lost:
            self._reset([lane := self._lost.pop()], rng)
            self.replay.add(lane.slot, lane.frame, first=True)
        count = len(self.lanes)
        total = ticks * count if limit is None else min(limit, ticks * count)
        for done in range(0, total, count):
            firsts = [not lane.lengths[-1] for lane in self.lanes]
            actions = choose([lane.frame for lane in self.lanes], firsts)
            lanes = self.lanes[: total - done]
            steps = self.instances.step(lanes, actions[: len(lanes)])
            self.simulators.run_steps += len(lanes)
            ended = [lane for lane, step in zip(lanes, steps, strict=True) if step.done]
            self.finished_returns += [lane.total for lane in ended]
            self._reset(ended, rng)
            for lane, step in zip(lanes, steps, strict=True):
                reward = step.reward * lane.environment.task.reward_scale
                self.replay.add(lane.slot, step.frame, step.action, reward, terminal=step.terminal)
                if step.done:
                    self.replay.add(lane.slot, lane.frame, first=True)
        return total

    def drain_returns(self) -> dict[str, Any]:
        """For a row of metrics: the episodes that have ended since the last call."""
        returns, self.finished_returns = self.finished_returns, []
        collected = {"episodes": len(returns), "return": np.mean(returns or [0.0]).item()}
        return {"collected": collected} if returns else {}

    def _reset(self, lanes: list[Instance], rng: np.random.Generator) -> None:
        self.instances.reset(lanes, [draw_seed(rng) for _ in lanes])

    def close(self) -> None:
        self.instances.close()
        self.lanes, self.policy_state = [], None

    def state_dict(self) -> dict[str, Any]:
        return {
            "tasks": [lane.task for lane in self.lanes],
            "journals": [instance.state_dict() for instance in self.instances.held.values()],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """An episode in flight that ends up elsewhere will restart."""
        self.close()
        strayed = self.instances.restore(state["journals"])
        self.lanes = [self.instances.get(task, slot) for slot, task in enumerate(state["tasks"])]
        self._lost = [lane for lane in self.lanes if lane in strayed]
