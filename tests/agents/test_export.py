"""An exported policy acts as `load_policy` does, with torch alone."""

import json
import subprocess
import sys
from operator import itemgetter

import numpy as np
import pytest
import torch
from support import ROOMS, fit, refusal, tasks, toy
from torch.utils._pytree import tree_leaves, tree_map

from dreamer_lit import load_environment, load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.agents import exported

CASES = {
    "joined and masked": (tasks(toy(does="open"), toy("Masked")),),
    "nested": (tasks(toy(sees="dict", does="mixed")),),
    "image": (tasks(toy(sees="wide", does="open")), "--data.image_size=16"),
    "drawn, with a mission": (
        tasks("GoToDoor-5x5"),
        "--data.minigrid_pixels=true",
        "--data.image_size=16",
    ),
    "sac": (tasks(toy(does="shifted")), "--config=sac"),
    "planner": (tasks(toy(does="open")), "--config=tdmpc"),
    "heads by task": (
        tasks(toy(does="open"), toy(name="b", does="open")),
        *("--config=tdmpc", "--config=task_heads"),
    ),
    "router": (tasks(toy(does="open"), toy(name="b", does="open")), "--config=frozen_heads"),
}


def are_close(ours, theirs):
    pairs = zip(tree_leaves(ours), tree_leaves(theirs), strict=True)
    return all(np.allclose(np.asarray(our), their, rtol=1e-4, atol=1e-4) for our, their in pairs)


@pytest.mark.parametrize("case", CASES)
def test_its_actions_are_load_policys(tmp_path, monkeypatch, case):
    monkeypatch.setattr(exported, "EPISODE_STEPS", 20)
    last = fit(tmp_path, *CASES[case]) / "checkpoints" / "last.ckpt"
    saved = torch.load(last)
    for name, weight in saved["state_dict"].items():  # so that memory and noise decide actions
        if "actor" in name and name.endswith(("weight", "bias")):
            weight += torch.randn(weight.shape)
    torch.save(saved, last)
    assert main(["export", str(tmp_path), "--task=-1", "--seed=3"]) == 0
    files = {"dreamer-lit.json": ""}
    program = torch.export.load(tmp_path / "policy.pt2", extra_files=files).module()
    notes, env = json.loads(files["dreamer-lit.json"]), load_environment(tmp_path, -1)
    policy, taken = load_policy(last, task=-1), set()
    calls, results, matches = [], [], []
    for seed in range(4):
        (observation, info), state, done = (
            env.reset(seed=seed),
            torch.zeros(notes["state_size"]),
            False,
        )
        policy.reset(3)
        while not done and state[0] < 20:
            given = observation
            if notes["words"]:
                mission = [1 + notes["words"].index(word) for word in given["mission"].split()]
                given = {"image": given["image"], "mission": np.array(mission)}
            masks = [torch.as_tensor(info["action_mask"])] if "action_mask" in info else []
            calls.append((tree_map(torch.as_tensor, given), state, *masks))
            ours, state = program(*calls[-1])
            results.append((ours, state))
            action = policy(observation, info)
            matches.append(are_close(ours, action))
            taken.add(repr(action))
            observation, _, terminated, truncated, info = env.step(action)
            done = terminated or truncated
    assert len(taken) > 1
    batch = torch.vmap(program)(*tree_map(lambda *x: torch.stack(x), *calls))
    batched = [are_close(tree_map(itemgetter(at), batch), x) for at, x in enumerate(results)]
    # Rounding can swap two of a planner's nearly equal plans.
    assert min(np.mean(matches), np.mean(batched)) >= (0.9 if "tdmpc" in str(CASES[case]) else 1)


def test_it_needs_only_torch(own_run, capsys):
    assert main(["export", str(own_run)]) == 0
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["dreamer_lit", "lightning", "gymnasium"]))
import torch
program = torch.export.load({str(own_run / "policy.pt2")!r})
state = program.example_inputs[0][1]
action, state = program.module()({{"image": torch.zeros(7, 7, 3, dtype=torch.uint8)}}, state)
assert 0 <= action < 7 and state[0] == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert "Move it" in refusal(capsys, ["export", own_run, f"--out={own_run / 'config.yaml'}"])


def test_the_original_planner_is_refused(tmp_path, capsys):
    fit(tmp_path, *ROOMS, "--config=drago", "--trainer.max_epochs=1", "--model.planner.samples=200")
    assert "random search" in refusal(capsys, ["export", tmp_path])
