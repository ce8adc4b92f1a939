"""probe, gauge and recover, on a trained agent that is damaged on purpose."""

import shutil
from types import SimpleNamespace

import pytest
import torch
from support import changed_parts, checkpoint, fit, refusal, result, snapshot, tasks, toy

from dreamer_lit import load_agent
from dreamer_lit.__main__ import main
from dreamer_lit.commands.recover import _most_forgotten


def scrambled(learned_run, tmp_path, prefix):
    folder = shutil.copytree(learned_run, tmp_path / "run")
    saved = checkpoint(folder)
    for key, weight in saved["state_dict"].items():
        if key.startswith(prefix) and weight.ndim == 2:
            weight.copy_(weight.flatten()[torch.randperm(weight.numel())].view_as(weight))
    torch.save(saved, folder / "checkpoints" / "last.ckpt")
    return folder


def blinded(learned_run, tmp_path):
    """An actor that ignores the lamp wins half at best. A scrambled one may follow it by luck."""
    folder = shutil.copytree(learned_run, tmp_path / "run")
    saved = checkpoint(folder)
    actor = [w for key, w in saved["state_dict"].items() if key.startswith("actor_critic.actor")]
    for weight_or_bias in actor[-2:]:  # the output layer
        weight_or_bias.zero_()
    torch.save(saved, folder / "checkpoints" / "last.ckpt")
    return folder


@pytest.mark.parametrize(
    ("part", "verdict"),
    [
        ("nothing", "kept"),
        ("actor_critic.actor", "actor forgot"),
        ("world_model", "world model forgot"),
    ],
)
def test_the_verdict_names_the_damaged_part(learned_run, tmp_path, capsys, part, verdict):
    found = result(scrambled(learned_run, tmp_path, part), "probe")["tasks"]
    assert [task["verdict"] for task in found.values()] == [verdict] * 2
    own, *_, final = found["red lamps"]["checkpoints"]
    assert own["flipped_stored"] == 0 and own["reward_discrimination"] > 0.5
    if verdict == "actor forgot":
        assert final["margin_stored"] < 0.5 * own["margin_stored"] and final["reward_ratio"] > 0.9
    assert verdict in capsys.readouterr().out


def test_an_untrained_agent_never_learned(own_run):
    found = result(own_run, "probe", "--tries=4")["tasks"]
    assert found["MiniGrid-DoorKey-5x5-v0"]["verdict"] == "never learned"


def test_the_race_recovers_a_blinded_actor_and_leaves_the_run_alone(learned_run, tmp_path):
    folder = blinded(learned_run, tmp_path)
    before = snapshot(folder)
    race = result(
        folder, "recover", "--task=red", "--every=60", "--max_updates=600", "--learning_rate=1e-3"
    )
    imitation = race["teachers"]["imitation"]
    assert imitation["before"]["red lamps"] < 0.7 and imitation["after"]["red lamps"] > 0.9
    assert imitation["passed_after"] and before.items() <= snapshot(folder).items()
    for teacher, learns in (("imitation", 1), ("rl", 4)):
        recovered = load_agent(folder / race["teachers"][teacher]["checkpoint"]).state_dict()
        changed = changed_parts(checkpoint(folder)["state_dict"], recovered)
        assert len(changed) == learns and not any(part.startswith("world") for part in changed)
    main(["report", str(folder), f"--out={tmp_path / 'out'}", "--animations=false"])
    assert "Recovery race on red lamps" in (tmp_path / "out" / "index.html").read_text()


def test_ground_truth_sees_a_wrong_world_model_that_the_offline_gauge_cannot(learned_run, tmp_path):
    def read(name, part):
        folder = scrambled(learned_run, tmp_path / name, part)
        return result(folder, "gauge", "--horizon=3", "--starts=96")["tasks"]["red lamps"][
            "ground_truth"
        ]

    sound, blind = read("sound", "nothing"), read("blind", "world_model.reward_head")
    assert (
        sound["dreamed_successes_real"] > 0.8
        and sound["graders"]["RealizedFirst"]["real"]["auc"] > 0.85
    )
    assert blind["real_successes"] == sound["real_successes"] > 0
    assert blind["dreamed_successes"] != sound["dreamed_successes"]


def test_an_environment_that_cannot_be_copied_is_said_plainly(tmp_path, capsys):
    found = result(fit(tmp_path, tasks(toy(seeded=False))), "gauge", "--starts=8")["tasks"]["Any"]
    assert "cannot be copied" in capsys.readouterr().out and found["offline"]["dreams"] == 32


@pytest.mark.parametrize("command", ["evaluate", "probe", "gauge", "recover", "report"])
def test_a_folder_that_is_no_run_is_refused(tmp_path, capsys, command):
    assert str(tmp_path) in refusal(capsys, [command, tmp_path])


def test_sac_has_no_world_model_to_probe(tmp_path, capsys):
    assert "this run is SAC" in refusal(
        capsys, ["probe", fit(tmp_path, "--config=sac", tasks(toy()))]
    )


def test_the_lost_task_may_have_been_learned_only_at_its_phases_end():
    curve = [(0, 0.0, 0.0), (0, 0.5, 0.0), (0, 0.9, 0.0), (1, 0.5, 0.1), (1, 0.5, 0.0)]
    history = [(phase, {"a": a, "b": b}) for phase, a, b in curve]
    data = SimpleNamespace(
        progress=SimpleNamespace(history=history),
        tasks=[SimpleNamespace(name=name) for name in "ab"],
        phases=[(0,), (1,)],
    )
    assert _most_forgotten(SimpleNamespace(data=data)) == 0
