"""Where a run stands. Callbacks share results through this object, never through each other."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

_SAVED = (
    "round",
    "phase",
    "phase_round",
    "phase_steps",
    "env_steps",
    "updates",
    "seconds_by_part",
    "history",
)


@dataclass
class Progress:
    """Counters count from 0, and name the round under way.

    Attributes:
        phase_round: Rounds done in this phase.
        phase_steps: Environment steps in this phase, its prefill left out.
        history: The phase and returns of every finished round.
        returns: This round's mean return by task name, once evaluation has run.
        record: Extra entries for this round's row of metrics.jsonl.
        notices: Objects that one callback offers to later ones, for this round only.
        phase_ends: Set it to end the phase after this round.
        last_row: The metrics of the round that just finished.
        fresh_episodes: Each task's returns on new episodes, after training.
    """

    phases: int
    round: int = 0
    phase: int = 0
    phase_round: int = 0
    phase_steps: int = 0
    env_steps: int = 0
    updates: int = 0
    seconds_by_part: dict[str, float] = field(default_factory=dict)
    history: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    returns: dict[str, float] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    notices: dict[str, Any] = field(default_factory=dict)
    phase_ends: bool = False
    last_row: dict[str, Any] = field(default_factory=dict)
    fresh_episodes: dict[str, list[float]] = field(default_factory=dict)
    _started: float = field(default_factory=time.perf_counter)

    @property
    def finished(self) -> bool:
        return self.phase >= self.phases

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @contextmanager
    def timed(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        spent = time.perf_counter() - start
        self.seconds_by_part[part] = self.seconds_by_part.get(part, 0.0) + spent

    def advance(self, task: str) -> None:
        """Close the round: make its row, and move to the next round or phase."""
        self.last_row = {
            "round": self.round,
            "phase": self.phase,
            "task": task,
            "env_steps": self.env_steps,
            "updates": self.updates,
            "seconds": round(self.seconds, 2),
            "returns": self.returns,
            "phase_ended": self.phase_ends,
            **self.record,
        }
        self.history.append((self.phase, self.returns))
        self.round += 1
        self.phase_round += 1
        if self.phase_ends:
            self.phase, self.phase_round, self.phase_steps = self.phase + 1, 0, 0
        self.returns, self.record, self.notices, self.phase_ends = {}, {}, {}, False

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SAVED} | {"seconds": self.seconds}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in _SAVED:
            setattr(self, name, state[name])
        self._started = time.perf_counter() - state["seconds"]
