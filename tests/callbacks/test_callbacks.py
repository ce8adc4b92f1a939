"""Each behaviour does its own job, and nothing else."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import Arena
from dreamer_lit.datamodules.replay import store
from dreamer_lit.datamodules.replay.chunks import Origin
from support import (
    TWO_TASKS,
    assert_same_training,
    changed_parts,
    checkpoint,
    collected,
    fit,
    move_to,
    refusal,
    rows,
    same_weights,
    smoke,
    summary,
    tasks,
    tiny_dreamer,
    toy,
)

from dreamer_lit import InputError, Router, callbacks, grading, load_agent, load_policy

THREE_TOYS = tasks(*(toy(name=name) for name in "abc"))


def in_second_phase(**settings):
    data = collected([toy("Counter", "a"), toy("Counter", "b")], **settings)
    move_to(data, phase=1, phase_round=1)
    return data, tiny_dreamer(data)


@pytest.mark.parametrize(
    "rehearsal",
    [
        callbacks.DreamRehearsal(2),
        callbacks.DreamRehearsal(2, None, grading.RealizedFirst(), grading.TopFraction(), 15, None),
        callbacks.BoundaryFreeRehearsal(2),
        callbacks.RealCloning(2),
    ],
)
def test_rehearsal_changes_the_actor_alone(rehearsal):
    data, agent = in_second_phase()
    before = copy.deepcopy(agent.state_dict())
    rehearsal.on_train_start(None, agent)
    rehearsal.on_train_epoch_start(SimpleNamespace(datamodule=data), agent)
    rehearsal.on_round_end(agent, data, np.random.default_rng(0))
    assert changed_parts(before, agent.state_dict()) == {"actor_critic.actor"}
    assert bool(agent.named_optimizers["actor"].state) == (rehearsal.learning_rate is None)


class LikesActionTwo(grading.Grader):
    def __call__(self, dream, discount):
        return dream.action[:-1, :, 2].sum(0)


def test_rehearsal_moves_the_actor_towards_the_best_dreams():
    data, agent = in_second_phase()
    rehearsal, rng = (
        callbacks.DreamRehearsal(40, 1e-2, LikesActionTwo(), horizon=3),
        np.random.default_rng(0),
    )
    rehearsal.on_train_start(None, agent)
    rehearsal.on_round_end(agent, data, rng)
    assert agent.actor.probs(agent.filter(data.sample(rng)))[0][..., 2].mean() > 0.9


def make_sure_of(actor, action):
    with torch.no_grad():
        actor.net[-1].bias.copy_(8 * torch.eye(3)[action])


def chances_of_the_best_action(selection, former_action, live_action):
    """After rehearsing a round in which the actor went from one sure action to another."""
    data, agent = in_second_phase()
    rehearsal = callbacks.DreamRehearsal(25, 1e-2, LikesActionTwo(), selection, horizon=3)
    rng = np.random.default_rng(0)
    rehearsal.on_train_start(None, agent)
    make_sure_of(agent.actor, former_action)
    rehearsal.remember(agent)
    make_sure_of(agent.actor, live_action)
    rehearsal.on_round_end(agent, data, rng)
    return agent.actor.probs(agent.filter(data.sample(rng)))[0][..., 2]


@pytest.mark.parametrize(
    ("selection", "share"),
    [(grading.BestOfTwoActors(), (0.1, 1)), (grading.BestOfSiblings(4), (0, 0.03))],
)
def test_only_the_former_actor_soon_leads_back_from_a_sure_mistake(selection, share):
    """Given longer, the uniform mix lets one actor stumble back too, on about half of seeds."""
    assert share[0] < chances_of_the_best_action(selection, 2, 0).mean() < share[1]


def test_a_worse_former_actor_is_not_imitated():
    assert chances_of_the_best_action(grading.BestOfTwoActors(), 0, 2).min() > 0.9


def test_a_rival_dreams_the_second_half_of_each_starts_siblings():
    data, agent = in_second_phase()
    starts = agent.filter(data.sample(np.random.default_rng(0)))[:3, 0]
    agent.actor.uniform_mix = 0.0
    rival = copy.deepcopy(agent.actor)
    with torch.no_grad():
        agent.actor.net[-1].bias[0] = rival.net[-1].bias[1] = 50
    dream = agent.dream(starts, 4, 4, rival)
    assert dream.action.argmax(-1).tolist() == [[0, 0, 1, 1] * 3] * 4
    assert torch.equal(dream.features[0], starts.repeat_interleave(4, 0))
    twins = agent.dream(starts, 4, 2, copy.deepcopy(agent.actor)).features  # the same latent noise
    assert torch.equal(twins[:, ::2], twins[:, 1::2])
    with pytest.raises(InputError, match="even number of siblings, but got 3"):
        agent.dream(starts, 4, 3, rival)


@pytest.mark.parametrize(("min_return", "share"), [(0.05, (0.8, 1)), (None, (0.3, 0.7))])
def test_cloning_takes_the_next_rows_action_from_good_episodes(min_return, share):
    data, agent = in_second_phase(ticks=0, batch_size=16)
    for episode in range(60):  # good episodes take 0 then 1; bad ones take 2 twice
        good = episode % 2
        data.replay.add(0, np.float32([0, 0]).tobytes(), first=True)
        for t, action in enumerate((0, 1) if good else (2, 2), 1):
            frame = np.float32([5 * t, 0]).tobytes()
            data.replay.add(0, frame, np.eye(3)[action], good * (t == 2), terminal=t == 2)
    cloning, rng = callbacks.RealCloning(200, 1e-2, min_return), np.random.default_rng(0)
    cloning.on_train_start(None, agent)
    cloning.on_round_end(agent, data, rng)
    batch = data.sample(rng)
    first_choice = agent.actor.probs(agent.filter(batch)[batch.first])[0][:, 0].mean()
    assert share[0] < first_choice < share[1]


def test_boundary_free_rehearsal_reads_no_label(tmp_path, monkeypatch):
    monkeypatch.setattr(ReplayDataModule, "current_vectors", lambda data: ())  # units go by task
    labelled = fit(tmp_path / "labelled", "--config=arrow_rehearsal", THREE_TOYS)
    monkeypatch.setattr(
        store, "_entry", lambda chunk, entry=store._entry: (*entry(chunk)[:-3], 0, 0, 0)
    )
    monkeypatch.setattr(ReplayDataModule, "earlier_tasks", [])
    erased = fit(tmp_path / "erased", "--config=arrow_rehearsal", THREE_TOYS)
    assert Origin._fields[1:] == ("task", "phase", "prefill")
    assert_same_training(labelled, erased)
    optimizer = checkpoint(erased)["callbacks"]["BoundaryFreeRehearsal"]["optimizer"]
    assert optimizer["state"][0]["step"] == 6  # one for each round that is no prefill


def test_rehearsal_changes_no_step_count_and_watching_changes_nothing(tmp_path):
    budget = (TWO_TASKS, "--task_switch=FixedBudget")
    full = fit(tmp_path / "full", *budget, "--probe=Probe", "--frozen_heads=FrozenHeads")
    unwatched = fit(tmp_path / "unwatched", *budget, "--gauge=null", "--evaluation=null")
    unrehearsed = fit(tmp_path / "unrehearsed", *budget, "--rehearsal=null")
    assert_same_training(full, unwatched)
    assert (full / "probe.json").exists() and summary(unwatched)["passed"] is None
    axes = [
        [(r["phase"], r["env_steps"], r["updates"]) for r in rows(f)] for f in (full, unrehearsed)
    ]
    assert axes[0] == axes[1] == [(i // 3, 32 * (i + 1), 2 * (i + 1)) for i in range(6)]
    assert not same_weights(checkpoint(full)["state_dict"], checkpoint(unrehearsed)["state_dict"])


@pytest.mark.parametrize(
    ("history", "bars", "done"),
    [
        ([(1, 0.6, 0.6)] * 3, (0.6, 0.6), True),
        ([(0, 0.9, 0.9), (1, 0.9, 0.9), (1, 0.9, 0.9)], (0.6, 0.6), False),
        ([(1, 0.9, 0.9), (1, 0.5, 0.9), (1, 0.9, 0.9)], (0.6, 0.6), False),
        ([(1, 0.0, 0.9)] * 3, (None, 0.6), True),
        ([(1, 0.9, 0.9)] * 3, (0.6, None), False),
    ],
)
def test_the_papers_switch_rule(history, bars, done):
    entries = [
        toy(name=name, settings={"bar": bar}) for name, bar in zip("abc", (*bars, 1), strict=True)
    ]
    data = ReplayDataModule(entries)
    *earlier, (phase, returns) = ((phase, {"a": a, "b": b, "c": 0.0}) for phase, a, b in history)
    move_to(data, earlier, phase=phase)
    data.progress.report_returns(returns)
    assert callbacks.UntilCompetent().is_done(data) is done


class Backwards(grading.Grader):
    def __call__(self, dream, discount):
        return -dream.reward.sum(0)


@pytest.mark.parametrize(("grader", "auc"), [(Backwards(), 0), (grading.RealizedFirst(), 1)])
def test_the_gauge_warns_of_a_grader_that_picks_badly(grader, auc, monkeypatch, recwarn):
    data, agent = in_second_phase()
    reward = torch.zeros(2, 40)
    reward[1, :15] = 1
    dream = grading.Dream(reward, reward, reward, torch.ones(2, 40), torch.zeros(2, 40))
    monkeypatch.setattr(agent, "dream", lambda *given: dream)
    data.progress.notes["grader"] = grader
    callbacks.GradingGauge(every=1).on_round_end(agent, data, np.random.default_rng(0))
    assert data.progress.record["gauge"]["a"]["graders"][type(grader).__name__]["auc"] == auc
    assert any("picks badly on a" in str(w.message) for w in recwarn) == (auc == 0)


@pytest.mark.parametrize("part", ["actor", "world_model"])
def test_a_frozen_part_stops_learning(tmp_path, part):
    fit(tmp_path, f"--config=frozen_{part}", TWO_TASKS)
    changed = changed_parts(
        *(checkpoint(tmp_path, name)["state_dict"] for name in ("phase_0", "last"))
    )
    assert ("actor_critic.actor" in changed) == (part != "actor")
    assert ("world_model.rssm" in changed) == (part != "world_model")


def test_the_router_hands_over_to_the_nearest_tasks_trusted_head():
    data, agent = in_second_phase()
    frames = data.observations.unpack([np.float32(value).tobytes() for value in ([9, 0], [0, -9])])
    router, bias = Router(agent, live_steps=2), agent.actor.net[-1].bias.data
    for task in (0, 1):
        bias.copy_(50 * torch.eye(3)[task])
        router.freeze_head(task)
    bias.copy_(50 * torch.eye(3)[2])
    router.centroids, router.trusted = (
        dict(enumerate(agent.world_model.encoder(frames).detach())),
        {1},
    )
    router = Router.from_checkpoint(agent, router.to_checkpoint())
    state, chosen = router.initial_state(2), []
    for first in (True, False, False, False, True):
        action, state = router.act(frames, torch.tensor([first] * 2), state, greedy=True)
        chosen.append(action.argmax(-1).tolist())
    assert chosen == [[2, 2], [2, 2], [2, 1], [2, 1], [2, 2]]


def test_a_loaded_policy_keeps_its_router(tmp_path):
    fit(
        tmp_path, "--config=frozen_heads", tasks(toy("Counter", "a"), toy("Counter", "b", length=9))
    )
    router = load_policy(tmp_path / "checkpoints" / "last.ckpt").agent.evaluation_policy
    own_phase = load_agent(tmp_path / "checkpoints" / "phase_0.ckpt").actor
    assert same_weights(router.heads[0].state_dict(), own_phase.state_dict())
    assert set(rows(tmp_path)[-1]["router_accuracy"]) == {"a", "b"}


def test_transfer_takes_the_world_model_alone(smoke_run, tmp_path, capsys):
    source = smoke_run / "checkpoints" / "phase_0.ckpt"
    theirs, data = load_agent(source), collected(["Unlock"])
    agent = type(theirs).from_settings(theirs.settings()).build(data.observations, data.actions)
    callbacks.WorldModelTransfer(str(source)).on_fit_start(SimpleNamespace(datamodule=data), agent)
    fresh = changed_parts(theirs.state_dict(), agent.state_dict())
    assert {part for part in fresh if part.startswith("world")} == {"world_model.reward_head"}
    assert {"actor_critic.actor", "actor_critic.critic"} <= fresh
    misfit = (
        "--transfer=WorldModelTransfer",
        f"--transfer.checkpoint={source}",
        "--model.size.deter=20",
    )
    assert "size of agent" in refusal(capsys, smoke(tmp_path / "run", *misfit))


@pytest.mark.parametrize(
    ("arguments", "played"),
    [
        (["--data.schedule.reverse=true"], "cba"),
        (["--data.schedule.cycles=2"], "abcabc"),
        (["--data.schedule=SingleTask", "--data.schedule.index=1"], "b"),
        (["--data.schedule=Mixed"], ["mixed"] * 3),
    ],
)
def test_schedules(tmp_path, arguments, played):
    fit(tmp_path, THREE_TOYS, *arguments, "--task_switch.max_steps=32")
    assert [row["task"] for row in rows(tmp_path) if row["phase_ended"]] == list(played)
    assert summary(tmp_path)["tasks"] == list(rows(tmp_path)[0]["returns"]) == list("abc")


def test_arrows_update_pattern_trains_one_part_at_a_time(tmp_path):
    fit(tmp_path, tasks(toy()), "--data.pattern=CollectThenUpdate", "--model.behaviour.context=4")
    world, actor, _ = (
        saved["state"][0]["step"] for saved in checkpoint(tmp_path)["optimizer_states"]
    )
    assert (world, actor) == (2 + 2 * 2, 2 + 2 * 1)


@pytest.mark.parametrize("setting, early", [("2", (3, 2)), ("null", (3, 3))])
def test_tasks_not_yet_reached_get_fewer_episodes(tmp_path, monkeypatch, setting, early):
    counts, play = [], Arena.play

    def counting(*arguments, **named):
        played = play(*arguments, **named)
        counts.append(tuple(map(len, played)))
        return played

    monkeypatch.setattr(Arena, "play", counting)
    sizes = ("--evaluation.episodes=3", f"--evaluation.unreached_episodes={setting}")
    fit(tmp_path, TWO_TASKS, *sizes, "--evaluation.fresh_episodes=4")
    assert counts == [early] * 3 + [(3, 3)] * 3 + [(4, 4)]
