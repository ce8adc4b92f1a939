"""The loss of one rehearsal update."""

from typing import cast

import torch
from torch import Tensor

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.parts import Dreams
from dreamer_lit.batch import Batch
from dreamer_lit.dreams import Dream
from dreamer_lit.grading.graders import Grader
from dreamer_lit.grading.selection import Selection
from dreamer_lit.networks.actors import Actor


def imitation_loss(agent: Dreams, features: Tensor, action: Tensor, weight: Tensor) -> Tensor:
    """The weighted mean of -log pi(action | features)."""
    with agent.precision():
        log_prob, _ = agent.actor.log_prob_and_entropy(features, action)
    return -(weight * log_prob).sum() / weight.sum().clamp(min=1.0)


def best_dreams_loss(
    agent: Dreams,
    starts: Tensor,
    horizon: int,
    grader: Grader,
    selection: Selection,
    weigh_by_survival: bool,
    rival: Actor | None,
) -> Tensor:
    """Dream from starts [N, F], grade the dreams, and imitate the ones that are kept."""

    def best(starts: Tensor, horizon: int) -> Dream:
        dream = agent.dream(starts, horizon, selection.siblings, rival)
        return dream.select(selection(grader(dream, agent.discount)))

    rules = (grader, selection, rival)
    kept = cast(Agent, agent).graphed("dreams", best, starts, horizon, reads=rules)
    if not weigh_by_survival:
        return imitation_loss(agent, kept.features, kept.action, torch.ones_like(kept.reward))
    # No grade depends on the last action, so it is left out with those after the end.
    return imitation_loss(agent, kept.features[:-1], kept.action[:-1], kept.survive[:-1])


def live_starts(agent: Dreams, batch: Batch, keep_terminal: bool = False) -> Tensor:
    """A batch's posterior states [N, F] in random order, without those that ended an episode."""
    rows = torch.randperm(batch.terminal.numel())
    if not keep_terminal:
        rows = rows[~batch.terminal.flatten()[rows]]
    return agent.filter(batch).flatten(0, 1)[rows.to(agent.device)]
