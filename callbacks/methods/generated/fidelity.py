"""The fidelity gauge: do a generator's episodes pay and look as real ones do?"""

import numpy as np
import torch
from dreamer_lit.callbacks.methods.generated.copies import Copies
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import episodes_as_batch

from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.metrics.fidelity import in_first_episode, likeness_shares

LIKENESS_STEPS = 32


def fidelity(
    generator: Copies,
    agent: Dreamer,
    data: ReplayDataModule,
    episodes: int,
    rng: np.random.Generator,
) -> dict[str, dict[str, float]]:
    """Each task's generated return, and the share of all episodes that look like its own."""
    tasks, views, greedy = list(generator.outlines), data.simulators.views, data.exam.greedy
    returns, openings, counts = [], [], []
    for task in tasks:
        rows = max(generator.outlines[task].longest, LIKENESS_STEPS + 1)
        batch = generator(views, [task] * episodes, rows, greedy=greedy)
        lived = in_first_episode(batch.first)
        returns.append((batch.reward * lived).sum(0).mean() / data.reward_scale(task))
        opening = batch.head(LIKENESS_STEPS + 1)
        openings.append(agent.world_model.rssm.split(agent.filter(opening)).deter)
        counts.append(lived[: LIKENESS_STEPS + 1])
    played = data.arena.play(
        lambda count: agent.player(count, greedy),
        *(tasks, episodes, rng, LIKENESS_STEPS, True),
    )
    real = [agent.filter(episodes_as_batch(each, agent.observations))[:, 0] for each in played]
    shares = likeness_shares(
        torch.cat(openings, 1).float(),
        torch.cat(counts, 1).to(agent.device),
        [agent.world_model.rssm.split(states).deter.float() for states in real],
    )
    return {
        data.tasks[task].name: {"generated_return": float(paid), "share": float(share)}
        for task, paid, share in zip(tasks, returns, shares, strict=True)
    }
