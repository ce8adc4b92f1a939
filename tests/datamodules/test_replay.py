"""Row timing, retention and sampling."""

import copy
from collections import Counter

import numpy as np
import pytest
import torch
from dreamer_lit.datamodules.replay.chunks import NO_CHUNK, Origin
from dreamer_lit.datamodules.replay.sequences import (
    anchoring_weights,
    draw_windows,
    long_enough,
    stack_windows,
    window_over,
)
from dreamer_lit.datamodules.replay.store import Replay
from gymnasium import spaces
from scipy import stats
from support import (
    checkpoint,
    collected,
    fit,
    move_to,
    rows,
    stored_bytes,
    tasks,
    tiny_dreamer,
    toy,
)

from dreamer_lit import datamodules
from dreamer_lit.spaces import ObservationAdapter


def lane(data, index):
    """One environment's rows and observations."""
    (chunk,) = (c for c in data.replay.chunks.values() if c.origin.lane == index)
    return chunk.rows[: len(chunk)], data.observations.unpack(chunk.frames)["vector"].numpy()


def test_row_timing():
    stored, seen = lane(collected([toy("Counter", length=3)], ticks=4), 0)
    assert seen[:, 0].tolist() == [0, 1, 2, 3, 0, 1]
    assert stored["first"].tolist() == [1, 0, 0, 0, 1, 0]
    assert stored["reward"].tolist() == [0, 1, 1, 1, 0, 1]
    assert stored["terminal"].tolist() == [0, 0, 0, 1, 0, 0]
    assert (stored["action"] == (seen[:, 1:] == np.arange(3))).all()


def test_anchoring_weights():
    """A tenth of rows pay, so a window with two rows after its first expects 0.2 of them."""
    reward = torch.tensor([[1.0, 0, 0, 0], [0, 1, 1, 0], [0, 0, -1, 0]])
    weights = anchoring_weights(reward, np.array([0.1, 0.1, 0.1, 0.0]), 0.5)
    assert weights.tolist() == [pytest.approx([2, 1 / 3, 1 / 5.5, 1])] * 3


@pytest.mark.parametrize("weighted", [True, False])
def test_weights_restore_the_share_of_paid_rows(weighted):
    data = collected(["Optimum-Jackpot-v0"], ticks=1000, weighted=weighted, batch_size=64)
    stored = np.concatenate([c.rows["reward"][: len(c)] for c in data.replay.chunks.values()])
    rng = np.random.default_rng(0)
    batches = [data.sample(rng) for _ in range(150)]
    paid = torch.cat([batch.reward[1:] != 0 for batch in batches]).float()
    if weighted:
        paid *= torch.cat([batch.weight[1:] for batch in batches])
    assert (paid.mean().item() == pytest.approx((stored != 0).mean(), rel=0.04)) == weighted


def test_episodes_of_different_lengths_side_by_side():
    data = collected([toy("Counter", "a", length=3), toy("Counter", "b", length=5)], 15, (0, 1))
    assert lane(data, 0)[1][:, 0].tolist() == [0, 1, 2, 3] * 5 + [0]
    assert lane(data, 1)[1][:, 0].tolist() == [0, 1, 2, 3, 4, 5] * 3 + [0]


def test_truncation_is_not_termination():
    limited = toy("Counter", "limit", {"time_limit": 5}, length=9)
    data = collected([toy("Counter"), toy("Counter", "cut", truncates=True), limited], 6, (0, 1, 2))
    assert [bool(lane(data, index)[0]["terminal"][5]) for index in range(3)] == [True, False, False]
    assert all(lane(data, index)[0]["first"][6] for index in range(3))


def test_nothing_crosses_a_reset_in_the_model():
    data = collected([toy("Counter", length=2)], sequence_length=6)
    agent, batch = tiny_dreamer(data), data.sample(np.random.default_rng(0))
    starts = agent.filter(batch, sample=False)[batch.first]
    assert len(starts) > 4 and torch.allclose(starts, starts[0], atol=1e-6)


def test_a_burn_in_gives_the_memory_of_the_whole_episode_and_takes_no_gradient():
    data = collected([toy("Counter", length=9)], burn_in=9, batch_size=16)
    rng = np.random.default_rng(0)
    agent, batch = tiny_dreamer(data), data.sample(rng)
    stored, _ = lane(data, 0)
    (chunk,) = data.replay.chunks.values()
    whole = stack_windows(data.replay, [window_over(data.replay, chunk, 0, len(stored), rng)])
    unbroken = agent.filter(whole, sample=False)[:, 0]

    def furthest_from_unbroken(batch):
        features = agent.filter(batch, sample=False).flatten(0, 1)
        return (features[:, None] - unbroken).abs().amax(-1).amin(1).max()

    assert furthest_from_unbroken(batch) < 1e-5
    assert furthest_from_unbroken(batch._replace(burn_in=None)) > 0.1
    seen = batch.burn_in.frames["vector"].requires_grad_()
    sum(agent.world_model.losses(batch)[0].values()).backward()
    assert seen.grad is None
    assert all(weight.grad.any() for weight in agent.world_model.encoder.parameters())


def test_action_repeat_and_reward_scale():
    entry = toy("Counter", settings={"action_repeat": 4, "reward_scale": 0.5}, length=10)
    data = collected([entry], ticks=9)
    assert (2 * lane(data, 0)[0]["reward"]).tolist() == [0, 4, 4, 2] * 3 + [0]
    assert data.collector.finished_returns == [10, 10, 10]


def test_actions_stay_aligned_across_a_wrap_and_sampling_changes_nothing():
    data = collected([toy("Counter")], 300, (0, 0), retention=datamodules.Fifo(128, 16))
    before, rng = [c.to_bytes() for c in data.replay.chunks.values()], np.random.default_rng(0)
    for _ in range(1000):
        batch = data.sample(rng)
        echo = batch.observations()["vector"][..., 1:]
        assert torch.equal(batch.action, (echo == torch.arange(3)).float())
        batch.action.zero_()
    assert len(data.replay) == 128 and before == [c.to_bytes() for c in data.replay.chunks.values()]


def numbered_replay(retention, seed=0):
    adapter = ObservationAdapter.from_space(spaces.Box(0, 1e6, (2,)))
    return Replay(adapter, 1, retention, seed)


@pytest.mark.parametrize("seed", range(24))
def test_any_history_gives_consecutive_rows_and_restores_exactly(seed):
    rng = np.random.default_rng(seed)
    chunk = int(rng.integers(4, 12))
    retention = [
        datamodules.Unbounded(),
        datamodules.Fifo(60, chunk),
        datamodules.FifoAndReservoir(60, chunk),
    ][seed % 3]
    retention.chunk_length = chunk
    blank = copy.deepcopy(retention)
    replays, counts, streams = [numbered_replay(retention)], Counter(), {}
    for step in range(400):
        if step == 250:
            replays.append(numbered_replay(blank))
            replays[1].load_state_dict(replays[0].state_dict())
        index, reward = int(rng.integers(3)), float(rng.random() < 0.1)
        if begins := index not in streams or rng.random() < 0.03:
            streams[index] = step
        counts[index] += 1
        for replay in replays:
            if begins:
                replay.begin_stream(Origin(index, 0, 0, False))
            frame = np.float32([streams[index], counts[index]]).tobytes()
            replay.add(index, frame, reward=reward, first=begins)
    length, batches = int(rng.integers(2, chunk + 1)), []
    for replay in replays:
        pool = long_enough(replay.catalogue(), length)
        windows = draw_windows(replay, pool, 200, length, np.random.default_rng(1), 0.5)
        batches.append(stack_windows(replay, windows).observations()["vector"])
        assert len(replay) <= (retention.capacity or 400)
        assert len(replay.pool) <= len(replay) + 3 * chunk
    assert batches[0].shape[0] == length and torch.equal(*batches)
    assert (batches[0].diff(dim=0) == torch.tensor([0, 1])).all()

    burn_in = int(rng.integers(1, 3 * chunk))
    batch = stack_windows(replay, windows, burn_in=burn_in)
    assert torch.equal(batch.observations()["vector"], batches[0])
    assert len(batch.burn_in.first) == burn_in
    seen = torch.cat([batch.burn_in.observations()["vector"], batches[0]])
    first = torch.cat([batch.burn_in.first, batch.first])
    follows = (seen.diff(dim=0) == torch.tensor([0, 1])).all(-1)
    assert torch.equal(first[1:], ~follows)
    # The memory starts afresh only where there is no earlier row to give.
    heads = {held.frames[0] for held in replay.chunks.values() if held.previous == NO_CHUNK}
    assert first.any() and {frame.tobytes() for frame in seen[first].numpy()} <= heads


def test_the_recent_share_is_of_the_current_tasks_newest_fifth():
    names = [(name, int) for name in ("serial", "rows", "task")]
    catalogue = np.array([(9 - at, 10, at < 5) for at in range(10)], names)
    pools = datamodules.BalancedSampler(current_share=0.5, recent_share=0.4).pools(catalogue, (1,))
    assert [share for share, _ in pools] == pytest.approx([0.25, 0.45, 0.3])
    assert [len(pool) for _, pool in pools] == [5, 5, 1] and pools[2][1]["serial"] == [9]


def test_equal_frames_are_stored_once():
    data = collected([toy("Counter", length=2)], ticks=200)
    assert len(data.replay) == 301 and len(data.replay.pool) == 1 + 2 * 3


def test_large_frames_are_compressed_without_loss():
    data = collected(["DoorKey-5x5"], minigrid_pixels=True)
    stored = next(iter(data.replay.chunks.values())).frames[-1]
    assert (
        len(stored) < 64 * 64 and data.replay.pool.decode(stored) == data.collector.lanes[0].frame
    )


def two_tasks(sampler, retention=None):
    """900 rows of task 0 and 100 of task 1, in which one row in 100 pays."""
    data = datamodules.ReplayDataModule(
        [toy("Counter", "a"), toy("Counter", "b")],
        batch_size=2000,
        sequence_length=2,
        sampler=sampler,
        retention=retention or datamodules.Unbounded(),
    )
    data.setup()
    for task, count in ((0, 900), (1, 100)):
        data.replay.begin_stream(Origin(0, task, task, False))
        for row in range(count):
            data.replay.add(
                0, np.float32([task, row]).tobytes(), reward=row % 100 == 50, first=not row
            )
    move_to(data, phase=1)
    return data


@pytest.mark.parametrize(
    ("sampler", "second_task", "rewarded"),
    [
        (datamodules.UniformSampler(0.0), 0.1, 0.02),
        (datamodules.UniformSampler(0.5), 0.1, 0.51),
        (datamodules.BalancedSampler(0.0, current_share=0.0), 0.5, 0.02),
        (datamodules.BalancedSampler(0.25, current_share=0.4), 0.7, 0.265),
    ],
)
def test_sampler_shares(sampler, second_task, rewarded):
    batch = two_tasks(sampler).sample(np.random.default_rng(0))
    assert batch.observations()["vector"][0, :, 0].mean().item() == pytest.approx(
        second_task, abs=0.035
    )
    assert batch.reward.any(0).float().mean().item() == pytest.approx(rewarded, abs=0.035)


@pytest.mark.parametrize(
    ("ratio", "slots"), [("50-50", (10, 10)), ("25-75", (5, 15)), ("9-1", (18, 2))]
)
def test_the_ratio_sets_capacity_and_sampling(ratio, slots, monkeypatch):
    data = two_tasks(datamodules.UniformSampler(), datamodules.FifoAndReservoir(200, 10, ratio))
    assert tuple(len(held) for _, held in data.retention.buffers().values()) == slots
    asked, catalogue, rng = [], data.drawer.catalogue, np.random.default_rng(0)
    monkeypatch.setattr(
        data.drawer, "catalogue", lambda buffer: asked.append(buffer) or catalogue(buffer)
    )
    data.batches.batch_size = 1
    for _ in range(600):
        data.sample(rng)
    assert asked.count("fifo") / 600 == pytest.approx(slots[0] / 20, abs=0.06)


def test_the_reservoir_is_uniform_over_history_and_the_fifo_is_recent():
    kept, rng = Counter(), np.random.default_rng(0)
    for _ in range(400):
        retention = datamodules.FifoAndReservoir(40, 2)
        dropped = [serial for offered in range(100) for serial in retention.offer(offered, rng)]
        (_, recent), (_, long_term) = retention.buffers().values()
        assert recent == list(range(90, 100))
        assert sorted(dropped) == sorted(set(range(100)) - {*recent, *long_term})
        kept.update(serial // 10 for serial in long_term)
    assert len(kept) == 10 and stats.chisquare(list(kept.values())).pvalue > 0.01


def test_a_bounded_replay_levels_off_in_memory_and_on_disk(tmp_path, capsys):
    chain = tasks(*(toy(name=f"task{index}") for index in range(5)))
    budget = (
        "--data.steps_per_round=1000",
        "--task_switch.max_steps=4000",
        "--data.pattern.steps_per_update=1000",
    )
    fit(
        tmp_path,
        "--config=arrow_rehearsal",
        chain,
        *budget,
        "--data.retention.capacity=2000",
        "--data.retention.chunk_length=50",
    )
    assert "up to 2,100 steps" in capsys.readouterr().out
    logged = [row["replay"] for row in rows(tmp_path)]
    assert rows(tmp_path)[-1]["env_steps"] > 20_000
    assert (
        max(row["rows"] for row in logged) <= 2000 and max(row["frames"] for row in logged) <= 2300
    )
    assert len(list((tmp_path / "replay").iterdir())) <= 2 * 40
    assert logged[-1]["buffers"]["fifo"]["shares"]["task4"] == 1
    assert sum(share > 0 for share in logged[-1]["buffers"]["long_term"]["shares"].values()) >= 4
    sizes = [stored_bytes(tmp_path, f"phase_{phase}") for phase in (1, 4)]
    assert sizes[1] < 1.05 * sizes[0]


def test_a_streams_last_rows_are_lengthened_so_that_they_can_be_sampled():
    data = collected([toy("Counter", length=99)], 17, (0,) * 4, retention=datamodules.Fifo(128, 16))
    data.replay.end_streams()
    assert data.catalogue()["rows"].tolist() == [16] * 4 + [4] * 4


def test_a_cleared_replay_leaves_nothing_behind(tmp_path):
    fit(
        tmp_path,
        "--config=no_replay",
        tasks(toy(name="a"), toy(name="b")),
        "--trainer.max_epochs=3",
    )
    assert rows(tmp_path)[-1]["phase_ended"] and not list((tmp_path / "replay").iterdir())
    for name in ("last", "previous", "phase_0"):
        state = checkpoint(tmp_path, name)["ReplayDataModule"]
        held = [state["replay"][part] for part in ("open", "sealed", "ends", "waiting")]
        assert not (state["collector"]["journals"] or state["arena"] or any(held))
