"""The report's figures, and users' text in it."""

import base64
import csv
import io
import json
import re

import pytest
from PIL import Image
from support import ROOT, fit, refusal, tasks, toy
from support import rows as rows_of

from dreamer_lit.__main__ import main
from dreamer_lit.commands.report import rooms, tables
from dreamer_lit.commands.report.ceiling import anchors, ceiling_from
from dreamer_lit.commands.report.comparison import group
from dreamer_lit.commands.report.continual import ContinualScores
from dreamer_lit.commands.report.curves import Curves
from dreamer_lit.commands.report.figures import _label, learning_curves, phase_matrix
from dreamer_lit.commands.report.runs import find_runs
from dreamer_lit.commands.report.tables import learning_areas, outcomes, unlike_settings
from dreamer_lit.runs.scores import share_below


def write_run(folder, table, played="abc", method="mine", seed=1, tail="", finished=False):
    """A run with one round a phase."""
    folder.mkdir(parents=True)
    rows = [
        {
            "round": i,
            "phase": i,
            "task": task,
            "env_steps": 100 * (i + 1),
            "returns": dict(zip("abc", scores, strict=False)),
        }
        for i, (task, scores) in enumerate(zip(played, table, strict=True))
    ]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + tail)
    (folder / "config.yaml").write_text(json.dumps({"method": method, "seed_everything": seed}))
    if finished:
        (folder / "summary.json").write_text(json.dumps({"format_version": 1}))
    return str(folder)


def report(out, *arguments):
    assert main(["report", *map(str, arguments), "--out", str(out)]) == 0
    with (out / "results.csv").open(newline="") as file:
        return (out / "index.html").read_text(), list(csv.DictReader(file))


TABLE = [[0.9, 0, 0], [0.6, 0.8, 0], [0.3, 0.6, 0.7]]


def test_the_area_under_a_curve_counts_only_the_rounds_that_trained_the_task(tmp_path):
    run = write_run(tmp_path / "run", [[0.2, 0.9], [0.6, 0.9], [0.0, 0.5]], played="aab")
    (comparison,) = group(find_runs([run]))
    assert [row[1:] for row in learning_areas(comparison, {}).rows] == [["0.400", "0.500"]]


def test_room_errors_are_means_over_seeds_and_a_format_1_run_has_none(tmp_path):
    shares = dict.fromkeys(rooms.ROOMS, 0.5)
    old = {"accuracy": shares, "blocked_accuracy": shares}
    entries = [
        old | {"error": dict.fromkeys(rooms.ROOMS, error), "went_back": back}
        for error, back in ((1e-4, 0.25), (3e-4, 0.75))
    ]
    folders = [write_run(tmp_path / str(seed), [[0.0]], "a", seed=seed) for seed in (1, 2)]
    (comparison,) = group(find_runs(folders))
    for run, entry in zip(comparison.runs, entries, strict=True):
        run.rows[0]["prediction_map"] = entry
    assert rooms.errors(comparison).rows[0][2:] == [*["2.0e-04"] * 4, "0.500\n0.250 to 0.750"]
    for run in comparison.runs:
        run.rows[0]["prediction_map"] = old
    assert not rooms.errors(comparison).rows and rooms.accuracy(comparison).rows


def test_an_unfinished_run_with_a_torn_last_row(tmp_path):
    page, results = report(
        tmp_path / "out", write_run(tmp_path / "run", TABLE, tail='{"round": 3, "ph')
    )
    assert "Not finished" in page and "These are raw returns" in page
    assert "<td>forgetting (earlier tasks)</td><td>0.400</td>" in page
    assert [float(row["final_retention"]) for row in results] == pytest.approx(
        [0.6, 1.4 / 3, 0.7 / 3]
    )
    assert list(results[0]) == [
        "run",
        "method",
        "seed",
        "task",
        "final_retention",
        "fresh_return",
        "stability",
    ]
    assert (tmp_path / "out" / "figures" / "retention.pdf").read_bytes().startswith(b"%PDF")
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_learning_curves_show_the_longest_arm_whole(tmp_path):
    short = write_run(tmp_path / "short", TABLE[:1], "a", "short")
    (comparison,) = group(find_runs([short, write_run(tmp_path / "long", TABLE)]))
    for axes in learning_curves(Curves(ContinualScores(comparison, {})), {}).axes:
        assert axes.get_xlim()[1] >= 300 and axes.get_ylim()[1] >= 0.7


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("MiniGrid-SimpleCrossingS9N1-v0", ["Simple", "CrossingS9N1"]),
        ("MiniGrid-DoorKey-5x5-v0", ["DoorKey-5x5"]),
        ("x" * 50, ["x" * 13] * 3),
    ],
)
def test_long_labels_wrap_between_words(name, lines):
    assert _label(name, 13).splitlines() == lines


def test_arms_are_overlaid_as_mean_and_band(tmp_path):
    halved = [[score / 2 for score in row] for row in TABLE]
    runs = [write_run(tmp_path / arm, TABLE, method=arm) for arm in "uvwxy"]
    runs.append(write_run(tmp_path / "u2", halved, method="u", seed=2))
    (comparison,) = group(find_runs(runs))
    first, *others = learning_curves(Curves(ContinualScores(comparison, {})), {}).axes
    curves = [line.get_ydata() for line in first.lines if len(line.get_xdata()) == 3]
    assert (
        len(others) == 2 and len(curves) == 5 and curves[0] == pytest.approx([0.675, 0.45, 0.225])
    )
    band = first.collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 100, 1]) == {0.45, 0.9}
    assert [line[0, 0] for line in first.collections[-1].get_segments()] == [100, 200]
    assert len({axes.get_ylim() for axes in (first, *others)}) == 1
    *matrices, scale = phase_matrix(comparison).axes
    assert scale.get_label() == "<colorbar>"
    assert [axes.get_title().endswith("(one seed)") for axes in matrices].count(False) == 1


def test_the_page_csv_and_latex_give_the_same_scores(tmp_path):
    name = "[a]_& 100% \\input{x}\n--"
    for seed, scale in ((1, 1), (2, 2)):
        table = [[scale * score for score in row] for row in TABLE]
        write_run(tmp_path / "runs" / str(seed), table, method=name, seed=seed, finished=True)
    for task in "abc":  # found among the others, with no --single_task
        curve = [[0.0] * 3, *[[2.0] * 3] * 3]
        write_run(tmp_path / "runs" / task, curve, task * 4, f"={task}", finished=True)
    write_run(tmp_path / "runs" / "other", [[0.5, 0.5]] * 2, "ab", "=a", finished=True)
    page, _ = report(out := tmp_path / "out", tmp_path / "runs")
    with (out / "scores.csv").open(newline="") as file:
        scores = {(row[1], row[2]): row[3:] for row in csv.reader(file)}
    assert list(map(float, scores[name, "forgetting"])) == pytest.approx([0.6, 0.4, 0.8, 2])
    assert float(scores[name, "forward transfer"][0]) == pytest.approx(0.6 / 0.75 - 1)
    assert ("'=a", "final score") in scores and "<td>0.600<small>0.400 to 0.800</small>" in page
    assert {arm for arm, _ in scores} == {"method", name, "'=a"}  # a ceiling is no arm
    assert "<td>each task alone</td><td>3</td><td>2.000</td>" in page
    text = r"{[a]\_\& 100\% \textbackslash{}input\{x\} -{}-} & 2 & $0.650$"
    latex = (out / "scores.tex").read_text()
    assert text in latex and r"$0.600$ {\scriptsize$[0.400, 0.800]$}" in latex


def test_a_long_chains_table_is_turned_so_that_every_task_shows():
    names = [f"task {index}" for index in range(16)]
    turned = tables.upright(tables.table("", ["method", *names], [["mine", *range(16)]]))
    assert turned.columns == ["", "mine"] and turned.rows[15] == ["task 15", "15"]
    short = tables.table("", ["method", *names[:4]], [["mine", *range(4)]])
    assert tables.upright(short) == short


def test_the_settings_that_differ_between_arms(tmp_path):
    arms = {
        "off": {"rehearsal": None},
        "few": {"rehearsal": {"class_path": "A", "init_args": {"updates": 1, "horizon": 7}}},
        "many": {"rehearsal": {"class_path": "A", "init_args": {"updates": 9, "horizon": 7}}},
    }
    for arm, settings in arms.items():
        write_run(tmp_path / arm, TABLE, finished=True)
        (tmp_path / arm / "config.yaml").write_text(json.dumps({"method": arm} | settings))
    (comparison,) = group(find_runs([str(tmp_path / arm) for arm in arms]))
    assert unlike_settings(comparison).rows == [
        ["rehearsal", "none", "A", "A"],
        ["rehearsal.updates", "none", "1", "9"],
    ]


def test_the_settings_of_many_arms_run_down_the_page(tmp_path):
    for index in range(8):
        write_run(folder := tmp_path / f"arm{index}", TABLE, finished=True)
        settings = {"method": folder.name, "rehearsal": {"class_path": f"Kind{index}"}}
        (folder / "config.yaml").write_text(json.dumps(settings))
    (comparison,) = group(find_runs([str(tmp_path)]))
    turned = unlike_settings(comparison)
    assert turned.columns == ["", "rehearsal"]
    assert [row[1] for row in turned.rows] == [f"Kind{index}" for index in range(8)]


def test_passes_stability_and_time_by_arm(tmp_path):
    for seed, (fresh, seconds) in enumerate([(0.5, 120), (0.49, 300)]):
        write_run(tmp_path / str(seed), TABLE)
        summary = {
            "format_version": 1,
            "seed": seed,
            "bars": {"a": 0.5, "b": 0.5, "c": None},
            "fresh_return": {"a": 0.9, "b": fresh, "c": 0.0},
            "seconds": seconds,
            "seconds_by_part": {"rehearsal": seconds / 10},
        }
        (tmp_path / str(seed) / "summary.json").write_text(json.dumps(summary))
    (comparison,) = group(find_runs([str(tmp_path)]))
    # After their phases, a is at its bar in one round of two, and b in its only one.
    assert outcomes(comparison).rows == [
        ["mine", "1 of 2", "0.750\n0.750 to 0.750", "3.5\n2.0 to 5.0", "0.3\n0.2 to 0.5", "-"]
    ]


def test_single_task_runs_normalise_the_scores(tmp_path):
    curve = [[0.0] * 3, *[[2.0] * 3] * 3]
    singles = [write_run(tmp_path / task, curve, task * 4, finished=True) for task in "abc"]
    (comparison,) = group(find_runs([write_run(tmp_path / "run", TABLE)]))
    ceiling = ceiling_from(comparison, find_runs(singles))
    found = ContinualScores(comparison, ceiling).of_run(comparison.runs[0])
    assert found["forgetting (earlier tasks)"] == pytest.approx(0.2)
    assert found["forward transfer"] == pytest.approx(0.4 / 0.75 - 1)


def test_a_task_that_is_learned_in_its_prefill_is_scaled_from_the_explorers_return(tmp_path):
    (run,) = find_runs([write_run(tmp_path / "run", [[0.93], [0.94]], "aa", finished=True)])
    run.rows[0]["collected"], run.fresh = {"return": 0.1}, {"a": 0.95}
    assert anchors("a", [run]) == pytest.approx((0.1, 0.95, 0.935))


@pytest.mark.parametrize(("curve", "bar"), [([0.0] * 4, None), ([0.0, 0.1, 0.1, 0.1], 0.6)])
def test_a_run_that_did_not_learn_its_task_sets_no_scale(tmp_path, curve, bar):
    (run,) = find_runs([write_run(tmp_path / "run", [[value] for value in curve], "aaaa")])
    run.bars["a"] = bar
    assert anchors("a", [run]) is None


def test_the_curve_of_a_task_alone_starts_where_the_chain_reaches_it(tmp_path):
    (comparison,) = group(find_runs([write_run(tmp_path / "run", TABLE)]))
    alone = find_runs([write_run(tmp_path / "alone", [[0, 0, 0.4], [0, 0, 0.5]], "cc")])
    *_, last = learning_curves(Curves(ContinualScores(comparison, {})), {"c": alone}).axes
    assert last.lines[-1].get_xydata().tolist() == [[300, 0.4], [400, 0.5]]


def test_the_papers_run_folders(tmp_path):
    for arm, finals in (("tunl4b", (0.9, 0.8, 0.7)), ("realbcf", (0.6, 0.7, 0.5))):
        for seed, final in enumerate(finals, 1):
            rows = [{"phase": 0, "task": "minigrid_A", "chain_step": 0, "ret_0": 1.0}]
            for step, value in enumerate((0.1, final - 0.3, final, final + 0.3), 1):
                rows.append(
                    {
                        "phase": 1,
                        "task": "minigrid_B",
                        "chain_step": step,
                        "ret_0": value,
                        "ret_1": 0.5,
                    }
                )
            (folder := tmp_path / "runs" / f"{arm}_s{seed}").mkdir(parents=True)
            (folder / "chain_metrics.jsonl").write_text("\n".join(map(json.dumps, rows)))
    page, results = report(tmp_path / "out", tmp_path / "runs")
    row = next(row for row in results if row["run"] == "tunl4b_s2")
    assert (row["method"], row["seed"], row["task"]) == (
        "published_dream_rehearsal",
        "2",
        "MiniGrid-A-v0",
    )
    assert (float(row["final_retention"]), row["stability"]) == (pytest.approx(0.8), "0.5")
    assert "+0.200<small>0.100 to 0.300</small>" in page


def animations(page):
    return [
        Image.open(io.BytesIO(base64.b64decode(gif)))
        for gif in re.findall(r'image/gif;base64,([^"]+)', page)
    ]


def test_names_stay_text(tmp_path, capsys):
    name = "=1+1 </script><script>alert(1)</script> $\\frac$ [/bold]"
    run = fit(tmp_path / "@run <b>", "--config=arrow", tasks(toy(name=name)), "--method=_<i>x")
    assert name in capsys.readouterr().out
    page, (row,) = report(tmp_path / "out", run)
    assert page.count("<script>") == page.count("</script>") == 1 and 'type="range"' in page
    assert "<b>" not in page and "<i>x" not in page
    assert (row["task"], row["run"], row["method"]) == (f"'{name}", "'@run <b>", "_<i>x")


@pytest.mark.parametrize(
    "task", [toy(sees="wide"), toy(sees="grey84"), toy(sees="dict"), "CartPole-v1", "LavaGapS5"]
)
def test_any_environment_is_animated_without_a_display(tmp_path, monkeypatch, task):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr("dreamer_lit.commands.report.figures.render", lambda figure: {"png": b""})
    page, _ = report(tmp_path / "out", fit(tmp_path / "run", tasks(task)), "--trust")
    playing, dreams = animations(page)
    assert playing.height == dreams.height > 100 and (playing.n_frames > 1 or task == "LavaGapS5")


def test_a_failed_animation_is_one_warning(own_run, tmp_path):
    for path in (own_run / "checkpoints").iterdir():
        path.write_bytes(b"")
    with pytest.warns(UserWarning, match="No animations"):
        page, results = report(tmp_path / "out", own_run)
    assert not animations(page) and len(results) == 2


def test_arms_are_chosen_ordered_and_renamed_and_curves_are_in_a_table(tmp_path, capsys):
    study, out = ROOT / "benchmarks" / "results" / "no_data" / "chance", f"--out={tmp_path}"
    assert main(["report", str(study), out, "--arms={no_replay: =Floor, balanced_replay: B}"]) == 0
    for name in ("results.csv", "scores.csv", "curves.csv"):
        lines = list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        assert list(dict.fromkeys(line["method"] for line in lines)) == ["'=Floor", "B"]
    ends = [rows_of(folder)[-1] for folder in study.glob("balanced_replay/seed?")]
    means = [sum(row["returns"].values()) / 2 for row in ends]
    last = [line for line in lines if line["method"] == "B" and not line["task"]][-1]
    found = [float(last[column]) for column in ("x", "mean", "min", "max", "seeds")]
    assert found == pytest.approx([ends[0]["env_steps"], sum(means) / 3, min(means), max(means), 3])
    assert "generated_rehearsal" not in (tmp_path / "index.html").read_text()
    assert "'no_replay'" in refusal(capsys, ["report", study, out, "--arms=[no_reply]"])


def test_a_lapse_is_counted_within_the_next_tasks_phase_alone():
    scores = [("a", 0.0), ("a", 0.9), ("b", 0.1), ("b", 0.6), ("b", 0.7), ("b", 0.9), ("c", 0.0)]
    played = [{"task": t, "phase": "abc".index(t), "returns": {"a": x}} for t, x in scores]
    assert share_below(played, "a", 0.6, during="b") == 0.25
    assert share_below(played, "a", None, during="b") is None
