"""The LightningModule that every agent extends."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Self

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer

import dreamer_lit
from dreamer_lit.agents.losses import LossLog
from dreamer_lit.agents.policy import Player, Policy, PolicyState
from dreamer_lit.batch import Batch, Frames
from dreamer_lit.errors import TrainingError
from dreamer_lit.randomness import stream
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter


class Agent(LightningModule):
    """Optimises manually, acts as a `Policy`, and stores what is needed to rebuild itself.

    Attributes:
        transferable: Prefixes of the weights that model the world and no particular task.
        frozen: Names of optimisers that take no steps.
        collection_policy: Acts in the agent's place during collection, if a callback sets it.
        evaluation_policy: The same for evaluation. With `to_checkpoint()` and a class method
            `from_checkpoint(agent, saved)`, it is stored, and `load_policy` uses it too.
    """

    observations: ObservationAdapter
    actions: ActionAdapter
    transferable: tuple[str, ...] = ()

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.frozen: set[str] = set()
        self.collection_policy: Policy | None = None
        self.evaluation_policy: Policy | None = None
        self.loss_log = LossLog()
        self.named_optimizers: dict[str, Optimizer] = {}

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as primitives."""
        raise NotImplementedError

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    def build_networks(self) -> None:
        """Create the networks for `self.observations` and `self.actions`."""
        raise NotImplementedError

    def build_optimizers(self) -> dict[str, Optimizer]:
        raise NotImplementedError

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """Learn from one batch, and return the figures to log."""
        raise NotImplementedError

    def initial_state(self, count: int) -> PolicyState:
        return {}

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        raise NotImplementedError

    def build(self, observations: ObservationAdapter, actions: ActionAdapter) -> Self:
        self.observations, self.actions = observations, actions
        self.build_networks()
        return self

    def player(self, count: int, greedy: bool = True) -> Player:
        """The policy that evaluation uses, ready for `count` environments."""
        policy = self.evaluation_policy or self
        return Player(policy, self.observations, count, self.device, greedy)

    def adam(
        self,
        part: nn.Module,
        learning_rate: float,
        clip: float,
        eps: float = 1e-8,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> torch.optim.Adam:
        """An optimiser for `optimize`, which reads the clipping norm from it."""
        group = {"params": [p for p in part.parameters() if p.requires_grad], "clip": clip}
        on_gpu = self.device.type == "cuda"
        return torch.optim.Adam([group], learning_rate, betas, eps, fused=True, capturable=on_gpu)

    @contextmanager
    def precision(self) -> Iterator[None]:
        """The trainer's autocast, for forward passes outside `training_step`."""
        if self._trainer is None:
            yield
            return
        with self.trainer.precision_plugin.forward_context():
            yield
        torch.clear_autocast_cache()

    def optimize(self, loss: Tensor, optimizer: str | Optimizer) -> None:
        """Backward, unscale, clip and step, with a named optimiser or one from `adam`."""
        if isinstance(optimizer, str):
            if optimizer in self.frozen:
                return
            optimizer = self.named_optimizers[optimizer]
        optimizer.zero_grad()
        with torch.autocast(self.device.type, enabled=False):
            if self._trainer is None:
                loss.backward()
                self.on_before_optimizer_step(optimizer)
                optimizer.step()
            else:
                self.manual_backward(loss)
                self.trainer.strategy.optimizer_step(optimizer, lambda: None)
        torch.clear_autocast_cache()  # its casts of the weights are now stale

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        scaler = self._trainer and getattr(self.trainer.precision_plugin, "scaler", None)
        if scaler and optimizer.defaults.get("fused"):
            scaler.unscale_(optimizer)  # Lightning leaves this to a fused step, after clipping
        for group in optimizer.param_groups:
            if "clip" in group:
                nn.utils.clip_grad_norm_(group["params"], group["clip"], foreach=True)

    @property
    def _data(self) -> Any:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        if not hasattr(self, "observations"):
            with stream(self._data.seed, "weights"):
                self.build(self._data.observations, self._data.actions)

    def configure_optimizers(self) -> list[Optimizer]:
        self.named_optimizers = self.build_optimizers()
        return list(self.named_optimizers.values())

    def on_train_start(self) -> None:
        # A restored optimiser brings its old rates; the configured ones must win.
        for name, configured in self.build_optimizers().items():
            restored = self.named_optimizers[name].param_groups
            for old, new in zip(restored, configured.param_groups, strict=True):
                old.update({key: value for key, value in new.items() if key != "params"})
        self.trainer.should_stop = self._data.progress.finished

    def run_update(self, batch: Batch) -> dict[str, Tensor]:
        return self.update(batch)

    def training_step(self, batch: Batch, index: int) -> None:
        with self._data.progress.timed("updates"):
            self.loss_log.add(self.run_update(batch))
            if self.trainer.is_last_batch:
                self._data.progress.record["losses"] = self.loss_log.drain()
        self._data.progress.updates += 1
        # Lightning's `global_step`, and so `max_steps`, then counts updates.
        steps = self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
        steps.increment_ready()
        steps.increment_completed()

    def on_train_epoch_end(self) -> None:
        self._data.progress.record.setdefault("losses", {}).update(self.loss_log.drain())
        for name, weight in self.named_parameters():
            if not weight.isfinite().all():
                raise TrainingError(
                    f"The weights {name} became NaN. The last checkpoint is from before that."
                )
        self._data.finish_round()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["agent"] = self.description()

    def description(self) -> dict[str, Any]:
        """All that `load_agent` needs beside the weights."""
        policy: Any = self.evaluation_policy
        stored = None
        if hasattr(policy, "to_checkpoint"):
            stored = {"class_path": _public_path(type(policy)), "state": policy.to_checkpoint()}
        return {
            "class_path": _public_path(type(self)),
            "settings": self.settings(),
            "observations": self.observations.to_dict(),
            "actions": asdict(self.actions),
            "policy": stored,
        }


def _public_path(kind: type) -> str:
    """Our own classes are stored by their public name, so that their files can move."""
    is_public = getattr(dreamer_lit, kind.__name__, None) is kind
    return f"{'dreamer_lit' if is_public else kind.__module__}.{kind.__name__}"


def load_moments(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    """Load a saved optimiser's state, but keep the rates and device flags configured now."""
    optimizer.load_state_dict(saved | {"param_groups": optimizer.state_dict()["param_groups"]})
