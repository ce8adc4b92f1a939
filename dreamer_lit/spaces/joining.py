"""The spaces that one agent has for a whole chain."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

from gymnasium import spaces

from dreamer_lit.errors import InputError
from dreamer_lit.spaces.actions import ActionAdapter
from dreamer_lit.spaces.fields import Field, mission_field, route, words_of
from dreamer_lit.spaces.observations import ObservationAdapter
from dreamer_lit.spaces.views import LABEL, MASK, SPACE, TaskSpaces, View


@dataclass(frozen=True)
class ChainSpaces:
    """Unlike observations lie side by side, and actions overlap, with a mask if they need one.

    Attributes:
        tasks: Empty for an agent that was built from the two adapters alone, as in format 1.
    """

    observations: ObservationAdapter
    actions: ActionAdapter
    tasks: tuple[TaskSpaces, ...] = ()

    @classmethod
    def join(cls, tasks: Sequence[TaskSpaces], labelled: bool = False) -> "ChainSpaces":
        actions = _join_actions([task.actions for task in tasks])
        by_form: dict[Field, Field] = {}
        for field in (field for task in tasks for field in task.observations.fields):
            by_form.setdefault(field.essentials, field)
        fields = list(by_form.values())
        # A mission that never varies would be a task label.
        if missions := [each for task in tasks if len(task.missions) > 1 for each in task.missions]:
            fields.append(mission_field(missions))
        if (forms := len({task.form for task in tasks})) > 1:
            fields.append(route(SPACE, spaces.Discrete(forms)))
        if labelled:
            fields.append(route(LABEL, spaces.Discrete(len(tasks))))
        if any(task.gives_masks or task.actions.size < actions.size for task in tasks):
            fields.append(replace(route(MASK, spaces.MultiBinary(actions.size)), layout="mask"))
        return cls(replace(tasks[0].observations, fields=tuple(fields)), actions, tuple(tasks))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "ChainSpaces":
        return cls(
            ObservationAdapter.from_dict(saved["observations"]),
            ActionAdapter.from_dict(saved["actions"]),
            tuple(map(TaskSpaces.from_dict, saved.get("tasks", ()))),
        )

    @property
    def is_labelled(self) -> bool:
        return self.views[0].is_labelled

    @property
    def as_declared(self) -> bool:
        """See `TaskSpaces`."""
        return not self.tasks or self.tasks[0].as_declared

    @cached_property
    def views(self) -> list[View]:
        bare = TaskSpaces("", self.observations, self.actions, None)
        tasks = self.tasks or (bare,)
        forms = list(dict.fromkeys(task.form for task in tasks))
        return [
            View(task, self.observations, self.actions, forms.index(task.form), label)
            for label, task in enumerate(tasks)
        ]

    def admit(self, task: TaskSpaces) -> View:
        """A task's view, whether or not the agent was built for it; an error if it cannot fit."""
        if not self.tasks:
            task = replace(task, gives_masks=None, missions=())
        known = next((view for view in self.views if view.own.name == task.name), None)
        alike = next((view for view in self.views if view.own.form == task.form), None)
        if alike is None:
            cause = f"the agent has no input for its observations ({task.observations.describe()})"
        elif self.is_labelled and known is None:
            cause = "the agent reads a task label, and has none for it"
        elif not (cause := self._action_misfit(task) or self._mission_misfit(task)):
            return replace(alike, own=task, label=(known or alike).label)
        raise InputError(f"Task {task.name!r} does not fit the stored agent: {cause}.")

    def extended(self, tasks: Sequence[TaskSpaces]) -> "ChainSpaces":
        """The same spaces, with any of these tasks that are new to them."""
        names = [task.name for task in self.tasks]
        new = [self.admit(task).own for task in tasks if task.name not in names]
        return replace(self, tasks=(*self.tasks, *new)) if self.tasks else self

    def _action_misfit(self, task: TaskSpaces) -> str:
        own, ours = task.actions, self.actions
        pairs = zip_longest(own.choices, ours.choices, fillvalue=0)
        exceeds = own.continuous > ours.continuous or any(wanted > held for wanted, held in pairs)
        if exceeds or (own != ours and not self.tasks):
            return f"its actions are {own.describe()}, and the agent's {ours.describe()}"
        if (task.gives_masks or own.size < ours.size) and not self.observations.has_mask:
            return "it allows only some of the agent's actions, and the agent reads no mask"
        return ""

    def _mission_misfit(self, task: TaskSpaces) -> str:
        field = next((x for x in self.observations.fields if x.layout == "words"), None)
        if len(task.missions) < 2:
            return ""
        if field is None:
            return "its mission varies, and the agent reads none; ImgObsWrapper would hide it"
        for words in map(words_of, task.missions):
            if len(words) > field.width or not set(words) <= set(field.words):
                return f"the agent cannot read its mission {' '.join(words)!r}"
        return ""


def _join_actions(adapters: Sequence[ActionAdapter]) -> ActionAdapter:
    if len(set(adapters)) == 1:
        return adapters[0]
    choices = [max(each) for each in zip_longest(*(x.choices for x in adapters), fillvalue=0)]
    parts: list[spaces.Space] = []
    if choices:
        parts.append(spaces.MultiDiscrete(choices) if choices[1:] else spaces.Discrete(choices[0]))
    if continuous := max(adapter.continuous for adapter in adapters):
        parts.append(spaces.Box(-1, 1, (continuous,)))
    return ActionAdapter.from_space(spaces.Tuple(parts) if parts[1:] else parts[0])
