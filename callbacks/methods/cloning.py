"""Real cloning: rehearsal's schedule, on recorded actions instead of dreams."""

from collections.abc import Iterator

import numpy as np
import torch
from dreamer_lit.callbacks.methods.rehearsal import Rehearsal
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.replay.episodes import rows_of_good_episodes
from dreamer_lit.datamodules.replay.sequences import stack_windows, window_over
from torch import Tensor

from dreamer_lit.agents.parts import Dreams
from dreamer_lit.grading.imitation import imitation_loss


class RealCloning(Rehearsal):
    """The actor imitates what it really did in an earlier task's episodes.

    Args:
        min_return: Clone only episodes whose scaled return is above this; null clones them all.
    """

    def __init__(
        self, updates: int = 25, learning_rate: float | None = 1e-4, min_return: float | None = 0.05
    ) -> None:
        super().__init__(updates, learning_rate)
        self.min_return = min_return

    def losses(
        self, agent: Dreams, data: ReplayDataModule, pool: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Tensor]:
        above = -np.inf if self.min_return is None else self.min_return
        good = rows_of_good_episodes(data.replay, pool, above)
        if not good:
            return
        episodes = np.unique(np.concatenate([chunk.rows["episode"][rows] for chunk, rows in good]))
        sizes = np.array([len(rows) for _, rows in good])
        for _ in range(self.updates):
            drawn = [
                good[i]
                for i in rng.choice(len(good), data.batches.batch_size, p=sizes / sizes.sum())
            ]
            windows = [
                window_over(data.replay, chunk, rng.choice(rows), data.batches.sequence_length, rng)
                for chunk, rows in drawn
            ]
            batch = stack_windows(data.replay, windows, burn_in=data.batches.burn_in)
            kept = torch.from_numpy(np.isin([w.rows["episode"] for w in windows], episodes)).T
            # Row t + 1 holds the action taken in row t's state, unless it begins a new episode.
            weight = (kept & ~batch.first)[1:].to(agent.device)
            action = batch.action[1:].to(agent.device)
            yield imitation_loss(agent, agent.filter(batch)[:-1], action, weight)
