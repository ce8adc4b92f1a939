"""How Dreamer learns. The defaults are the `small` size."""

from dataclasses import dataclass

from dreamer_lit.described import group
from dreamer_lit.errors import (
    InputError,
    require_at_least,
    require_fraction,
    require_non_negative,
    require_positive,
)


def _check_betas(betas: tuple[float, float]) -> None:
    if not all(0 <= beta < 1 for beta in betas):
        raise InputError(f"adam_betas must each be at least 0 and below 1, but are {betas}.")


@group
@dataclass
class WorldSettings:
    """How the world model learns.

    Args:
        learning_rate: Adam's step size.
        adam_eps: Adam's epsilon.
        adam_betas: Adam's decay rates. They are short, because gradients shrink fast as a small
            model learns, and a long memory of them would shrink its steps too.
        clip: Largest gradient norm.
        dynamics_scale: Weight of the KL term that trains the prior.
        representation_scale: Weight of the KL term that trains the posterior.
        free_nats: The KL term that trains the posterior is not pushed below this.
        dynamics_free_nats: The same for the prior's. Above 0, likely outcomes teach it nothing.
        vector_scale: Weight of the vector reconstruction, whose errors are tiny beside the KL.
    """

    learning_rate: float = 5e-3
    adam_eps: float = 1e-8
    adam_betas: tuple[float, float] = (0.8, 0.9)
    clip: float = 100.0
    dynamics_scale: float = 0.5
    representation_scale: float = 0.1
    free_nats: float = 0.5
    dynamics_free_nats: float = 0.0
    vector_scale: float = 50.0

    def __post_init__(self) -> None:
        _check_betas(self.adam_betas)
        require_non_negative(dynamics_free_nats=self.dynamics_free_nats)
        require_non_negative(free_nats=self.free_nats, vector_scale=self.vector_scale)
        require_non_negative(
            dynamics_scale=self.dynamics_scale, representation_scale=self.representation_scale
        )
        require_positive(learning_rate=self.learning_rate, adam_eps=self.adam_eps, clip=self.clip)


@group
@dataclass
class BehaviourSettings:
    """How the actor and critic learn from dreams.

    On the command line, some defaults follow from the tasks; `--print_config` shows them.

    Args:
        learning_rate: Adam's step size, for both.
        adam_eps: Adam's epsilon.
        adam_betas: Adam's decay rates.
        clip: Largest gradient norm.
        starts: Posterior states to dream from in each update; null takes them all.
        context: If set, start only from the last of every this many rows, filtered afresh.
        horizon: States in a dream, its start included.
        temperature: Of the latents in dreams; DreamerV3's is 1. Below it, likely outcomes become
            certain, which hides a small model's errors but also real chance.
        mixed_dreams: Dream with the prior's uniform mix, as DreamerV3 does. Impossible states
            then appear.
        discount: Gamma.
        return_lambda: Lambda of the lambda returns.
        pathwise: The share of a continuous actor's gradient that flows back through the dream. The
            rest is REINFORCE's: far noisier, but it sees how an action changes the odds.
        entropy: Weight of the entropy bonus.
        action_noise: Added to continuous actions while collecting, and never in dreams. If actions
            follow too closely from states, the model cannot learn what they do.
        replay_critic: Weight of the critic's loss on replayed rows. Real rewards and endings then
            correct what dreams get wrong.
        slow_rate: How fast the slow critic follows the critic.
        return_scale_rate: How fast the running range of returns moves.
        least_spread: Advantages are divided by that range, or by this if it is more. Where rewards
            are rare, DreamerV3's 1 lets the entropy bonus outweigh them.
    """

    learning_rate: float = 7e-4
    adam_eps: float = 1e-5
    adam_betas: tuple[float, float] = (0.9, 0.999)
    clip: float = 100.0
    starts: int | None = 96
    context: int | None = None
    horizon: int = 15
    temperature: float = 1.0
    mixed_dreams: bool = False
    discount: float = 0.99
    return_lambda: float = 0.95
    pathwise: float = 0.9
    entropy: float = 5e-3
    action_noise: float = 0.35
    replay_critic: float = 0.0
    slow_rate: float = 0.05
    return_scale_rate: float = 0.01
    least_spread: float = 1.0

    def __post_init__(self) -> None:
        require_positive(learning_rate=self.learning_rate, adam_eps=self.adam_eps, clip=self.clip)
        _check_betas(self.adam_betas)
        require_positive(starts=self.starts, context=self.context)
        require_positive(temperature=self.temperature, least_spread=self.least_spread)
        require_fraction(temperature=self.temperature, pathwise=self.pathwise)
        require_at_least(2, horizon=self.horizon)
        require_non_negative(entropy=self.entropy, replay_critic=self.replay_critic)
        require_non_negative(action_noise=self.action_noise)
        require_fraction(discount=self.discount, return_lambda=self.return_lambda)
        require_fraction(slow_rate=self.slow_rate, return_scale_rate=self.return_scale_rate)
