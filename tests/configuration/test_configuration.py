"""Presets, config files as people save them, and bad input."""

import itertools
import json
import os
import subprocess
import sys

import pytest
import torch
import yaml
from dreamer_lit.cli import FitCLI
from dreamer_lit.datamodules.tasks import parse_task
from support import ROOT, refusal, settings, smoke, stacked, summary

from dreamer_lit.__main__ import main
from dreamer_lit.configuration.layers import preset_names
from dreamer_lit.described import flatten

SWITCHED_ON = {
    "dream_rehearsal": (
        "Dreamer",
        "DreamRehearsal",
        "GradingGauge",
        "BalancedSampler",
        "Unbounded",
    ),
    "balanced_replay": ("Dreamer", None, "GradingGauge", "BalancedSampler", "Unbounded"),
    "plain_replay": ("Dreamer", None, "GradingGauge", "UniformSampler", "Unbounded"),
    "paper_rehearsal": ("Dreamer", "DreamRehearsal", "GradingGauge", "UniformSampler", "Unbounded"),
    "real_cloning": ("Dreamer", "RealCloning", "GradingGauge", "UniformSampler", "Unbounded"),
    "arrow_rehearsal": (
        "Dreamer",
        "BoundaryFreeRehearsal",
        "GradingGauge",
        "UniformSampler",
        "FifoAndReservoir",
    ),
    "sac": ("SAC", None, None, "UniformSampler", "Fifo"),
}


@pytest.mark.parametrize("method", SWITCHED_ON)
@pytest.mark.parametrize("size", ["small", "full", "smoke"])
def test_sizes_and_methods_stack_in_both_orders(size, method):
    found = stacked(size, method)
    assert found == stacked(method, size) and found["method"] == method
    keys = ("model", "rehearsal", "gauge", "data.sampler", "data.retention")
    assert tuple(found[key] for key in keys) == SWITCHED_ON[method]
    assert found["data.minigrid_pixels"] == (size == "full")
    assert (found["data.sampler.anchored_share"] > 0) == (size != "full" and method != "sac")


def test_three_kinds_stack_in_any_order():
    first, *others = (
        stacked(*order) for order in itertools.permutations(("atari6", "sac", "smoke"))
    )
    assert all(other == first for other in others)
    assert (first["task_switch.max_steps"], first["model.random_action_share"]) == (64, 0.1)


def test_flags_and_presets_apply_left_to_right():
    assert settings("--config=smoke", "--rehearsal.updates=7")["rehearsal.updates"] == 7
    assert settings("--rehearsal.updates=7", "--config=smoke")["rehearsal.updates"] == 1
    assert settings("--rehearsal=null", "--config=smoke")["rehearsal"] is None
    assert settings("--config=smoke", "--model=SAC")["model.hidden"] == 16
    assert stacked("plain_replay", "balanced_replay") == settings()


def test_a_setting_of_rehearsal_asks_for_it():
    assert (settings()["rehearsal"], settings()["method"]) == (None, "balanced_replay")
    for asked in (
        "--rehearsal.horizon=15",
        "--rehearsal.init_args.horizon=15",
        "--config={rehearsal: {horizon: 15}}",
    ):
        assert settings(asked) == settings("--config=dream_rehearsal", asked) != settings()
    assert settings("--rehearsal.grader=Naive")["rehearsal.grader"] == "Naive"
    assert (
        settings("--rehearsal=RealCloning", "--rehearsal.updates=3")["rehearsal"] == "RealCloning"
    )
    assert settings("--rehearsal.updates=3", "--config=arrow")["rehearsal"] is None
    assert settings("--config=arrow", "--rehearsal.updates=3")["rehearsal"] == "DreamRehearsal"


@pytest.mark.parametrize(
    "arguments, discount",
    [
        ([], 0.95),
        (["--data.tasks=[DoorKey-5x5]", "--config=plain_replay"], 0.95),
        (["--data.tasks=[DoorKey-5x5, CartPole-v1]"], 0.99),
        (["--data.tasks=[CartPole-v1]", "--config=plain_replay"], 0.99),
        (["--model.behaviour.discount=0.9", "--config=chain8"], 0.9),
        (["--config={kind: benchmark, model: {behaviour: {discount: 0.9}}}"], 0.9),
    ],
)
def test_minigrids_discount_lies_beneath_every_setting(arguments, discount):
    assert settings(*arguments)["model.behaviour.discount"] == discount


@pytest.mark.parametrize(
    "preset", ["chain4", "plain_replay", "atari6", "coinrun6", "full", "paper"]
)
def test_a_discount_near_one_comes_with_long_dreams(preset):
    found = stacked(preset)
    assert found["model.behaviour.horizon"] == (
        15 if found["model.behaviour.discount"] > 0.95 else 5
    )


def test_the_paper_preset_follows_the_paper():
    found = stacked("paper")
    assert found == stacked("full", "paper_rehearsal")
    expected = {
        "data.batch_size": 16,
        "data.sequence_length": 64,
        "data.steps_per_round": 2000,
        "data.pattern.steps_per_update": 2,
        "data.prefill_steps": 2500,
        "data.pretrain_updates": 100,
        "data.explorer": "UniformExplorer",
        "model.world.learning_rate": 1e-4,
        "model.world.clip": 1000,
        "model.world.free_nats": 1,
        "model.behaviour.learning_rate": 3e-5,
        "model.behaviour.starts": None,
        "model.behaviour.horizon": 15,
        "model.behaviour.temperature": 1,
        "model.behaviour.mixed_dreams": True,
        "model.world.dynamics_free_nats": 1,
        "model.size.prior_modes": 1,
        "model.size.mean_of_symlogs": True,
        "model.behaviour.discount": 0.997,
        "model.behaviour.entropy": 3e-4,
        "model.behaviour.slow_rate": 0.02,
        "rehearsal.updates": 50,
        "rehearsal.learning_rate": None,
        "rehearsal.grader": "RealizedFirst",
        "rehearsal.selection.fraction": 0.25,
        "rehearsal.anchored_share": 0,
        "evaluation.episodes": 10,
        "evaluation.unreached_episodes": None,
        "task_switch.max_steps": 150_000,
        "task_switch.min_steps": 0,
        "task_switch.rounds": 3,
    }
    assert {key: found[key] for key in expected} == expected
    cli = FitCLI(["--config=paper"])
    cli.datamodule.setup()
    agent = cli.model.build(cli.datamodule.observations, cli.datamodule.actions)
    parts = (agent.world_model, agent.actor, agent.actor_critic.critic)
    counts = [sum(weight.numel() for weight in part.parameters()) for part in parts]
    assert counts == pytest.approx([17.27e6, 1.84e6, 1.18e6], rel=0.02)


@pytest.mark.parametrize(
    "preset", sorted(set(preset_names()) - {*SWITCHED_ON, "small", "full", "smoke"})
)
def test_a_saved_config_repeats_the_run(preset, tmp_path):
    text = FitCLI([f"--config={preset}"]).config_text()
    (tmp_path / "saved.yaml").write_text(text)
    assert FitCLI([f"--config={tmp_path / 'saved.yaml'}"]).config_text() == text
    paths = [
        value for _, value in flatten(yaml.safe_load(text)) if str(value).startswith("dreamer_lit.")
    ]
    assert paths and all(path.count(".") <= 2 for path in paths)


CLEAN = "model:\n  world:\n    learning_rate: 0.0001\ntask_switch:\n  max_steps: 100000\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("0.0001", "1e-4").replace("100000", "1e5").encode(),
        f"---\n# é\n{CLEAN.replace('100000', '100_000')}...\n".encode(),
        json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
    ],
)
def test_yaml_as_people_save_it(tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content)
    expected = settings("--model.world.learning_rate=1e-4", "--task_switch.max_steps", "1e5")
    assert (
        stacked(tmp_path / "mine.yaml") == expected and expected["task_switch.max_steps"] == 100_000
    )


def test_a_config_can_hold_any_text(tmp_path):
    (tmp_path / "mine.yaml").write_text("method: rêve 夢 🌙\n", encoding="utf-8")
    assert stacked(tmp_path / "mine.yaml")["method"] == "rêve 夢 🌙"


@pytest.mark.parametrize("name", ["minigrid_DoorKey-5x5", "DoorKey-5x5", "minigrid-doorkey-5x5-v0"])
def test_task_spellings(name):
    assert parse_task(name) == parse_task("MiniGrid-DoorKey-5x5-v0")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("data:\n\tnum_envs: 2", "line 2"),
        ("data: {num_envs: 2}\ndata: {}", "appears twice"),
        ("- a\n- b", "must hold a mapping"),
        ("data: {num_env: 2}", "'data.num_envs'"),
        ("data:\n  num_envs:", "num_envs is empty"),
        ("model: {size: {deter: null}}", "model.size.deter"),
        ("rehearsal:\n  updates:", "rehearsal.updates is empty"),
        ("trainer: 3", "trainer must be a mapping"),
        ("rehersal: null", "'rehearsal'"),
        ("data: !!python/object/apply:os.getcwd []", "constructor"),
        ("format_version: 99", "format version 99"),
        ("a: " + "[" * 5000 + "]" * 5000, "deeper than 24"),
        ("a: &a [*a]", "more than 10,000"),
        (BOMB, "more than 10,000"),
        ("#" * 300_000, "256 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files(tmp_path, capsys, content, cause):
    (tmp_path / "bad.yaml").write_text(content)
    assert cause in refusal(capsys, ["fit", "--config", tmp_path / "bad.yaml", "--print_config"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--data.tasks=[DorKey-5x5]"], ["'DorKey-5x5'", "MiniGrid-DoorKey-5x5-v0"]),
        (["--data.tasks=[nowhere:Thing-v0]"], ["No module named 'nowhere'"]),
        (["--data.tasks=[]"], ["data.tasks is empty"]),
        (["--data.tasks=[{id: CartPole-v1, reward_scal: 2}]"], ["'reward_scale'"]),
        (["--data.tasks=[{id: CartPole-v1, action_repeat: 0}]"], ["action_repeat must be above 0"]),
        (["--config=chain9"], ["'chain9'", "Did you mean"]),
        (["--rehearsal.updats=3"], ["'rehearsal.updats'", "'rehearsal.updates'"]),
        (["--model.size.detr=3"], ["'model.size.deter'"]),
        (["--rehearsal=Nonsense"], ["rehearsal", "Nonsense"]),
        (["--rehearsal.updates=many"], ["rehearsal.updates", "many"]),
        (["--rehearsal.updates=-1"], ["DreamRehearsal", "updates must be 0 or more"]),
        (["--model.behaviour.discount=1.5"], ["discount must be between 0 and 1"]),
        (["--model.world.learning_rate=.nan"], ["learning_rate"]),
        (["--model.size.deter=1e15"], ["Out of memory"]),
        (["--seed=-1"], ["seed_everything"]),
        (["--trainer.strategy=fsdp"], ["not supported", "ddp"]),
        (["--trainer.num_nodes=2"], ["srun"]),
        (["--trainer.gradient_clip_val=1"], ["--model.world.clip"]),
        (["--trainer.accelerator=abacus"], ["abacus"]),
        (["--task_switch.max_steps=1e13"], ["could need", "GB", "Fifo"]),
        (["--config=fifo", "--data.retention.capacity=1e13"], ["could need", "GB"]),
        (["--config=sac", "--rehearsal=DreamRehearsal"], ["DreamRehearsal needs", "SAC"]),
        (["--config=sac", "--data.tasks=[Pendulum-v1]"], ["SAC needs Discrete"]),
        (["--arrow-replay-ratio", "25-75"], ["--config arrow"]),
        (["--config=arrow", "--arrow-replay-ratio=half"], ["25-75", "'half'"]),
        ([f"--ckpt_path={ROOT / 'LICENSE'}"], ["LICENSE", "not a checkpoint"]),
    ],
    ids=lambda value: value[-1][:40],
)
def test_bad_settings(tmp_path, capsys, arguments, words):
    message = refusal(capsys, smoke(tmp_path / "run", *arguments))
    assert all(word in message for word in words), message
    assert not (tmp_path / "run").exists()


def test_a_missing_extra_names_its_install_command(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    assert "pip install '.[atari]'" in refusal(capsys, smoke(tmp_path, "--config=atari6"))


def test_a_checkpoint_with_objects_is_not_unpickled(tmp_path, capsys):
    torch.save({"agent": subprocess.CompletedProcess([], 0)}, tmp_path / "odd.ckpt")
    assert "more than tensors and primitives" in refusal(
        capsys, ["evaluate", tmp_path / "odd.ckpt"]
    )


def test_help_imports_nothing_slow():
    code = (
        "import sys; from dreamer_lit.__main__ import main; main(['--help']); print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "recover" in words and "torch" not in words


def test_a_printed_config_is_utf8_in_any_locale():
    command = [sys.executable, "-m", "dreamer_lit", "fit", "--method=rêve", "--print_config"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert yaml.safe_load(printed.decode("utf-8"))["method"] == "rêve"


def test_a_new_process_knows_each_agent_by_name():
    command = [sys.executable, "-m", "dreamer_lit", "fit", "--model=SAC", "--print_config"]
    assert yaml.safe_load(subprocess.check_output(command))["model"]["class_path"].endswith("SAC")


def test_fit_makes_a_new_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(
        [
            "fit",
            "--config",
            "smoke",
            "--data.tasks=[CartPole-v1]",
            "--seed_everything=4",
            "--report=false",
        ]
    )
    (folder,) = (tmp_path / "runs").iterdir()
    assert f"runs/{folder.name}" in capsys.readouterr().out and summary(folder)["seed"] == 4
