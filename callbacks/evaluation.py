"""Real returns on every task of the chain, those not yet reached too."""

import numpy as np
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.agents.base import Agent
from dreamer_lit.callbacks.base import RoundCallback, data_of
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import MAX_EPISODE_STEPS
from dreamer_lit.errors import require_positive
from dreamer_lit.randomness import stream


class Evaluation(RoundCallback):
    """Plays each task after a round, and on fresh episodes after training.

    Args:
        episodes: Episodes of each task in a round.
        fresh_episodes: Episodes of each task after training. No decision has depended on them.
        every: Rounds between two evaluations. A phase's last round is always evaluated.
        greedy: Take the most likely action, not a sample.
        max_steps: Cut an episode after this many decisions.
        unreached_episodes: The most episodes in a round for a task that training has not reached.
            These mostly run to their time limit, and decide nothing. Null gives them `episodes`.
    """

    part = "evaluation"

    def __init__(
        self,
        episodes: int = 30,
        fresh_episodes: int = 100,
        every: int = 1,
        greedy: bool = True,
        max_steps: int = MAX_EPISODE_STEPS,
        unreached_episodes: int | None = 5,
    ) -> None:
        require_positive(episodes=episodes, fresh_episodes=fresh_episodes)
        require_positive(every=every, max_steps=max_steps, unreached_episodes=unreached_episodes)
        self.episodes, self.fresh_episodes, self.every = episodes, fresh_episodes, every
        self.greedy, self.max_steps = greedy, max_steps
        self.unreached_episodes = unreached_episodes

    def play(
        self,
        agent: Agent,
        data: ReplayDataModule,
        episodes: int | list[int],
        rng: np.random.Generator,
    ) -> dict[str, list[float]]:
        """Each task's unscaled returns, episode by episode."""
        played = data.arena.play(
            lambda count: agent.player(count, self.greedy),
            range(len(data.tasks)),
            episodes,
            rng,
            self.max_steps,
        )
        return {
            task.name: [episode.total for episode in of_task]
            for task, of_task in zip(data.tasks, played, strict=True)
        }

    def on_round_end(self, agent: Agent, data: ReplayDataModule, rng: np.random.Generator) -> None:
        if data.progress.round % self.every == 0:
            self._evaluate(agent, data, rng)

    def on_phase_end(self, agent: Agent, data: ReplayDataModule) -> None:
        if not data.progress.returns:
            progress = data.progress
            with progress.timed(self.part), stream(data.seed, self.part, progress.round) as rng:
                self._evaluate(agent, data, rng)

    def _evaluate(self, agent: Agent, data: ReplayDataModule, rng: np.random.Generator) -> None:
        fewer = min(self.episodes, self.unreached_episodes or self.episodes)
        reached = data.tasks_so_far
        counts = [self.episodes if task in reached else fewer for task in range(len(data.tasks))]
        returns = self.play(agent, data, counts, rng)
        data.progress.returns = {name: float(np.mean(values)) for name, values in returns.items()}

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Agent)
        data = data_of(trainer)
        pl_module.to(trainer.strategy.root_device)  # Lightning has just moved it to the CPU
        with data.progress.timed(self.part), stream(data.seed, "fresh") as rng:
            data.progress.fresh_episodes = self.play(pl_module, data, self.fresh_episodes, rng)
