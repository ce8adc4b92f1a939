"""A term of your own in an agent's loss, with weights of its own if it needs them."""

from typing import Any

from dreamer_lit.callbacks.base import A, RoundCallback, data_of
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.agents.added import Target
from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.optimising import load_moments
from dreamer_lit.batch import Batch
from dreamer_lit.randomness import stream


class LossTerm(RoundCallback[A]):
    """Trains `self.head` along with the agent, and keeps it in checkpoints.

    Attributes:
        name: What the term is logged as, under `losses/`.
        to: Whose loss it joins: the `model`, the `actor` or the `critic`.
        learning_rate: Adam's step size for the head.
        clip: The head's largest gradient norm.
    """

    name = "auxiliary"
    to: Target = "model"
    learning_rate = 1e-3
    clip = 100.0
    _saved: dict[str, Any] | None = None
    _optimizer: Optimizer | None = None

    def build_head(self, agent: A) -> nn.Module:
        return nn.Identity()

    def loss(self, batch: Batch, states: Tensor) -> Tensor:
        """A scalar, from a batch and the model's states for it, [T, B, F]."""
        raise NotImplementedError

    @property
    def state_key(self) -> str:
        return self._generate_state_key(name=self.name)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Agent)
        with stream(data_of(trainer).seed, f"loss {self.name}"):
            self.head = self.build_head(self.agent_of(pl_module)).to(pl_module.device)
        if list(self.head.parameters()):
            self._optimizer = pl_module.adam(self.head, self.learning_rate, self.clip)
        if self._saved and self._optimizer:
            self.head.load_state_dict(self._saved["head"])
            load_moments(self._optimizer, self._saved["optimizer"])
        pl_module.add_loss(self.name, self.loss, self._optimizer, self.to)

    def state_dict(self) -> dict[str, Any]:
        if self._optimizer is None:
            return {}
        return {"head": self.head.state_dict(), "optimizer": self._optimizer.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict
