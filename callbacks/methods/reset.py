"""Start parts of the agent anew at each task switch, as DRAGO's arms do."""

from typing import Literal

from dreamer_lit.callbacks.base import RoundCallback
from dreamer_lit.datamodules import ReplayDataModule

from dreamer_lit.agents.base import Agent
from dreamer_lit.randomness import stream


class Reset(RoundCallback):
    """It acts as a phase begins, so that the last phase's checkpoint still holds its policy.

    Args:
        parts: What gets new weights. Every optimiser starts anew in any case.
    """

    slot = "reset"

    def __init__(
        self, parts: tuple[Literal["world_model", "behaviour"], ...] = ("behaviour",)
    ) -> None:
        self.parts = parts

    def on_phase_start(self, agent: Agent, data: ReplayDataModule) -> None:
        if phase := data.progress.phase:
            with stream(data.seed, "weights", phase):
                agent.reinitialise(self.parts)
            for optimizer in agent.named_optimizers.values():
                optimizer.state.clear()
