"""One task's own spaces, and how they lie within those that a whole chain shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dreamer_lit.errors import InputError
from dreamer_lit.spaces.actions import ActionAdapter
from dreamer_lit.spaces.fields import Field
from dreamer_lit.spaces.observations import ObservationAdapter

# The paths of the fields that joining adds.
SPACE, LABEL, MASK = ("which space",), ("task label",), ("action mask",)
MASK_KEY = "action_mask"  # in an environment's `info` or observation


def label_place(observations: ObservationAdapter, path: tuple[str] = LABEL) -> int | None:
    """Which of a frame's symbols is its task's label, or its kind of space, if one is."""
    symbols = [x.path for x in observations.fields if x.kind == "symbols" for _ in x.classes]
    return symbols.index(path) if path in symbols else None


@dataclass(frozen=True)
class TaskSpaces:
    """What a task shows and takes. Holds primitives only.

    Attributes:
        gives_masks: Whether it masks actions; None if that is to be ignored.
        missions: A sample of its missions, if it has any.
        mask_in: Where the environment itself has its mask: `info`, `observation` or `method`.
        stateless: Whether an episode is known to follow from its seed and actions alone.
        as_declared: True for agents of formats 1 and 2, whose weights assume the outermost
            wrapper's observations and bounds, and masks that are in `info` with sorted keys.
    """

    name: str
    observations: ObservationAdapter
    actions: ActionAdapter
    gives_masks: bool | None = False
    missions: tuple[str, ...] = ()
    mask_in: str = "info"
    stateless: bool = False
    as_declared: bool = False

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "TaskSpaces":
        adapters: dict[str, Any] = {
            "observations": ObservationAdapter.from_dict(saved["observations"]),
            "actions": ActionAdapter.from_dict(saved["actions"]),
        }
        return cls(**saved | adapters)

    @property
    def form(self) -> tuple[Field, ...]:
        return tuple(field.essentials for field in self.observations.fields)


@dataclass(frozen=True)
class View:
    """Translates between one task and an agent.

    Attributes:
        own: The task's spaces.
        observations: The agent's, as are `actions`.
        space: Which of the chain's kinds of observation the task has.
        label: Its place among the tasks.
    """

    own: TaskSpaces
    observations: ObservationAdapter
    actions: ActionAdapter
    space: int = 0
    label: int = 0

    @cached_property
    def sources(self) -> list[Field | np.ndarray]:
        """For each of the agent's fields but a mask: the task's own, or what stands for it."""
        own = dict(zip(self.own.form, self.own.observations.fields, strict=True))
        fixed, side = {SPACE: self.space, LABEL: self.label}, self.observations.image_size
        sources: list[Field | np.ndarray] = []
        for field in self.observations.fields[: -1 if self.observations.has_mask else None]:
            if field.essentials in own:
                sources.append(own[field.essentials])
            elif field.layout == "words" and len(self.own.missions) > 1:
                sources.append(field)
            else:
                shape = (side, side, field.width) if field.kind == "image" else field.width
                sources.append(np.full(shape, fixed.get(field.path, 0)))  # type: ignore[arg-type]
        return sources

    @cached_property
    def fixed_parts(self) -> tuple[bytes, bytes]:
        """Two frames: what joining puts into all of this task's, and a 1 wherever it does."""
        side, values, places = self.observations.image_size, [], []
        for source in self.sources:
            if isinstance(source, Field):
                shape = (side, side, source.width) if source.kind == "image" else (source.width,)
                values.append(np.zeros(shape))
            else:
                values.append(source)
            places.append(np.full_like(values[-1], not isinstance(source, Field)))
        if self.observations.has_mask:
            values.append(allowed := self.allowed())
            masked = sum(self.actions.choices) if self.own.gives_masks else 0
            places.append(~allowed | (np.arange(len(allowed)) >= masked))
        return self.observations.join(values), self.observations.join(places)

    @cached_property
    def places(self) -> np.ndarray:
        """Where each entry of the task's own action vector lies in the agent's."""
        own, first = self.own.actions, sum(self.actions.choices)
        pairs = zip(self.actions.components, own.choices, strict=False)
        discrete = [place.start + choice for place, count in pairs for choice in range(count)]
        return np.array([*discrete, *range(first, first + own.continuous)])

    @property
    def is_labelled(self) -> bool:
        return label_place(self.observations) is not None

    def could_show(self, observation: Any) -> bool:
        try:
            self.own.observations.pack(observation, exact=True)
        except InputError:
            return False
        return True

    def allowed(self, mask: Any = None) -> np.ndarray:
        """[A] bool: what the task has, less what its mask forbids."""
        allowed = np.zeros(self.actions.size, bool)
        allowed[self.places] = self.own.actions.read_mask(mask if self.own.gives_masks else None)
        return allowed

    def pack(self, observation: Any, allowed: np.ndarray | None, exact: bool = False) -> bytes:
        """A frame. `allowed` is needed if the agent's frames have a mask."""
        side = self.observations.image_size
        values = [
            source.read(observation, side, exact) if isinstance(source, Field) else source
            for source in self.sources
        ]
        return self.observations.join(values if allowed is None else [*values, allowed])

    def within(self, action: np.ndarray, allowed: np.ndarray, seed: Any) -> np.ndarray:
        """The action, with what the task lacks at 0 and a random choice for each forbidden one."""
        action = action * allowed
        for place in self.actions.components[: len(self.own.actions.choices)]:
            if not action[place].any():
                if not len(options := np.flatnonzero(allowed[place])):
                    raise InputError("its action mask allows no action, but the episode goes on.")
                action[place.start + np.random.default_rng(seed).choice(options)] = 1
        return action

    def to_env(self, action: np.ndarray) -> Any:
        own = self.own.actions
        return own.to_env(action if own.size == len(action) else action[self.places])

    def from_env(self, action: Any) -> np.ndarray:
        vector = np.zeros(self.actions.size, np.float32)
        vector[self.places] = self.own.actions.from_env(action)
        return vector

    def describe(self) -> str:
        own = self.own.observations
        fields = tuple(source for source in self.sources if isinstance(source, Field))
        left_out = tuple(name for name in own.left_out if name not in [f.name for f in fields])
        own = replace(own, fields=fields, left_out=left_out)
        return own.describe() + "; an action mask" * bool(self.own.gives_masks)
