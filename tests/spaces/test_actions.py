"""No forbidden action is taken, and the whole real range can be reached."""

import random
import sys

import cases
import numpy as np
import pytest
import torch
from dreamer_lit.datamodules.environments import Environment
from dreamer_lit.datamodules.tasks import parse_task
from gymnasium import spaces
from support import case, evaluated, fit, rows, summary, tasks

from dreamer_lit import InputError, load_environment, load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.spaces import ActionAdapter

STACKED = {"class_path": "gymnasium.wrappers.FrameStackObservation", "init_args": {"stack_size": 2}}
MASKED = ("MaskInInfo", "MaskInMethod", "MaskInObservation", "VerbThenItem", "Switches")


@pytest.mark.parametrize("repeat", [1, 3])
def test_no_forbidden_action_is_taken_in_any_form_of_mask(tmp_path, capsys, repeat):
    chain = [case(kind, settings={"action_repeat": repeat}) for kind in MASKED]
    for name, wrapper in (("flat", "gymnasium.wrappers.FlattenObservation"), ("stack", STACKED)):
        chain.append(case(MASKED[2], name, {"action_repeat": repeat, "wrappers": [wrapper]}))
    fit(tmp_path, tasks(*chain), "--task_switch.max_steps=32", "--rehearsal=null")
    assert {row["collected"]["return"] for row in rows(tmp_path)} == {0}
    assert set(summary(tmp_path)["fresh_return"].values()) == {0}
    played = evaluated(capsys, tmp_path, "--random", "--episodes=3")
    assert {total for totals in played.values() for total in totals} == {0}
    for task in range(len(chain)):
        policy = load_policy(tmp_path / "checkpoints" / "last.ckpt", greedy=False, task=task)
        observation, info = (env := load_environment(tmp_path, task)).reset(seed=0)
        for _ in range(3):
            observation, reward, _, _, info = env.step(policy(observation, info))
            assert reward == 0


def test_a_policy_finds_the_mask_of_a_bare_environment_or_asks_for_it(tmp_path):
    fit(tmp_path, tasks(case("MaskInObservation"), case("MaskInMethod")), "--trainer.max_epochs=1")
    path, env = tmp_path / "checkpoints" / "last.ckpt", cases.MaskInObservation()
    policy = load_policy(path, task=0)
    assert all(env.step(policy(env.reset(seed=seed)[0]))[1] == 0 for seed in range(8))
    with pytest.raises(InputError, match="action_masks"):
        load_policy(path, task=1)(*cases.MaskInMethod().reset())


def test_an_export_takes_a_flat_mask_in_the_declared_order(tmp_path):
    main(["export", str(fit(tmp_path, tasks(case("VerbThenItem")), "--trainer.max_epochs=1"))])
    program = torch.export.load(tmp_path / "policy.pt2")
    mask = torch.tensor([1, 0, 0, 0, 1], dtype=torch.int8)
    action, _ = program.module()(*program.example_inputs[0][:2], mask)
    assert action == {"verb": 0, "item": 2}


def any_space(rng, depth=0):
    if depth < 2 and rng.random() < 0.7:
        parts = [any_space(rng, depth + 1) for _ in range(rng.randint(1, 3))]
        keyed = list(zip(rng.sample("abcdef", len(parts)), parts, strict=True))
        return spaces.Dict(keyed) if rng.random() < 0.6 else spaces.Tuple(parts)
    leaves = (spaces.Discrete(3, start=-1), spaces.MultiBinary(2), spaces.MultiDiscrete([2, 4]))
    return rng.choice(leaves)


@pytest.mark.parametrize("seed", range(40))
def test_a_flattened_action_as_a_mask_allows_that_action_alone(seed):
    space = any_space(random.Random(seed))
    space.seed(seed)
    adapter, flat = ActionAdapter.from_space(space), spaces.flatten(space, wanted := space.sample())
    allowed = adapter.read_mask(flat)
    assert allowed.sum() == len(adapter.choices) and adapter.permits(wanted, allowed)
    assert (spaces.flatten(space, adapter.to_env(allowed.astype("f"))) == flat).all()


def reach(task):
    environment = Environment(parse_task(task))
    environment.reset(0)
    return [environment.step(np.float32([action])).reward for action in (-1, 0, 1)]


def test_a_clipped_task_has_its_own_range():
    clipped = {
        "wrappers": ["gymnasium.wrappers.ClipAction", "gymnasium.wrappers.FlattenObservation"]
    }
    assert reach(case("Throttle", settings=clipped)) == [0, 2.5, 5]


@pytest.mark.parametrize("limit", [np.inf, np.finfo("f").max, 1e10, sys.maxsize, 2**31 - 1])
def test_a_bound_that_means_no_limit_is_open(limit):
    assert reach(case("Throttle", low=-limit, high=limit)) == [-1, 0, 1]
    assert reach(case("Throttle", low=3, high=limit)) == [3, 4, 5]


def test_a_large_real_range_stays():
    assert reach(case("Throttle", low=0, high=1e6)) == [0, 5e5, 1e6]
    assert reach(case("Throttle", low=2**32, high=2**33)) == [2**32, 1.5 * 2**32, 2**33]
