"""Shrunken runs that fail if chance or reward is biased."""

import gymnasium
import pytest
from dreamer_lit.datamodules.suites.known_optimum import TASKS
from support import summary

import dreamer_lit
from dreamer_lit.__main__ import main

SHRUNKEN = """{
data: {prefill_steps: 8000, pretrain_updates: 700, steps_per_round: 160, num_envs: 16, burn_in: 0,
       sequence_length: 4, batch_size: 64},
model: {size: {deter: 32, hidden: 32, latents: 4, classes: 8},
        behaviour: {starts: 128, horizon: 4}},
task_switch: {max_steps: 160}, gauge: null, report: false}"""


def gambles(folder, task, *arguments):
    """Whether the trained agent passes up the sure reward."""
    given = [f"--config={SHRUNKEN}", f"--data.tasks=[{task}]", f"--run_dir={folder}"]
    assert main(["fit", *given, *arguments]) == 0 and summary(folder)["complete"]
    return dreamer_lit.load_policy(folder / "checkpoints" / "last.ckpt")(0) > 0


@pytest.mark.parametrize("name, is_better", [("Risk", False), ("Lottery", True), ("Jackpot", True)])
def test_the_default_gambles_only_where_that_pays(tmp_path, name, is_better):
    assert gambles(tmp_path, f"Optimum-{name}-v0") == is_better


@pytest.mark.parametrize("name, is_better", [("Risk", False), ("Jackpot", True)])
def test_so_does_a_continuous_actor(tmp_path, name, is_better):
    assert gambles(tmp_path, f"Optimum-{name}-v0", "--data.wrappers=[toys.Dial]") == is_better


def test_sharp_dreams_take_a_likely_prize_for_a_certain_one(tmp_path):
    assert gambles(tmp_path, "Optimum-Risk-v0", "--config=sharp_dreams")


def test_the_default_discount_can_wait():
    terms = TASKS["Optimum-Patience-v0"]
    assert dreamer_lit.Dreamer().behaviour.discount ** terms.wait * terms.prize > terms.sure


@pytest.mark.parametrize(
    "name, sure, gamble, steps",
    [
        ("Risk", 0.85, 0.7, 2),
        ("Lottery", 0.15, 0.3, 2),
        ("Jackpot", 3, 10, 2),
        ("Patience", 0.4, 1, 31),
    ],
)
def test_what_each_choice_pays(name, sure, gamble, steps):
    env, total = gymnasium.make(f"Optimum-{name}-v0").unwrapped, 0
    env.reset(seed=0)
    assert env.step(0)[1:3] == (sure, True)
    for _ in range(5000):
        env.reset()
        *waits, last = (env.step(1) for _ in range(steps))
        assert last[2] and not any(wait[1] or wait[2] for wait in waits)
        total += last[1]
    assert total / 5000 == pytest.approx(gamble, rel=0.1)
