"""Damages a finished run's actor, and measures what one round of each rehearsal wins back.

    python benchmarks/rehearsal_repair.py RUN_DIR

The damage is RL in dreams of the last task alone, at a high rate, with the world model frozen.
The last line is JSON: for each trial, the real return on each earlier task.
Use runs of tuning seeds, not those of a study.
"""

import argparse
import copy
import json

from dreamer_lit.callbacks import DreamRehearsal
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import mean_return

from dreamer_lit import Dreamer
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.grading import BestOfSiblings
from dreamer_lit.process import prepare_process
from dreamer_lit.randomness import stream

TRIALS, EPISODES, EPISODE_STEPS = 5, 68, 60
DAMAGE_UPDATES, DAMAGE_RATE = 100, 5e-3
VARIANTS = {
    "no rehearsal": DreamRehearsal(0),
    "one actor, 25 updates": DreamRehearsal(25, selection=BestOfSiblings()),
    "one actor, 100 updates": DreamRehearsal(100, selection=BestOfSiblings()),
    "two actors, 25 updates": DreamRehearsal(25),
    "two actors, 100 updates": DreamRehearsal(100),
}


def damage(agent: Dreamer, data: ReplayDataModule, trial: int) -> None:
    agent.configure_optimizers()
    for group in agent.named_optimizers["actor"].param_groups:
        group["lr"] = DAMAGE_RATE
    pool = data.task_catalogue(len(data.tasks) - 1)
    with stream(trial, "damage") as rng:
        for _ in range(DAMAGE_UPDATES):
            agent.update(data.sample_from(pool, rng)._replace(stage="behaviour"))


def rehearse(rehearsal: DreamRehearsal, agent: Dreamer, data: ReplayDataModule, trial: int) -> None:
    optimizer = agent.adam(agent.actor, rehearsal.learning_rate, agent.behaviour.clip)
    with stream(trial, "rehearsal") as rng:
        for task in range(len(data.tasks) - 1):
            for loss in rehearsal.losses(agent, data, data.task_catalogue(task), rng):
                agent.optimize(loss, optimizer)


def returns(agent: Dreamer, data: ReplayDataModule, trial: int) -> list[float]:
    with stream(trial, "evaluation") as rng:
        earlier = range(len(data.tasks) - 1)
        played = data.arena.play(agent.player, earlier, EPISODES, rng, EPISODE_STEPS)
    return [round(mean_return(episodes), 3) for episodes in played]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run_dir", help="a run folder of two or more tasks")
    run = SavedRun(parser.parse_args().run_dir)
    run.load_replay()
    agent, data = run.dreaming("rehearsal_repair"), run.data
    intact = copy.deepcopy(agent.state_dict())
    for rehearsal in VARIANTS.values():
        rehearsal.remember(agent)
    results = {name: [] for name in ("undamaged", *VARIANTS)}
    for trial in range(TRIALS):
        agent.load_state_dict(intact)
        results["undamaged"].append(returns(agent, data, trial))
        damage(agent, data, trial)
        damaged = copy.deepcopy(agent.state_dict())
        for name, rehearsal in VARIANTS.items():
            agent.load_state_dict(damaged)
            rehearse(rehearsal, agent, data, trial)
            results[name].append(returns(agent, data, trial))
            print(f"trial {trial}, {name}: {results[name][-1]}", flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    prepare_process()
    main()
