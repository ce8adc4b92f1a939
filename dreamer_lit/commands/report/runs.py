"""Reads run folders for a report: ours, and those released with the dream-rehearsal paper."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from dreamer_lit.configuration.trainer import precision_name
from dreamer_lit.datamodules.suites.minigrid import BAR
from dreamer_lit.datamodules.tasks import parse_chain
from dreamer_lit.errors import InputError
from dreamer_lit.identity import TASKS, Identity, across_seeds, differences
from dreamer_lit.runs import scores
from dreamer_lit.runs.checkpoints import read_checkpoint
from dreamer_lit.runs.folder import Row, RunFolder, read_json, read_json_lines
from dreamer_lit.runs.versions import NewerFormat, check_version

PUBLISHED_METRICS = "chain_metrics.jsonl"
PUBLISHED_ARMS = {"chain4": "plain_replay", "tunl4b": "dream_rehearsal", "realbcf": "real_cloning"}
DIAGNOSES = ("probe", "gauge", "recover")


@dataclass
class Run:
    folder: RunFolder
    method: str
    seed: int | None
    bars: dict[str, float | None]  # by task, in the chain's order
    rows: list[Row]
    name: str = ""
    fresh: dict[str, float] = field(default_factory=dict)  # scores, as the rows' `returns` are
    fresh_return: dict[str, float] = field(default_factory=dict)
    success: dict[str, float] = field(default_factory=dict)  # fresh, or else the latest
    complete: bool = True
    seconds: float | None = None
    seconds_by_part: dict[str, float] = field(default_factory=dict)
    kept_bytes: dict[str, int] = field(default_factory=dict)
    diagnoses: dict[str, dict[str, Any]] = field(default_factory=dict)
    identity: Identity = field(default_factory=dict)
    copies: list[str] = field(default_factory=list)

    @property
    def chain(self) -> Identity:
        """The part of the identity that returns depend on, whoever plays."""
        return {
            key: value
            for key, value in self.identity.items()
            if key.startswith(TASKS) and not key.endswith(("].reward_scale", "].dataset"))
        }

    def repeats(self, other: "Run") -> bool:
        """Whether this is a copy of the other run, whole or from earlier on."""
        ours, theirs = ([row | {"seconds": 0} for row in run.rows] for run in (self, other))
        return (
            (self.method, self.seed) == (other.method, other.seed)
            and not differences(self.identity, other.identity)
            and ours == theirs[: len(ours)]
        )

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(self.bars)

    @property
    def by_success(self) -> list[str]:
        return next((row["by_success"] for row in reversed(self.rows) if "by_success" in row), [])

    @property
    def trained(self) -> set[str]:
        return {row["task"] for row in self.rows}

    @property
    def evaluations(self) -> list[Row]:
        return [row for row in self.rows if row["returns"]]

    def final_retention(self, task: str) -> float | None:
        return scores.final_retention(self.rows, task)

    def stability(self, task: str) -> float | None:
        return scores.stability(self.rows, task, self.bars[task])

    def mean_stability(self) -> float | None:
        known = [share for task in self.tasks if (share := self.stability(task)) is not None]
        return fmean(known) if known else None

    def phase_ends(self) -> list[Row]:
        """The last evaluation of each phase."""
        return list({row["phase"]: row for row in self.evaluations}.values())


def find_runs(paths: Sequence[str]) -> list[Run]:
    folders: dict[Path, None] = {}
    for path in map(Path, paths):
        if not path.is_dir():
            raise InputError(f"{path} is not a folder.")
        if not (found := list(_search(path))):
            raise InputError(f"{path} holds no run: no metrics.jsonl or {PUBLISHED_METRICS}.")
        folders |= dict.fromkeys(Path(os.path.abspath(folder)) for folder in found)
    if not folders:
        return []
    root = os.path.commonpath([folder.parent for folder in folders])
    runs = []
    for folder in folders:
        try:
            published = not (folder / "metrics.jsonl").is_file()
            runs.append(_read_published(folder) if published else _read_ours(RunFolder(folder)))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"The run in {folder} has a missing or malformed entry: {error}"
            ) from None
        runs[-1].name = folder.relative_to(root).as_posix()
    return _without_copies(runs)


def _without_copies(runs: list[Run]) -> list[Run]:
    originals: list[Run] = []
    for run in sorted(runs, key=lambda run: (not run.complete, -len(run.rows))):
        if original := next(filter(run.repeats, originals), None):
            original.copies.append(run.name)
        else:
            originals.append(run)
    return [run for run in runs if any(run is original for original in originals)]


def _search(path: Path) -> Iterator[Path]:
    if (path / "metrics.jsonl").is_file() or (path / PUBLISHED_METRICS).is_file():
        yield path
    else:
        for inner in sorted(path.iterdir()):
            if inner.is_dir() and not inner.is_symlink():
                yield from _search(inner)


def _read_ours(folder: RunFolder) -> Run:
    summary = _sound_result(folder.summary) or {}
    rows = scores.scored(_rows(folder, summary))
    rates: list[dict[str, float]] = [{}, *(row["success"] for row in rows if "success" in row)]
    for row in rows:
        row["returns"] = {str(task): float(value) for task, value in row["returns"].items()}
        row |= {"phase": int(row["phase"]), "env_steps": int(row["env_steps"])}
        row["task"] = str(row["task"])
    config = folder.trained_config()
    tasks = summary.get("tasks") or dict.fromkeys(task for row in rows for task in row["returns"])
    bars = summary.get("bars") or _bars(config, list(tasks))
    diagnoses = {name: x for name in DIAGNOSES if (x := _sound_result(folder.result(name)))}
    precision = precision_name(summary.get("precision", config.get("trainer", {}).get("precision")))
    apart = {} if precision == "32-true" else {"trainer.precision": precision}
    return Run(
        folder,
        str(summary.get("method", config.get("method", "unnamed"))),
        summary.get("seed", config.get("seed_everything")),
        bars,
        rows,
        fresh=scores.fresh_scores(summary),
        fresh_return=summary.get("fresh_return") or {},
        success=summary.get("fresh_success") or rates[-1],
        complete=summary.get("complete", bool(summary)),
        seconds=summary.get("seconds", rows[-1].get("seconds") if rows else None),
        seconds_by_part=summary.get("seconds_by_part", {}),
        kept_bytes=summary.get("kept_bytes", {}),
        diagnoses=diagnoses,
        identity=_identity(config, list(bars))
        | apart
        | (rows[0].get("before", {}) if rows else {}),
    )


def _sound_result(path: Path) -> dict[str, Any] | None:
    """A damaged one costs the report only what it held."""
    try:
        result = read_json(path) if path.is_file() else None
        if result is not None:
            check_version(result.get("format_version"), path)
    except NewerFormat:
        raise
    except InputError as fault:
        warnings.warn(f"{fault} It is left out.", stacklevel=1)
        return None
    return result


def _rows(folder: RunFolder, summary: dict[str, Any]) -> list[Row]:
    rows = folder.read_rows()
    numbers = [row.get("round", place) for place, row in enumerate(rows)]
    steps = rows[-1]["env_steps"] if rows else 0
    if numbers == list(range(len(rows))) and steps >= summary.get("env_steps", 0):
        return rows
    copy = ""
    with suppress(InputError):
        copy = read_checkpoint(folder.last).get("metrics", "")
    is_cut_short = steps < summary.get("env_steps", 0)
    rounds = max(max(numbers, default=-1) + 1 + is_cut_short, len(copy.splitlines()))
    return folder.whole_rows(rounds, copy)


def _identity(config: dict[str, Any], tasks: list[str]) -> Identity:
    """A run with no config is known by its tasks' names alone."""
    return across_seeds(config | {"data": {"tasks": tasks} | config.get("data", {})})


def _bars(config: dict[str, Any], tasks: list[str]) -> dict[str, float | None]:
    try:
        known = {
            task.name: task.bar for task in parse_chain(config["data"]["tasks"], imports=False)[0]
        }
    except (KeyError, InputError):  # no config, or a suite that is not installed here
        known = {task: BAR if task.startswith("MiniGrid-") else None for task in tasks}
    return {task: known.get(task) for task in tasks or known}


def _read_published(folder: Path) -> Run:
    written = read_json_lines(folder / PUBLISHED_METRICS)
    tasks = {
        row["phase"]: re.sub(r"^minigrid_(.*)", r"MiniGrid-\1-v0", row["task"]) for row in written
    }
    rows = [
        {
            "phase": row["phase"],
            "task": tasks[row["phase"]],
            "env_steps": row["chain_step"],
            "returns": {
                task: float(row[f"ret_{j}"]) for j, task in tasks.items() if f"ret_{j}" in row
            },
        }
        for row in written
    ]
    named = re.fullmatch(r"(.*)_s(\d+)", folder.name)
    arm, seed = (named[1], int(named[2])) if named else (folder.name, None)
    method = f"published_{PUBLISHED_ARMS.get(arm, arm)}"
    bars: dict[str, float | None] = dict.fromkeys(tasks.values(), BAR)
    return Run(RunFolder(folder), method, seed, bars, rows, identity=_identity({}, list(bars)))
