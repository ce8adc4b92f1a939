"""Chains that researchers bring: wrappers, functions, unlike spaces, masks, missions, labels."""

import json
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
import toys
from dreamer_lit.callbacks import Evaluation, FixedBudget, RunRecorder
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import Trainer
from support import (
    assert_same_run,
    collected,
    fit,
    refusal,
    smoke,
    stored_chunks,
    summary,
    tasks,
    tiny_dreamer,
    toy,
)

from dreamer_lit import Dreamer, InputError, load_environment, load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.settings import Architecture
from dreamer_lit.spaces import ActionAdapter

LIMIT = {"class_path": "gymnasium.wrappers.TimeLimit", "init_args": {"max_episode_steps": 3}}
NEGATE = {"class_path": "gymnasium.wrappers.TransformReward", "init_args": {"func": "operator.neg"}}


def last(folder):
    return folder / "checkpoints" / "last.ckpt"


def play(folder, task, named=False, steps=12):
    """Checks each action, and returns the rewards."""
    env = load_environment(folder, task)
    policy = load_policy(last(folder), greedy=False, task=task if named else None)
    (observation, info), rewards = env.reset(seed=0), []
    for _ in range(steps):
        action = policy(observation, info)
        assert env.action_space.contains(action)
        observation, reward, terminated, truncated, info = env.step(action)
        rewards.append(reward)
        if terminated or truncated:
            break
    return rewards


def evaluated(capsys, folder, *arguments):
    assert main(["evaluate", str(folder), "--episodes=2", *arguments]) == 0
    return json.loads(capsys.readouterr().out.splitlines()[-1])["returns"]


def test_wrappers_apply_to_a_task_or_the_chain(tmp_path, capsys):
    chain = tasks(toy("Counter", "a", {"wrappers": [NEGATE]}), toy("Counter", "b"))
    fit(tmp_path, chain, f"--data.wrappers={json.dumps([LIMIT])}")
    assert summary(tmp_path)["fresh_return"] == evaluated(capsys, tmp_path) == {"a": -3, "b": 3}
    assert play(tmp_path, "a") == [-1, -1, -1]
    assert "cannot change" in refusal(capsys, smoke(tmp_path, "--data.wrappers=[]"))


@pytest.mark.parametrize(
    "wrapper, words",
    [
        ("gymnasium.wrappers.Nothing", "cannot be imported"),
        ({"class_path": LIMIT["class_path"], "args": {}}, "init_args"),
        (LIMIT | {"init_args": {"steps": 3}}, "Task 'Any': it could not be made"),
    ],
)
def test_a_bad_wrapper_is_named(tmp_path, capsys, wrapper, words):
    assert words in refusal(capsys, smoke(tmp_path, tasks(toy(settings={"wrappers": [wrapper]}))))


@pytest.mark.parametrize("importable", [True, False])
def test_a_task_can_be_a_function(tmp_path, capsys, importable):
    maker = partial(toys.Counter, length=4) if importable else lambda: toys.Counter(4)
    sizes = dict(num_envs=2, steps_per_round=32, prefill_steps=32, pretrain_updates=2)
    callbacks = [Evaluation(2, 2), FixedBudget(32), RunRecorder(tmp_path)]
    trainer = Trainer(
        max_epochs=-1,
        accelerator="cpu",
        logger=False,
        callbacks=callbacks,
        enable_progress_bar=False,
    )
    trainer.fit(Dreamer(Architecture(8, 8, 2, 4)), ReplayDataModule([maker], **sizes))
    name = "Counter" if importable else "task 1"
    assert summary(tmp_path)["fresh_return"] == {name: 4}
    assert load_policy(last(tmp_path))(np.float32([0, -1])) in range(3)
    if importable:
        assert evaluated(capsys, tmp_path) == {name: 4}
    else:
        assert "module:function()" in refusal(capsys, ["evaluate", tmp_path])
        assert evaluated(capsys, tmp_path, "--tasks=['toys:Counter()']") == {"Counter": 5}


CHAINS = {
    "classic": ["MountainCar-v0", "CartPole-v1", "Acrobot-v1"],
    "continuous": ["Pendulum-v1", "DMC-Walker-walk-v0"],
    "games": ["MinAtar/Breakout-v1", "MinAtar/SpaceInvaders-v1"],
    "everything": [
        toy(name="a", sees="nested", does="mixed"),
        toy(name="b", sees="rgb56", does="open"),
        toy("Masked"),
    ],
    "nested actions": [toy(does="mixed"), toy(name="b", does="mixed")],
}


@pytest.mark.parametrize("chain", CHAINS)
def test_unlike_tasks_train_resume_and_play(tmp_path, capsys, chain):
    given = (tasks(*CHAINS[chain]), "--data.image_size=8", "--evaluation.max_steps=8")
    whole, broken = fit(tmp_path / "whole", *given), tmp_path / "broken"
    fit(broken, *given, "--trainer.max_epochs=4")
    assert_same_run(whole, fit(broken, *given, "--trainer.max_epochs=-1"))
    assert all(play(whole, task) for task in range(len(CHAINS[chain])))
    assert len(evaluated(capsys, whole)) == len(CHAINS[chain])


def test_joined_frames_and_actions():
    data = ReplayDataModule([toy("Counter"), toy(does="open")])
    counter, other = (data.make_environment(task) for task in range(2))
    assert (data.spaces.actions.choices, data.spaces.actions.continuous) == ((3,), 3)
    frames = data.spaces.observations.unpack([counter.reset(0), other.reset(0)])
    assert frames["vector"][0].tolist() == [0, -1, 0, 0, 0, 0] and not frames["vector"][1, :2].any()
    assert frames["symbols"].tolist() == [[0, 1, 1, 1, 0, 0, 0], [1, 0, 0, 0, 1, 1, 1]]
    action = np.float32([0, 0, 1, 0.5, 0.5, 0.5])
    assert counter.step(action).action.tolist() == [0, 0, 1, 0, 0, 0]
    assert other.step(action).action.tolist() == [0, 0, 0, 0.5, 0.5, 0.5]


def test_a_nested_action_and_its_mask():
    adapter = ActionAdapter.from_space(toys.SPACES["mixed"]())
    action = adapter.to_env(np.float32([0, 0, 1, 1, 0, 0, 1, -1, 0.5]))
    assert action["keys"][0] == 2 and action["keys"][1].tolist() == [0, 1]
    assert action["turn"].tolist() == [0, 3.75]
    assert adapter.read_mask({"keys": (np.int8([1, 0, 1]), None)}).tolist() == [1, 0] + [1] * 7
    with pytest.raises(InputError, match="a 0 or 1 for each of 7"):
        adapter.read_mask([1, 0])


def test_the_caller_names_a_task_that_observations_do_not_show(tmp_path):
    fit(tmp_path, tasks(toy(name="a"), toy(name="b", does="shifted")))
    with pytest.raises(InputError, match="could be of a, b"):
        play(tmp_path, "b")
    assert play(tmp_path, "a", named=True) and play(tmp_path, "b", named=True)


@pytest.mark.parametrize("method", ["dream_rehearsal", "sac", "frozen_heads"])
def test_no_masked_action_is_taken_or_stored(tmp_path, capsys, method):
    fit(tmp_path, tasks(toy("Masked"), toy("Masked", "b")), f"--config={method}")
    for chunk in stored_chunks(tmp_path):
        masks = np.array([np.frombuffer(frame, np.uint8)[-4:] for frame in chunk.frames])
        assert ((masks[:-1] * chunk.rows["action"][1:]).sum(1) == ~chunk.rows["first"][1:]).all()
    assert play(tmp_path, 0) and evaluated(capsys, tmp_path, "--random")
    with pytest.raises(InputError, match=r"policy\(observation, info\)"):
        load_policy(last(tmp_path))(np.int8([1, 1, 0, 0]))


def test_dreams_learn_to_keep_to_each_tasks_actions():
    data = collected([toy(name="two"), toy("Counter")], lanes=(0, 1), batch_size=8)
    agent, rng = tiny_dreamer(data, learning_rate=1e-2), np.random.default_rng(0)

    def third_action_in_dreams(task):
        batch = data.sample_from(data.task_catalogue(task), rng, 32)
        return agent.dream(agent.filter(batch).flatten(0, 1), 2).action[..., 2].mean()

    for _ in range(250):
        agent.update(data.sample(rng))
    features = agent.filter(data.sample_from(data.task_catalogue(1), rng)).flatten(0, 1)
    assert (
        third_action_in_dreams(0) < 0.05
        and agent.actor.expected_mask(features).float().mean() > 0.97
    )


def test_a_mission_is_shown_only_if_it_varies():
    data = ReplayDataModule(["DoorKey-5x5", "GoToDoor-5x5"])
    field = data.spaces.observations.fields[-1]

    def read(task, seed):
        environment = data.make_environment(task)
        symbols = data.spaces.observations.unpack([environment.reset(seed)])["symbols"][0]
        words = [field.words[index - 1] for index in symbols[-field.width :] if index]
        return " ".join(words), environment.env.unwrapped.mission

    assert all(shown == mission for shown, mission in (read(1, seed) for seed in range(5)))
    assert (
        read(0, 0)[0] == "" and "mission (5,) as words" in data.routing["MiniGrid-GoToDoor-5x5-v0"]
    )
    assert len(ReplayDataModule().spaces.observations.fields) == 1


def test_a_hidden_mission_leaves_one_view_for_the_chain():
    hidden = {"id": "GoToDoor-5x5", "wrappers": ["minigrid.wrappers.ImgObsWrapper"]}
    data = ReplayDataModule(["DoorKey-5x5", hidden])
    assert len(data.spaces.observations.fields) == 1
    assert len(data.make_environment(1).reset(0)) == 7 * 7 * 3


def test_a_policy_reads_missions(tmp_path):
    fit(tmp_path, "--data.tasks=[DoorKey-5x5, GoToDoor-5x5]")
    assert play(tmp_path, 0) and play(tmp_path, 1)


def test_a_task_label_is_shown_and_owned_up_to(tmp_path, capsys):
    chain = tasks(toy("Counter", "a"), toy("Counter", "b"))
    fit(tmp_path, chain, "--data.task_label=true", "--report=true")
    assert "Task label: on" in capsys.readouterr().out and summary(tmp_path)["task_label"]
    assert "Given a task label" in (tmp_path / "report" / "index.html").read_text()
    assert all(
        frame[0] == chunk.origin.task for chunk in stored_chunks(tmp_path) for frame in chunk.frames
    )
    with pytest.raises(InputError, match="could be of a, b"):
        play(tmp_path, "b")
    assert "task label" in refusal(capsys, ["evaluate", tmp_path, "--tasks=[toys:Counter-v0]"])


def test_evaluate_plays_unseen_tasks_and_saves_videos(own_run, capsys):
    assert list(evaluated(capsys, own_run, "--tasks=[Empty-5x5]", "--video")) == [
        "MiniGrid-Empty-5x5-v0"
    ]
    assert [path.read_bytes()[:3] for path in (own_run / "videos").iterdir()] == [b"GIF"] * 2
    for task, cause in (("CartPole-v1", "no input"), ("GoToDoor-5x5", "mission varies")):
        message = refusal(capsys, ["evaluate", own_run, f"--tasks=[{task}]"])
        assert task in message and cause in message


def test_a_run_from_before_masks_goes_on_without_them():
    own = gymnasium.make(task := next(n for n in gymnasium.registry if n.startswith("Taxi")))
    data, before = ReplayDataModule([task]), ReplayDataModule([lambda: gymnasium.Wrapper(own)])
    assert data.spaces.observations.has_mask
    view = before.simulators.views[0].own
    data.fit_to(type(data.spaces)(view.observations, view.actions))
    environment = data.make_environment(0)
    assert len(environment.reset(0)) == 4
    assert torch.eye(6)[5].tolist() == environment.step(np.eye(6)[5]).action.tolist()
