"""Generated rehearsal: old tasks are kept by episodes that a frozen agent makes up."""

import copy
from typing import Any

import numpy as np
import torch
from dreamer_lit.callbacks.base import Consolidation, data_of
from dreamer_lit.callbacks.fidelity import fidelity
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.replay.sequences import (
    Window,
    draw_windows,
    long_enough,
    stack_windows,
)
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn

from dreamer_lit.dreamer.generator import Generator, Outline, States
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import InputError, require_non_negative, require_positive
from dreamer_lit.grading.imitation import imitation_loss
from dreamer_lit.networks.actors import Actor
from dreamer_lit.randomness import stream

LONGEST_EPISODE = 1001  # rows; a longer one is cut
ROUNDS_OF_A_LOAN = 2
FIT_WINDOW, WINDOWS_AT_ONCE = 64, 16
STARTS_SHARE = 8  # one in this many of the prior's rows opens an episode
CLONING_ROWS, CLONING_RATE = 256, 3e-4


class GeneratedRehearsal(Consolidation):
    """Every other round, lends the replay new episodes of every task whose phase has ended.

    After each round, the actor imitates the frozen one on them. At each boundary, a copy of the
    agent replaces the one that generates.

    Args:
        rows: Generated rows at a time, however many tasks there are.
        prior_updates: Updates that fit the generator's prior at a boundary.
        cloning_updates: Updates of that imitation in a round. It is meant to keep the actor from
            exploiting the generator's errors.
        episodes: Episodes of each task behind the fidelity gauge; 0 turns it off.
    """

    part = "generation"
    needs = Dreamer

    def __init__(
        self,
        rows: int = 16_384,
        prior_updates: int = 600,
        cloning_updates: int = 150,
        episodes: int = 32,
    ) -> None:
        require_positive(rows=rows, prior_updates=prior_updates)
        require_non_negative(cloning_updates=cloning_updates, episodes=episodes)
        self.rows, self.prior_updates, self.episodes = rows, prior_updates, episodes
        self.cloning_updates = cloning_updates
        self.generator: Generator | None = None
        self._saved: dict[str, Any] = {}
        self._lent_in: int | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Dreamer)
        if type(pl_module.world_model.decoder).forward is nn.Module.forward:
            raise InputError("GeneratedRehearsal needs a decoder with a `forward`.")
        self.restore(pl_module)
        self._lent_in = None
        self._optimizer = pl_module.adam(pl_module.actor, CLONING_RATE, pl_module.behaviour.clip)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.lend(data_of(trainer))

    def lend(self, data: ReplayDataModule) -> None:
        """This round's rows follow from the seed and the generator, so they are never stored."""
        due = data.progress.round - data.progress.phase_round % ROUNDS_OF_A_LOAN
        if self.generator is not None and due != self._lent_in:
            with data.clock.timed(self.part), stream(data.seed, "generated rows", due):
                data.replay.drop_generated()
                self._generate(self.generator, data, list(self.generator.outlines), self.rows)
            self._lent_in = due

    def _generate(
        self, generator: Generator, data: ReplayDataModule, tasks: list[int], rows: int
    ) -> None:
        """Half of each task's sequences explore, and stand in for its prefill."""
        longest = max(generator.outlines[task].longest for task in tasks)
        length = max(longest, 8 * data.batches.sequence_length)
        pairs = max(1, round(rows / (2 * length * len(tasks))))
        lanes = [task for task in tasks for _ in range(2 * pairs)]
        explores = [False, True] * (len(lanes) // 2)
        batch = generator(data.simulators.views, lanes, length, explores)
        data.replay.add_generated(batch, lanes, explores)

    def on_round_end(
        self, agent: Dreamer, data: ReplayDataModule, rng: np.random.Generator
    ) -> None:
        """The actor copies the frozen one on earlier tasks, and itself on the current one."""
        if not (old := self.generator) or not self.cloning_updates or "actor" in agent.frozen:
            return
        catalogue = data.catalogue()
        is_current = np.isin(catalogue["task"], data.current_tasks)
        if is_current.all() or not is_current.any():
            return
        count = -(-self.rows // (4 * data.batches.sequence_length))
        earlier = data.sample_from(catalogue[~is_current], rng, count)
        current = agent.filter(data.sample_from(catalogue[is_current], rng, -(-count // 4)))
        current = current.flatten(0, 1).float()
        # A teacher, states as it sees them, and the same as the agent does.
        lessons: list[tuple[Actor, Tensor, Tensor]] = [
            (old.actor, old.filter(earlier).flatten(0, 1), agent.filter(earlier).flatten(0, 1)),
            (copy.deepcopy(agent.actor), current, current),
        ]
        self._optimizer.state.clear()  # so that checkpoints need not hold it
        for _ in range(self.cloning_updates):
            states, actions = [], []
            for teacher, theirs, ours in lessons:
                size = CLONING_ROWS * len(ours) // len(lessons[0][1])
                rows = torch.randint(len(ours), (size,), device=agent.device)
                with torch.no_grad():
                    actions.append(teacher.act(theirs[rows]))
                states.append(ours[rows])
            action = torch.cat(actions)
            loss = imitation_loss(agent, torch.cat(states), action, torch.ones_like(action[:, 0]))
            agent.optimize(loss, self._optimizer)
            agent.loss_log.add({"cloning": loss})

    def on_phase_end(self, agent: Dreamer, data: ReplayDataModule) -> None:
        with (
            data.clock.timed(self.part),
            stream(data.seed, "generator", data.progress.round) as rng,
        ):
            old = self.generator
            new = Generator(agent, _outlines(data, old.outlines if old else {}))
            states = {}
            for task in new.outlines:
                data.replay.drop_generated()
                if old and task in old.outlines:
                    self._generate(old, data, [task], self.rows // 2)
                    lanes = [task] * max(1, self.rows // 32)  # long episodes would give few starts
                    starts = old(data.simulators.views, lanes, 1)
                    data.replay.add_generated(starts, lanes, [False] * len(lanes))
                states[task] = self._states(new, data, task, rng)
                if task in data.current_tasks:
                    new.note_doubt(task, states[task])
            new.fit_prior(states, self.prior_updates)
            self.generator, self._lent_in = new, None
            data.replay.drop_generated()
            if self.episodes:
                data.progress.record["fidelity"] = fidelity(new, agent, data, self.episodes, rng)

    def _states(
        self, generator: Generator, data: ReplayDataModule, task: int, rng: np.random.Generator
    ) -> States:
        """A task's rows as the new generator sees them, drawn with no regard to reward."""
        replay, catalogue = data.replay, data.replay.catalogue()
        catalogue = catalogue[catalogue["task"] == task]
        length = min(FIT_WINDOW, int(catalogue["rows"].max()))
        count = max(1, self.rows // length)
        windows = draw_windows(replay, long_enough(catalogue, length), count, length, rng)
        starts = [
            Window(chunk.rows[row : row + 1], chunk.frames[row : row + 1], chunk, row)
            for chunk in map(replay.chunks.__getitem__, catalogue["serial"].tolist())
            for row in np.flatnonzero(chunk.rows["first"]).tolist()
        ]
        chosen = rng.choice(len(starts), self.rows // STARTS_SHARE if starts else 0)
        parts = [
            generator.states(stack_windows(replay, some[at : at + step]))
            for some, step in (
                (windows, WINDOWS_AT_ONCE),
                ([starts[index] for index in chosen], WINDOWS_AT_ONCE * FIT_WINDOW),
            )
            for at in range(0, len(some), step)
        ]
        return States(*map(torch.cat, zip(*parts, strict=True)))

    def state_dict(self) -> dict[str, Any]:
        if self.generator is None:
            return {}
        outlines = {task: tuple(outline) for task, outline in self.generator.outlines.items()}
        return {"generator": self.generator.tensors(), "outlines": outlines}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict

    def restore(self, agent: Dreamer) -> None:
        """Rebuild the generator that `load_state_dict` was given."""
        if saved := self._saved:
            outlines = {task: Outline(*outline) for task, outline in saved["outlines"].items()}
            with stream(0, self.part):
                self.generator = Generator(agent, outlines)
            # Every weight must be there. A buffer that follows from the spaces need not be.
            tensors = self.generator.tensors()
            for name in saved["generator"].keys() | self.generator.state_dict().keys():
                tensors[name].copy_(saved["generator"][name])
            self._saved = {}


def _outlines(data: ReplayDataModule, earlier: dict[int, Outline]) -> dict[int, Outline]:
    """The earlier outlines, and those of the tasks that have real rows now."""
    outlines, catalogue = dict(earlier), data.replay.catalogue(generated=False)
    catalogue = catalogue[catalogue["rows"] > 1]
    for task in np.unique(catalogue["task"]).tolist():
        serials = catalogue["serial"][catalogue["task"] == task].tolist()
        chunks = [data.replay.chunks[serial] for serial in serials]
        rows = np.concatenate([chunk.rows[: len(chunk)] for chunk in chunks])
        longest = min(int(np.unique(rows["episode"], return_counts=True)[1].max()), LONGEST_EPISODE)
        rewards = (rows["reward"], np.append(rows["reward"][~rows["terminal"]], 0))
        found = Outline(longest, *(float(end(x)) for x in rewards for end in (np.min, np.max)))
        outlines[task] = found.widened(outlines.get(task, found))
    return outlines
