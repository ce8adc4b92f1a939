"""The sizes that Dreamer's networks are built from. The defaults are the `small` size."""

from dataclasses import dataclass

from dreamer_lit.described import group
from dreamer_lit.errors import (
    require_at_least,
    require_fraction,
    require_non_negative,
    require_positive,
)


@group
@dataclass
class Architecture:
    """Widths and depths of the networks.

    Args:
        deter: Width of the GRU.
        hidden: Width of every dense hidden layer.
        latents: Number of categorical latents.
        classes: Classes in each latent.
        cnn_depth: Channels of the first convolution; each later one doubles them.
        coder_layers: Hidden layers of the symbol and vector encoders and decoders.
        head_layers: Hidden layers of the reward and continue heads.
        actor_layers: Hidden layers of the actor.
        critic_layers: Hidden layers of the critic.
        bins: Two-hot bins of the reward head and the critic.
        bin_limit: The outermost bin, in symlog units.
        bin_power: 1 spaces the bins evenly; more packs them near zero.
        uniform_mix: Share of the uniform distribution in latents and discrete actions.
        min_std: The narrowest that a continuous actor's Gaussian gets.
        prior_modes: The prior is a mixture of this many outcomes, each with its own latents.
            DreamerV3 has 1, so a dream draws each latent alone: it blends outcomes, and rare ones
            all but vanish.
        mean_of_symlogs: Average the bins in symlog space, as DreamerV3's first paper does. That
            undervalues rare large rewards.
        standardise: Centre and scale each element of a vector observation, so that its units do
            not decide how well it is modelled.
        bits: Give a symbol of two values one input and one output. As one-hots, the many empty
            cells of a board drown the few that are set.
        reward_by_ending: Predict a reward given whether the episode ends there. DreamerV3 predicts
            the two apart, so a dream can take a final prize again and again.
        action_octaves: The reward head also reads a continuous action, at this many frequencies.
            It then finds where a reward falls off sharply. DreamerV3's reads none.
        recall_rows: A loss asks each state what this many earlier rows of its episode showed, while
            rewards are unexplained. With 0, as in DreamerV3, a small model forgets within a few.
        keep_plastic: Stop a discrete actor's logits from saturating, and widen a continuous one at
            each prefill. Otherwise, as in DreamerV3, it may be too sure to learn the next task.
    """

    deter: int = 256
    hidden: int = 192
    latents: int = 12
    classes: int = 16  # one CPU vector
    cnn_depth: int = 8
    coder_layers: int = 1
    head_layers: int = 1
    actor_layers: int = 2
    critic_layers: int = 2
    bins: int = 63
    bin_limit: float = 12.0
    bin_power: float = 2.0
    uniform_mix: float = 0.01
    min_std: float = 0.005
    prior_modes: int = 4
    mean_of_symlogs: bool = False
    standardise: bool = True
    bits: bool = True
    reward_by_ending: bool = True
    action_octaves: int = 5
    recall_rows: int = 15
    keep_plastic: bool = True

    def __post_init__(self) -> None:
        sizes = {name: x for name, x in vars(self).items() if not isinstance(x, bool)}
        require_non_negative(**{x: sizes.pop(x) for x in ("action_octaves", "recall_rows")})
        require_positive(**sizes)
        require_fraction(uniform_mix=self.uniform_mix, min_std=self.min_std)
        require_at_least(2, bins=self.bins, classes=self.classes)

    @property
    def stoch(self) -> int:
        """Width of the joined one-hot latents."""
        return self.latents * self.classes

    @property
    def prior_outputs(self) -> int:
        """The logits of each mode's latents, then those of the modes if there are several."""
        return self.stoch if self.prior_modes == 1 else self.prior_modes * (self.stoch + 1)

    @property
    def features(self) -> int:
        """Width of a state: the recurrent part, then the latents."""
        return self.deter + self.stoch
