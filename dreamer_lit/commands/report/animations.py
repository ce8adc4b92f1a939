"""Animations of an agent playing each task, and of its kept and rejected dreams."""

import os
import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from dreamer_lit.callbacks.methods.generated.copies import Copies
from dreamer_lit.commands.report import pictures
from dreamer_lit.commands.report.output import TABLE
from dreamer_lit.commands.report.runs import Run
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.datamodules.episodes import Episode, episodes_as_batch
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.grading import ScaleFreeRealizedFirst
from dreamer_lit.metrics.fidelity import in_first_episode
from dreamer_lit.metrics.gauge import ENDED_BELOW
from dreamer_lit.randomness import stream

MOST_STEPS = 120
STARTS, SIBLINGS, HORIZON = 16, 32, 8
MINIGRID_TILE = 12


class Animation(NamedTuple):
    task: str
    playing: bytes
    dreams: bytes | None
    generated: bytes | None


def animations_of(run: Run) -> list[Animation]:
    """A report is still worth having without them, so any failure is one warning."""
    try:
        with stream(0, "animations") as rng:
            return list(_animations(SavedRun(run.folder.path), rng))
    except Exception as error:
        if not (stored := _of_its_own_report(run)):
            warnings.warn(f"No animations for {run.name}: {error}", stacklevel=1)
        return stored


def _of_its_own_report(run: Run) -> list[Animation]:
    """Those that `fit` made, if they are of the agent as it is now. No code need run for these."""

    def read(name: str) -> bytes:
        path, home = (run.folder.report / name).resolve(), run.folder.path.resolve()
        return path.read_bytes() if path.is_relative_to(home) and path.is_file() else b""

    def gif(kind: str, task: int) -> bytes:
        content = read(f"figures/{kind}_arm0_task{task}.gif")
        return content if content.startswith(b"GIF8") else b""

    table, returns = read(TABLE), run.fresh_return.values()
    if not returns or not all(f",{x},".encode() in table for x in returns):
        return []
    found = (
        Animation(name, *(gif(kind, task) for kind in Animation._fields[1:]))
        for task, name in enumerate(run.tasks)
    )
    return [animation for animation in found if animation.playing]


def _animations(saved: SavedRun, rng: np.random.Generator) -> Iterator[Animation]:
    agent, data, limit = saved.agent, saved.data, min(MOST_STEPS, saved.episode_limit)
    with closing(data.arena):
        played = data.arena.play(agent.player, range(len(data.tasks)), 1, rng, limit, record=True)
    generator = saved.generation().generator
    for task, (episode,) in enumerate(played):
        yield Animation(
            data.tasks[task].name,
            episode_gif(saved, task, episode, limit),
            _dreams(agent, episode) if isinstance(agent, Dreamer) else None,
            _generated(generator, saved, task, episode, limit) if generator else None,
        )


def _generated(
    generator: Copies, saved: SavedRun, task: int, real: Episode, limit: int
) -> bytes | None:
    if task not in generator.outlines:
        return None
    space, scale = saved.agent.observations, saved.data.reward_scale(task)
    batch = generator(saved.data.simulators.views, [task], limit + 1, greedy=True)
    batch = batch.head(int(in_first_episode(batch.first).sum()))
    clips = (
        (f"generated, return {batch.reward.sum() / scale:.3g}", batch.frames),
        (f"real, return {real.total:.3g}", space.unpack(real.frames)),
    )
    return pictures.animate([(text, pictures.draw_frames(frames, space)) for text, frames in clips])


def episode_gif(saved: SavedRun, task: int, episode: Episode, limit: int) -> bytes:
    """A recorded episode, which was cut at `limit` steps."""
    observations = saved.agent.observations
    seen = pictures.draw_frames(observations.unpack(episode.frames), observations)
    outcome = f"return {episode.total:.3g}" + (" so far" if len(seen) > limit else "")
    world = _rendered(saved, task, episode)
    clips = [(outcome, world), ("what the agent sees", seen)] if world else [(outcome, seen)]
    return pictures.animate(clips)


def _rendered(saved: SavedRun, task: int, episode: Episode) -> list[Image.Image] | None:
    """The environment's own pictures of the episode, if it can draw and repeat it."""
    own = saved.data.simulators.views[task].own.observations
    is_minigrid = own.fields[0].shows_cells
    if own.width("image") and not is_minigrid:
        return None  # the agent's view is the picture
    if saved.data.simulators.are_solitary:
        return None  # it would have to run in this process
    if saved.data.tasks[task].is_fully_observed and os.environ.get("MUJOCO_GL") == "disable":
        return None  # Gymnasium's viewer would fail, and then print a traceback as it is freed
    for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # pygame would look for a display
        os.environ.setdefault(driver, "dummy")
    extra = {"tile_size": MINIGRID_TILE} if is_minigrid else {}
    try:
        with warnings.catch_warnings(action="ignore"):
            environment = saved.data.make_environment(task, render_mode="rgb_array", **extra)
            with closing(environment):
                drawn = []
                for row, expected in enumerate(episode.frames):
                    frame = (
                        environment.step(episode.actions[row]).frame
                        if row
                        else environment.reset(episode.seed)
                    )
                    if frame != expected:
                        return None
                    drawn.append(pictures.fit(np.asarray(environment.env.render())))
                return drawn
    except Exception:  # environments lack rendering in many ways; the agent's view stands alone
        return None


@torch.no_grad()
def _dreams(agent: Dreamer, episode: Episode) -> bytes:
    """The best and the worst sibling, from the start where they differ most."""
    states = agent.filter(episodes_as_batch([episode], agent.observations))[:-1, 0]
    dream = agent.dream(states[torch.randperm(len(states))[:STARTS]], HORIZON, SIBLINGS)
    grades = ScaleFreeRealizedFirst()(dream, agent.behaviour.discount).view(-1, SIBLINGS)
    start = int((grades.amax(1) - grades.amin(1)).argmax())
    order = grades[start].argsort(descending=True).tolist()
    clips = []
    for fate, sibling in (("kept", order[0]), ("rejected", order[-1])):
        index = start * SIBLINGS + sibling
        lived = dream.features[dream.reach[:, index] >= ENDED_BELOW, index]
        frames = pictures.most_likely_frames(agent.world_model.decoder(lived), agent.observations)
        caption = f"{fate}, grade {grades[start, sibling]:.2f}"
        clips.append((caption, pictures.draw_frames(frames, agent.observations)))
    return pictures.animate(clips)
