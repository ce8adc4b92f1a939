"""Which graded dreams to imitate."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from dreamer_lit.described import Described
from dreamer_lit.errors import require_at_least, require_fraction, require_positive


class Selection(Described, ABC):
    """Chooses which graded dreams to imitate."""

    siblings: int = 1
    """How many dreams each start needs. They lie side by side in the scores."""
    two_actors: bool = False
    """Whether the actor as it was before the round dreams the second half of the siblings."""

    @abstractmethod
    def __call__(self, scores: Tensor) -> Tensor:
        """Indices of the dreams to keep, from scores [starts * siblings]."""


def _top(scores: Tensor, fraction: float) -> Tensor:
    return scores.topk(max(1, int(fraction * len(scores)))).indices


class TopFraction(Selection):
    """The paper's rule: the best of the whole batch. It favours easy starts and lucky latents."""

    def __init__(self, fraction: float = 0.25) -> None:
        require_positive(fraction=fraction)
        require_fraction(fraction=fraction)
        self.fraction = fraction

    def __call__(self, scores: Tensor) -> Tensor:
        return _top(scores, self.fraction)


class BestOfSiblings(Selection):
    """Each start's best dream, so that hard starts are rehearsed as much as easy ones."""

    def __init__(self, siblings: int = 8) -> None:
        require_at_least(2, siblings=siblings)
        self.siblings = siblings

    def __call__(self, scores: Tensor) -> Tensor:
        offsets = torch.arange(0, len(scores), self.siblings, device=scores.device)
        return offsets + scores.view(-1, self.siblings).argmax(1)


class BestOfTwoActors(BestOfSiblings):
    """Each start's best dream, of the live actor's and those of the actor from before the round.

    An actor that has become sure of a wrong action takes it in every dream of its own.
    """

    two_actors = True

    def __init__(self, dreams_each: int = 2) -> None:
        require_positive(dreams_each=dreams_each)
        super().__init__(2 * dreams_each)


class LargestRegret(BestOfSiblings):
    """The best sibling, only of the starts whose average dream falls furthest below it."""

    def __init__(self, siblings: int = 8, fraction: float = 0.5) -> None:
        super().__init__(siblings)
        require_positive(fraction=fraction)
        require_fraction(fraction=fraction)
        self.fraction = fraction

    def __call__(self, scores: Tensor) -> Tensor:
        families = scores.view(-1, self.siblings)
        regret = families.amax(1) - families.mean(1)
        return super().__call__(scores)[_top(regret, self.fraction)]
