"""Start a run from another run's world model alone."""

from contextlib import suppress
from pathlib import Path

from dreamer_lit.callbacks.base import RoundCallback, data_of
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.loading import load_agent
from dreamer_lit.errors import InputError
from dreamer_lit.runs.checkpoints import checkpoint_config, read_checkpoint, training_state


class WorldModelTransfer(RoundCallback):
    """Copies the dynamics. Reward, value, policy, optimisers and replay start anew.

    Args:
        checkpoint: Any checkpoint of the same kind and size of agent.
    """

    slot = "transfer"

    def __init__(self, checkpoint: str) -> None:
        self.checkpoint = Path(checkpoint).expanduser()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Agent)
        if data_of(trainer).progress.round > 0:
            return
        if not pl_module.transferable:
            raise InputError(
                f"WorldModelTransfer needs a world model, which {type(pl_module).__name__} lacks."
            )
        source = load_agent(self.checkpoint)
        if source.actions != pl_module.actions or not source.observations.matches(
            pl_module.observations
        ):
            raise InputError(f"{self.checkpoint} was trained on other observations or actions.")
        ours, theirs = (
            {
                key: value
                for key, value in agent.state_dict().items()
                if key.startswith(agent.transferable)
            }
            for agent in (pl_module, source)
        )
        for key in sorted(ours.keys() | theirs.keys()):
            if key not in ours or key not in theirs or ours[key].shape != theirs[key].shape:
                raise InputError(
                    f"{self.checkpoint} holds another kind or size of agent ({key} differs). "
                    "Use the size that it was trained with."
                )
        pl_module.load_state_dict(theirs, strict=False)
        # The path is no part of a run's identity, but what lies there must keep arms apart.
        data_of(trainer).progress.record["before"] = {"world model": _origin(self.checkpoint)}


def _origin(path: Path) -> str:
    method = checkpoint_config(path).get("method", "custom")
    with suppress(InputError, IndexError):
        phase, _ = training_state(read_checkpoint(path), path)["progress"]["history"][-1]
        return f"{method}, phase {phase}"
    return str(method)
