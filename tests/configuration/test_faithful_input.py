"""Input arrives as it was given, or is refused by name."""

import gymnasium
import numpy as np
import pytest
import torch
from dreamer_lit.datamodules import Images
from dreamer_lit.datamodules.environments import Environment
from dreamer_lit.datamodules.tasks import parse_task
from gymnasium import spaces
from minigrid.wrappers import RGBImgObsWrapper
from support import collected, fit, refusal, smoke, summary, tasks, toy

from dreamer_lit import InputError, load_agent
from dreamer_lit.spaces import ObservationAdapter
from dreamer_lit.spaces.images import resize_by_area


def built(setting, **images):
    return Environment(parse_task(setting), Images(**images))


def test_nested_arguments_reach_every_instance_with_their_keys(tmp_path):
    config = tmp_path / "mine.yaml"
    config.write_text("data: {tasks: [{id: 'toys:Pays-v0', kwargs: {prizes: {0: 5, 1: 5}}}]}")
    run = fit(tmp_path / "run", f"--config={config}", "--trainer.max_epochs=1")
    assert summary(fit(run, "--trainer.max_epochs=-1"))["fresh_return"] == {"toys:Pays-v0": 5}


@pytest.mark.parametrize(
    ("space", "value", "words"),
    [
        (spaces.Box(0, 255, (64, 64, 3), np.uint8), np.float32(0.8), "float32.*uint8"),
        (spaces.Box(0, 255, (20, 20), np.uint8), np.int64(300), "int64 from 300.*uint8"),
        (spaces.Discrete(3), np.float64(1.5), "float64.*integers"),
        (spaces.MultiBinary(2), np.float32(0.5), "float32.*integers"),
    ],
)
def test_values_that_their_space_cannot_hold_are_refused(space, value, words):
    adapter = ObservationAdapter.from_space(space)
    with pytest.raises(InputError, match=words):
        adapter.pack(np.full(space.shape, value))
    assert adapter.pack(np.ones(space.shape, int)) == adapter.pack(np.ones(space.shape, np.uint8))


@pytest.mark.parametrize(
    "chain",
    [
        [toy("Shared")],
        [toy("Shared", noisy=True)],
        [toy("Shared", name, shares="prize", prize=len(name)) for name in ("a", "bb")],
    ],
)
def test_instances_that_share_a_simulator_are_refused(chain):
    with pytest.raises(InputError, match="share one simulator"):
        collected(chain)


def test_separate_instances_pass_even_if_they_ignore_their_seed():
    assert len(collected([toy("Shared", shares="nothing", noisy=True)]).replay) > 40


@pytest.mark.parametrize(
    ("task", "wrap", "shape"),
    [
        ("DoorKey-5x5", ["FullyObsWrapper"], (5, 5, 3)),
        ("LavaGapS7", ["FullyObsWrapper"], (7, 7, 3)),
        ("MultiRoom-N2-S4", ["FullyObsWrapper"], (25, 25, 3)),
        ("DoorKey-5x5", ["ImgObsWrapper"], (7, 7, 3)),
        ("DoorKey-5x5", ["FullyObsWrapper", "ImgObsWrapper"], (5, 5, 3)),
        ("DoorKey-5x5", ["SymbolicObsWrapper"], (5, 5, 3)),
        ("DoorKey-5x5", ["DictObservationSpaceWrapper"], (7, 7, 3)),
    ],
)
def test_minigrids_cells_are_symbols_under_any_wrapper(task, wrap, shape):
    environment = built(toy("Grid", task=f"MiniGrid-{task}-v0", wrap=wrap))
    (field,) = (field for field in environment.observations.fields if field.shape == shape)
    environment.reset(0)
    turning = {environment.step(np.eye(7)[0]).frame for _ in range(4)}
    assert field.kind == "symbols" and len(turning) == 4


def test_the_whole_grid_is_drawn_as_minigrid_draws_it():
    ours = built(toy("Grid", wrap=["FullyObsWrapper"]), minigrid_pixels=True)
    theirs = RGBImgObsWrapper(gymnasium.make("MiniGrid-DoorKey-5x5-v0", highlight=False))
    ours.reset(0), theirs.reset(seed=0)
    for action in (0, 2, 0, 2, 0, 3, 1):
        drawn = resize_by_area(theirs.step(action)[0]["image"], 64)
        assert ours.step(np.eye(7)[action]).frame == drawn.tobytes()
    pictures = built(toy("Grid", wrap=["RGBImgPartialObsWrapper", "ImgObsWrapper"]))
    assert pictures.observations.describe().startswith("observation (56, 56, 3) as image")


@pytest.mark.parametrize(
    ("kwargs", "steps"),
    [({"max_steps": 1000}, 1000), ({"max_steps": 900, "max_episode_steps": 300}, 300), ({}, 256)],
)
def test_a_step_limit_that_was_asked_for_holds(kwargs, steps):
    environment = built({"id": "MiniGrid-Empty-16x16-v0", "kwargs": kwargs})
    environment.reset(0)
    assert [environment.step(np.eye(7)[0]).done for _ in range(steps)].index(True) == steps - 1


def play(setting, steps=30):
    environment, rng = built(setting), np.random.default_rng(0)
    frames = [environment.reset(1)]
    before = (ale := environment.env.unwrapped.ale).getEpisodeFrameNumber()
    frames += [environment.step(action).frame for action in environment.actions.random(steps, rng)]
    return environment, frames, (ale.getEpisodeFrameNumber() - before) / steps


@pytest.mark.parametrize(
    "name", ["ale_py:ALE/Pong-v5", "ale/pong-v5", "Pong", "ALE/Pong", "PongNoFrameskip-v4"]
)
def test_every_spelling_of_a_game_is_that_game(name):
    assert play(name)[1:] == play("ALE/Pong-v5")[1:]


def test_a_games_arguments_mean_what_they_say():
    def pong(**kwargs):
        return play({"id": "ALE/Pong-v5", "kwargs": kwargs})

    environment, frames, _ = pong(obs_type="ram")
    assert frames[-1] == environment.env.unwrapped.ale.getRAM().astype(np.float32).tobytes()
    assert [pong(frameskip=skip)[2] for skip in (4, 1)] == [4, 1]
    assert 2 < pong(frameskip=[2, 5])[2] < 4 and not pong(continuous=True)[0].actions.discrete
    assert pong(full_action_space=False)[0].actions.size == 6
    sticky = play("Pong-v0")[0].env.unwrapped.ale.getFloat("repeat_action_probability")
    assert sticky == 0.25


def test_a_game_with_no_fire_button_has_every_action():
    assert collected(["ALE/Pong-v5", "ALE/Skiing-v5"], 2).actions.size == 18
    left, left_and_fire = (built("ALE/Skiing-v5") for _ in range(2))
    for environment, action in ((left, 4), (left_and_fire, 12)):
        environment.reset(0)
        environment.last = [environment.step(np.eye(18)[action]).frame for _ in range(20)][-1]
    assert left.last == left_and_fire.last


def test_a_reward_beyond_the_bins_is_learned(tmp_path):
    task = "--data.tasks=[{id: 'toys:Pays-v0', kwargs: {prizes: {0: 1.0e+7, 1: 1.0e+7}}}]"
    rates = ("--data.pretrain_updates=250", "--model.world.learning_rate=0.05")
    fit(tmp_path, task, *rates, "--data.level_rewards=false")
    agent = load_agent(tmp_path / "checkpoints" / "last.ckpt")
    batch = collected([toy("Pays")]).sample(np.random.default_rng(0))
    with torch.no_grad():
        predicted = agent.predict(agent.filter(batch, sample=False), batch).reward[batch.terminal]
    assert predicted.mean().item() == pytest.approx(1e7, rel=0.1)


@pytest.mark.parametrize(
    "cause",
    [
        tasks(toy("Pays", exits_in="reset")),
        tasks(toy("Pays", exits_in="step")),
        "--trainer.callbacks+=variants.Exits",
    ],
)
def test_the_text_of_an_exit_is_shown(tmp_path, capsys, cause):
    assert "licence refused" in refusal(capsys, smoke(tmp_path, tasks(toy()), cause))
