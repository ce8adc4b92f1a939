"""TD-MPC's settings. These defaults are the `original` learner's; tasks give the other its own."""

from dataclasses import dataclass

from dreamer_lit.described import group
from dreamer_lit.errors import InputError, require_fraction, require_non_negative, require_positive


@group
@dataclass
class PlannerSettings:
    """MPPI.

    Args:
        horizon: Steps planned ahead.
        samples: Sampled action sequences in each iteration.
        policy_samples: Sequences rolled out by the policy prior.
        iterations: Refits of the sampling distribution.
        elites: The best sequences, which each refit uses.
        temperature: Elites are weighted by exp(temperature x (return - best return)). Unless the
            learner is the `original`, returns are in units of the elites' spread.
        momentum: The share of the old distribution that a refit keeps.
        min_std: The noise on an action while exploring. The `original` planner may add more.
    """

    horizon: int = 3
    samples: int = 32
    policy_samples: int = 4
    iterations: int = 2
    elites: int = 8
    temperature: float = 0.5
    momentum: float = 0.1
    min_std: float = 0.05

    def __post_init__(self) -> None:
        require_non_negative(**vars(self))
        require_positive(horizon=self.horizon, samples=self.samples, elites=self.elites)
        require_positive(iterations=self.iterations, policy_samples=self.policy_samples)
        require_fraction(momentum=self.momentum)
        if self.elites > self.samples:
            raise InputError(f"elites ({self.elites}) must not exceed samples ({self.samples}).")


@group
@dataclass
class LearnerSettings:
    """The networks, and how they learn.

    Args:
        hidden: Width of every hidden layer.
        grid: For a world of cells, how many values each state element takes. Value k of n must be
            observed as 2k/n - 1. Planned and generated states are then rounded to real ones.
        raw_grid: Show the dynamics a grid's coordinates alone, as DRAGO's paper does. Otherwise it
            sees one-hots of them too, which hardly interfere, so that little is forgotten.
        layer_norm: Normalise the hidden layers of reward, Qs and policy. Without it, the Qs
            overrate untried actions, and a walker learns several times more slowly.
        standardise: Centre and scale each element of a state, so that its units do not matter. A
            `grid` is left as it is.
        learning_rate: Adam's step size.
        clip: Largest gradient norm.
        discount: Gamma.
        unroll_decay: Each further step of the `original` learner's unrolls counts this much less.
        target_rate: How fast the target Qs follow the Qs.
        original: Use the first TD-MPC's networks, losses and planner, as DRAGO's paper does. They
            model no endings, and expect rewards near 1. A `grid` implies it.
        curiosity: The Qs count a step's prediction error as this much reward, in units of the
            task's own. It is for tasks without chance, and the `original` learner has none.
    """

    hidden: int = 96
    grid: tuple[int, ...] | None = None
    learning_rate: float = 2e-3
    clip: float = 10.0
    discount: float = 0.95
    unroll_decay: float = 0.5
    target_rate: float = 0.05
    raw_grid: bool = False
    layer_norm: bool = True
    standardise: bool = True
    original: bool = False
    curiosity: float | None = None

    def __post_init__(self) -> None:
        require_positive(grid=min(self.grid or (), default=None))
        require_positive(hidden=self.hidden, learning_rate=self.learning_rate, clip=self.clip)
        require_fraction(discount=self.discount, target_rate=self.target_rate)
        require_non_negative(curiosity=self.curiosity or 0)
        require_fraction(unroll_decay=self.unroll_decay)

    @property
    def is_original(self) -> bool:
        return self.original or self.grid is not None
