"""Where a run stands, and what its round has found so far."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any

from dreamer_lit.batch import Position
from dreamer_lit.runs.scores import scores_in


class Clock:
    """A run's seconds, in all and by part. Each part times itself."""

    def __init__(self, seconds: float = 0.0, by_part: Mapping[str, float] = {}) -> None:
        self._started, self.by_part = time.perf_counter() - seconds, dict(by_part)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @contextmanager
    def timed(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.by_part[part] = self.by_part.get(part, 0.0) + time.perf_counter() - start


class Progress:
    """Everyone may read this, and each piece has one writer.

    The DataModule moves the position, whose counters read as `progress.round` and so on, and
    evaluation reports the returns. A callback may add its own entry to `record`, or ask for the
    phase to end.

    Attributes:
        by_success: The names of the tasks that are scored by their success rate.
        record: Extra entries for this round's row of metrics.jsonl.
        notes: What one callback tells any other within a round, and is not logged.
    """

    __slots__ = (
        "_asked_to_end",
        "_history",
        "_latest",
        "_position",
        "_returns",
        "_success",
        "_updates_due",
        "by_success",
        "notes",
        "phases",
        "record",
    )

    def __init__(self, phases: int, by_success: Sequence[str] = ()) -> None:
        self.phases, self.by_success, self._position = phases, list(by_success), Position()
        self._latest: dict[str, Any] = {}
        self._history: list[tuple[int, dict[str, float]]] = []
        self._open_round()

    def _open_round(self) -> None:
        self.record: dict[str, Any] = {}
        self.notes: dict[str, Any] = {}
        self._returns: dict[str, float] = {}
        self._success: dict[str, float] = {}
        self._asked_to_end, self._updates_due = False, 0

    def __getattr__(self, counter: str) -> int:
        if counter not in Position._fields:
            raise AttributeError(f"Progress has no {counter!r}.")
        return getattr(self._position, counter)

    @property
    def position(self) -> Position:
        return self._position

    @property
    def history(self) -> tuple[tuple[int, dict[str, float]], ...]:
        """The phase and scores of every finished round."""
        return tuple(self._history)

    @property
    def returns(self) -> Mapping[str, float]:
        """This round's mean return by task, once evaluation has run. At the end, the fresh ones."""
        return MappingProxyType(self._returns)

    @property
    def success(self) -> Mapping[str, float]:
        """The same for the success rate, of the tasks that report one."""
        return MappingProxyType(self._success)

    @property
    def scores(self) -> dict[str, float]:
        """Whichever of the two each task's bar is of."""
        return scores_in(self.figures)

    @property
    def figures(self) -> dict[str, Any]:
        """As a row of metrics has them."""
        success = {"success": dict(self._success), "by_success": self.by_success}
        return {"returns": dict(self._returns)} | (success if self._success else {})

    @property
    def latest(self) -> dict[str, Any]:
        """The figures of the last finished round that was evaluated."""
        return self._latest or {"returns": {}}

    @property
    def finished(self) -> bool:
        return self.phase >= self.phases

    @property
    def is_cut_short(self) -> bool:
        """Whether this round still has updates to come. At its end, a trainer limit stopped it."""
        return self._updates_due > 0

    @property
    def phase_ends(self) -> bool:
        """Set it to end the phase after this round. A round that was cut short ends none."""
        return self._asked_to_end and not self.is_cut_short

    @phase_ends.setter
    def phase_ends(self, ends: bool) -> None:
        self._asked_to_end = bool(ends)

    def report_returns(
        self, returns: Mapping[str, float], success: Mapping[str, float] = {}
    ) -> None:
        """A task that has reported success before, and now does not, has failed every time."""
        known = self._latest.get("success", ()) if returns else ()
        self._returns, self._success = dict(returns), dict.fromkeys(known, 0.0) | dict(success)

    def start_round(self) -> None:
        self.report_returns({})  # an earlier `fit` may have left its fresh ones

    def count_batch(self, steps: int, is_prefill: bool, updates_due: int) -> None:
        now, self._updates_due = self._position, updates_due
        self._position = now._replace(
            env_steps=now.env_steps + steps,
            phase_steps=now.phase_steps + steps * (not is_prefill),
            updates=now.updates + 1,
        )

    def advance(self) -> None:
        """Move to the next round, and to the next phase if this one ends."""
        self._history.append((self.phase, self.scores))
        self._latest = self.figures if self._returns else self._latest
        onward = self._position._replace(round=self.round + 1, phase_round=self.phase_round + 1)
        if self.phase_ends:
            onward = onward._replace(phase=self.phase + 1, phase_round=0, phase_steps=0)
        self._position = onward
        self._open_round()

    def state_dict(self) -> dict[str, Any]:
        return self._position._asdict() | {"history": list(self._history), "latest": self._latest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._position = Position(*(state[name] for name in Position._fields))
        self._history, self._latest = list(state["history"]), state["latest"]
