"""One round: environment steps by the explorer or the live agent, with batches in between."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dreamer_lit.agents.policy import Player
from dreamer_lit.batch import Batch
from dreamer_lit.datamodules.explorers import Chooser
from dreamer_lit.datamodules.patterns import Plan
from dreamer_lit.randomness import generator, seed_globals

if TYPE_CHECKING:
    from dreamer_lit.agents.base import Agent
    from dreamer_lit.datamodules.module import ReplayDataModule


class Round:
    """A sized iterable: Lightning fetches nothing ahead, so collection uses the live agent."""

    def __init__(self, data: "ReplayDataModule", agent: "Agent") -> None:
        self.data, self.agent = data, agent
        self.plan = _plan(data)

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[Batch]:
        data, progress, prefill = self.data, self.data.progress, self.data.is_prefill_round
        seed_globals(generator(data.seed, "training", progress.round))
        collection = generator(data.seed, "collection", progress.round)
        sampling = generator(data.seed, "sampling", progress.round)
        with progress.timed("collection"):
            choose = self._start(collection)
        for ticks, stage in self.plan:
            with progress.timed("collection"):
                data.collector.collect(choose, ticks, collection)
            progress.env_steps += ticks * data.num_envs
            progress.phase_steps += 0 if prefill else ticks * data.num_envs
            if prefill:
                data.replay.end_streams()
            elif isinstance(choose, Player):
                data.collector.policy_state = choose.state
            with progress.timed("sampling"):
                batch = data.sample(sampling, stage)
            yield batch

    def _start(self, rng: np.random.Generator) -> Chooser:
        """Begin new episodes if the task or the one who acts has changed, and return who acts."""
        data, agent, progress = self.data, self.agent, self.data.progress
        if progress.phase_round <= data.has_prefill or len(data.current_tasks) > 1:
            tasks = rng.choice(data.current_tasks, data.num_envs).tolist()
            data.collector.begin(tasks, progress.phase, data.is_prefill_round, rng)
        if data.is_prefill_round:
            return data.explorer.start(data.actions, data.num_envs, rng)
        policy = agent.collection_policy or agent
        player = Player(policy, data.observations, data.num_envs, agent.device, greedy=False)
        carried = data.collector.policy_state
        if carried is not None and carried.keys() == player.state.keys():
            player.state = {key: value.to(agent.device) for key, value in carried.items()}
        return player


def _plan(data: "ReplayDataModule") -> Plan:
    if not data.is_prefill_round:
        return data.pattern.plan(math.ceil(data.steps_per_round / data.num_envs), data.num_envs)
    updates = data.prefill_updates if data.progress.phase else data.pretrain_updates
    plan: Plan = [(math.ceil(data.prefill_steps / data.num_envs), "both")]
    return plan + [(0, "both")] * (updates - 1)
