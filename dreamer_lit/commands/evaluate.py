"""`evaluate`: play a saved agent on its tasks."""

import json
import re
from collections.abc import Mapping
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import stdev

from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.datamodules.episodes import Episode, RandomPolicy, figures_of
from dreamer_lit.errors import require_non_negative, require_positive
from dreamer_lit.randomness import stream
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.folder import require_reachable
from dreamer_lit.runs.yaml_text import parse_yaml
from dreamer_lit.terminal import say, say_device, show_table

VIDEOS_OF_A_TASK, LONGEST_VIDEO = 3, 1000


def evaluate(
    run_dir: str,
    episodes: int = 100,
    seed: int = 0,
    greedy: bool | None = None,
    random: bool = False,
    device: str = "cpu",
    tasks: str | None = None,
    video: bool | str = False,
) -> None:
    """Play a saved agent on its tasks. The last line is JSON with every episode's return.

    Args:
        run_dir: A run folder, or one checkpoint file.
        episodes: Episodes of each task.
        seed: The same seed gives the same episodes.
        greedy: Take the most likely action; by default, as the run's own evaluation did.
        random: Play uniform random actions instead, for a floor to compare with.
        device: Where the agent runs.
        tasks: Others to play, written as for data.tasks. They must fit the agent's spaces.
        video: Save the first episodes of each task as GIFs: in the run's videos/, or this folder.
    """
    require_non_negative(seed=seed)
    require_positive(episodes=episodes)
    say_device(device)
    run = SavedRun(run_dir, device, None if tasks is None else parse_yaml(tasks, "--tasks") or [])
    folder = run.folder.path / "videos" if video is True else Path(str(video)).expanduser()
    if video:
        require_reachable(folder)
    if greedy is None:
        greedy = run.evaluation_settings.get("greedy", True)
    data, agent = run.data, run.agent
    with stream(seed, "evaluate") as rng, closing(data.arena):
        if random:
            agent.evaluation_policy = RandomPolicy(agent.actions, rng)
        played = data.arena.play(
            lambda envs: agent.player(envs, greedy),
            range(len(data.tasks)),
            episodes,
            rng,
            run.episode_limit,
            record=VIDEOS_OF_A_TASK if video else False,
        )
    by_name = {task.name: each for task, each in zip(data.tasks, played, strict=True)}
    if video:
        _save_videos(run, played, folder)
    figures = figures_of(by_name)
    columns: dict[str, Mapping[str, float | None]] = {"mean return": figures["returns"]}
    returns = {name: [x.total for x in each] for name, each in by_name.items()}
    errors = {name: stdev(x) / episodes**0.5 for name, x in returns.items() if episodes > 1}
    columns["standard error"] = errors
    if "success" in figures:
        columns["success rate"] = figures["success"]
    columns["bar"] = {task.name: task.bar for task in data.tasks}
    rows = [(name, *(each.get(name) for each in columns.values())) for name in by_name]
    show_table(("task", *columns), rows, f"{episodes} episodes a task")
    print(json.dumps(figures | {"episodes": returns}))


def _save_videos(run: SavedRun, played: list[list[Episode]], folder: Path) -> None:
    from dreamer_lit.commands.report.animations import episode_gif  # slow: it imports matplotlib

    for task, episodes in enumerate(played):
        stem = re.sub(r"[^\w-]+", "_", run.data.tasks[task].name)[:60]
        for episode in episodes[:VIDEOS_OF_A_TASK]:
            rows = slice(LONGEST_VIDEO + 1)
            start = Episode(
                episode.seed, episode.frames[rows], episode.actions[rows], episode.rewards[rows]
            )
            paths = (folder / f"{stem}_{number}.gif" for number in count(1))
            path = next(path for path in paths if not path.exists())
            write_atomically(path, episode_gif(run, task, start, LONGEST_VIDEO))
            say(f"Wrote {path}")
