"""The frozen generators, of which each answers for a few tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby
from typing import Any

from dreamer_lit.callbacks.methods.generated.generator import Generator, Outline

from dreamer_lit.batch import Batch
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.spaces.views import View


@dataclass
class Copies:
    """Called as one `Generator` is. Only the last is ever replaced, and only until it is full."""

    generators: list[Generator] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.generators)

    @property
    def outlines(self) -> dict[int, Outline]:
        return {task: x for each in self.generators for task, x in each.outlines.items()}

    @property
    def drifts(self) -> bool:
        return self.generators[0].drifts

    def to_copy_again(self, played: Sequence[int], most: int) -> list[int]:
        """The last generator's tasks, if the next has room for them beside the ones just played."""
        last = list(self.generators[-1].outlines) if self else []
        return last if len({*last, *played}) <= most else []

    def add(self, new: Generator) -> None:
        for each in self.generators:
            each.outlines = {k: x for k, x in each.outlines.items() if k not in new.outlines}
        self.generators = [each for each in self.generators if each.outlines] + [new]

    def __call__(
        self,
        views: Sequence[View],
        tasks: list[int],
        rows: int,
        explores: Sequence[bool] = (),
        greedy: bool = False,
        midway: Sequence[bool] = (),
    ) -> Batch:
        owners = {task: each for each in self.generators for task in each.outlines}
        batches, start = [], 0
        for owner, own in groupby(tasks, owners.__getitem__):
            lanes = slice(start, start := start + len(list(own)))
            batches.append(owner(views, tasks[lanes], rows, explores[lanes], greedy, midway[lanes]))
        return reduce(Batch.join, batches)

    def state_dict(self) -> list[dict[str, Any]]:
        return [
            {"generator": x.tensors(), "outlines": {k: tuple(v) for k, v in x.outlines.items()}}
            for x in self.generators
        ]

    @classmethod
    def from_state(cls, agent: Dreamer, saved: list[dict[str, Any]]) -> "Copies":
        return cls([_rebuilt(agent, each["generator"], each["outlines"]) for each in saved])


def _rebuilt(agent: Dreamer, stored: dict[str, Any], outlines: dict[int, tuple]) -> Generator:
    generator = Generator(agent, {task: Outline(*outline) for task, outline in outlines.items()})
    # Every weight must be there. A buffer that follows from the spaces need not be.
    weights = generator.state_dict()
    generator.load_state_dict({name: x for name, x in stored.items() if name in weights})
    for name in stored.keys() - weights.keys():
        generator.tensors()[name].copy_(stored[name])
    return generator
