"""Success is read as its suites mean it, shown everywhere, and can be a task's score."""

import csv
import json

import pytest
from dreamer_lit.datamodules.tasks import parse_task
from support import assert_same_run, case, fit, refusal, result, rows, smoke, summary, tasks

from dreamer_lit import Experiment
from dreamer_lit.__main__ import main

SCORED = {"score": "success", "bar": 0.9}


@pytest.mark.parametrize("repeat", [1, 2])
@pytest.mark.parametrize(
    ("kwargs", "succeeded"),
    [
        ({"said": [1.0, 0.0, 0.0, 0.0]}, True),
        ({"said": [False] * 4}, False),
        ({"said": [0.5, 0.9]}, False),
        ({"said": [0, 0, 1], "as_array": True}, True),
        ({"said": [float("nan")]}, False),
        ({"said": [True, True, True, False], "key": "is_success"}, False),
        ({"said": [False, False, False, True], "key": "is_success"}, True),
        ({"said": ["no", [1, 1], {"a": 1}, None]}, None),
        ({}, None),
    ],
)
def test_each_key_is_read_by_its_own_rule(kwargs, succeeded, repeat):
    env = parse_task(case("Tells", settings={"action_repeat": repeat}, **kwargs)).make()
    for seed in (0, 1):
        env.reset(seed=seed)
        assert env.succeeded is None
        while not env.step(0)[2]:
            pass
        assert env.succeeded is succeeded


def test_a_rate_stands_beside_the_return_everywhere(tmp_path, capsys):
    chain = (case("Tells", "half", {"bar": 5}, said=[1], odds=0.5), case("Tells", "mute"))
    run = fit(tmp_path / "run", tasks(*chain), "--evaluation.fresh_episodes=200")
    found = summary(run)
    assert found["fresh_return"] == {"half": 7, "mute": 7} and found["by_success"] == []
    assert found["fresh_success"] == {"half": pytest.approx(0.5, abs=0.12)}
    assert found["final_retention"]["half"] == 7 and "fresh success" in capsys.readouterr().out
    main(["evaluate", str(run), "--episodes=200"])
    said = capsys.readouterr().out
    assert json.loads(said.splitlines()[-1])["success"] == {"half": pytest.approx(0.5, abs=0.12)}
    main(["test", f"--ckpt_path={run}/checkpoints/last.ckpt"])
    assert "success rate" in said and "success/half" in capsys.readouterr().out
    main(["report", str(run), f"--out={tmp_path / 'out'}", "--animations=false"])
    assert "Success rate" in (tmp_path / "out" / "index.html").read_text()
    half, mute = csv.DictReader((tmp_path / "out" / "results.csv").open())
    assert (float(half["success"]), mute["success"]) == (found["fresh_success"]["half"], "")


def test_a_run_without_success_has_no_word_of_it(smoke_run):
    assert "success" not in {*summary(smoke_run), *rows(smoke_run)[-1]}
    assert "fresh_success" not in summary(smoke_run)


@pytest.mark.parametrize("wins", [True, False])
def test_the_rate_decides_the_bar_whatever_the_return(tmp_path, wins):
    run = fit(
        tmp_path, tasks(case("Tells", "a", SCORED, said=[wins])), "--task_switch.max_steps=160"
    )
    found = summary(run)
    assert (found["passed"], found["final_retention"]["a"]) == (wins, wins)
    assert len(rows(run)) == (3 if wins else 6) and rows(run)[-1]["returns"] == {"a": 7}


def test_the_report_reads_forgetting_from_the_rate(tmp_path):
    run = fit(tmp_path / "run", tasks(*(case("Tells", x, SCORED, said=[1]) for x in "ab")))
    edited = summary(run) | {"fresh_success": {"a": 0.25, "b": 1.0}}
    (run / "summary.json").write_text(json.dumps(edited))
    main(["report", str(run), f"--out={tmp_path / 'out'}", "--animations=false"])
    scores = csv.DictReader((tmp_path / "out" / "scores.csv").open())
    assert {x["score"]: float(x["mean"]) for x in scores} == {
        "final score": 0.625,
        "forgetting": 0.75,
    }
    assert "Mean fresh success rate" in (tmp_path / "out" / "index.html").read_text()
    first, _ = csv.DictReader((tmp_path / "out" / "results.csv").open())
    assert (first["fresh_return"], first["success"]) == ("7.0", "0.25")


def test_transfer_of_rates_is_continual_worlds_even_on_a_task_that_alone_never_succeeds(tmp_path):
    chain = [case("Tells", x, SCORED, said=[0]) for x in "ab"]
    runs = [
        fit(tmp_path / f"{at}", tasks(*x)) for at, x in enumerate((chain, chain[:1], chain[1:]))
    ]
    edited = [row | {"success": {"a": 0.5, "b": 0.0}} for row in rows(runs[0])]
    (runs[0] / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in edited))
    main(["report", *map(str, runs), f"--out={tmp_path / 'out'}", "--animations=false"])
    scores = csv.DictReader((tmp_path / "out" / "scores.csv").open())
    assert [float(x["mean"]) for x in scores if x["score"] == "forward transfer"] == [0.25]


def test_it_resumes_with_its_passes_and_its_monitor(tmp_path):
    watch = {
        "class_path": "EarlyStopping",
        "init_args": {"monitor": "success/mean", "patience": 99},
    }
    given = (
        tasks(case("Tells", "a", SCORED, said=[1]), case("Tells", "b", SCORED, said=[0])),
        *("--evaluation.every=2", "--task_switch.max_steps=192", "--data.workers=2"),
        f"--trainer.callbacks+={json.dumps(watch)}",
    )
    fit(tmp_path / "whole", *given)
    fit(tmp_path / "parts", *given, "--trainer.max_epochs=3")
    fit(tmp_path / "parts", *given, "--trainer.max_epochs=-1")
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    assert summary(tmp_path / "parts")["fresh_success"] == {"a": 1, "b": 0}


def test_a_learner_passes_by_its_rate_and_the_probe_agrees(tmp_path):
    data = {"tasks": [case("Flawless", "a", SCORED | {"stateless": True})], "num_envs": 4}
    data |= {"prefill_steps": 400, "pretrain_updates": 150, "steps_per_round": 200}
    settings = {"data": data, "task_switch": {"max_steps": 2000}, "report": False}
    found = Experiment("tdmpc", settings, run_dir=tmp_path).fit()
    assert found["passed"] and found["fresh_success"]["a"] > 0.9 and found["env_steps"] < 2400
    probed = result(tmp_path, "probe")["tasks"]["a"]
    assert probed["verdict"] == "kept" and probed["random_return"] < 0.4


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (case("Tells", settings={"score": "wins"}), "must be return or success"),
        (case("Tells", settings=SCORED | {"bar": 90}), "from 0 to 1"),
        ({"id": "CartPole-v1", "score": "success"}, "reports no success"),
    ],
)
def test_a_score_that_cannot_work_is_refused(tmp_path, capsys, task, cause):
    assert cause in refusal(capsys, smoke(tmp_path, tasks(task)))


def test_a_task_that_never_says_is_named(tmp_path):
    with pytest.warns(UserWarning, match="'a' is scored by success, but no step's info"):
        run = fit(tmp_path, tasks(case("Tells", "a", SCORED)))
    assert summary(run)["passed"] is False


def test_a_report_shows_the_animations_that_fit_made_of_a_scored_task(tmp_path):
    chain = tasks(case("Tells", "a", SCORED, said=[1], odds=0.5))
    run = fit(tmp_path / "run", chain, "--report=true", "--evaluation.fresh_episodes=17")
    main(["report", str(run), f"--out={tmp_path / 'out'}"])
    made, shown = (x / "figures" for x in (run / "report", tmp_path / "out"))
    name = "playing_arm0_task0.gif"
    assert (shown / name).read_bytes() == (made / name).read_bytes()
