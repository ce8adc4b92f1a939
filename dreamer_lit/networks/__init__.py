"""Plain torch building blocks. Nothing here imports Lightning."""

from dreamer_lit.networks.actors import Actor, ContinuousActor, DiscreteActor
from dreamer_lit.networks.coders import Decoder, Encoder
from dreamer_lit.networks.layers import mlp
from dreamer_lit.networks.masked_actor import MaskedActor
from dreamer_lit.networks.rssm import RSSM, State

__all__ = [
    "RSSM",
    "Actor",
    "ContinuousActor",
    "Decoder",
    "DiscreteActor",
    "Encoder",
    "MaskedActor",
    "State",
    "mlp",
]
