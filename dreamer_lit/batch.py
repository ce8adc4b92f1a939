"""What the DataModule hands to an agent."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

Frames = dict[str, Tensor]
"""Up to three entries: `image` [N, S, S, C] uint8, `symbols` [N, K] integer, `vector` [N, D]."""

Stage = Literal["both", "world", "behaviour"]
_ROWS = ("frame_index", "action", "reward", "first", "terminal")


class Position(NamedTuple):
    """Where a run stands. Counters count from 0, and name the round under way."""

    round: int = 0
    phase: int = 0
    phase_round: int = 0  # rounds done in this phase
    phase_steps: int = 0  # environment steps in this phase, its prefill left out
    env_steps: int = 0
    updates: int = 0


class Transitions(NamedTuple):
    """N steps, flat: between raw states for TD-MPC, and between dreamed ones for Dreamer."""

    state: Tensor  # [N, S]
    action: Tensor  # [N, A]
    reward: Tensor
    following: Tensor  # [N, S]
    terminal: Tensor
    weight: Tensor  # sums to 1, and is 0 where the pair spans a reset


class Batch(NamedTuple):
    """B sequences of T rows, time first.

    A row holds an observation, the action that led to it, and the reward paid on arrival.
    """

    frames: Frames  # the N distinct observations
    frame_index: Tensor  # [T, B], into the frames
    action: Tensor  # [T, B, A], zero on an episode's first row
    reward: Tensor  # [T, B]
    first: Tensor  # [T, B] bool
    terminal: Tensor  # [T, B] bool; a truncated episode's last row is not terminal
    stage: Stage = "both"  # which part of the agent should learn from it
    burn_in: "Batch | None" = None  # the rows just before these, which only set the memory
    weight: Tensor | None = None  # [T, B]: undoes a skew in how the sequences were drawn
    largest_reward: float = 0.0  # in size; on the host, so that reading it waits for no GPU
    extras: dict[str, Tensor] | None = None  # [T, B, ...]: a source's own columns; NaN elsewhere
    task: Tensor | None = None  # [T, B], if rewards are levelled; -1 in a source's rows

    def _columns(self) -> tuple[str, ...]:
        return (*_ROWS, *(name for name in ("weight", "task") if getattr(self, name) is not None))

    def _with_rows(self, change: Callable[[Tensor], Tensor], **others: Any) -> "Batch":
        """The same change to every column."""
        extras = self.extras and {name: change(x) for name, x in self.extras.items()}
        rows: Any = {name: change(getattr(self, name)) for name in self._columns()}
        return self._replace(extras=extras, **rows | others)

    def transitions(self, states: Tensor) -> Transitions:
        """Each two adjacent rows as a step, given a state [T, B, ...] for each row."""
        taken = ~self.first[1:] * (1.0 if self.weight is None else self.weight[1:])
        steps = (states[:-1], self.action[1:], self.reward[1:], states[1:], self.terminal[1:])
        weight = taken / taken.sum().clamp(min=1e-6)
        return Transitions(*(part.flatten(0, 1) for part in (*steps, weight)))

    def observations(self) -> Frames:
        """One observation a row: [T, B, ...]."""
        return {key: value[self.frame_index] for key, value in self.frames.items()}

    def dense(self) -> "Batch":
        """The same batch with one frame a row, so that shapes never vary."""
        rows = self.frame_index.flatten()
        index = torch.arange(len(rows), device=rows.device).view_as(self.frame_index)
        frames = {key: value[rows] for key, value in self.frames.items()}
        burn_in = self.burn_in and self.burn_in.dense()
        return self._replace(frames=frames, frame_index=index, burn_in=burn_in)

    def sequence(self, index: int) -> "Batch":
        """One of the sequences, with its own frames alone."""
        burn_in = self.burn_in and self.burn_in.sequence(index)
        return self._with_rows(lambda x: x[:, index : index + 1], burn_in=burn_in).dense()

    def head(self, count: int) -> "Batch":
        """The first rows of every sequence, with their own frames alone."""
        return self._with_rows(lambda x: x[:count]).dense()

    def join(self, other: "Batch") -> "Batch":
        """These sequences, then the other's. If it has no burn-in, its memory starts afresh."""
        count = len(next(iter(self.frames.values())))
        frames = {key: torch.cat([ours, other.frames[key]]) for key, ours in self.frames.items()}
        theirs = other._replace(frame_index=other.frame_index + count)
        if theirs.weight is None:
            theirs = theirs._replace(weight=torch.ones_like(other.reward))
        if theirs.task is None:
            theirs = theirs._replace(task=torch.full_like(other.frame_index, -1))
        rows: Any = {
            x: torch.cat([getattr(self, x), getattr(theirs, x)], 1) for x in self._columns()
        }
        extras = {
            name: torch.cat([part._extra(name, like) for part in (self, other)], 1)
            for name, like in ((self.extras or {}) | (other.extras or {})).items()
        }
        burn_in = self.burn_in and self.burn_in.join(other.burn_in or other._lead_in(self.burn_in))
        return self._replace(frames=frames, burn_in=burn_in, extras=extras or None, **rows)

    def _extra(self, name: str, like: Tensor) -> Tensor:
        absent = like.new_full((*self.first.shape, *like.shape[2:]), torch.nan)
        return (self.extras or {}).get(name, absent)

    def _lead_in(self, like: "Batch") -> "Batch":
        repeated = self._with_rows(lambda x: x[[0] * len(like.first)])
        return repeated._replace(first=torch.ones_like(repeated.first))

    def to(self, device: torch.device) -> "Batch":
        """Stage the batch on a device, through pinned memory so that the host does not wait."""
        if device == self.reward.device:
            return self

        def move(tensor: Tensor) -> Tensor:
            if device.type == "cuda":
                return tensor.pin_memory().to(device, non_blocking=True)
            return tensor.to(device)

        frames = {key: move(value) for key, value in self.frames.items()}
        moved = self._with_rows(move, frames=frames, burn_in=None)
        return moved._replace(burn_in=self.burn_in and self.burn_in.to(device))
