"""What each part of an agent still knows about some recorded episodes, and the verdict."""

import torch
from torch import Tensor
from torchmetrics import Metric

from dreamer_lit.agents.parts import Dreams
from dreamer_lit.batch import Batch
from dreamer_lit.networks.actors import Categorical

Figures = dict[str, float | None]

KEPT, ACTOR_FORGOT, WORLD_FORGOT = "kept", "actor forgot", "world model forgot"
NEVER_LEARNED, NOT_REACHED = "never learned", "not trained yet"
TOLERATED_DROP = 0.2  # of what the task's own phase gained over random play
INTACT_RATIO = 0.5  # a world-model figure below this share of its own-phase value has been lost
WEAK_SIGNAL = 0.05  # an own-phase figure this small gives a meaningless ratio


class Discrimination(Metric):
    """How much higher a head reads, on average, on marked rows than on the rest; else NaN."""

    full_state_update = False
    sums: Tensor
    counts: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.add_state("sums", torch.zeros(2), dist_reduce_fx="sum")
        self.add_state("counts", torch.zeros(2), dist_reduce_fx="sum")

    def update(self, reading: Tensor, marked: Tensor) -> None:
        groups = torch.stack([~marked, marked]).flatten(1)
        self.sums += (groups * reading.flatten()).sum(1)
        self.counts += groups.sum(1)

    def compute(self) -> Tensor:
        unmarked, marked = self.sums / self.counts
        return marked - unmarked


def _number(value: Tensor) -> float | None:
    return None if value.isnan() else float(f"{value.item():.5g}")


def _discrimination(reading: Tensor, marked: Tensor) -> float | None:
    return _number(Discrimination()(reading.cpu(), marked.cpu()))


def reconstruction_loss(agent: Dreams, features: Tensor, batch: Batch) -> float:
    """Per row, for one long sequence [T, 1]. With no decoder, it is the error of one step."""
    return round(agent.model_error(features, batch), 4)


def head_figures(agent: Dreams, features: Tensor, batch: Batch) -> Figures:
    (reward, ends, value), stepped = agent.predict(features, batch), ~batch.first
    return {
        "reward_discrimination": _discrimination(reward.cpu()[stepped], batch.reward[stepped] > 0),
        "termination_discrimination": None
        if ends is None
        else _discrimination(ends, batch.terminal),
        "value": _number(value.mean()),
    }


@torch.no_grad()
def false_reward(agent: Dreams, features: Tensor, batch: Batch) -> float | None:
    """The highest reward read in an episode that paid nothing, averaged over such episodes."""
    episode = batch.first.flatten().cumsum(0) - 1
    blank = torch.zeros(int(episode[-1]) + 1)
    read = agent.predict(features, batch).reward.flatten().cpu()
    highest = blank.scatter_reduce(0, episode, read, "amax", include_self=False)
    paid = blank.scatter_reduce(0, episode, batch.reward.flatten(), "amax") > 0
    return _number(highest[~paid].mean())


def action_margin(log_probs: Tensor, choice: Tensor) -> Tensor:
    """[N]: log pi(choice) minus the best other action's. Negative means the choice has flipped."""
    others = log_probs.scatter(-1, choice[:, None], -torch.inf)
    return log_probs.gather(-1, choice[:, None])[:, 0] - others.amax(-1)


@torch.no_grad()
def actor_figures(agent: Dreams, competent: Dreams, stored: Tensor, reencoded: Tensor) -> Figures:
    """Margins on the competent agent's latents [N, F] (actor drift), and on this agent's own."""
    actor, teacher = agent.actor, competent.actor
    if not (isinstance(actor, Categorical) and isinstance(teacher, Categorical)):
        return {}
    choices = [probs.argmax(-1) for probs in teacher.probs(stored)]
    figures = {}
    for name, features in (("stored", stored), ("reencoded", reencoded)):
        pairs = zip(actor.probs(features), choices, strict=True)
        margins = [action_margin(probs.log(), choice) for probs, choice in pairs]
        margin = torch.stack(margins).amin(0)  # of an action's components, the nearest to flipping
        figures[f"margin_{name}"] = _number(margin.mean()) if margin.isfinite().all() else None
        figures[f"flipped_{name}"] = _number((margin < 0).float().mean())
    return figures


def ratios(own: Figures, later: Figures) -> Figures:
    """Each world-model figure as a share of its value after the task's own phase."""
    shares: Figures = {}
    for head in ("reward", "termination"):
        before, after = own[f"{head}_discrimination"], later[f"{head}_discrimination"]
        usable = before is not None and before > WEAK_SIGNAL
        shares[f"{head}_ratio"] = (
            round(after / before, 4) if usable and before and after is not None else None
        )
    blind, best, now = own["blind_reconstruction"], own["reconstruction"], later["reconstruction"]
    assert blind is not None and best is not None and now is not None
    usable = blind - best > WEAK_SIGNAL * blind
    shares["reconstruction_ratio"] = round((blind - now) / (blind - best), 4) if usable else None
    return shares


def verdict(own: float, final: float, learned_at: float, random: float, shares: Figures) -> str:
    """From the returns after the task's own phase, at the end, and of random play."""
    if own < learned_at:
        return KEPT if final >= learned_at else NEVER_LEARNED
    if final >= learned_at and own - final < TOLERATED_DROP * abs(own - random):
        return KEPT
    lost = any(share is not None and share < INTACT_RATIO for share in shares.values())
    return WORLD_FORGOT if lost else ACTOR_FORGOT
