"""A loss scale for each optimiser, under 16-mixed.

Lightning has one scaler, which moves after every step. The world model's large gradients would
hold it so low that the actor's underflow, and the actor's steps would raise it past what the
world model can take.
"""

import copy
from typing import Any

import torch
from torch import Tensor
from torch.amp import GradScaler
from torch.optim import Optimizer

from dreamer_lit.ranks import Ranks

HEADROOM = 4
SMALLEST_SCALE = 2.0**-16


class LossScales:
    def __init__(self) -> None:
        self.scalers: dict[str, GradScaler] = {}
        self._unused: GradScaler | None = None
        self._saved: dict[str, dict[str, Any]] = {}

    def lend(
        self, plugin: Any, optimizer: Optimizer, loss: Tensor, ranks: Ranks
    ) -> GradScaler | None:
        """Give the precision plugin this optimiser's scaler, if it scales at all."""
        if getattr(plugin, "scaler", None) is None:
            return None
        self._unused = self._unused or plugin.scaler
        name = optimizer.param_groups[0].setdefault("name", f"other {len(self.scalers)}")
        if name not in self.scalers:
            scaler = self.scalers[name] = copy.deepcopy(self._unused)
            fitted = {
                "scale": min(ranks.gather(_fitting_scale(scaler.get_scale(), optimizer, loss)))
            }
            scaler.load_state_dict(self._saved.get(name) or scaler.state_dict() | fitted)
        plugin.scaler = self.scalers[name]
        return plugin.scaler

    def state_dict(self) -> dict[str, Any]:
        return self._saved | {name: scaler.state_dict() for name, scaler in self.scalers.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.scalers, self._saved = {}, state


def _fitting_scale(scale: float, optimizer: Optimizer, loss: Tensor) -> float:
    """Lower a first scale until it fits. A scaler would find it by skipping step after step."""
    weights = [p for group in optimizer.param_groups for p in group["params"] if p.requires_grad]
    while scale > SMALLEST_SCALE:
        scaled = loss * (HEADROOM * scale)
        gradients = torch.autograd.grad(scaled, weights, retain_graph=True, allow_unused=True)
        if all(gradient is None or gradient.isfinite().all() for gradient in gradients):
            break
        scale /= HEADROOM
    return scale
