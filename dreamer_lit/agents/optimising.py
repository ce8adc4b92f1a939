"""Manual optimisation in the trainer's precision, for an agent and its callbacks alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.agents.losses import LossLog
from dreamer_lit.agents.scaling import LossScales
from dreamer_lit.batch import Batch
from dreamer_lit.ranks import Ranks


class Optimising(LightningModule):
    """Takes one update for each batch, and has Lightning count it as one step.

    Attributes:
        frozen: The parts and the named optimisers that take no steps.
        optimizer_of: For a part with no optimiser of its own, the name of the one that holds it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.frozen: set[str] = set()
        self.optimizer_of: dict[Any, str] = {}
        self.loss_log = LossLog()
        self.named_optimizers: dict[str, Optimizer] = {}
        self.loss_scales = LossScales()
        self.timed: Callable[[str], AbstractContextManager] = nullcontext
        self.ranks = Ranks()
        self._is_uncounted = False

    def build_optimizers(self) -> dict[str, Optimizer]:
        raise NotImplementedError

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """Learn from one batch, and return the figures to log."""
        raise NotImplementedError

    def parts(self) -> Mapping[Any, list[nn.Module]]:
        return {}

    def run_update(self, batch: Batch) -> dict[str, Tensor]:
        return self.update(batch)

    def adam(
        self,
        part: nn.Module,
        learning_rate: float,
        clip: float,
        eps: float = 1e-8,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> torch.optim.Adam:
        """An optimiser for `optimize`, which reads the clipping norm from it."""
        weights = [weight for weight in part.parameters() if weight.requires_grad]
        group = {"params": weights, "clip": clip}
        return torch.optim.Adam([group], learning_rate, betas, eps, fused=True)

    @contextmanager
    def precision(self) -> Iterator[None]:
        """The trainer's autocast, for forward passes outside `training_step`."""
        if self._trainer is None:
            yield
            return
        with self.trainer.precision_plugin.forward_context():
            yield
        torch.clear_autocast_cache()

    def optimizer_named(self, name: str) -> Optimizer:
        return self.named_optimizers[self.optimizer_of.get(name, name)]

    def optimize(
        self, loss: Tensor, optimizer: str | Optimizer, also: Sequence[Optimizer] = ()
    ) -> None:
        """Backward, unscale, clip and step, with a named optimiser or one from `adam`.

        The optimisers in `also` hold further weights of the same loss.
        """
        if isinstance(optimizer, str):
            if optimizer in self.frozen:
                return
            optimizer = self.optimizer_named(optimizer)
        # An optimiser may hold several parts, and a callback may have its own for one.
        still = [module for part in self.frozen for module in self.parts().get(part, ())]
        fixed = {weight for module in still for weight in module.parameters()}
        if fixed and all(x in fixed for group in optimizer.param_groups for x in group["params"]):
            return
        for each in (optimizer, *also):
            each.zero_grad()
        with torch.autocast(self.device.type, enabled=False):
            if self._trainer is None:
                loss.backward()
                _drop_gradients(fixed)
                for each in (*also, optimizer):
                    self._step_alone(each)
            else:
                scaler = self.loss_scales.lend(
                    self.trainer.precision_plugin, optimizer, loss, self.ranks
                )
                self.manual_backward(loss)
                _drop_gradients(fixed)
                groups = (group for each in (optimizer, *also) for group in each.param_groups)
                self.ranks.average_gradients([p for group in groups for p in group["params"]])
                for each in also:  # first, since the trainer's step moves the scale
                    self._step_alone(each, scaler)
                self._step_in_trainer(optimizer)
        torch.clear_autocast_cache()  # its casts of the weights are now stale

    def _step_alone(self, optimizer: Optimizer, scaler: Any = None) -> None:
        self.on_before_optimizer_step(optimizer)
        if scaler and _has_gradients(optimizer):
            scaler.step(optimizer)
        else:
            optimizer.step()

    def _step_in_trainer(self, optimizer: Optimizer) -> None:
        if self._is_uncounted and optimizer in self.trainer.optimizers:
            # `global_step`, and so `max_steps`, counts the steps of Lightning's wrappers.
            self._is_uncounted, wrappers = False, self.optimizers()
            listed: Any = wrappers if isinstance(wrappers, list) else [wrappers]
            listed[self.trainer.optimizers.index(optimizer)].step()
        else:
            self.trainer.strategy.optimizer_step(optimizer, lambda: None)

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        if not _has_gradients(optimizer):
            return
        scaler = self._trainer and getattr(self.trainer.precision_plugin, "scaler", None)
        if scaler and optimizer.defaults.get("fused"):
            scaler.unscale_(optimizer)  # Lightning leaves this to a fused step, after clipping
        for group in optimizer.param_groups:
            if "clip" in group:
                _clip(group["params"], group["clip"])

    def configure_optimizers(self) -> list[Optimizer]:
        self.named_optimizers = self.build_optimizers()
        for name, optimizer in self.named_optimizers.items():
            optimizer.param_groups[0]["name"] = name
            optimizer.register_load_state_dict_pre_hook(keep_configured_rates)
        return list(self.named_optimizers.values())

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        """What a rank measures on its own batch, such as a scale, is the first rank's for all."""
        if self.ranks.size > 1:
            self.ranks.copy_first(
                self.state_dict().values() if self.global_step == 0 else self.buffers()
            )

    def training_step(self, batch: Batch, index: int) -> None:
        self._is_uncounted = True
        with self.timed("updates"):
            self.loss_log.add(self.run_update(batch))
        if self._is_uncounted:  # a CUDA graph took the steps, or every part is frozen
            self._count_with_an_empty_step()
        if self.trainer.is_last_batch:
            self.ranks.copy_first(self.state_dict().values())
            self.loss_log.means()  # a NaN is named here, before any callback meets it

    def _count_with_an_empty_step(self) -> None:
        plugin, optimizer = self.trainer.precision_plugin, self.trainer.optimizers[0]
        optimizer.zero_grad()
        scaler = getattr(plugin, "scaler", None)
        vars(plugin)["scaler"] = None  # it refuses a step with no gradients
        self._step_in_trainer(optimizer)
        vars(plugin)["scaler"] = scaler


def _drop_gradients(weights: Iterable[Tensor]) -> None:
    for weight in weights:
        weight.grad = None


def _clip(weights: list[Tensor], limit: float) -> None:
    if not (gradients := [w.grad for w in weights if w.grad is not None]):
        return
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
    if not (norm.is_cpu and norm <= limit):  # on a GPU, looking would cost more than scaling
        nn.utils.clip_grads_with_norm_(weights, limit, norm)


def _has_gradients(optimizer: Optimizer) -> bool:
    return any(p.grad is not None for group in optimizer.param_groups for p in group["params"])


def keep_configured_rates(optimizer: Optimizer, saved: dict[str, Any]) -> dict[str, Any]:
    """A saved optimiser's moments, with the rates and device flags that are configured now."""
    return saved | {"param_groups": optimizer.state_dict()["param_groups"]}


def load_moments(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    optimizer.load_state_dict(keep_configured_rates(optimizer, saved))
