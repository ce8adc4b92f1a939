"""`recover`: with the world model frozen, race two teachers to win back a lost task."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.loading import load_agent
from dreamer_lit.agents.parts import Dreams
from dreamer_lit.callbacks import DreamRehearsal
from dreamer_lit.commands.saved_run import SavedRun, task_index
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import mean_score
from dreamer_lit.errors import InputError, TrainingError, require_non_negative, require_positive
from dreamer_lit.grading import BestOfSiblings, Grader, ScaleFreeRealizedFirst, Selection
from dreamer_lit.randomness import stream
from dreamer_lit.runs.checkpoints import read_checkpoint, write_checkpoint
from dreamer_lit.runs.folder import read_result, require_reachable
from dreamer_lit.terminal import number, say, say_device, show_table

Teacher = Literal["rl", "imitation"]
PASSES_RUNNING = 3
OTHERS_EVERY = 4  # evaluations of the lost task between two of the other tasks
FRESH_EPISODES = 100
RACE_COLUMNS = (
    "teacher",
    "passed after",
    "updates",
    "fresh return before",
    "fresh return after",
    "seconds",
)


def recover(
    run_dir: str,
    task: str | None = None,
    teachers: tuple[Teacher, ...] = ("rl", "imitation"),
    max_updates: int = 20_000,
    every: int = 500,
    episodes: int = 20,
    bar: float = 0.75,
    grader: Grader = ScaleFreeRealizedFirst(),
    selection: Selection = BestOfSiblings(),
    horizon: int = 7,
    starts: int | None = 16,
    anchored_share: float = 0.0,
    learning_rate: float = 1e-4,
    seed: int = 0,
    out: str | None = None,
    device: str = "cpu",
) -> None:
    """Train the actor on a lost task's stored states, with no new data and a frozen world model.

    Args:
        run_dir: A run folder, or one of its checkpoints.
        task: The lost task; by default, the one that has fallen furthest since its own phase.
        teachers: rl is ordinary imagination RL, critic included; imitation is dream rehearsal.
        max_updates: The most updates for each teacher.
        every: Updates between two evaluations.
        episodes: Episodes in an evaluation.
        bar: A teacher passes once the task's score is at this three times running.
        grader: Imitation's grader.
        selection: Imitation's choice of dreams.
        horizon: States in each of imitation's dreams.
        starts: Start states in each of imitation's updates; null takes a whole batch.
        anchored_share: The share of imitation's sequences that hold a rewarded row.
        learning_rate: Imitation's Adam step size. RL keeps the run's own settings.
        seed: The same seed gives the same race.
        out: The folder for recover.json and the recovered agents; by default, the run folder.
        device: Where the agent runs.
    """
    require_positive(max_updates=max_updates, every=every, episodes=episodes)
    require_non_negative(seed=seed)
    imitation = DreamRehearsal(
        max_updates, learning_rate, grader, selection, horizon, starts, anchored_share
    )
    say_device(device)
    run = SavedRun(run_dir, device)
    run.dreaming("recover")
    path = run.result_path("recover", out)
    run.load_replay()
    lost = _most_forgotten(run) if task is None else task_index(run.data.tasks, task)
    race = _Race(run, lost, max_updates, every, episodes, bar, seed)
    say(f"Recovering {run.data.tasks[lost].name}")
    lessons = {"rl": _reinforce, "imitation": lambda *given: _imitate(imitation, *given)}
    targets = {t: path.parent / "recovered" / f"task{lost}_{t}.ckpt" for t in teachers}
    for target in targets.values():
        _require_room(target)
    results = {t: race.run(t, lessons[t], target) for t, target in targets.items()}
    run.data.arena.close()
    result = {"task": run.data.tasks[lost].name, "bar": bar, "teachers": results}
    run.save_result(path, result | {"earlier": _not_replaced(read_result(path), result)})
    show_table(RACE_COLUMNS, race_rows(result), "The world model was checked, and is unchanged.")


def races(stored: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Every race in a recover.json, oldest first. The newest stands at its top level."""
    if not stored:
        return []
    newest = {
        key: value for key, value in stored.items() if key not in ("earlier", "format_version")
    }
    return [*stored.get("earlier", []), newest]


def _not_replaced(stored: dict[str, Any] | None, new: dict[str, Any]) -> list[dict[str, Any]]:
    """A result goes only with its agent: when the same teacher races on the same task again."""
    kept = []
    for race in races(stored):
        again = new["teachers"] if race["task"] == new["task"] else ()
        if teachers := {name: t for name, t in race["teachers"].items() if name not in again}:
            kept.append(race | {"teachers": teachers})
    return kept


def _require_room(target: Path) -> None:
    require_reachable(target.parent)
    if os.path.lexists(target):
        with suppress(InputError):
            if not target.is_symlink() and "loops" not in read_checkpoint(target):
                return
        raise InputError(f"{target} is no recovered agent. Move it, or use another --out.")


def race_rows(result: dict[str, Any]) -> list[tuple[Any, ...]]:
    task = result["task"]
    return [
        (
            name,
            t["passed_after"],
            t["updates"],
            t["before"][task],
            t["after"][task],
            round(t["seconds"]),
        )
        for name, t in result["teachers"].items()
    ]


def _most_forgotten(run: SavedRun) -> int:
    history = [(phase, returns) for phase, returns in run.data.progress.history if returns]
    drops = {}
    for index, task in enumerate(run.data.tasks):
        own = [at for at, (phase, _) in enumerate(history) if index in run.data.phases[phase]]
        if own:  # from the phase's last evaluation alone: the ones before may still be rising
            learned, *later = (returns[task.name] for _, returns in history[own[-1] :])
            drops[index] = learned - np.mean(later[-3:] or [learned])
    if not drops:
        raise InputError(
            "This run has no evaluations to find the lost task by. Name it with --task."
        )
    return max(drops, key=lambda index: drops[index])


def _reinforce(
    agent: Agent, data: ReplayDataModule, pool: np.ndarray, rng: np.random.Generator
) -> Iterator[None]:
    agent.configure_optimizers()
    while True:
        batch = data.sample_from(pool, rng, anchored_share=data.sampler.anchored_share)
        agent.update(batch._replace(stage="behaviour").to(agent.device))
        yield


def _imitate(
    rehearsal: DreamRehearsal,
    agent: Dreams,
    data: ReplayDataModule,
    pool: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[None]:
    assert rehearsal.learning_rate is not None
    optimizer = agent.adam(agent.actor, rehearsal.learning_rate, agent.actor_clip)
    rehearsal.remember(agent)
    for loss in rehearsal.losses(agent, data, pool, rng):
        agent.optimize(loss, optimizer)
        yield


@dataclass
class _Race:
    saved: SavedRun
    lost: int
    max_updates: int
    every: int
    episodes: int
    bar: float
    seed: int

    def run(self, name: str, lesson: Callable[..., Iterator[None]], target: Path) -> dict[str, Any]:
        agent, data = load_agent(self.saved.checkpoint, self.saved.device), self.saved.data
        agent.frozen.add("world_model")
        agent.evaluation_policy = None  # the live actor races, never a router
        model = nn.ModuleList(agent.parts()["world_model"])
        frozen = {key: value.clone() for key, value in model.state_dict().items()}
        task, everything = data.tasks[self.lost].name, list(range(len(data.tasks)))
        pool, started = self._pool(), time.perf_counter()
        before = self._returns(agent, everything, FRESH_EPISODES, 0)
        curve, streak, update = [{"updates": 0, "returns": before}], 0, 0
        with stream(self.seed, "race") as rng:
            steps = lesson(agent, data, pool, rng)
            while update < self.max_updates and streak < PASSES_RUNNING:
                for _ in range(count := min(self.every, self.max_updates - update)):
                    next(steps)
                update += count
                tasks = [self.lost] if len(curve) % OTHERS_EVERY else everything
                returns = self._returns(agent, tasks, self.episodes, update)
                curve.append({"updates": update, "returns": returns})
                streak = streak + 1 if returns[task] >= self.bar else 0
                say(f"{name}: {update:,} updates, return {number(returns[task], 2)}")
        if any(not torch.equal(frozen[k], v) for k, v in model.state_dict().items()):
            raise TrainingError("The frozen world model changed during the race.")
        self._save(agent, target)
        return {
            "passed_after": update if streak == PASSES_RUNNING else None,
            "updates": update,
            "before": before,
            "after": self._returns(agent, everything, FRESH_EPISODES, 0),
            "curve": curve,
            "world_model_unchanged": True,
            "checkpoint": f"{target.parent.name}/{target.name}",
            "seconds": round(time.perf_counter() - started, 1),
        }

    def _pool(self) -> np.ndarray:
        catalogue = self.saved.data.task_catalogue(self.lost)
        if not len(catalogue):
            name = self.saved.data.tasks[self.lost].name
            raise InputError(f"The replay holds no state of {name!r}. Choose another with --task.")
        return catalogue

    def _returns(
        self, agent: Agent, tasks: list[int], episodes: int, update: int
    ) -> dict[str, float]:
        data = self.saved.data
        with stream(self.seed, "race evaluation", update) as rng:
            played = data.arena.play(agent.player, tasks, episodes, rng, self.saved.episode_limit)
        return {data.tasks[t].name: mean_score(e) for t, e in zip(tasks, played, strict=True)}

    def _save(self, agent: Agent, target: Path) -> None:
        config = read_checkpoint(self.saved.checkpoint)["config"]
        write_checkpoint(
            {"agent": agent.description(), "state_dict": agent.state_dict(), "config": config},
            target,
        )
        say(f"Wrote {target}")
