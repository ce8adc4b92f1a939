"""A frozen agent that makes up episodes of the tasks that it knows."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import torch
from dreamer_lit.callbacks.methods.generated.decoding import (
    FrameSampler,
    doubt,
    random_actions,
    sample_outcome,
)
from dreamer_lit.callbacks.methods.generated.task_prior import TaskPrior, task_codes
from torch import Tensor, nn

from dreamer_lit.batch import Batch, Frames
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.networks.categorical import sample_one_hot
from dreamer_lit.networks.masked_actor import propose
from dreamer_lit.networks.rssm import State
from dreamer_lit.spaces.views import View

OWN_PRIOR_FLOOR = 1e-3  # lets the correction revive a class that the model's prior rules out
FIT_BATCH, FIT_RATE = 256, 1e-2
LEAST_DOUBT, USUAL_DOUBT, SPARE_DRAWS = 0.25, 0.95, 4

ADVICE = "advice"  # an extra column [T, B, A]: what the generator's actor would do next


def advice_in(batch: Batch) -> tuple[Tensor, Tensor]:
    """A batch's advice, and the rows [T, B] that have any."""
    if (advice := (batch.extras or {}).get(ADVICE)) is None:
        return torch.zeros_like(batch.action), torch.zeros_like(batch.first)
    return advice, ~advice[..., 0].isnan()


class Outline(NamedTuple):
    """All that is noted of a task's real rows."""

    longest: int  # episode, in rows
    lowest: float  # reward
    highest: float
    lowest_ordinary: float  # reward of a row that ended no episode
    highest_ordinary: float
    doubt: float = LEAST_DOUBT  # of the decoder; 19 real frames in 20 leave it less

    def widened(self, other: "Outline") -> "Outline":
        widest = Outline(*map(max, self, other))  # type: ignore[arg-type]
        least = Outline(*map(min, self, other))  # type: ignore[arg-type]
        return widest._replace(lowest=least.lowest, lowest_ordinary=least.lowest_ordinary)


class States(NamedTuple):
    """N rows as a generator sees them."""

    deter: Tensor  # [N, D]
    posterior: Tensor  # [N, L, K], without its uniform mix
    midway: Tensor  # [N], whether it opens a sequence in the middle of an episode
    advice: Tensor  # [N, A], the row's teacher's choice, or else the generator's own actor's


def draw_equally(states: dict[int, States], count: int) -> States:
    """At least `count` rows: as many of each task, one task after another."""
    each, drawn = -(-count // len(states)), []
    for seen in states.values():
        rows = torch.randint(len(seen.deter), (each,), device=seen.deter.device)
        drawn.append([part[rows] for part in seen])
    return States(*map(torch.cat, zip(*drawn, strict=True)))


def _marked(codes: Tensor, midway: Tensor) -> Tensor:
    """Task codes [N, C] that also tell the prior which rows open a sequence midway."""
    return codes.where(~midway[:, None], -codes)


class Generator(nn.Module):
    """Copies of an agent's world model and actor, and a prior that is told the task."""

    def __init__(self, agent: Dreamer, outlines: dict[int, Outline]) -> None:
        super().__init__()
        self.world = copy.deepcopy(agent.world_model).requires_grad_(False)
        self.actor = copy.deepcopy(agent.actor).requires_grad_(False)
        self.prior = TaskPrior(agent.size).to(agent.device)
        self.observations, self.actions = agent.observations, agent.actions
        self.outlines, self.device = outlines, agent.device

    def tensors(self) -> dict[str, Tensor]:
        """Unlike `state_dict`, this has the two-hot bins, which move as larger rewards are seen."""
        return {name: x.detach() for name, x in (*self.named_parameters(), *self.named_buffers())}

    @torch.no_grad()
    def states(self, batch: Batch, midway: bool = False) -> States:
        """Row 0 is read with no memory. It counts if it opens an episode, or with `midway`."""
        batch, rssm = batch.to(self.device), self.world.rssm
        state, probs = self.world.observe(batch)
        known, opens_midway = torch.ones_like(batch.first), torch.zeros_like(batch.first)
        known[0], opens_midway[0] = batch.first[0] | midway, midway
        unmixed = (probs[known] - rssm.uniform_mix / rssm.classes).clamp(min=0)
        posterior = unmixed / unmixed.sum(-1, keepdim=True).clamp(min=1e-6)
        allowed = self.observations.allowed(batch.frames)
        allowed = None if allowed is None else allowed[batch.frame_index]
        advice = propose(self.actor, state.features, allowed, greedy=False)
        earlier, is_advised = advice_in(batch)
        advice = earlier.where(is_advised[..., None], advice)
        return States(state.deter[known], posterior, opens_midway[known], advice[known])

    @torch.no_grad()
    def note_doubt(self, task: int, real: States) -> None:
        if not self.drifts:
            rows = torch.randint(len(real.deter), (4 * FIT_BATCH,), device=self.device)
            latents = sample_one_hot(real.posterior[rows]).flatten(1)
            decoded = self.world.decoder(State(real.deter[rows], latents).features)
            usual, outline = doubt(decoded["symbols"]).quantile(USUAL_DOUBT), self.outlines[task]
            self.outlines[task] = outline._replace(doubt=max(outline.doubt, usual.item()))

    @property
    def drifts(self) -> bool:
        """Small errors in pixels and vectors add up. Those in symbols are rounded away."""
        return self.observations.frame_dtype.names != ("symbols",)

    @torch.enable_grad()
    def fit_prior(self, states: dict[int, States], updates: int) -> None:
        """From each task's `states`, with an equal share for each."""
        codes = task_codes(list(states)).to(self.device)
        optimizer = torch.optim.Adam(self.prior.parameters(), FIT_RATE)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, updates)
        for _ in range(updates):
            deter, probs, midway, _advice = draw_equally(states, FIT_BATCH)
            told = _marked(codes.repeat_interleave(len(deter) // len(codes), 0), midway)
            own = self.world.rssm.prior(deter, OWN_PRIOR_FLOOR)
            logits = self.prior(deter, told, own, sample_one_hot(probs))
            optimizer.zero_grad()
            (-(probs * logits.log_softmax(-1)).sum() / len(probs)).backward()
            optimizer.step()
            schedule.step()
        optimizer.zero_grad()

    @torch.no_grad()
    def forward(
        self,
        views: Sequence[View],
        tasks: list[int],
        rows: int,
        explores: Sequence[bool] = (),
        greedy: bool = False,
        midway: Sequence[bool] = (),
    ) -> Batch:
        """For each entry of `tasks`, a sequence of `rows` rows: one episode of it after another.

        In a sequence that `explores`, each episode has its own chance of a random action.
        One that opens `midway` does so at a frame from anywhere in the task's episodes.
        Every row has the actor's own choice as its advice.
        """
        world, rssm, count, device = self.world, self.world.rssm, len(tasks), self.device
        codes = task_codes(tasks).to(device)
        outlines = torch.tensor([self.outlines[task] for task in tasks], device=device)
        exploring = torch.tensor(explores or [False] * count, device=device)
        fixed, is_fixed = self._fixed_parts([views[task] for task in tasks])
        sample_frames = FrameSampler(self.observations.classes, device)

        state = initial = rssm.initial(count)
        action = torch.zeros(count, self.actions.size, device=device)
        first = ~torch.tensor(midway or [False] * count, device=device)
        told = _marked(codes, ~first)
        age, wildness = torch.zeros(2, count, device=device)
        steps: list[tuple[Frames, *tuple[Tensor, ...]]] = []
        for row in range(rows):
            state = State(*map(torch.where, [first[:, None]] * 2, initial, state))
            deter = rssm.recur(state, rssm.from_action(action))
            scene = self._coherent_scene(deter, codes if row else told, outlines[:, 5])
            drawn = sample_frames(scene)
            frames = {kind: fixed[kind].where(is_fixed[kind], drawn[kind]) for kind in fixed}

            # The agent reads the frame as it would a real one, so that all else agrees with it.
            embed = rssm.from_embed(world.encoder(frames))
            seen, _ = rssm.observe(embed[None], action[None], torch.zeros_like(first)[None], state)
            state, features = State(seen.deter[0], seen.stoch[0]), seen.features[0]
            odds = world.odds(features, action)
            reward, ends = sample_outcome(world.two_hot, *odds, outlines[:, 1:5])
            terminal = ends & ~first
            allowed = self.observations.allowed(frames)
            advice = propose(self.actor, features, allowed, greedy)  # clipping would bias a copy
            steps.append((frames, action, reward * ~first, first, terminal, advice))

            age = age * ~first + 1
            wildness = torch.rand_like(age).where(age == 1, wildness) * exploring
            first = terminal | (age >= outlines[:, 0])
            action = self._at_times_random(advice.clamp(-1, 1), allowed, wildness) * ~first[:, None]

        by_step, *columns = zip(*steps, strict=True)
        frames = {kind: torch.cat([step[kind] for step in by_step]).cpu() for kind in fixed}
        index = torch.arange(rows * count).view(rows, count)
        action, reward, first, terminal, advice = (torch.stack(each).cpu() for each in columns)
        return Batch(frames, index, action, reward, first, terminal, extras={ADVICE: advice})

    def _scene(self, deter: Tensor, codes: Tensor) -> dict[str, Tensor]:
        latents = self.prior.sample(deter, codes, self.world.rssm.prior(deter, OWN_PRIOR_FLOOR))
        return self.world.decoder(State(deter, latents.flatten(1)).features)

    def _coherent_scene(self, deter: Tensor, codes: Tensor, limits: Tensor) -> dict[str, Tensor]:
        """Latents that do not belong together leave the decoder in doubt, and are drawn again."""
        scene = self._scene(deter, codes)
        if self.drifts:
            return scene
        if len(bad := (doubt(scene["symbols"]) > limits).nonzero().flatten()):
            again = bad.repeat(SPARE_DRAWS)
            spare = self._scene(deter[again], codes[again])["symbols"].unflatten(0, (-1, len(bad)))
            best = doubt(spare).maximum(limits[bad]).argmin(0)  # the first within the limit
            scene["symbols"][bad] = spare.take_along_dim(best[None, :, None], 0)[0]
        return scene

    def _at_times_random(self, action: Tensor, allowed: Tensor | None, wildness: Tensor) -> Tensor:
        if allowed is None:
            allowed = torch.ones_like(action, dtype=torch.bool)
        is_random = torch.rand_like(wildness) < wildness
        return random_actions(self.actions, allowed).where(is_random[:, None], action)

    def _fixed_parts(self, views: Sequence[View]) -> tuple[Frames, Frames]:
        """What joining spaces puts into these tasks' frames, and where."""
        packed = zip(*(view.fixed_parts for view in views), strict=True)
        values, places = (self.observations.unpack(frames) for frames in packed)
        return (
            {kind: value.to(self.device) for kind, value in values.items()},
            {kind: place.bool().to(self.device) for kind, place in places.items()},
        )
