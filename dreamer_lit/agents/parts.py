"""What a method may ask of an agent. It names one of these in `needs`, and never a class."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.agents.losses import LossLog
from dreamer_lit.agents.policy import Player, Policy, PolicyState
from dreamer_lit.batch import Batch, Frames
from dreamer_lit.dreams import Dream
from dreamer_lit.networks.actors import Actor
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter

Part = Literal["world_model", "actor", "critic"]


class Predictions(NamedTuple):
    """What an agent expects of some rows, each [T, B]."""

    reward: Tensor  # on arriving in the row
    ends: Tensor | None  # the chance that it ends its episode, if that is modelled
    value: Tensor


class Learner(Policy, Protocol):
    """What every `Agent` has."""

    observations: ObservationAdapter
    actions: ActionAdapter
    frozen: set[str]
    loss_log: LossLog
    evaluation_policy: Policy | None

    @property
    def device(self) -> torch.device: ...

    def parts(self) -> dict[Part, list[nn.Module]]: ...

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]: ...

    def player(self, count: int, greedy: bool = True) -> Player: ...

    def precision(self) -> AbstractContextManager[None]: ...

    def adam(self, part: nn.Module, learning_rate: float, clip: float) -> torch.optim.Adam: ...

    def optimize(
        self, loss: Tensor, optimizer: str | Optimizer, also: Sequence[Optimizer] = ()
    ) -> None: ...


class Dreams(Learner, Protocol):
    """an actor, a critic and a world model to dream in"""

    @property
    def actor(self) -> Actor:
        """Over the states that `filter` gives."""

    @property
    def discount(self) -> float: ...

    @property
    def actor_clip(self) -> float:
        """The actor's largest gradient norm."""

    def filter(self, batch: Batch, sample: bool = True) -> Tensor:
        """A state [T, B, F] for each row; the most likely one unless `sample`."""

    def dream(
        self, starts: Tensor, horizon: int, siblings: int = 1, rival: Actor | None = None
    ) -> Dream:
        """`siblings` dreams of `horizon` states from each of starts [N, F]; half by any `rival`."""

    def predict(self, states: Tensor, batch: Batch) -> Predictions: ...

    def model_error(self, states: Tensor, batch: Batch) -> float:
        """How badly states [T, 1, F] account for one long sequence's observations, per row."""


class Heads(Learner, Protocol):
    """behaviour that can be copied apart from its world model"""

    @property
    def head(self) -> nn.Module:
        """All that decides an action, beside the world model."""

    @property
    def embedding_size(self) -> int: ...

    def embed(self, frames: Frames) -> Tensor:
        """N frames to [N, embedding_size], with no memory."""

    def perceive(self, frames: Frames, first: Tensor, state: PolicyState) -> tuple[Tensor, Tensor]:
        """States [N, F] after one more observation, and that observation's embedding."""

    def decide(
        self,
        head: nn.Module,
        seen: Tensor,
        frames: Frames,
        first: Tensor,
        state: PolicyState,
        greedy: bool,
    ) -> tuple[Tensor, PolicyState]:
        """As `act`, from the states that `perceive` gave, by this head or a copy of it."""


def lack(agent: type, needs: type) -> str | None:
    """What a class of agent lacks, in words, of a protocol or of another class."""
    if Protocol not in needs.__bases__:
        return None if issubclass(agent, needs) else f"{needs.__name__}'s world model"
    names = [name for name in vars(needs) if not name.startswith("_")]
    has_all = all(getattr(agent, name, None) is not None for name in names)
    return None if has_all else needs.__doc__ or needs.__name__
