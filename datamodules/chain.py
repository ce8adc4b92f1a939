"""A chain of tasks: where a run stands in it, and the episodes that score an agent on it."""

from collections import UserList
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from dreamer_lit.datamodules.environments import Environment
from dreamer_lit.datamodules.episodes import Arena, Exam, Figures, figures_of
from dreamer_lit.datamodules.progress import Progress
from dreamer_lit.datamodules.simulators import Simulators
from dreamer_lit.datamodules.tasks import Task
from lightning.pytorch import LightningDataModule

from dreamer_lit.agents.policy import Player
from dreamer_lit.randomness import stream
from dreamer_lit.ranks import Ranks
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.spaces import ChainSpaces

Offer = TypeVar("Offer")


class Chain(LightningDataModule):
    """The part of the DataModule that needs no replay."""

    tasks: list[Task]
    phases: list[tuple[int, ...]]
    simulators: Simulators
    arena: Arena
    progress: Progress
    seed: int

    def make_environment(self, task: int, **extra: Any) -> Environment:
        """One in this process."""
        return self.simulators.here(task, **extra)

    @property
    def spaces(self) -> ChainSpaces:
        return self.simulators.spaces

    @property
    def ranks(self) -> Ranks:
        return self.simulators.ranks

    @property
    def routing(self) -> dict[str, str]:
        """How each task's observations reach the agent."""
        return {view.own.name: view.describe() for view in self.simulators.views}

    @property
    def current_tasks(self) -> tuple[int, ...]:
        return self.phases[min(self.progress.phase, len(self.phases) - 1)]

    @property
    def tasks_so_far(self) -> list[int]:
        """The tasks of every phase up to this one, in order of first appearance."""
        played = self.phases[: self.progress.phase + 1]
        return list(dict.fromkeys(task for phase in played for task in phase))

    @property
    def earlier_tasks(self) -> list[int]:
        return [task for task in self.tasks_so_far if task not in self.current_tasks]

    @property
    def phase_name(self) -> str:
        return self.tasks[self.current_tasks[0]].name if len(self.current_tasks) == 1 else "mixed"

    def _offered(self, name: str, kind: type[Offer]) -> Offer | None:
        """What a callback holds under this name. It stays that callback's own."""
        callbacks = self.trainer.callbacks if self.trainer else ()  # type: ignore[attr-defined]
        held = (getattr(callback, name, None) for callback in callbacks)
        return next((each for each in held if isinstance(each, kind)), None)

    @property
    def exam(self) -> Exam:
        """How `validate` and `test` play: as an `Evaluation` callback does, if there is one."""
        return self._offered("exam", Exam) or Exam()

    @property
    def run_folder(self) -> RunFolder | None:
        """A `RunRecorder`'s."""
        return self._offered("run_folder", RunFolder)

    def val_dataloader(self) -> Sequence[Callable[..., Any]]:
        return self._exam_on("validation", self.exam.episodes)

    def test_dataloader(self) -> Sequence[Callable[..., Any]]:
        """The episodes behind a run's fresh returns."""
        return self._exam_on("fresh", self.exam.fresh_episodes)

    def _exam_on(self, name: str, episodes: int) -> Sequence[Callable[..., Any]]:
        def play(make_player: Callable[[int, bool], Player]) -> Figures:
            with stream(self.seed, name) as rng:
                played = self.exam.play(self.arena, self.tasks, make_player, episodes, rng)
            return figures_of(played)

        return UserList([play])  # Lightning takes a plain list for several loaders
