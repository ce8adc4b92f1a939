"""Runs an update with some of its methods compiled."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dreamer_lit.batch import Batch

Update = Callable[[Batch], dict[str, Tensor]]


class CompiledUpdate:
    """Only updates use the compiled methods: acting and rehearsal have other shapes."""

    def __init__(self, update: Update, methods: Sequence[tuple[nn.Module, str]]) -> None:
        self.update = update
        self.compiled = [
            (owner, name, torch.compile(getattr(owner, name), dynamic=False, fullgraph=True))
            for owner, name in methods
        ]

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        config: Any = torch.compiler.config
        for owner, name, method in self.compiled:
            setattr(owner, name, method)
        try:
            # torch allows a function 8 versions in a process, and one agent needs up to 3.
            with config.patch(recompile_limit=config.accumulated_recompile_limit):
                return self.update(batch)
        finally:
            for owner, name, _ in self.compiled:
                delattr(owner, name)
