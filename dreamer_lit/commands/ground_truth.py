"""Plays dreams' actions in the real environment, from the states that the dreams start in."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dreamer_lit.agents.parts import Dreams
from dreamer_lit.agents.policy import Player
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.environments import Environment
from dreamer_lit.datamodules.episodes import Episode, episodes_as_batch
from dreamer_lit.dreams import Dream

EPISODES = 24
LONGEST_RETRACE = 200  # decisions; every dream plays its episode again up to its start


class CannotCopy(Exception):
    """The environment's seed and actions do not bring a state back."""


class Start(NamedTuple):
    episode: Episode
    row: int


def real_starts(
    agent: Dreams, data: ReplayDataModule, task: int, count: int, rng: np.random.Generator
) -> tuple[list[Start], Tensor]:
    """States of new episodes by the sampling actor, and their features [count, F]."""

    def player(envs: int) -> Player:
        return Player(agent, agent.observations, envs, agent.device, greedy=False)

    episodes = data.arena.play(player, [task], EPISODES, rng, LONGEST_RETRACE, record=True)[0]
    features = agent.filter(episodes_as_batch(episodes, agent.observations))[:, 0]
    lengths = np.array([len(episode.frames) for episode in episodes])
    chosen = rng.integers(len(episodes), size=count)  # long failures must not crowd out the rest
    rows = rng.integers(lengths[chosen] - 1)
    starts = [
        Start(episodes[i], row) for i, row in zip(chosen.tolist(), rows.tolist(), strict=True)
    ]
    return starts, features[(lengths.cumsum() - lengths)[chosen] + rows]


def restore(environment: Environment, start: Start) -> None:
    """Put an environment in a start's state. Copying by seed and actions needs no pickling."""
    episode = start.episode
    if environment.reset(episode.seed) != episode.frames[0]:
        raise CannotCopy
    for row in range(1, start.row + 1):
        step = environment.step(episode.actions[row])
        if step.done or (step.frame, step.reward) != (episode.frames[row], episode.rewards[row]):
            raise CannotCopy


def play_for_real(
    environment: Environment, starts: list[Start], dream: Dream, reward_scale: float
) -> tuple[Tensor, Tensor]:
    """The real rewards and continues [H, N] under each dream's actions."""
    reward, continues = torch.zeros(dream.reward.shape), torch.ones(dream.reward.shape)
    actions, siblings = dream.action.float().cpu().numpy(), reward.shape[1] // len(starts)
    for index in range(reward.shape[1]):
        restore(environment, starts[index // siblings])
        for t in range(1, len(reward)):
            step = environment.step(actions[t - 1, index])
            reward[t, index] = step.reward * reward_scale
            if step.done:
                continues[t, index] = float(not step.terminal)
                break
    return reward, continues
