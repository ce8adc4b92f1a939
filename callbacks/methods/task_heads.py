"""Heads for each task on one shared world model, as Continual World's protocol allows."""

from typing import Any, cast

from dreamer_lit.callbacks.base import HeadKeeper, data_of
from dreamer_lit.callbacks.methods.reset import Reset
from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.parts import Heads
from dreamer_lit.agents.task_router import LabelRouter
from dreamer_lit.batch import Batch
from dreamer_lit.errors import InputError, require_positive
from dreamer_lit.randomness import generator


class HeadsByTask(HeadKeeper):
    """Each task starts with new behaviour, which is then kept, and found by the task's label.

    A task that comes again goes on from its own. The sampler should draw the current task alone.

    Args:
        model_every: Updates between two of the world model alone, on the earlier tasks' rows.
    """

    part = "earlier tasks"

    def __init__(self, model_every: int = 4) -> None:
        require_positive(model_every=model_every)
        self.model_every = model_every
        self._saved: dict[str, Any] = {}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        data = data_of(trainer)
        if not all(view.is_labelled for view in data.simulators.views):
            raise InputError("HeadsByTask finds a head by its label. Set data.task_label to true.")
        if any(len(tasks) > 1 for tasks in data.phases):
            raise InputError("HeadsByTask learns one task at a time. Use a sequential schedule.")

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        agent = self.agent_of(pl_module)
        self.router = LabelRouter.from_checkpoint(agent, self._saved or {"heads": {}})
        agent.evaluation_policy = self.router

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._saved and trainer.ckpt_path:
            self.on_fit_start(trainer, pl_module)

    on_test_start = on_validation_start

    def on_phase_start(self, agent: Heads, data: ReplayDataModule) -> None:
        Reset().on_phase_start(cast(Agent, agent), data)
        if (kept := self.router.heads.pop(data.current_tasks[0], None)) is not None:
            agent.head.load_state_dict(kept.state_dict())

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, index: int
    ) -> None:
        agent, data = cast(Agent, pl_module), data_of(trainer)
        if index % self.model_every or not data.progress.phase:
            return
        with data.clock.timed(self.part):
            catalogue = data.catalogue()
            if len(earlier := catalogue[catalogue["task"] != data.current_tasks[0]]):
                rng = generator(data.seed, f"{self.part}{data.ranks.own}", data.progress.updates)
                rows = data.sample_from(earlier, rng).to(agent.device)
                with agent.precision():
                    losses = agent.graphed_update("model", agent.update_model, rows)
                agent.loss_log.add({f"earlier_{name}": loss for name, loss in losses.items()})

    def on_phase_end(self, agent: Heads, data: ReplayDataModule) -> None:
        self.router.keep_head(data.current_tasks[0])

    def state_dict(self) -> dict[str, Any]:
        return self.router.to_checkpoint()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict
