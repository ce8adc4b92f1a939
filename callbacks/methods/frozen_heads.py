"""Frozen heads: keep a copy of the behaviour for each task, and route episodes to it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from dreamer_lit.callbacks.base import HeadKeeper
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import Episode, mean_return
from dreamer_lit.datamodules.replay.episodes import newest_good_frames
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn

from dreamer_lit.agents.parts import Heads
from dreamer_lit.agents.policy import Player
from dreamer_lit.agents.router import Router
from dreamer_lit.agents.task_router import WithHead
from dreamer_lit.batch import Frames
from dreamer_lit.errors import require_positive

SCORE_RATE = 0.3  # of the running difference between a frozen actor's return and the live one's
EMBEDDED_AT_ONCE = 512


class FrozenHeads(HeadKeeper):
    """Puts a `Router` behind evaluation and `load_policy`. Training itself is untouched.

    Args:
        live_steps: Steps that the live actor plays before the router decides.
        kept_episodes: The newest competent episodes kept for each task's centroid.
        min_return: An episode is competent if its scaled return is above this.
        episodes: Episodes a round that score the live and the frozen actor on each task.
        max_steps: Cut those episodes after this many decisions.
    """

    part = "router"

    def __init__(
        self,
        live_steps: int = 10,
        kept_episodes: int = 20,
        min_return: float = 0.05,
        episodes: int = 10,
        max_steps: int = 1000,
    ) -> None:
        require_positive(live_steps=live_steps, kept_episodes=kept_episodes)
        require_positive(episodes=episodes, max_steps=max_steps)
        self.live_steps, self.kept_episodes, self.min_return = live_steps, kept_episodes, min_return
        self.episodes, self.max_steps = episodes, max_steps
        self.examples: dict[int, Frames] = {}
        self.advantage: dict[int, float] = {}
        self._saved_router: dict[str, Any] | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        agent, saved = self.agent_of(pl_module), self._saved_router
        self.router = (
            Router.from_checkpoint(agent, saved) if saved else Router(agent, self.live_steps)
        )
        agent.evaluation_policy = self.router

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._saved_router and trainer.ckpt_path:
            self.on_fit_start(trainer, pl_module)

    on_test_start = on_validation_start

    def on_round_end(self, agent: Heads, data: ReplayDataModule, rng: np.random.Generator) -> None:
        catalogue = data.replay.catalogue()
        for task in data.current_tasks:
            pool = catalogue[catalogue["task"] == task]
            if frames := newest_good_frames(data.replay, pool, self.min_return, self.kept_episodes):
                self.examples[task] = agent.observations.unpack(frames)
        # The encoder has moved since the last round, so every centroid is embedded again.
        self.router.centroids = {t: _mean_embedding(agent, f) for t, f in self.examples.items()}
        accuracy = {}
        for task in data.tasks_so_far:
            live = self._play(agent, agent.head, data, task, rng)
            accuracy[data.tasks[task].name] = self._accuracy(agent, live, task)
            if task in self.router.heads:
                frozen = self._play(agent, self.router.heads[task], data, task, rng)
                gap, before = mean_return(frozen) - mean_return(live), self.advantage.get(task, 0.0)
                self.advantage[task] = before + SCORE_RATE * (gap - before)
        self.router.trusted = {task for task, gap in self.advantage.items() if gap > 0}
        data.progress.record["router_accuracy"] = accuracy

    def on_phase_end(self, agent: Heads, data: ReplayDataModule) -> None:
        for task in data.current_tasks:
            self.router.freeze_head(task)

    def _play(
        self,
        agent: Heads,
        head: nn.Module,
        data: ReplayDataModule,
        task: int,
        rng: np.random.Generator,
    ) -> list[Episode]:
        def player(count: int) -> Player:
            return Player(WithHead(agent, head), agent.observations, count, agent.device, True)

        return data.arena.play(player, [task], self.episodes, rng, self.max_steps, record=True)[0]

    def _accuracy(self, agent: Heads, episodes: Sequence[Episode], task: int) -> float | None:
        if not self.router.centroids:
            return None
        openings = [agent.observations.unpack(e.frames[: self.live_steps + 1]) for e in episodes]
        routed = self.router.nearest(torch.stack([_mean_embedding(agent, f) for f in openings]))
        return (routed == task).float().mean().item()

    def state_dict(self) -> dict[str, Any]:
        router = self.router.to_checkpoint()
        return {"examples": self.examples, "advantage": self.advantage, "router": router}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.examples, self.advantage = state_dict["examples"], state_dict["advantage"]
        self._saved_router = state_dict["router"]


@torch.no_grad()
def _mean_embedding(agent: Heads, frames: Frames) -> Tensor:
    parts = zip(*(value.split(EMBEDDED_AT_ONCE) for value in frames.values()), strict=True)
    encode = agent.embed
    embeds = [
        encode({k: v.to(agent.device) for k, v in zip(frames, part, strict=True)}) for part in parts
    ]
    return torch.cat(embeds).float().mean(0)
