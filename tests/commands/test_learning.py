"""Real returns, through the real command line."""

import json
import shutil

import gymnasium
import torch
from corridor import Corridor
from support import rows, summary
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dreamer_lit
from dreamer_lit.__main__ import main


def test_the_worked_example_learns_and_keeps_both_tasks(learned_run):
    result = summary(learned_run)
    assert result["passed"] and min(result["fresh_return"].values()) >= 0.9
    assert rows(learned_run)[-1]["worst_return"] >= 0.9
    assert {"updates", "collection", "evaluation", "saving"} <= set(result["seconds_by_part"])
    events = EventAccumulator(str(learned_run / "tensorboard")).Reload()
    assert events.Scalars("returns/red lamps")[-1].step == result["env_steps"]
    assert "blue lamps" in (learned_run / "report" / "index.html").read_text()


def test_rehearsal_has_its_own_line_in_a_runs_time(smoke_run):
    assert "rehearsal" in summary(smoke_run)["seconds_by_part"]


def test_the_checkpoint_file_alone_is_a_policy(learned_run, tmp_path):
    policy = dreamer_lit.load_policy(
        shutil.copy(learned_run / "checkpoints" / "last.ckpt", tmp_path)
    )
    env, total, before = gymnasium.wrappers.TimeLimit(Corridor(), 20), 0, torch.get_rng_state()
    for seed in range(10):
        policy.reset()
        (observation, _), done = env.reset(seed=seed), False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            total, done = total + reward, terminated or truncated
    assert total >= 9 and torch.equal(before, torch.get_rng_state())


def test_evaluation_repeats_episode_by_episode(learned_run, capsys):
    def episodes(*arguments):
        main(["evaluate", str(learned_run), "--episodes=30", *arguments])
        return json.loads(capsys.readouterr().out.splitlines()[-1])["episodes"]

    assert episodes("--greedy=false") == episodes("--greedy=false")
    assert (
        episodes("--random=true")
        == episodes("--random=true")
        != episodes("--random=true", "--seed=1")
    )


def test_sac_learns_the_corridor(tmp_path):
    task = '--data.tasks=[{id: "corridor:Corridor-v0", bar: 0.9}]'
    sizes = (
        "--data.prefill_steps=1000",
        "--data.steps_per_round=400",
        "--data.num_envs=4",
        "--model.hidden=32",
    )
    rates = (
        "--model.learning_rate=3e-3",
        "--model.target_rate=0.05",
        "--model.discount=0.7",
        "--task_switch.max_steps=6000",
    )
    main(["fit", "--config=sac", task, *sizes, *rates, f"--run_dir={tmp_path}", "--report=false"])
    assert summary(tmp_path)["passed"]
    assert isinstance(
        dreamer_lit.load_agent(tmp_path / "checkpoints" / "last.ckpt"), dreamer_lit.SAC
    )
