"""Scores for dreams. With gamma g, H states, and V the critic at the last state."""

from abc import ABC, abstractmethod

from torch import Tensor

from dreamer_lit.described import Described
from dreamer_lit.dreams import Dream, discounts, lambda_returns
from dreamer_lit.errors import require_fraction, require_non_negative


class Grader(Described, ABC):
    """Scores dreams for rehearsal."""

    @abstractmethod
    def __call__(self, dream: Dream, discount: float) -> Tensor:
        """A score [N] for each dream; higher is better."""


def _realized(dream: Dream, discount: float, weight: Tensor | float) -> Tensor:
    return (discounts(dream, discount) * weight * dream.reward).sum(0)


def _promised(dream: Dream, discount: float) -> Tensor:
    return discount ** len(dream.value) * dream.value[-1]


class Naive(Grader):
    """sum g^t r_t + g^H V. It goes on scoring after the dream has ended."""

    def __call__(self, dream: Dream, discount: float) -> Tensor:
        return _realized(dream, discount, 1.0) + _promised(dream, discount)


class Survival(Grader):
    """sum g^t survive_t r_t + g^H survive_last V. It erases the reward of a final step."""

    def __call__(self, dream: Dream, discount: float) -> Tensor:
        survive = dream.survive
        return _realized(dream, discount, survive) + survive[-1] * _promised(dream, discount)


class Reach(Grader):
    """sum g^t reach_t r_t + g^H survive_last V. An optimistic critic outbids a late success."""

    def __call__(self, dream: Dream, discount: float) -> Tensor:
        promised = dream.survive[-1] * _promised(dream, discount)
        return _realized(dream, discount, dream.reach) + promised


class Lambda(Grader):
    """The lambda return at the start."""

    def __init__(self, return_lambda: float = 0.95) -> None:
        require_fraction(return_lambda=return_lambda)
        self.return_lambda = return_lambda

    def __call__(self, dream: Dream, discount: float) -> Tensor:
        return lambda_returns(dream, discount, self.return_lambda)[0]


class RealizedFirst(Grader):
    """The reach score, plus a bonus if the reward collected within the dream passes a threshold.

    The defaults are the paper's, and suit rewards between 0 and 1.
    """

    def __init__(self, threshold: float = 0.3, bonus: float = 10.0) -> None:
        require_non_negative(bonus=bonus)
        self.threshold, self.bonus = threshold, bonus

    def __call__(self, dream: Dream, discount: float) -> Tensor:
        realized = _realized(dream, discount, dream.reach)
        return Reach()(dream, discount) + self.bonus * (realized > self.threshold)


class ScaleFreeRealizedFirst(Grader):
    """Realized-first, with threshold and bonus in units of the batch's largest reach score.

    Scaling all rewards changes no ranking. Where rewards are dense, what lies within a short dream
    is a small part of any return, no dream passes, and the reach score decides.
    """

    def __init__(self, threshold: float = 0.3, bonus: float = 10.0) -> None:
        require_non_negative(threshold=threshold, bonus=bonus)
        self.threshold, self.bonus = threshold, bonus

    def __call__(self, dream: Dream, discount: float) -> Tensor:
        score = Reach()(dream, discount)
        unit = score.abs().max()
        passed = _realized(dream, discount, dream.reach) > self.threshold * unit
        return score + self.bonus * unit * passed


def standard_graders() -> dict[str, Grader]:
    kinds = (Naive, Survival, Reach, Lambda, RealizedFirst, ScaleFreeRealizedFirst)
    return {kind.__name__: kind() for kind in kinds}
