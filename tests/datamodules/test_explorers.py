"""The prefill's policies."""

import numpy as np
import pytest
from gymnasium import spaces
from support import collected

from dreamer_lit import datamodules
from dreamer_lit.errors import InputError
from dreamer_lit.spaces import ActionAdapter

THREE = ActionAdapter.from_space(spaces.Discrete(3))
TORQUE = ActionAdapter.from_space(spaces.Box(-1, 1, (1,)))


def explored(task, explorer, lanes, ticks):
    data, rng = collected([task], 0, (0,) * lanes), np.random.default_rng(0)
    data.collector.collect(explorer.start(data.actions, lanes, rng), ticks, rng)
    return data


def test_a_weighted_explorer_draws_actions_by_their_odds():
    rng = np.random.default_rng(0)
    drawn = datamodules.WeightedExplorer([1, 0, 3]).start(THREE, 4000, rng)([], [])
    assert (drawn.sum(1) == 1).all() and drawn.mean(0) == pytest.approx([0.25, 0, 0.75], abs=0.02)
    with pytest.raises(InputError, match=r"must be Discrete\(2\)"):
        datamodules.WeightedExplorer([1, 1]).start(THREE, 1, rng)
    for odds in ([], [0, 0], [-1, 2], [float("nan"), 1]):
        with pytest.raises(InputError, match="odds must be"):
            datamodules.WeightedExplorer(odds)


def test_the_novelty_explorer_finds_more_than_uniform_actions():
    novelty, uniform = (
        len(explored("SimpleCrossingS9N1", explorer, 4, 500).replay.pool)
        for explorer in (datamodules.NoveltyExplorer(), datamodules.UniformExplorer())
    )
    assert novelty > 1.5 * uniform


def test_a_persistent_explorer_holds_an_action_by_the_inverse_square():
    count = 8000
    choose = datamodules.PersistentExplorer().start(TORQUE, count, np.random.default_rng(0))
    first, second, third = (choose([], [step == 0] * count) for step in range(3))
    once = 6 / np.pi**2  # the odds 1, 1/4, 1/9... sum to pi^2 / 6
    assert (first == second).mean() == pytest.approx(1 - once, abs=0.02)
    assert (first == third).mean() == pytest.approx(1 - once - once / 4, abs=0.02)
    assert not (choose([], [True] * count) == third).any()


def test_the_discovery_explorer_gets_through_a_locked_door():
    task = {"id": "MiniGrid-DoorKey-8x8-v0", "time_limit": 100}
    discovery, novelty = (
        np.count_nonzero(explored(task, explorer, 8, 2000).collector.finished_returns)
        for explorer in (datamodules.DiscoveryExplorer(), datamodules.NoveltyExplorer())
    )
    assert discovery >= novelty + 4


def test_the_discovery_explorer_refuses_what_it_cannot_count():
    explorer, rng = datamodules.DiscoveryExplorer(), np.random.default_rng(0)
    with pytest.raises(InputError, match="needs Discrete actions"):
        explorer.start(TORQUE, 1, rng)
    with pytest.raises(InputError, match="up to 2048 bytes, but these have 2049"):
        explorer.start(THREE, 1, rng)([bytes(2049)], [True])
