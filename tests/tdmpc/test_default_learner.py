"""TD-MPC's default learner: its maths by hand, and real returns where the original fails."""

import gymnasium
import numpy as np
import pytest
import torch
from support import case, collected, result, settings, toy

from dreamer_lit import TDMPC, Experiment, InputError, Transitions, load_agent
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter
from dreamer_lit.tdmpc import scaled, scales
from dreamer_lit.tdmpc.scales import Layout, Magnitudes, Whitening
from dreamer_lit.tdmpc.settings import LearnerSettings

LABELLED = Layout(2, 2, slice(0, 2))
NO_REHEARSAL = {"consolidation": None}


def even(count):
    return torch.full((count,), 1 / count)


def test_whitening_makes_a_small_difference_large_and_a_constant_0():
    hand, gap = torch.randn(2, 4000, generator=torch.Generator().manual_seed(0))
    states = torch.stack([1e-6 * hand, 1e-6 * (hand + 0.3 * gap), torch.full_like(hand, 0.7)], 1)
    whitening = Whitening(Layout(0, 3))
    for part in states.split(1000):
        whitening.measure(part, even(1000))
    white = whitening(states)
    # The correlation is 1 / sqrt(1.09), so the variances along the diagonals are 1.958 and 0.042.
    expected = [x / (x + scales.SHRINKAGE) for x in (1.958, 0.042)]
    found = [((white[:, 0] + sign * white[:, 1]) / 2**0.5).var().item() for sign in (1, -1)]
    assert found == pytest.approx(expected, rel=0.05) and not white[:, 2].any()


def test_each_labelled_task_has_its_own_statistics():
    first = torch.tensor([[1.0, 0, 1, 5], [1, 0, 3, 5]])
    second = torch.tensor([[0.0, 1, -1000, 0], [0, 1, 1000, 0]])
    whitening, sizes = Whitening(LABELLED), Magnitudes(LABELLED, 1)
    for states in (first, second):
        whitening.measure(states, even(2))
        sizes.measure(states, states[:, 2:3], even(2))
    both = torch.cat([first, second])
    unit = (1 + scales.SHRINKAGE) ** -0.5
    assert whitening(both)[:, 2].tolist() == pytest.approx([-unit, unit, -unit, unit])
    torch.testing.assert_close(whitening(both)[2:], whitening(second))
    assert sizes(both)[:, 0].tolist() == pytest.approx([5**0.5, 5**0.5, 1000, 1000])


def test_returns_stop_at_an_ending_and_bootstrap_at_a_cut(monkeypatch):
    monkeypatch.setattr(scaled, "RETURN_LAMBDA", 0.5)
    actions = ActionAdapter.from_space(gymnasium.spaces.Discrete(2))
    heads = scaled.ScaledHeads(Layout(0, 1), actions, LearnerSettings(discount=0.5))
    # Three sequences of two steps: one goes on, one ends at once, and one is cut at once.
    terminal = torch.tensor([False, True, False, False, False, False])
    weight = torch.tensor([1.0, 1, 1, 1, 0, 0])
    steps = Transitions(None, None, torch.full((6,), 2.0), None, terminal, weight)
    found = heads._returns(steps, torch.tensor([4.0, 4, 4, 10, 10, 10]), sequences=3)
    assert found[:4].tolist() == [1 + 0.5 * (4 + 6) / 2, 1, 1 + 0.5 * 4, 1 + 0.5 * 10]


def trained(folder, tasks, *configs, steps=600):
    data = {"tasks": tasks, "prefill_steps": 600, "pretrain_updates": 200, "prefill_updates": 200}
    data |= {"num_envs": 12, "batch_size": 32, "pattern": {"steps_per_update": 4}}
    own = {"data": data, "task_switch": {"max_steps": steps}, "model.learner.hidden": 32}
    own |= {"report": False, "evaluation": {"fresh_episodes": 34}}
    return Experiment("tdmpc", *configs, own, run_dir=folder).fit()["fresh_return"]


@pytest.mark.parametrize("prize", [1e-6, 1e6])
def test_it_stops_short_of_an_ending_whatever_the_rewards_size(tmp_path, prize):
    found = trained(tmp_path, [case("Ledge", "a", {"stateless": True}, prize=prize)])
    assert found["a"] > 15 * prize
    agent = load_agent(tmp_path / "checkpoints" / "last.ckpt")
    starts = agent.states({"vector": torch.tensor([[0.5], [1.3]])})
    dream = agent.dream(starts, horizon=2)
    assert dream.continues[0, 0] > 0.9 and dream.continues[0, 1] < 0.1
    assert 0.3 * prize < dream.reward[1, 0] < 1.5 * prize


def opposed(prize):
    """Two tasks that look alike, and pay for opposite actions."""
    settings = {"stateless": True}
    return [case("Side", "a", settings), case("Side", "b", settings, size=-1.0, prize=prize)]


@pytest.mark.parametrize("method", ["balanced_replay", "task_heads"])
def test_a_labelled_task_that_pays_a_thousandth_is_learned_and_the_other_kept(tmp_path, method):
    found = trained(tmp_path, opposed(1e-3), method, {"data.task_label": True}, steps=240)
    assert found["a"] > 9.5 and found["b"] > 9.5e-3
    if method == "task_heads":
        verdicts = [task["verdict"] for task in result(tmp_path, "probe")["tasks"].values()]
        assert verdicts == ["kept", "kept"]


def test_the_shared_model_keeps_an_earlier_task_by_its_rows_or_by_generated_ones(tmp_path):
    tasks = [{"id": "Pendulum-v1", "name": f"{g}", "kwargs": {"g": g}} for g in (10, -10)]
    data = {"tasks": tasks, "prefill_steps": 800, "pretrain_updates": 250, "prefill_updates": 250}
    own = {"data": data | {"batch_size": 32}, "model.learner.hidden": 32, "report": False}
    own |= {"task_switch": {"max_steps": 4}, "evaluation": None}
    rng, errors = np.random.default_rng(0), []
    for configs in (["task_heads"], ["task_heads_drago"], ["task_heads_drago", NO_REHEARSAL]):
        run = Experiment("tdmpc", *configs, own, run_dir=tmp_path / f"{len(errors)}")
        run.fit()
        if not errors:
            rows = run.data.sample_from(run.data.task_catalogue(0), rng, 200)
        errors.append(run.agent.dynamics.surprise(run.agent.transitions(rows)).median().item())
    assert max(errors[:2]) < 0.3 * errors[2]


def test_a_task_that_comes_again_goes_on_from_its_own_heads(tmp_path):
    data = {"tasks": opposed(1), "schedule": "Sequential", "schedule.cycles": 2}
    own = {"data": data, "model.learner.learning_rate": 1e-12, "report": False}
    Experiment("tdmpc", "task_heads", "smoke", own, run_dir=tmp_path).fit()
    first, second, again = (
        load_agent(tmp_path / "checkpoints" / f"phase_{phase}.ckpt").heads.policy[0].weight
        for phase in range(3)
    )
    assert torch.allclose(first, again) and not torch.allclose(first, second)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [({"task_label": False}, "data.task_label"), ({"schedule": "Mixed"}, "one task at a time")],
)
def test_heads_by_task_refuses_what_it_cannot_route(tmp_path, setting, cause):
    own = {"data": {"tasks": [toy(), toy(name="b")]} | setting}
    with pytest.raises(InputError, match=cause):
        Experiment("task_heads", "smoke", own, run_dir=tmp_path).fit()


def test_bodies_of_two_kinds_have_their_own_statistics_and_only_their_own_actions():
    data = collected(["Pendulum-v1", "Reacher-v5"], 20, (0, 1))
    agent = TDMPC().build(data.observations, data.actions)
    agent.configure_optimizers()
    batch = data.sample_from(data.catalogue(), np.random.default_rng(0), 16)
    for _ in range(3):
        agent.update(batch)
    state, heads = agent.transitions(batch).state, agent.heads
    is_arm = state[:, agent.layout.label][:, 1] > 0
    assert heads.rewards.size[0] > 2 * heads.rewards.size[1] and 0 < is_arm.sum() < len(state)
    actions = torch.tensor([[0.5, -1], [0.5, 1]])[:, None].expand(-1, len(state), -1)
    values = [heads.value(heads.features(state), action) for action in actions]
    moves = [agent.dynamics(state, action) for action in actions]
    assert torch.equal(values[0] != values[1], is_arm)
    assert torch.equal((moves[0] != moves[1]).any(-1), is_arm)


def test_a_loss_on_the_actor_does_not_move_the_critic_that_shares_its_optimiser():
    data = collected(["Pendulum-v1"])
    batch, weights = data.sample(np.random.default_rng(0)), []
    for size in (0, 1):
        torch.manual_seed(0)
        agent = TDMPC(LearnerSettings(clip=1e9)).build(data.observations, data.actions)
        agent.configure_optimizers()
        both = [agent.heads.policy[0].weight, agent.heads.qs[0].net[0].weight]
        agent.add_loss("own", lambda *_, x=both, k=size: k * (x[0].sum() + x[1].sum()), to="actor")
        with pytest.warns(UserWarning, match="does not move the critic"):
            agent.update(batch)
        weights.append(both)
    assert [torch.equal(*pair) for pair in zip(*weights, strict=True)] == [False, True]


def test_too_wide_a_vector_is_refused():
    space = gymnasium.spaces.Box(-np.inf, np.inf, (2000,))
    with pytest.raises(InputError, match="up to 1024 elements"):
        TDMPC().build(ObservationAdapter.from_space(space), ActionAdapter.from_space(space))


WALKER = "--data.tasks=[DMC-Walker-walk-v0]"
STACKED = "{id: DMC-Walker-walk-v0, wrappers: [gymnasium.wrappers.FlattenObservation]}"


@pytest.mark.parametrize(
    ("arguments", "agent", "original"),
    [
        ((WALKER,), "TDMPC", False),
        (
            ("--data.tasks=[Hopper-v5, MetaWorld/push-v3]", "--config=dream_rehearsal"),
            "TDMPC",
            False,
        ),
        (("--config=cw20", "--config=smoke"), "TDMPC", False),
        (("--config=drago", "--config=tdmpc"), "TDMPC", False),
        ((WALKER, "--config=drago"), "TDMPC", True),
        (("--config=walker",), "TDMPC", True),
        (("--data.tasks=[DMC-Walker-walk-v0, Pendulum]",), "Dreamer", None),
        ((f"--data.tasks=[{STACKED}]",), "Dreamer", None),
        ((WALKER, "--model.size.deter=32"), "Dreamer", None),
        ((WALKER, "--data.burn_in=4"), "Dreamer", None),
        ((WALKER, "--config=paper"), "Dreamer", None),
        ((WALKER, "--config=generated_rehearsal"), "Dreamer", None),
    ],
)
def test_it_is_the_default_where_the_whole_state_is_shown(arguments, agent, original):
    found = settings(*arguments)
    assert (found["model"], found.get("model.learner.original")) == (agent, original)
    assert (found["data.sequence_length"] == 3) == bool(original)


def test_its_discount_follows_from_the_episodes_length():
    chains = ("MetaWorld/push-v3", "DMC-Walker-walk-v0", "Hopper-v5")
    found = [settings(f"--data.tasks=[{task}]")["model.learner.discount"] for task in chains]
    assert found == [0.95, 0.98, 0.99]
