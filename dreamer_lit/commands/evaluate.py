"""`evaluate`: play a saved agent on its tasks."""

import json
from statistics import fmean, stdev

from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.datamodules.episodes import Exam, RandomPolicy
from dreamer_lit.errors import require_non_negative, require_positive
from dreamer_lit.randomness import stream
from dreamer_lit.terminal import show_table


def evaluate(
    run_dir: str,
    episodes: int = 100,
    seed: int = 0,
    greedy: bool | None = None,
    random: bool = False,
    device: str = "cpu",
) -> None:
    """Play a saved agent on its tasks. The last line is JSON with every episode's return.

    Args:
        run_dir: A run folder, or one checkpoint file.
        episodes: Episodes of each task.
        seed: The same seed gives the same episodes.
        greedy: Take the most likely action; by default, as the run's own evaluation did.
        random: Play uniform random actions instead, for a floor to compare with.
        device: Where the agent runs.
    """
    require_non_negative(seed=seed)
    require_positive(episodes=episodes)
    run = SavedRun(run_dir, device)
    if greedy is None:
        greedy = run.evaluation_settings.get("greedy", True)
    exam = Exam(greedy=greedy, max_steps=run.episode_limit)
    with stream(seed, "evaluate") as rng:
        if random:
            run.agent.evaluation_policy = RandomPolicy(run.agent.actions, rng)
        returns = exam.play(run.data.arena, run.data.tasks, run.agent.player, episodes, rng)
    run.data.arena.close()
    means = {name: fmean(values) for name, values in returns.items()}
    rows = [
        (
            t.name,
            means[t.name],
            stdev(returns[t.name]) / episodes**0.5 if episodes > 1 else None,
            t.bar,
        )
        for t in run.data.tasks
    ]
    show_table(
        ("task", "mean return", "standard error", "bar"), rows, f"{episodes} episodes a task"
    )
    print(json.dumps({"returns": means, "episodes": returns}))
