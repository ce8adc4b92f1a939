"""Losses that callbacks add, and the check that each can move a weight."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.batch import Batch
from dreamer_lit.errors import InputError
from dreamer_lit.networks.layers import held_fixed

Target = Literal["model", "actor", "critic"]
Compute = Callable[[Batch, Tensor], Tensor | None]


@dataclass
class AddedLoss:
    compute: Compute
    optimizer: Optimizer | None
    to: Target
    is_checked: bool = False
    reaches_others: bool = False

    def evaluate(
        self,
        name: str,
        batch: Batch,
        states: Tensor,
        stepped: Optimizer,
        parts: dict[str, list[nn.Module]],
        beside: list[nn.Module],
    ) -> Tensor | None:
        """`beside` are the other parts that `stepped` holds, which this loss must not move."""
        with held_fixed(*beside if self.reaches_others else ()):
            loss = self.compute(batch, states)
        if loss is not None and not self.is_checked:
            self._check(name, loss, stepped, parts, beside)
            if self.reaches_others and beside:
                return self.evaluate(name, batch, states, stepped, parts, beside)
        return loss

    def _check(
        self,
        name: str,
        loss: Tensor,
        stepped: Optimizer,
        parts: dict[str, list[nn.Module]],
        beside: list[nn.Module],
    ) -> None:
        """A constant 0 says that there is nothing to learn yet, and is checked again later."""
        if loss.grad_fn is None and not loss.any():
            return
        reached = _weights_behind(loss)
        groups = [g for each in (stepped, self.optimizer) if each for g in each.param_groups]
        movable = {weight for group in groups for weight in group["params"]} - _weights(beside)
        missed = [part for part, own in parts.items() if reached & _weights(own) - movable]
        if not reached & movable:
            hint = f" It reaches the {missed[0]}: add it with to={missed[0]!r}." if missed else ""
            raise InputError(f"The loss {name!r} can move no weight of the {self.to}.{hint}")
        if missed:
            warnings.warn(
                f"The loss {name!r} is added to the {self.to}, so it does not move the "
                f"{' or the '.join(missed)}, which it reaches too.",
                stacklevel=1,
            )
        self.is_checked, self.reaches_others = True, bool(missed)


def _weights(modules: list[nn.Module]) -> set[Tensor]:
    return {weight for module in modules for weight in module.parameters()}


def _weights_behind(loss: Tensor) -> set[Tensor]:
    nodes: list[Any] = [loss.grad_fn] if loss.grad_fn else []
    seen = set(nodes)
    for node in nodes:
        following: Iterable[Any] = (x for x, _ in node.next_functions if x and x not in seen)
        for each in following:
            seen.add(each)
            nodes.append(each)
    return {node.variable for node in nodes if hasattr(node, "variable")}
