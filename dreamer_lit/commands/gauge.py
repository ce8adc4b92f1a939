"""`gauge`: score every grader against the dreams, and against what really happens."""

from contextlib import closing
from typing import Any

import numpy as np

from dreamer_lit.agents.parts import Dreams
from dreamer_lit.callbacks import GradingGauge
from dreamer_lit.commands.ground_truth import CannotCopy, play_for_real, real_starts
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.errors import require_non_negative
from dreamer_lit.grading.graders import standard_graders
from dreamer_lit.metrics.gauge import SUCCESS_REWARD, grading_quality, outcomes
from dreamer_lit.randomness import stream
from dreamer_lit.terminal import cell, say, say_device, show_table

CANNOT_COPY = "the environment cannot be copied: its seed and actions do not bring a state back"
GAUGE_COLUMNS = (
    "grader",
    "offline AUC",
    "offline purity",
    "dreamed AUC",
    "real AUC",
    "real purity",
)


def gauge(
    run_dir: str,
    starts: int = 128,
    siblings: int = 4,
    horizon: int = 15,
    success_reward: float = SUCCESS_REWARD,
    ground_truth: bool = True,
    seed: int = 0,
    out: str | None = None,
    device: str = "cpu",
) -> None:
    """Score every grader on each task: against the dream's own outcome, and against the real one.

    Args:
        run_dir: A run folder, or one of its checkpoints.
        starts: States to dream from, for each task.
        siblings: Dreams from each start.
        horizon: States in a dream, its start included.
        success_reward: A success is paid more than this before it ends.
        ground_truth: Also play each dream's actions in the real environment.
        seed: The same seed gives the same dreams.
        out: The folder for gauge.json; by default, the run folder.
        device: Where the agent runs.
    """
    require_non_negative(seed=seed)
    offline = GradingGauge(1, starts, siblings, horizon, success_reward)
    say_device(device)
    run = SavedRun(run_dir, device)
    agent, data, phase = run.dreaming("gauge"), run.data, run.phase
    path = run.result_path("gauge", out)
    run.load_replay()
    results = {}
    for task in dict.fromkeys(task for tasks in data.phases[: phase + 1] for task in tasks):
        with stream(seed, "gauge", task) as rng:
            dream = offline.dream(agent, data, task, rng)
            stored = dream and offline.read(dream, standard_graders(), agent.discount)
            truth = _against_reality(offline, agent, data, task, rng) if ground_truth else None
        results[data.tasks[task].name] = {"offline": stored, "ground_truth": truth}
        _show(data.tasks[task].name, stored, truth)
    data.arena.close()
    run.save_result(path, {"tasks": results})


def _against_reality(
    gauge: GradingGauge, agent: Dreams, data: ReplayDataModule, task: int, rng: np.random.Generator
) -> dict[str, Any]:
    starts, features = real_starts(agent, data, task, gauge.starts, rng)
    dream = agent.dream(features, gauge.horizon, gauge.siblings)
    with closing(data.make_environment(task)) as environment:
        try:
            played = play_for_real(environment, starts, dream, data.reward_scale(task))
        except CannotCopy:
            return {"unavailable": CANNOT_COPY}
    real, _ = outcomes(*played, gauge.success_reward)
    dreamed = outcomes(dream.reward, dream.continues, gauge.success_reward)[0].cpu()
    graders = {}
    for name, grader in standard_graders().items():
        scores = grader(dream, agent.discount)
        graders[name] = {
            "dreamed": grading_quality(scores, dreamed),
            "real": grading_quality(scores, real),
        }
    return {
        "dreams": len(real),
        "dreamed_successes": int(dreamed.sum()),
        "real_successes": int(real.sum()),
        "dreamed_successes_real": round(real[dreamed].float().mean().item(), 4)
        if dreamed.any()
        else None,
        "graders": graders,
    }


def gauge_rows(stored: dict[str, Any] | None, truth: dict[str, Any] | None) -> list[list[Any]]:
    """A row of GAUGE_COLUMNS for each grader."""
    rows = []
    for name in standard_graders():
        offline = (stored or {}).get("graders", {}).get(name, {})
        both = (truth or {}).get("graders", {}).get(name, {})
        dreamed, real = both.get("dreamed", {}), both.get("real", {})
        figures = (offline.get("auc"), offline.get("purity"), dreamed.get("auc"))
        rows.append([name, *figures, real.get("auc"), real.get("purity")])
    return rows


def gauge_remark(stored: dict[str, Any] | None, truth: dict[str, Any] | None) -> str:
    remark = "" if stored else "The replay holds no state of this task. "
    if truth and "unavailable" in truth:
        return f"{remark}No ground truth: {truth['unavailable']}."
    if truth:
        remark += (
            f"Of {truth['dreams']} dreams, {truth['dreamed_successes']} succeeded as dreamed and "
            f"{truth['real_successes']} for real. Share of dreamed successes that were real: "
            f"{cell(truth['dreamed_successes_real'])}."
        )
    return remark


def _show(task: str, stored: dict[str, Any] | None, truth: dict[str, Any] | None) -> None:
    show_table(GAUGE_COLUMNS, gauge_rows(stored, truth), task)
    say(gauge_remark(stored, truth) + "\n")
