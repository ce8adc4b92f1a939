"""How each of Dreamer's replaceable networks is made: a class, given what comes before its own
arguments.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import nn

from dreamer_lit.networks.actors import Actor, ContinuousActor, DiscreteActor
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.coders import Decoder, Encoder
from dreamer_lit.networks.layers import mlp
from dreamer_lit.networks.masked_actor import MaskedActor
from dreamer_lit.networks.rssm import RSSM, MakeHead, standard_prior
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter

MakeCoder = Callable[[ObservationAdapter, Architecture], nn.Module]
MakeDynamics = Callable[[int, int, Architecture, MakeHead], RSSM]
MakeActor = Callable[[ActionAdapter, Architecture], Actor]


def standard_actor(actions: ActionAdapter, size: Architecture) -> Actor:
    if actions.choices and actions.continuous:
        return MaskedActor(actions, size, masked=False)
    return (DiscreteActor if actions.discrete else ContinuousActor)(actions, size)


def standard_critic(size: Architecture) -> nn.Module:
    """From a state's features to the logits of its value's bins."""
    return mlp(size.features, size.hidden, size.critic_layers, size.bins, 0.0, size.stoch)


class Parts(NamedTuple):
    encoder: Callable[[ObservationAdapter, Architecture], Any] = Encoder
    decoder: Callable[[ObservationAdapter, Architecture], Any] = Decoder
    dynamics: MakeDynamics = RSSM
    prior: MakeHead = standard_prior
    actor: MakeActor = standard_actor
    critic: MakeHead = standard_critic
