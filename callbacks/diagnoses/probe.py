"""Probes: which part of the agent forgot a task?"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from statistics import fmean, pstdev
from typing import Any, cast

import numpy as np
import torch
from dreamer_lit.callbacks.base import RoundCallback, data_of
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.episodes import Episode, RandomPolicy, episodes_as_batch, mean_score
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.agents.loading import load_agent
from dreamer_lit.agents.parts import Dreams
from dreamer_lit.agents.policy import Player, Policy
from dreamer_lit.agents.task_router import LabelRouter
from dreamer_lit.batch import Batch
from dreamer_lit.errors import InputError, require_positive
from dreamer_lit.metrics import probes
from dreamer_lit.randomness import stream
from dreamer_lit.runs.checkpoints import read_checkpoint
from dreamer_lit.runs.folder import RunFolder, read_result, write_result

Stage = int | str  # a phase, or LATEST for an agent that has changed since its last phase ended
LATEST = "latest"
STANDARD_ERRORS = 3  # a task without a bar counts as learned this far above random play


class Probe(RoundCallback[Dreams]):
    """At each phase's end, compares the agent with each task's own-phase checkpoint.

    It writes probe.json, and changes nothing in training. The live actor is probed, or with
    `HeadsByTask`, the task's own.

    Args:
        episodes: Competent episodes of each task to read the figures on.
        tries: Episodes that each checkpoint plays to measure its return and to find those.
        max_steps: Cut an episode after this many decisions.
    """

    part = slot = "probe"
    needs = Dreams

    def __init__(self, episodes: int = 20, tries: int = 100, max_steps: int = 1000) -> None:
        require_positive(episodes=episodes, tries=tries, max_steps=max_steps)
        self.episodes, self.tries, self.max_steps = episodes, tries, max_steps

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.fast_dev_run:  # type: ignore[attr-defined]
            return
        if (folder := data_of(trainer).run_folder) is None:
            raise InputError("Probe reads a run folder's checkpoints. Add a RunRecorder.")
        self.folder = folder
        read_result(self.folder.result("probe"))

    def on_phase_end(self, agent: Dreams, data: ReplayDataModule) -> None:
        with data.clock.timed(self.part):
            result = self.diagnose(self.folder, agent, data.progress.phase, data, data.seed)
            write_result(self.folder.result("probe"), {"round": data.progress.round} | result)

    def diagnose(
        self, folder: RunFolder, latest: Dreams, phase: int, data: ReplayDataModule, seed: int
    ) -> dict[str, Any]:
        """Figures and a verdict for each task, from `latest`, which stands for `phase`."""
        agents: dict[Stage, Dreams] = {}
        for ended in range(phase + folder.phase_checkpoint(phase).exists()):
            try:
                read_checkpoint(path := folder.phase_checkpoint(ended))
            except InputError as fault:
                warnings.warn(f"{fault} Phase {ended} is left out.", stacklevel=1)
            else:
                agents[ended] = cast(Dreams, load_agent(path, latest.device))
        if phase not in agents:
            agents[phase] = latest
        elif not all(map(torch.equal, agents[phase].parameters(), latest.parameters())):
            agents[LATEST] = latest
        results = {}
        for index, task in enumerate(data.tasks):
            own = next((p for p in range(phase + 1) if index in data.phases[p]), None)
            if own not in agents:
                verdict = probes.NOT_REACHED if own is None else "its checkpoint is lost"
                results[task.name] = {"verdict": verdict, "checkpoints": []}
                continue
            later = dict(list(agents.items())[list(agents).index(own) :])
            with stream(seed, self.part, index) as rng, ExitStack() as heads:
                for agent in later.values():
                    if isinstance(agent.evaluation_policy, LabelRouter):
                        heads.enter_context(agent.evaluation_policy.as_live(index))
                results[task.name] = self._probe_task(later, data, index, rng)
        return {"tasks": results}

    def _probe_task(
        self,
        agents: dict[Stage, Dreams],
        data: ReplayDataModule,
        task: int,
        rng: np.random.Generator,
    ) -> dict[str, Any]:
        teacher, seed = next(iter(agents.values())), int(rng.integers(2**31))

        def play(policy: Policy) -> list[Episode]:
            def player(count: int) -> Player:
                return Player(policy, teacher.observations, count, teacher.device, greedy=True)

            layouts = np.random.default_rng(seed)  # every checkpoint meets the same ones
            return data.arena.play(player, [task], self.tries, layouts, self.max_steps, True)[0]

        def as_batch(episodes: Sequence[Episode]) -> Batch:
            scale = data.reward_scale(task)
            return episodes_as_batch(episodes[: self.episodes], teacher.observations, scale)

        random = [episode.score for episode in play(RandomPolicy(teacher.actions, rng))]
        bar = data.tasks[task].bar
        margin = STANDARD_ERRORS * pstdev(random) * (2 / len(random)) ** 0.5
        learned_at = np.nextafter(fmean(random) + margin, np.inf).item() if bar is None else bar
        played = {phase: play(agent) for phase, agent in agents.items()}
        taught = next(iter(played.values()))
        competent = [episode for episode in taught if episode.score >= learned_at]
        rows = _read_checkpoints(agents, played, as_batch(competent or taught), as_batch)
        shares = probes.ratios(rows[0], rows[-1])
        returns = (rows[0]["return"], rows[-1]["return"])
        return {
            "verdict": probes.verdict(*returns, learned_at, fmean(random), shares),
            "learned_at": learned_at,
            "random_return": fmean(random),
            "competent_episodes": min(len(competent), self.episodes),
            "checkpoints": [row | probes.ratios(rows[0], row) for row in rows],
        }


def _read_checkpoints(
    agents: dict[Stage, Dreams],
    played: dict[Stage, list[Episode]],
    competent: Batch,
    as_batch: Callable[[Sequence[Episode]], Batch],
) -> list[dict[str, Any]]:
    teacher = next(iter(agents.values()))
    stored = teacher.filter(competent, sample=False)
    acting = ~competent.first.roll(-1, 0)  # no action is chosen in an episode's last row
    rows: list[dict[str, Any]] = []
    for phase, agent in agents.items():
        features, drifted = agent.filter(competent, sample=False), as_batch(played[phase])
        on_drifted = agent.filter(drifted, sample=False)
        own_reads = probes.head_figures(agent, on_drifted, drifted)
        rows.append(
            {"phase": phase, "return": mean_score(played[phase])}
            | probes.head_figures(agent, features, competent)
            | probes.actor_figures(agent, teacher, stored[acting], features[acting])
            | {
                "reconstruction": probes.reconstruction_loss(agent, features, competent),
                "drifted_reward_discrimination": own_reads["reward_discrimination"],
                "false_reward": probes.false_reward(agent, on_drifted, drifted),
            }
        )
    shuffled = stored[torch.randperm(len(stored))]  # what a decoder scores by knowing nothing
    rows[0]["blind_reconstruction"] = probes.reconstruction_loss(teacher, shuffled, competent)
    return rows
