"""`probe`: which part of a saved agent forgot each task."""

from typing import Any

from dreamer_lit.callbacks import Probe
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.errors import require_non_negative
from dreamer_lit.terminal import say_device, show_table

COLUMNS = {
    "phase": "after phase",
    "return": "return",
    "reward_ratio": "reward D ratio",
    "termination_ratio": "ending D ratio",
    "reconstruction": "reconstruction",
    "value": "value",
    "margin_stored": "margin, stored",
    "margin_reencoded": "margin, re-encoded",
    "flipped_reencoded": "flipped",
    "false_reward": "false reward",
}


def probe(
    run_dir: str,
    episodes: int = 20,
    tries: int = 100,
    seed: int = 0,
    out: str | None = None,
    device: str = "cpu",
) -> None:
    """Compare each task's own-phase checkpoint with the later ones, and give a verdict.

    Args:
        run_dir: A run folder, or one of its checkpoints to stand for the end.
        episodes: Competent episodes of each task to read the figures on.
        tries: Episodes that each checkpoint plays to measure its return and to find those.
        seed: The same seed gives the same episodes.
        out: The folder for probe.json; by default, the run folder.
        device: Where the agent runs.
    """
    require_non_negative(seed=seed)
    say_device(device)
    run = SavedRun(run_dir, device)
    path = run.result_path("probe", out)
    result = Probe(episodes, tries).diagnose(
        run.folder, run.dreaming("probe"), run.phase, run.data, seed
    )
    run.data.arena.close()
    for task, found in result["tasks"].items():
        if found["checkpoints"]:
            rows = [[row.get(key) for key in COLUMNS] for row in found["checkpoints"]]
            show_table(list(COLUMNS.values()), rows, task)
    verdicts = [_verdict_row(task, found) for task, found in result["tasks"].items()]
    run.save_result(path, result)
    show_table(("task", "verdict", "return after own phase", "return at the end"), verdicts)


def _verdict_row(task: str, found: dict[str, Any]) -> tuple[Any, ...]:
    returns = [row["return"] for row in found["checkpoints"]] or [None]
    return task, found["verdict"], returns[0], returns[-1]
