"""Settings that follow from the tasks, and what replaces them."""

import pytest
from support import settings


def on(task, *arguments):
    return settings(f"--data.tasks=[{task}]", *arguments)


def test_spaces_and_suites_set_the_defaults():
    chains = ("CartPole", "Pendulum", "DMC-Walker-walk-v0", "DoorKey-5x5")
    pole, pendulum, walker, grid = (on(task, "--config=dreamer") for task in chains)
    assert [x["data.prefill_steps"] for x in (pole, pendulum, grid)] == [2400, 2400, 24000]
    assert [x["model.behaviour.discount"] for x in (pole, walker, grid)] == [0.99, 0.98, 0.95]
    assert {key for key in walker if walker[key] != pendulum[key]} == {
        "data.tasks",
        "data.level_rewards",
        "model.behaviour.discount",
    }


def test_a_board_gets_a_wider_model_than_a_table():
    lake, game = on("FrozenLake"), on("MinAtar/Freeway-v1")
    assert [x["model.size.hidden"] for x in (lake, game)] == [64, 192]
    assert game["model.behaviour.discount"] == 0.99


def test_any_other_setting_replaces_them():
    assert on("Pendulum", "--model.size.deter=7")["model.size.deter"] == 7
    assert on("Pendulum", "--data.num_envs=200")["data.prefill_steps"] == 200 * 16
    assert on("Pendulum", "--config=small")["data.prefill_steps"] == 24000


@pytest.mark.parametrize("preset", ["paper", "sac"])
def test_they_leave_the_paper_and_other_agents_alone(preset):
    pole, lake = (on(task, f"--config={preset}") for task in ("CartPole", "FrozenLake"))
    assert {key for key in pole if pole[key] != lake[key]} == {"data.tasks"}


def test_a_method_changes_none_of_them():
    plain, default = on("Pendulum", "--config=plain_replay"), on("Pendulum")
    assert all(plain[key] == default[key] for key in default if key.startswith("model"))
