"""Which of an agent's calls go through CUDA graphs, and when they must not."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from lightning.pytorch import Callback
from lightning.pytorch.utilities.model_helpers import is_overridden
from torch import Tensor

from dreamer_lit.agents.added import AddedLoss
from dreamer_lit.agents.cuda_graphs import Graphs, Result
from dreamer_lit.agents.optimising import Optimising
from dreamer_lit.batch import Batch, Transitions

STEP_HOOKS = ("on_before_backward", "on_after_backward", "on_before_optimizer_step")


class Graphed(Optimising):
    """Without `wants_graphs`, or outside training, each call is just that of its function."""

    added_losses: dict[str, AddedLoss]
    added_rewards: dict[str, Callable[[Transitions], Tensor]]
    wants_graphs = False
    _graphs: Graphs | None = None

    def on_train_start(self) -> None:
        self._graphs = None
        if self.wants_graphs and self.device.type == "cuda" and self.ranks.size == 1:
            self._graphs = Graphs(self.device)
        elif self.wants_graphs:
            warnings.warn("CUDA graphs need a single CUDA device; running eagerly.", stacklevel=1)

    def on_train_end(self) -> None:
        self._graphs = None

    def graphed(
        self, name: str, function: Callable[..., Result], *arguments: Any, reads: Sequence[Any] = ()
    ) -> Result:
        """`function(*arguments)`: tensor code that steps nothing, and `reads` these beside it."""
        if self._graphs is None:
            return function(*arguments)
        return self._graphs((name, *map(id, reads)), function, arguments, [self, *reads])

    def graphed_update(
        self, name: str, update: Callable[[Batch], dict[str, Tensor]], batch: Batch, *reads: Any
    ) -> dict[str, Tensor]:
        """The same for an update, with whatever callbacks have added to it."""
        terms = self.added_losses.values()
        if self._graphs is None or self._has_step_hooks() or not all(x.is_checked for x in terms):
            return update(batch)
        added = [*(term.compute for term in terms), *self.added_rewards.values()]
        optimizers = [*self.named_optimizers.values(), *(x.optimizer for x in terms if x.optimizer)]
        fixed = batch.dense()._replace(largest_reward=0.0)
        return self._graphs(name, update, [fixed], [self, *reads, *added], optimizers)

    def _has_step_hooks(self) -> bool:
        callbacks = self._trainer.callbacks if self._trainer else ()  # type: ignore[attr-defined]
        return any(is_overridden(hook, x, Callback) for x in callbacks for hook in STEP_HOOKS)
