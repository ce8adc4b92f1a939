"""TD-MPC, DRAGO's callbacks and its environments."""

import copy
import math
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from dreamer_lit.callbacks.methods.reviewer import review_reward, with_priority
from dreamer_lit.datamodules.suites import dmc, four_rooms
from gymnasium import spaces
from support import (
    ROOMS,
    assert_same_run,
    checkpoint,
    collected,
    fit,
    rows,
    stacked,
    stored_bytes,
    stored_chunks,
    summary,
)

from dreamer_lit import PETS, TDMPC, callbacks, load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.batch import Transitions
from dreamer_lit.errors import InputError
from dreamer_lit.spaces import ActionAdapter
from dreamer_lit.tdmpc.counts import CellCounts, HashCounts
from dreamer_lit.tdmpc.ensemble import EnsembleDynamics
from dreamer_lit.tdmpc.features import make_features
from dreamer_lit.tdmpc.planner import mppi
from dreamer_lit.tdmpc.settings import LearnerSettings, PlannerSettings


def test_the_four_room_world():
    assert len(four_rooms.FREE) == 561
    assert four_rooms.move((4, 7, 1), four_rooms.FORWARD) == (4, 7, 1)  # an obstacle
    assert four_rooms.move((12, 12, 0), four_rooms.FORWARD) == (13, 12, 0)  # the doorway
    assert four_rooms.move((1, 1, 0), four_rooms.LEFT) == (1, 1, 3)
    steps = [
        ((8, 8, 1), (8, 9, 1)),
        ((8, 9, 3), (8, 8, 3)),
        ((8, 12, 0), (8, 12, 1)),
        ((14, 12, 2), (13, 12, 2)),
    ]
    assert [four_rooms.reward(*step, (8, 12)) for step in steps] == [0.75, 0, 3, 0]
    assert 245 < four_rooms.best_return("FourRooms-room1-v0") < 255
    observation, _ = gymnasium.make("FourRooms-room2-v0").reset(seed=0)
    assert observation[:2].tolist() == pytest.approx([50 / 27 - 1, 2 / 27 - 1])


@pytest.mark.parametrize("space", [spaces.Discrete(4), spaces.Box(-1, 1, (4,))])
def test_the_planner_finds_each_environments_best_first_action(space):
    wanted, actions = torch.eye(4)[[3, 1]], ActionAdapter.from_space(space)

    def score(sequences):
        return -10 * (sequences - wanted[:, None]).square().sum((0, 3))

    settings = PlannerSettings(horizon=2, samples=256, iterations=6, elites=24)
    action, _ = mppi(score, torch.zeros(2, 2, 1, 4), torch.zeros(2, 2, 4), actions, settings, True)
    assert torch.allclose(action, wanted, atol=0.2)


def test_the_reviewers_reward():
    old, now = torch.tensor([5.0, 5 + math.log(3) / 4]), torch.tensor([5.0, 5 - math.log(3)])
    assert review_reward(old, now, torch.tensor(5.0), 0.5).tolist() == pytest.approx([0.25, 0.625])
    visited = review_reward(old, now, torch.tensor(5.0), 0.5, torch.tensor([30.0, 80.0]))
    assert visited.tolist() == pytest.approx([0, 0.125])


def test_priority_goes_by_positive_reward_and_never_to_a_reset():
    def steps(reward, weight):
        reward, weight = torch.tensor(reward), torch.tensor(weight)
        return Transitions(*[reward] * 5, weight / weight.sum())

    usual, pool = steps([0.0] * 4000, [1.0] * 4000), steps([-5.0, 0.1, 0.3, 9], [1.0, 1, 1, 0])
    joined = with_priority(usual, pool, 0.25)
    shares = [joined.weight[joined.reward == paid].sum().item() for paid in (0, *pool.reward)]
    assert shares == pytest.approx([0.75, 0, 0.0625, 0.1875, 0], abs=0.012)
    assert with_priority(usual, pool, 0.0) is usual


def test_each_pose_has_a_count_of_its_own():
    counts, features = CellCounts((27, 27, 4)), make_features(3, (27, 27, 4))
    poses = features(torch.from_numpy(four_rooms.observe(four_rooms.all_transitions()[0][::3])))
    counts.add(poses)
    counts.add(poses[[5, 5, 9]])
    expected = torch.ones(len(poses)).index_put([torch.tensor([5, 9])], torch.tensor([3.0, 2.0]))
    assert torch.equal(counts(poses), expected)


def test_a_pseudo_count_is_high_near_visited_states_alone():
    torch.manual_seed(0)
    counts, states = HashCounts(6), 100 + torch.randn(500, 6) * torch.logspace(-2, 1, 6)
    counts.calibrate(states)
    counts.add(states[0].expand(50, -1))
    counts.calibrate(2 * states)
    near = counts(states[0].lerp(states[1:], 0.01))
    assert near.mean() > 25 and counts(states[1:]).mean() < 1


@pytest.mark.parametrize("base", [TDMPC, PETS])
def test_the_reviewer_learns_a_reward_faded_by_its_own_visits(base):
    data = collected(["FourRooms-room1-v0"], 8)
    agent = base(LearnerSettings(8, (27, 27, 4))).build(data.observations, data.actions)
    agent.dynamics.unit.fill_(1)
    reviewer, taught = callbacks.Reviewer(priority=0), []
    reviewer.on_train_start(None, agent)
    reviewer.lanes, reviewer.levels[1] = 3, -100  # both models know everything
    reviewer.review(data)
    reviewer.heads.losses = lambda steps: (
        taught.append(steps.reward.tolist()) or {"x": torch.ones(())}
    )
    agent.optimize = lambda *_: None
    state = torch.tensor([[0.0] * 3] * 3 + [[0.5] * 3])  # the last lane is the learner's
    first = torch.ones(4, dtype=torch.bool)
    for _ in range(10):
        reviewer.act({"vector": state}, first, reviewer.initial_state(4), False)
    steps = Transitions(state, torch.eye(4, 3), torch.zeros(4), state, ~first, torch.ones(4) / 4)
    reviewer.learn(steps, data, 0)
    assert taught == [[0, 0, 0, 0.5]]


@pytest.mark.parametrize("kind", [callbacks.SyntheticRehearsal, callbacks.EWC])
@pytest.mark.parametrize("base", [TDMPC, PETS])
def test_consolidation_keeps_old_dynamics_nearer_than_nothing_does(kind, base):
    data = collected(["FourRooms-room1-v0"], 400, (0, 0), batch_size=64, sequence_length=2)
    rng, trainer = np.random.default_rng(0), SimpleNamespace(datamodule=data)
    agent = base(LearnerSettings(hidden=32, original=True)).build(data.observations, data.actions)
    agent.configure_optimizers()
    callback = kind()
    callback.on_fit_start(trainer, agent)
    callback.on_train_start(trainer, agent)
    for _ in range(150):
        agent.update(batch := data.sample(rng))
        callback.on_train_batch_end(trainer, agent, None, batch, 0)
    naive, old = copy.deepcopy(agent), agent.transitions(data.sample(rng))
    naive.configure_optimizers()
    callback.on_phase_end(agent, data)
    errors, remembered = [], agent.dynamics(old.state, old.action).detach()
    for learner in (agent, naive):
        for _ in range(100):  # far away, and with left and right swapped
            batch = data.sample(rng)
            moved = {"vector": batch.frames["vector"] + torch.tensor([1.0, 1, 0])}
            learner.update(batch._replace(frames=moved, action=batch.action[..., [1, 0, 2]]))
        error = learner.dynamics.error(learner.dynamics(old.state, old.action), remembered)
        errors.append((old.weight * error).sum())
    assert errors[0] < 0.5 * errors[1]


def test_no_old_transition_survives_and_the_model_does_not_grow(tmp_path):
    whole = fit(tmp_path / "whole", "--config=drago", *ROOMS)
    for stop in (2, 3, 7):
        parts = fit(tmp_path / "parts", "--config=drago", *ROOMS, f"--trainer.max_epochs={stop}")
        held = stored_chunks(parts)
        assert {chunk.origin.phase for chunk in held} <= {stop // 2}
        assert len(list((parts / "replay").iterdir())) == len(held)
    assert [row["replay"]["rows"] for row in rows(whole)] == [34, 68] * 4
    fit(parts, *ROOMS, "--trainer.max_epochs=-1")
    assert_same_run(whole, parts, has_replay=False)
    sizes = [stored_bytes(whole, f"phase_{phase}") for phase in (0, 3)]
    assert sizes[1] < 1.01 * sizes[0] and "heads" not in checkpoint(whole)["callbacks"]["Reviewer"]
    went_back = [row.get("prediction_map", {}).get("went_back") for row in rows(whole)[1::2]]
    assert went_back == [None, 0, 0, 0]  # 16 steps reach no door
    assert {"rehearsal", "vae", "review_reward"} <= set(rows(whole)[-1]["losses"])
    main(["report", str(whole), f"--out={tmp_path / 'out'}", "--animations=false"])
    assert "Exact predictions" in (tmp_path / "out" / "index.html").read_text()
    assert (tmp_path / "out" / "figures" / "maps.png").exists()


@pytest.mark.parametrize(
    ("method", "kept"),
    [
        ("from_scratch", False),
        ("naive_continual", True),
        ("ewc", True),
        ("curiosity", True),
        ("drago_summed", True),
    ],
)
def test_what_each_arm_keeps_at_a_boundary(tmp_path, method, kept):
    fit(
        tmp_path,
        f"--config={method}",
        *ROOMS,
        "--trainer.max_epochs=3",
        "--trainer.precision=bf16-mixed",
    )
    before, after = (checkpoint(tmp_path, name)["state_dict"] for name in ("phase_0", "last"))
    moved = {k: (before[k] - after[k]).abs().max() > 0.05 for k in before if "weight" in k}
    assert moved["heads.policy.0.weight"] and moved["dynamics.net.0.weight"] != kept


def test_a_reviewer_that_starts_in_an_earlier_room_has_gone_back(tmp_path):
    chain = "--data.tasks=[FourRooms-1to2-v0, FourRooms-room1-v0]"
    run = fit(tmp_path, "--config=drago", *ROOMS, chain, "--data.schedule.reverse=true")
    assert rows(run)[-1]["prediction_map"]["went_back"] == 1


def test_a_branch_gives_every_optimiser_its_new_rate(tmp_path):
    source = fit(
        tmp_path / "source",
        "--config=drago",
        *ROOMS,
        "--data.steps_per_round=16",
        "--trainer.max_epochs=4",
    )
    start = f"--ckpt_path={source / 'checkpoints' / 'last.ckpt'}"
    changes = (
        "--model.learner.learning_rate=1e-7",
        "--task_switch.max_steps=64",
        "--trainer.max_epochs=6",
    )
    main(["fit", start, f"--run_dir={tmp_path / 'branch'}", *changes])
    for name in ("SyntheticRehearsal", "Reviewer"):
        before, after = (
            checkpoint(folder)["callbacks"][name]["optimizer"]
            for folder in (source, tmp_path / "branch")
        )
        assert after["param_groups"][0]["lr"] == 1e-7
        assert after["state"][0]["step"] == before["state"][0]["step"] + 2


def test_transfer_to_a_held_out_task(tmp_path):
    source = (
        fit(tmp_path / "source", "--config=drago", *ROOMS, "--trainer.max_epochs=2")
        / "checkpoints"
        / "phase_0.ckpt"
    )
    transfer = ("--transfer=WorldModelTransfer", f"--transfer.checkpoint={source}", "--seed=2")
    held_out = (*ROOMS, "--data.tasks=[FourRooms-1to2-v0]")
    fit(tmp_path / "new", "--config=naive_continual", *held_out, *transfer)
    ours, theirs = checkpoint(tmp_path / "new")["state_dict"], torch.load(source)["state_dict"]
    assert torch.allclose(ours["dynamics.net.0.weight"], theirs["dynamics.net.0.weight"], atol=0.02)


@pytest.mark.parametrize(("body", "tasks"), [("cheetah", 3), ("walker", 4)])
def test_dm_control_runs_with_a_lead_in(tmp_path, body, tasks):
    fit(tmp_path / "run", f"--config={body}", "--config=drago", "--task_switch.max_steps=32")
    returns = summary(tmp_path / "run")["fresh_return"]
    assert len(set(returns.values())) == tasks and all(0 <= r <= 160 for r in returns.values())
    leader, task = str(tmp_path / "run" / "checkpoints" / "phase_1.ckpt"), next(iter(returns))
    led, plain = (gymnasium.make(task, **kwargs) for kwargs in ({"lead_in": leader}, {}))
    observation = plain.reset(seed=0)[0]
    assert not np.allclose(led.reset(seed=0)[0], observation)
    assert plain.action_space.contains(load_policy(leader)(observation))


def test_dm_control_rewards():
    assert [dmc.at_least(height, 1.2) for height in (1.3, 0.6)] == pytest.approx([1, 0.1])
    physics = SimpleNamespace(
        torso_height=lambda: 0.6, torso_upright=lambda: 1, horizontal_velocity=lambda: -0.4
    )
    assert [
        dmc.REWARDS["Walker"][task](physics) for task in ("stand", "backward", "run")
    ] == pytest.approx([0.325, 0.1625, 0.325 / 6])


def test_grid_features_round_to_the_nearest_cell():
    features = make_features(2, (4, 2))  # values -1, -0.5, 0, 0.5 and -1, 0
    state = torch.tensor([[-0.4, 0.9], [-3.0, -0.6]])
    assert features.nearest(state).tolist() == [[-0.5, 0], [-1, -1]]
    assert features(state).tolist() == [[-0.5, 0, 0, 1, 0, 0, 0, 1], [-1, -1, 1, 0, 0, 0, 1, 0]]
    assert make_features(2, (4, 2), raw=True)(state).tolist() == [[-0.5, 0], [-1, -1]]
    with pytest.raises(InputError, match="2 entries, but a state has 3"):
        make_features(3, (4, 2))


def test_drago_stacks_on_pets_in_either_order_and_resumes(tmp_path):
    both = stacked("pets", "drago")
    assert both == stacked("drago", "pets") and stacked("pets")["consolidation"] is None
    assert [both[key] for key in ("model", "method", "exploration")] == [
        "PETS",
        "drago_pets",
        "Reviewer",
    ]
    assert stacked("four_rooms", "pets") == stacked("pets", "four_rooms")
    assert stacked("four_rooms", "pets")["model.planner.horizon"] < both["model.planner.horizon"]
    arguments = ("--config=pets", "--config=drago", *ROOMS, "--trainer.precision=bf16-mixed")
    whole = fit(tmp_path / "whole", *arguments, "--trainer.max_epochs=5")
    for stop in (3, 5):
        parts = fit(tmp_path / "parts", *arguments, f"--trainer.max_epochs={stop}")
    assert_same_run(whole, parts)
    assert {"rehearsal", "review_reward", "ending"} <= set(rows(whole)[-1]["losses"])
    assert load_policy(whole / "checkpoints" / "last.ckpt")(np.zeros(3, np.float32)) in range(3)


def test_the_ensemble_learns_a_mean_and_a_spread_and_disagrees_off_its_data():
    dynamics = EnsembleDynamics(1, 1, LearnerSettings(hidden=16), members=3)
    dynamics.unit.fill_(1.0)
    optimizer = torch.optim.Adam(dynamics.parameters(), 1e-2)
    for _ in range(400):
        state, action = 2 * torch.rand(2, 256, 1) - 1
        following = state + action + 0.3 * torch.randn_like(state)
        steps = Transitions(state, action, None, following, None, torch.full((256,), 1 / 256))
        optimizer.zero_grad()
        dynamics.likelihood_loss(steps).backward()
        optimizer.step()
    drawn = dynamics.sample(torch.zeros(3, 2000, 1), torch.full((2000, 1), 0.5))
    assert [drawn.mean().item(), drawn.std().item()] == pytest.approx([0.5, 0.3], abs=0.05)
    means, _ = dynamics.gaussians(
        torch.tensor([[0.0], [1e4]]).expand(3, 2, 1), torch.zeros(3, 2, 1)
    )
    assert means[:, 1].std() > 3 * means[:, 0].std()


def test_td_mpc_learns_the_first_room(tmp_path):
    task = ("--data.tasks=[FourRooms-room1-v0]", "--task_switch.max_steps=1600")
    rounds = ("--data.steps_per_round=1600", "--data.prefill_steps=16000", "--report=false")
    main(["fit", "--config=naive_continual", ROOMS[0], *task, *rounds, f"--run_dir={tmp_path}"])
    assert summary(tmp_path)["fresh_return"]["FourRooms-room1-v0"] > 100  # random play gets 5
    known = rows(tmp_path)[-1]["prediction_map"]
    assert known["accuracy"]["room 1"] > 0.8 and known["accuracy"]["room 4"] < 0.5
    assert 1400 < known["visits"]["room 1"] <= 1632
