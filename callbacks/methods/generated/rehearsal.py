"""Generated rehearsal: old tasks are kept by episodes that a frozen agent makes up."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from dreamer_lit.callbacks.base import Consolidation, data_of
from dreamer_lit.callbacks.methods.generated.copies import Copies
from dreamer_lit.callbacks.methods.generated.fidelity import fidelity
from dreamer_lit.callbacks.methods.generated.generator import Generator, Outline, States, advice_in
from dreamer_lit.callbacks.methods.generated.teaching import Teaching
from dreamer_lit.datamodules import ReplayDataModule, Rows
from dreamer_lit.datamodules.replay.chunks import Chunk
from dreamer_lit.datamodules.replay.sequences import (
    Window,
    draw_windows,
    long_enough,
    stack_windows,
)
from lightning.pytorch import LightningModule, Trainer
from torch import nn

from dreamer_lit.batch import Batch
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import InputError, require_non_negative, require_positive
from dreamer_lit.randomness import stream

LONGEST_EPISODE = 1001  # rows; a longer one is cut
ROUNDS_OF_A_LOAN = 2
MOST_SHARES = 8  # of the rows; no task gets less than one
EPISODES, OPENINGS = "generated episodes", "generated openings"  # its two sources
FIT_WINDOW, WINDOWS_AT_ONCE = 64, 16
STARTS_SHARE = 8  # one in this many of the prior's rows opens an episode
MIDWAY_SHARE = 2  # and for stretches, one in this many opens a sequence midway
STRETCH, STRETCHES_TO_A_START = 32, 4  # rows; one stretch in so many opens an episode


class GeneratedRehearsal(Consolidation[Dreamer]):
    """Every other round, lends the replay new episodes of every task whose phase has ended.

    On those rows the actor imitates the frozen one. At each boundary, a copy of the agent takes
    over the latest few tasks.

    Args:
        rows: Generated rows at a time. Beyond eight tasks, each gets an eighth of this.
        prior_updates: Updates that fit the generator's prior at a boundary, and settle the actor.
        cloning_rate: The actor's step size in that imitation. With 0, it learns from generated rows
            as from real ones, in dreams, and may exploit the generator's errors.
        episodes: Episodes of each task behind the fidelity gauge; 0 turns it off.
        tasks_per_copy: A copy that answers for this many is kept for good. A task inherits the
            errors of every copy that it passes through, so fewer cost space and keep more.
    """

    part = "generation"
    needs = Dreamer

    def __init__(
        self,
        rows: int = 16_384,
        prior_updates: int = 600,
        cloning_rate: float = 3e-4,
        episodes: int = 32,
        tasks_per_copy: int = 4,
    ) -> None:
        require_positive(rows=rows, prior_updates=prior_updates, tasks_per_copy=tasks_per_copy)
        require_non_negative(cloning_rate=cloning_rate, episodes=episodes)
        self.rows, self.prior_updates, self.episodes = rows, prior_updates, episodes
        self.cloning_rate, self.tasks_per_copy = cloning_rate, tasks_per_copy
        self.generator = Copies()
        self._saved: dict[str, Any] = {}
        self._lent_in: int | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Dreamer)
        if type(pl_module.world_model.decoder).forward is nn.Module.forward:
            raise InputError("GeneratedRehearsal needs a decoder with a `forward`.")
        self.restore(pl_module)
        self._lent_in = None
        self.teaching = Teaching(pl_module, self.cloning_rate)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.lend(data := data_of(trainer))
        if self.generator and self.cloning_rate:
            is_new = self.generator.outlines.keys().isdisjoint(data.current_tasks)
            self.teaching.start_round(is_new and data.progress.phase_round == 0)

    def lend(self, data: ReplayDataModule) -> None:
        """This round's rows follow from the seed and the generator, so they are never stored."""
        due = data.progress.round - data.progress.phase_round % ROUNDS_OF_A_LOAN
        if self.generator and due != self._lent_in:
            tasks = list(self.generator.outlines)
            with data.clock.timed(self.part), stream(data.seed, "generated rows", due):
                self._generate(data, tasks, max(self.rows, self.rows * len(tasks) // MOST_SHARES))
            self._lent_in = due

    def _generate(self, data: ReplayDataModule, tasks: list[int], rows: int) -> None:
        """Half of each task's sequences explore, and stand in for its prefill."""
        generator, outlines = self.generator, self.generator.outlines
        longest = max(outlines[task].longest for task in tasks)
        length = max(longest, 8 * data.batches.sequence_length)
        if stretches := _in_stretches(generator, data):
            length = max(STRETCH, 2 * data.batches.sequence_length)
        pairs = max(1, round(rows / (2 * length * len(tasks))))
        lanes = [task for task in tasks for _ in range(2 * pairs)]
        explores = [False, True] * (len(lanes) // 2)
        midway = [stretches and n // 2 % STRETCHES_TO_A_START > 0 for n in range(2 * pairs)]
        batch = generator(
            data.simulators.views, lanes, length, explores, midway=midway * len(tasks)
        )
        if self.cloning_rate:  # a task that is back is free to improve
            advice_in(batch)[0][:, [lane in data.current_tasks for lane in lanes]] = torch.nan
        else:
            batch = batch._replace(extras=None)
        data.add_source(EPISODES, Rows(batch, lanes, explores))

    def _generate_openings(self, data: ReplayDataModule, task: int) -> None:
        """Single rows, since long sequences would give few."""
        midway = [False] * max(1, self.rows // 32)
        if _in_stretches(self.generator, data):
            midway += [True] * (8 * len(midway))
        lanes = [task] * len(midway)
        batch = self.generator(data.simulators.views, lanes, 1, midway=midway)
        data.add_source(OPENINGS, Rows(batch, lanes, [False] * len(lanes)))

    def on_phase_end(self, agent: Dreamer, data: ReplayDataModule) -> None:
        with (
            data.clock.timed(self.part),
            stream(data.seed, "generator", data.progress.round) as rng,
        ):
            earlier, played = self.generator.outlines, _outlines(data)
            again = self.generator.to_copy_again(list(played), self.tasks_per_copy)
            outlines = {task: earlier[task] for task in again}
            outlines |= {task: x.widened(earlier.get(task, x)) for task, x in played.items()}
            new, states = Generator(agent, outlines), {}
            # The other tasks keep their copies. The rows on loan are enough to settle the actor.
            kept = {
                task: self._states(new, data, task, self.rows // MOST_SHARES, rng)
                for task in sorted(earlier.keys() - outlines.keys())
            }
            for task in outlines:
                data.remove_sources(EPISODES, OPENINGS)
                if task in earlier:
                    self._generate(data, [task], self.rows // 2)
                    self._generate_openings(data, task)
                states[task] = self._states(new, data, task, self.rows, rng)
                if task in data.current_tasks:
                    new.note_doubt(task, states[task])
            new.fit_prior(states, self.prior_updates)
            if earlier and self.cloning_rate and "actor" not in agent.frozen:
                self.teaching.settle(kept | states, self.prior_updates)
                new.actor.load_state_dict(agent.actor.state_dict())
            self.generator.add(new)
            self._lent_in = None
            data.remove_sources(EPISODES, OPENINGS)
            if self.episodes:
                found = fidelity(self.generator, agent, data, self.episodes, rng)
                data.progress.record["fidelity"] = found

    def _states(
        self,
        generator: Generator,
        data: ReplayDataModule,
        task: int,
        rows: int,
        rng: np.random.Generator,
    ) -> States:
        """A task's rows as the new generator sees them, drawn with no regard to reward."""
        replay, catalogue = data.replay, data.replay.catalogue()
        catalogue = catalogue[catalogue["task"] == task]
        length = min(FIT_WINDOW, int(catalogue["rows"].max()))
        count = max(1, rows // length)
        windows = draw_windows(replay, long_enough(catalogue, length), count, length, rng)
        chunks = [replay.chunks[serial] for serial in catalogue["serial"].tolist()]
        starts = [_row(x, row) for x in chunks for row in np.flatnonzero(x.rows["first"]).tolist()]
        chosen = rng.choice(len(starts), rows // STARTS_SHARE if starts else 0)

        def batches(some: list[Window], size: int) -> Iterator[Batch]:
            for part in (some[at : at + size] for at in range(0, len(some), size)):
                yield stack_windows(replay, part)

        single_rows = WINDOWS_AT_ONCE * FIT_WINDOW
        parts = [
            *map(generator.states, batches(windows, WINDOWS_AT_ONCE)),
            *map(generator.states, batches([starts[index] for index in chosen], single_rows)),
        ]
        if _in_stretches(generator, data):
            if catalogue["generated"].all():  # its own openings have had no time to drift
                anywhere = [_row(chunk, 0) for chunk in chunks if not chunk.rows["first"][0]]
            else:
                anywhere = draw_windows(replay, catalogue, rows // MIDWAY_SHARE, 1, rng)
            parts += [generator.states(x, midway=True) for x in batches(anywhere, single_rows)]
        return States(*map(torch.cat, zip(*parts, strict=True)))

    def state_dict(self) -> dict[str, Any]:
        return {"copies": self.generator.state_dict()} if self.generator else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict

    def restore(self, agent: Dreamer) -> None:
        """Rebuild the generators that `load_state_dict` was given."""
        if self._saved:
            with stream(0, self.part):
                self.generator = Copies.from_state(agent, self._saved["copies"])
            self._saved = {}


def _row(chunk: Chunk, row: int) -> Window:
    return Window(chunk.rows[row : row + 1], chunk.frames[row : row + 1], chunk, row)


def _in_stretches(generator: Generator | Copies, data: ReplayDataModule) -> bool:
    """Short sequences drift less. A model trained with a burn-in cannot open one with no memory."""
    return generator.drifts and not data.batches.burn_in


def _outlines(data: ReplayDataModule) -> dict[int, Outline]:
    """Of the tasks that have real rows now."""
    outlines, catalogue = {}, data.replay.catalogue(generated=False)
    catalogue = catalogue[catalogue["rows"] > 1]
    for task in np.unique(catalogue["task"]).tolist():
        serials = catalogue["serial"][catalogue["task"] == task].tolist()
        chunks = [data.replay.chunks[serial] for serial in serials]
        rows = np.concatenate([chunk.rows[: len(chunk)] for chunk in chunks])
        longest = min(int(np.unique(rows["episode"], return_counts=True)[1].max()), LONGEST_EPISODE)
        paid = rows["reward"] * data.levels.scale(task)
        rewards = (paid, np.append(paid[~rows["terminal"]], 0))
        ranges = (float(end(x)) for x in rewards for end in (np.min, np.max))
        outlines[task] = Outline(longest, *ranges)
    return outlines
