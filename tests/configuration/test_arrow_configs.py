"""The JSON experiment files of ARROW's own code."""

import json

import pytest
from support import ROOT, fit, refusal, settings, stacked, summary

ARROW_JSON = ROOT / "tests" / "fixtures" / "arrow_experiment.json"


def arrow_file(tmp_path, **changes):
    (tmp_path / "arrow.json").write_text(json.dumps(json.loads(ARROW_JSON.read_text()) | changes))
    return tmp_path / "arrow.json"


def test_arrows_own_configs(tmp_path):
    found = settings("--arrow-replay-ratio", "25-75", f"--config={ARROW_JSON}")
    assert [task["reward_scale"] for task in found["data.tasks"]] == [1, 0.25]
    keys = (
        "data.retention.capacity",
        "data.retention.ratio",
        "data.schedule.cycles",
        "task_switch.max_steps",
    )
    assert [found[key] for key in keys] == [2 * 6 * 64, "25-75", 2, 3 * 256]
    assert (
        found["model.size.deter"],
        found["data.pattern.behaviour_updates"],
        found["rehearsal"],
    ) == (48, 7, None)
    sac = stacked(arrow_file(tmp_path, algorithm="sac", replay_buffers=[], sac_tes_T=11))
    assert (sac["model"], sac["model.schedule.patience"], sac["data.retention"]) == (
        "SAC",
        11,
        "Fifo",
    )


def test_an_arrow_config_inherits_nothing_from_the_small_size(tmp_path):
    sizes = {"gru_units": 512, "mlp_features": 512, "cnn_depth": 32, "mlp_layers": 2}
    file = stacked(arrow_file(tmp_path, **sizes, wm_lr=1e-4, ac_train_sync=128))
    presets = stacked("atari6", "arrow", "arrow_full")
    keys = [key for key in presets if key.startswith(("model", "evaluation"))]
    assert {key: file[key] for key in keys} == {key: presets[key] for key in keys}


def test_a_count_written_as_text_is_that_count(tmp_path):
    assert stacked(arrow_file(tmp_path, data_n_max="6")) == stacked(ARROW_JSON)


def test_smoke_stacks_on_an_arrow_config(tmp_path):
    result = summary(fit(tmp_path, f"--config={ARROW_JSON}"))
    assert (result["method"], result["seed"], result["env_steps"]) == ("arrow", 5, 32 + 4 * 64)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"gru_unit": 3}, "'gru_units'"),
        ({"data_n": 3}, "data_n x data_t"),
        ({"fresh_ac": 5}, "fresh_ac"),
        ({"epochs": None}, "'epochs'"),
        ({"n_sync": -1}, "n_sync"),
        ({"algorithm": "ppo"}, "algorithm"),
    ],
)
def test_bad_arrow_configs(tmp_path, capsys, change, cause):
    assert cause in refusal(capsys, ["fit", "--config", arrow_file(tmp_path, **change)])
