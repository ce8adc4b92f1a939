"""Real returns and success rates on every task of the chain, those not yet reached too."""

import warnings
from dataclasses import replace

import numpy as np
from dreamer_lit.callbacks.base import RoundCallback, data_of
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import MAX_EPISODE_STEPS, Exam, figures_of
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.agents.base import Agent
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

    part = slot = "evaluation"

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
        self.exam = Exam(episodes, fresh_episodes, greedy, max_steps)
        self.every, self.unreached_episodes = every, unreached_episodes

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        if trainer.fast_dev_run:  # type: ignore[attr-defined]
            self.exam = replace(self.exam, episodes=1, fresh_episodes=1)
        self.on_fit_start(trainer, pl_module)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Once more, since a checkpoint brings defaults of its own."""
        episodes = data_of(trainer).defaults.get("evaluation.episodes")
        is_open = "episodes" in self.settings() and not self.was_given("episodes")
        if episodes and is_open and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            self.exam = replace(self.exam, episodes=episodes)
            self.settle("episodes", episodes)

    def on_round_end(self, agent: Agent, data: ReplayDataModule, rng: np.random.Generator) -> None:
        if data.progress.round % self.every == 0:
            self._evaluate(agent, data, rng)

    def on_phase_end(self, agent: Agent, data: ReplayDataModule) -> None:
        if not data.progress.returns:
            with (
                data.clock.timed(self.part),
                stream(data.seed, self.part, data.progress.round) as rng,
            ):
                self._evaluate(agent, data, rng)

    def _evaluate(self, agent: Agent, data: ReplayDataModule, rng: np.random.Generator) -> None:
        episodes, reached = self.exam.episodes, data.tasks_so_far
        fewer = min(episodes, self.unreached_episodes or episodes)
        counts = [
            episodes if place in reached or task.evaluation_only else fewer
            for place, task in enumerate(data.tasks)
        ]
        played = self.exam.play(data.arena, data.tasks, agent.player, counts, rng, continues=True)
        data.progress.report_returns(**figures_of(played))
        for task in (data.tasks[at] for at in data.current_tasks):
            if task.by_success and all(episode.success is None for episode in played[task.name]):
                warnings.warn(
                    f"Task {task.name!r} is scored by success, but no step's info had `success` or "
                    "`is_success`. Its episodes count as failures.",
                    stacklevel=1,
                )

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Agent)
        data = data_of(trainer)
        pl_module.to(trainer.strategy.root_device)  # Lightning has just moved it to the CPU
        with data.clock.timed(self.part):
            (play,) = data.test_dataloader()
            data.progress.report_returns(**play(pl_module.player))
