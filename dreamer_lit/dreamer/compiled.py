"""Dreamer's update, with the RSSM's steps compiled."""

from typing import Any

import torch
from torch import Tensor

from dreamer_lit.batch import Batch


class CompiledUpdate:
    """Compiles single steps, since unrolling the time loops would take minutes."""

    def __init__(self, agent: Any) -> None:
        self.agent, self.rssm = agent, agent.world_model.rssm
        self.steps = {
            name: torch.compile(getattr(self.rssm, name), dynamic=False, fullgraph=True)
            for name in ("observe_step", "imagine_step")
        }

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        config: Any = torch.compiler.config
        # Only updates use the compiled steps: acting and rehearsal have other shapes.
        methods = vars(self.rssm)
        methods.update(self.steps)
        try:
            # torch allows a function 8 versions in a process, and one agent needs about 3.
            with config.patch(recompile_limit=config.accumulated_recompile_limit):
                return self.agent.update(batch)
        finally:
            for name in self.steps:
                del methods[name]
