"""The CUDA path. `make gpu` runs these with the benchmark."""

import copy
import gc
import json
import shutil

import numpy as np
import pytest
import torch
from lightning.pytorch.accelerators import CUDAAccelerator
from support import (
    ROOMS,
    ROOT,
    TWO_TASKS,
    changed_parts,
    checkpoint,
    collected,
    finite_losses,
    fit,
    result,
    rows,
    summary,
    tasks,
    tiny_dreamer,
    toy,
)
from torch.export.passes import move_to_device_pass

from dreamer_lit import load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.agents import exported

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CUDA = "--trainer.accelerator=cuda"
TOLERANCE = 0.05 if torch.version.cuda else 1e-3  # a real card sums in no fixed order
BRIEF = (
    "--data.image_size=8",
    "--evaluation.max_steps=3",
    "--task_switch.max_steps=32",
    "--data.burn_in=2",
)


def on_gpu():
    data = collected(["DoorKey-5x5"], minigrid_pixels=True, image_size=16, burn_in=2)
    agent = tiny_dreamer(data).cuda()
    agent.configure_optimizers()
    return data, agent


def go_on(folder, *arguments):
    assert main(["fit", f"--run_dir={folder}", *arguments]) == 0


def assert_finished_on_gpu(folder):
    assert summary(folder)["device"] == "cuda" and summary(folder)["complete"]
    assert finite_losses(folder)


@pytest.mark.parametrize(
    ("method", "precision"),
    [
        ("dream_rehearsal", "16-mixed"),
        ("real_cloning", "32-true"),
        ("frozen_heads", "bf16-mixed"),
        ("sac", "16-mixed"),
        ("generated_rehearsal", "16-mixed"),
    ],
)
def test_each_method_and_precision(tmp_path, method, precision):
    probe = () if method == "sac" else ("--probe=Probe", "--probe.max_steps=3")
    arguments = (f"--config={method}", TWO_TASKS, CUDA, f"--trainer.precision={precision}", *probe)
    fit(tmp_path, *arguments, "--data.minigrid_pixels=true", *BRIEF, "--trainer.max_epochs=3")
    go_on(tmp_path, "--trainer.max_epochs=-1")
    assert_finished_on_gpu(tmp_path)
    observation = {"image": np.ones((7, 7, 3), np.uint8)}
    for device in ("cpu", "cuda"):
        assert (
            0 <= load_policy(tmp_path / "checkpoints" / "last.ckpt", device=device)(observation) < 7
        )


@pytest.mark.parametrize(
    ("method", "precision"),
    [
        ("drago", "16-mixed"),
        ("ewc", "bf16-mixed"),
        ("curiosity", "32-true"),
        ("pets", "bf16-mixed"),
    ],
)
def test_the_planning_agent(tmp_path, method, precision):
    fit(
        tmp_path,
        *ROOMS,
        "--data.tasks=[FourRooms-room1-v0, FourRooms-room2-v0]",
        "--evaluation.max_steps=4",
        f"--config={method}",
        CUDA,
        f"--trainer.precision={precision}",
        "--trainer.max_epochs=3",
    )
    go_on(tmp_path, "--trainer.max_epochs=-1")
    assert_finished_on_gpu(tmp_path)


def test_the_default_planner_with_heads_by_task(tmp_path):
    chain = tasks(*(toy(name=name, does="open") for name in "ab"))
    own = ("--config=task_heads_drago", "--config=tdmpc", "--trainer.precision=16-mixed")
    fit(tmp_path, chain, *own, CUDA, *BRIEF[1:3], "--trainer.max_epochs=3")
    go_on(tmp_path, "--trainer.max_epochs=-1")
    assert_finished_on_gpu(tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        (
            "--config=arrow_rehearsal",
            "--data.pattern=CollectThenUpdate",
            "--model.behaviour.context=4",
        ),
        ("--config=frozen_world_model",),
    ],
    ids=["stages", "frozen"],
)
def test_graphs_follow_stages_and_frozen_parts(tmp_path, settings):
    chain = tasks(*(toy(name=name, sees="nested", does="open") for name in "ab"))
    fit(tmp_path, *settings, chain, CUDA, *BRIEF, "--model.compile=true")
    assert_finished_on_gpu(tmp_path)
    first, last = (checkpoint(tmp_path, name)["state_dict"] for name in ("phase_0", "last"))
    changed = changed_parts(first, last)
    assert "actor_critic.critic" in changed
    assert ("world_model.rssm" in changed) == ("frozen" not in settings[0])


def test_the_commands_run_on_a_gpu(learned_run, tmp_path, capsys):
    folder = shutil.copytree(learned_run, tmp_path / "run")
    main(["evaluate", str(folder), "--device=cuda"])
    assert min(json.loads(capsys.readouterr().out.splitlines()[-1])["returns"].values()) > 0.9

    probed = result(folder, "probe", "--device=cuda")["tasks"]
    assert [task["verdict"] for task in probed.values()] == ["kept"] * 2
    gauged = result(folder, "gauge", "--device=cuda", "--horizon=3", "--starts=96")["tasks"]
    assert gauged["red lamps"]["ground_truth"]["dreamed_successes_real"] > 0.8
    race = result(
        folder, "recover", "--device=cuda", "--task=red", "--every=10", "--max_updates=30"
    )
    assert race["teachers"]["imitation"]["after"]["red lamps"] > 0.9


def test_an_update_makes_no_host_sync():
    data, agent = on_gpu()
    batch = data.sample(np.random.default_rng(0))
    agent.update(batch.to(agent.device))
    torch.cuda.set_sync_debug_mode("error")
    try:
        agent.loss_log.add(agent.update(batch.to(agent.device)))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert agent.loss_log.drain()["image"] > 0


def test_a_tensor_on_the_wrong_device_is_caught():
    data, agent = on_gpu()
    with pytest.raises(RuntimeError, match=r"device|type"):
        agent.update(data.sample(np.random.default_rng(0)))


def test_every_seam_works_there(tmp_path):
    example = [
        f"--config={ROOT / 'examples' / name}.yaml"
        for name in (
            "corridor",
            "my_parts",
        )
    ]
    own = ("--consolidation=EWC", "--config=smoke", "--trainer.strategy=single_device")
    fit(tmp_path, *example, *own, CUDA, *BRIEF, "--trainer.precision=16-mixed")
    assert_finished_on_gpu(tmp_path)
    assert main(["test", f"--ckpt_path={tmp_path / 'checkpoints' / 'last.ckpt'}"]) == 0


def test_an_export_moves_to_the_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(exported, "EPISODE_STEPS", 4)
    fit(tmp_path, tasks(toy(does="open")), *BRIEF, "--trainer.max_epochs=1")
    assert main(["export", str(tmp_path)]) == 0
    program = torch.export.load(tmp_path / "policy.pt2")
    given = program.example_inputs[0]
    wanted, _ = program.module()(*given)
    action, state = move_to_device_pass(program, "cuda").module()(*(x.cuda() for x in given))
    assert state.is_cuda and action.cpu() == pytest.approx(wanted, rel=0.01, abs=0.01)


def with_graphs(agent):
    agent.wants_graphs = True
    agent.on_train_start()
    return agent


@pytest.fixture
def captures(monkeypatch):
    """For each capture so far, whether garbage could have been collected during it."""
    found, graph = [], torch.cuda.graph
    monkeypatch.setattr(
        torch.cuda, "graph", lambda *a, **k: found.append(gc.isenabled()) or graph(*a, **k)
    )
    return found


def test_a_captured_update_follows_a_new_rate_an_edit_and_a_hook(captures):
    data, agent = on_gpu()
    batch = data.sample(np.random.default_rng(0)).to(with_graphs(agent).device)

    def moved():
        before = copy.deepcopy(agent.state_dict())
        del before["world_model.recall.variances"]  # a running mean, which no optimiser moves
        agent.run_update(batch)
        return changed_parts(before, agent.state_dict())

    assert all("world_model.rssm" in moved() for _ in range(6))
    agent.named_optimizers["world_model"].param_groups[0]["lr"] = 0.0
    assert {part.partition(".")[0] for part in moved()} == {"actor_critic"}
    assert "actor_critic.slow_critic" in moved() and captures == [False] and gc.isenabled()
    agent.behaviour.slow_rate = 0.0
    assert "actor_critic.slow_critic" not in moved()
    calls = []
    agent.add_reward("own", lambda steps: calls.append(1) or steps.reward)
    assert all(moved() for _ in range(5)) and len(calls) == 5
    agent.added_rewards.clear()
    agent.world_model.reward_head.register_forward_hook(lambda *given: calls.append(1))
    assert all(moved() for _ in range(4)) and len(calls) == 13 and len(captures) == 1


GRAPHED = {  # and how many kinds of graph each must have captured
    "dream_rehearsal": (2, "--rehearsal.updates=5", "--exploration=Plan2Explore"),
    "generated_rehearsal": (2, "--model.compile=true", "--data.sampler.current_share=0"),
    "task_heads_drago": (4, "--config=tdmpc", "--trainer.precision=bf16-mixed"),
    "ewc": (2, "--config=tdmpc", "--model.learner.original=true", "--exploration=Curiosity"),
}


@pytest.mark.parametrize("method", GRAPHED)
def test_graphs_give_the_losses_of_eager_updates(tmp_path, captures, method):
    fewest, *own = GRAPHED[method]
    chain = tasks(*(toy(name=name, does="open") for name in "ab"))
    brief = ("--data.pattern.steps_per_update=5", "--data.burn_in=0", "--gauge=null", *BRIEF[1:3])
    given = (f"--config={method}", chain, CUDA, *brief, *own)
    eager = fit(tmp_path / "eager", *(x for x in given if "compile" not in x))
    assert not captures
    graphed = fit(tmp_path / "graphed", *given, "--model.cuda_graphs=true")
    assert len(captures) >= fewest
    for ours, theirs in zip(rows(graphed), rows(eager), strict=True):
        assert ours["losses"] == pytest.approx(theirs["losses"], rel=TOLERANCE, abs=TOLERANCE)


@pytest.mark.parametrize("precision", ["16-mixed", "bf16-mixed"])
def test_compiled_training_learns_and_captures_once(tmp_path, captures, precision):
    config = f"--config={ROOT / 'examples' / 'corridor.yaml'}"
    main(
        [
            "fit",
            config,
            CUDA,
            f"--trainer.precision={precision}",
            "--model.compile=true",
            f"--run_dir={tmp_path}",
        ]
    )
    assert summary(tmp_path)["passed"] and len(captures) == 1


def test_checkpoints_move_between_compiled_eager_and_cpu(tmp_path):
    fit(tmp_path, TWO_TASKS, CUDA, *BRIEF[:2], "--trainer.max_epochs=1")
    go_on(tmp_path, "--model.compile=true", "--trainer.max_epochs=5")
    go_on(tmp_path, "--model.compile=false", "--trainer.accelerator=cpu", "--trainer.max_epochs=-1")
    assert checkpoint(tmp_path)["optimizer_states"][0]["state"][0]["step"] == 12


def test_a_cpu_can_score_a_run_that_named_cuda(tmp_path, monkeypatch):
    fit(tmp_path, tasks(toy()), CUDA, *BRIEF, "--trainer.max_epochs=1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(CUDAAccelerator, "is_available", lambda: False)
    assert main(["test", f"--ckpt_path={tmp_path / 'checkpoints' / 'last.ckpt'}"]) == 0
