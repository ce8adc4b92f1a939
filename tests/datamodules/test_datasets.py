"""Minari datasets, in place of a prefill or beside it."""

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from support import (
    assert_same_run,
    fit,
    refusal,
    rows,
    smoke,
    stored_chunks,
    summary,
    tasks,
)

from dreamer_lit.__main__ import main
from dreamer_lit.spaces import ActionAdapter

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")
SIGN = {"id": "Optimum-Sign-v0", "name": "sign", "dataset": "sign/random-v0"}


def record(name, task, episodes, spoil=lambda steps: steps):
    env, buffers = gymnasium.make(task), []
    env.action_space.seed(0)
    for seed in range(episodes):
        seen, steps = [env.reset(seed=seed)[0]], []
        while not (steps and any(steps[-1][2:])):
            observation, *outcome, _ = env.step(action := env.action_space.sample())
            seen.append(observation)
            steps.append([action, *outcome])
        columns = map(np.array, zip(*spoil(steps), strict=True))
        buffers.append(EpisodeBuffer(seed, seed, None, np.array(seen), *columns))
    minari.create_dataset_from_buffers(name, buffers, env)
    return buffers


@pytest.fixture(autouse=True)
def own_datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


def test_its_episodes_become_rows_once_beside_the_prefill(tmp_path):
    (played,) = record("pendulum/random-v0", "Pendulum-v1", 1)
    task = {"id": "Pendulum-v1", "dataset": "pendulum/random-v0", "reward_scale": 0.5}
    given = (tasks("MountainCarContinuous-v0", task, task), "--task_switch.max_steps=32")
    run = fit(tmp_path / "run", *given, "--evaluation.max_steps=2")
    (chunk,) = [chunk for chunk in stored_chunks(run) if chunk.origin.lane == 2]
    assert (chunk.origin.task, chunk.origin.phase, len(chunk)) == (1, 1, 201)
    assert chunk.rows["action"][1:] == pytest.approx(played.actions / 2)
    assert chunk.rows["reward"] == pytest.approx([0, *played.rewards / 2])
    assert chunk.rows["first"].nonzero()[0] == [0] and not chunk.rows["terminal"].any()
    assert summary(run)["env_steps"] == 3 * 64


def test_a_run_learns_from_a_dataset_alone_and_resumes_without_it(tmp_path):
    record("sign/random-v0", "Optimum-Sign-v0", 60)
    sizes = ("--config=tdmpc", "--model.learner.hidden=32", "--data.pretrain_updates=150")
    rounds = ("--task_switch.rounds=2", "--data.steps_per_round=160")
    given = ["fit", "--config=offline", tasks(SIGN), *sizes, *rounds]
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    assert main([*given, f"--run_dir={whole}"]) == 0
    assert summary(whole)["fresh_return"]["sign"] > 9  # the data's own is 5
    assert [(row["env_steps"], row["updates"]) for row in rows(whole)][1:] == [(0, 230), (0, 310)]
    assert ",updates,310," in (whole / "report" / "curves.csv").read_text()
    assert main([*given, f"--run_dir={parts}", "--trainer.max_epochs=2", "--report=false"]) == 0
    minari.delete_dataset("sign/random-v0")
    assert main(["fit", f"--run_dir={parts}", "--trainer.max_epochs=-1"]) == 0
    assert_same_run(whole, parts)


@pytest.mark.parametrize(
    "task, cause",
    [
        ({"id": "CartPole-v1"}, "has the observations"),
        ({"id": "MountainCar-v0"}, "has actions that are discrete, 2 choices"),
        ({"action_repeat": 2}, "action_repeat to 1"),
        ({"dataset": "sign/other-v0"}, "is not on this machine"),
        ({"dataset": "sign/spoilt-v0"}, "episode 0: the action 7 is not"),
    ],
)
def test_a_dataset_that_does_not_fit_is_refused_by_name(tmp_path, capsys, task, cause):
    record("sign/random-v0", "Optimum-Sign-v0", 1)
    record("sign/spoilt-v0", "Optimum-Sign-v0", 1, lambda steps: [[7, *x[1:]] for x in steps])
    message = refusal(capsys, smoke(tmp_path / "run", tasks(SIGN | task)))
    assert cause in message and f"{(SIGN | task)['dataset']!r} of task 'sign'" in message


def test_only_a_dataset_stands_in_for_a_prefill(tmp_path, capsys):
    given = smoke(tmp_path, tasks(SIGN, "CartPole-v1"), "--data.prefill_steps=0")
    assert "prefill_steps is 0" in refusal(capsys, given)


def test_an_action_comes_back_from_its_vector():
    parts = {
        "b": spaces.Tuple([spaces.Box(2, 5, (2, 1)), spaces.Discrete(3, start=-1)]),
        "a": spaces.MultiDiscrete([2, 4], start=[1, 0]),
        "c": spaces.MultiBinary(2),
    }
    space = spaces.Dict(parts, seed=0)
    adapter = ActionAdapter.from_space(space)
    for action in (space.sample() for _ in range(20)):
        again = adapter.to_env(adapter.from_env(action))
        assert spaces.flatten(space, again) == pytest.approx(spaces.flatten(space, action))
