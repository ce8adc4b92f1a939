"""One round: environment steps by the explorer or the live agent, with batches in between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from dreamer_lit.datamodules.collector import Collector
from dreamer_lit.datamodules.explorers import Chooser
from dreamer_lit.datamodules.patterns import Plan
from dreamer_lit.datamodules.progress import Clock, Progress

from dreamer_lit.agents.policy import Player
from dreamer_lit.batch import Batch, Stage
from dreamer_lit.randomness import generator, seed_globals


@dataclass
class Round:
    """A sized iterable: Lightning fetches nothing ahead, so collection uses the live agent."""

    plan: Plan
    is_prefill: bool
    seed: int
    start: Callable[[np.random.Generator], Chooser]
    collector: Collector
    sample: Callable[[np.random.Generator, Stage], Batch]
    progress: Progress
    clock: Clock
    most_steps: int | None = None  # what is left of the phase's budget

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[Batch]:
        self.progress.start_round()
        self.collector.replay.is_trained_on = True
        seed_globals(generator(self.seed, "training", self.progress.round))
        collection = generator(self.seed, "collection", self.progress.round)
        # Ranks hold one replay and draw alike in all else, so this alone sets them apart.
        rank = self.collector.simulators.ranks.own
        sampling = generator(self.seed, f"sampling{rank or ''}", self.progress.round)
        with self.clock.timed("collection"):
            choose = self.start(collection)
        left = self.most_steps
        for done, (ticks, stage) in enumerate(self.plan, 1):
            with self.clock.timed("collection"):
                steps = self.collector.collect(choose, ticks, collection, left)
            left = left and left - steps
            if self.is_prefill:
                self.collector.replay.end_streams()
            elif isinstance(choose, Player):
                self.collector.policy_state = choose.state
            with self.clock.timed("sampling"):
                self.collector.replay.before_update(updates_left=len(self) - done + 1)
                batch = self.sample(sampling, stage)
            self.progress.count_batch(steps, self.is_prefill, updates_due=len(self) - done)
            yield batch
