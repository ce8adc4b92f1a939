"""The real games and simulators."""

import ctypes.util

import numpy as np
import pytest
from dreamer_lit.datamodules.environments import Environment
from dreamer_lit.datamodules.suites import coinrun, metaworld
from dreamer_lit.datamodules.tasks import parse_task
from dreamer_lit.datamodules.trial import random_frames
from metaworld_experts import success_rate
from support import collected, fit, rows, summary

from dreamer_lit import InputError

needs_qt = pytest.mark.skipif(not ctypes.util.find_library("Qt5Gui"), reason="needs libqt5gui5")


@pytest.mark.parametrize("method", ["arrow_rehearsal", "sac"])
@pytest.mark.parametrize("benchmark_name", ["atari6", pytest.param("coinrun6", marks=needs_qt)])
def test_all_six_tasks_run(tmp_path, benchmark_name, method):
    fit(tmp_path, f"--config={benchmark_name}", f"--config={method}")
    played = [row["task"] for row in rows(tmp_path) if row["phase_ended"]]
    assert len(set(played)) == 6 and played == list(summary(tmp_path)["fresh_return"])
    assert rows(tmp_path)[-1]["replay"]["frames"] > 50


@pytest.mark.parametrize(
    "name",
    [
        "ALE/Boxing-v5",
        "MinAtar/Breakout-v1",
        "DMC-Reacher-easy-v0",
        "MetaWorld/stick-pull-v3",
        pytest.param("CoinRun+NB", marks=needs_qt),
    ],
)
def test_a_seed_and_its_actions_restore_a_game(name):
    used, new = (Environment(parse_task(name)) for _ in range(2))
    random_frames(used, used.actions, np.random.default_rng(1))
    frames = [random_frames(env, env.actions, np.random.default_rng(0)) for env in (used, new)]
    assert frames[0] == frames[1] and len(set(frames[0])) > 5


def test_atari_is_played_as_arrow_plays_it():
    environment = Environment(parse_task("ALE/MsPacman-v5"))
    ale = environment.env.unwrapped.ale
    environment.reset(3)
    before = ale.getEpisodeFrameNumber()
    environment.step(np.eye(18)[0])
    assert 1 <= before <= 30 and ale.getEpisodeFrameNumber() == before + 4
    assert environment.actions.size == 18 and ale.getFloat("repeat_action_probability") == 0


def test_coinrun_names_a_missing_qt(monkeypatch):
    def no_qt(module, extra):
        raise ImportError("libQt5Gui.so.5: cannot open shared object file")

    monkeypatch.setattr(coinrun, "import_extra", no_qt)
    with pytest.raises(InputError, match="libqt5gui5"):
        coinrun.CoinRun().reset()


def test_every_dm_control_task_has_an_id():
    assert parse_task("DMC-BallInCup-catch-v0").id == "DMC-Ball_in_cup-catch-v0"
    from dm_control import suite

    assert all(
        parse_task(f"DMC-{body}-{task}-v0").action_repeat > 1 for body, task in suite.ALL_TASKS
    )


@pytest.mark.parametrize(
    "body, task", [("Walker", "walk"), ("Cheetah", "run"), ("Cartpole", "swingup")]
)
def test_dm_control_pays_what_it_would_by_itself(body, task):
    ours = parse_task({"id": f"DMC-{body}-{task}-v0", "action_repeat": 1}).make()
    from dm_control import suite

    theirs = suite.load(body.lower(), task, {"random": 4})
    ours.reset(seed=4), theirs.reset(), ours.action_space.seed(0)
    actions = [ours.action_space.sample() for _ in range(100)]
    paid = [ours.step(action)[1] for action in actions]
    assert any(paid) and paid == pytest.approx([theirs.step(action).reward for action in actions])


def test_a_terrain_needs_no_renderer():
    assert len(collected(["DMC-Quadruped-escape-v0"], 4).replay) == 5


def test_every_instance_of_lqr_is_one_system_with_open_bounds():
    first, second = (Environment(parse_task("DMC-Lqr-lqr_2_1-v0")) for _ in range(2))
    assert first.reset(0) == second.reset(0) and first.actions.to_env(np.ones(1)) == 1
    assert all(first.step(np.ones(1))[:2] == second.step(np.ones(1))[:2] for _ in range(5))


def test_coinruns_time_out_ends_in_its_own_level():
    env = parse_task("CoinRun").make()
    start, _ = env.reset(seed=0)
    *_, (last, _, terminated, truncated, _) = (env.step(4) for _ in range(1000))  # it stands still
    following, _ = env.reset()
    same, other = (np.abs(last.astype(int) - frame).mean() for frame in (start, following))
    assert truncated and not terminated and same < 1 < other


def test_meta_world_shows_a_new_goal_in_each_episode_of_200_steps():
    env = parse_task("MetaWorld/push-v3").make()
    goals = [env.reset(seed=seed)[0][-3:] for seed in (1, 2)]
    cuts = [env.step(np.zeros(4, np.float32))[3] for _ in range(100)]
    assert all(goal.any() for goal in goals) and (goals[0] != goals[1]).any()
    assert cuts == [False] * 99 + [True] and env.succeeded is False


def test_meta_worlds_expert_succeeds_and_its_grip_is_read_as_its_makers_read_it(monkeypatch):
    ours, answers = metaworld._is_held, []

    def compared(arm, geom):
        answers.append((ours(arm, geom), type(arm).__base__.touching_object(arm, geom)))
        return answers[-1][0]

    monkeypatch.setattr(metaworld._arm("push-v3"), "touching_object", compared)
    assert success_rate("MetaWorld/push-v3", episodes=3, action_repeat=1) == 1
    assert set(answers) == {(False, False), (True, True)}
