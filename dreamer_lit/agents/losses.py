"""A round's mean losses, gathered without waiting for the device."""

import torch
from torch import Tensor

from dreamer_lit.errors import TrainingError


class LossLog:
    def __init__(self) -> None:
        self._updates: list[tuple[tuple[str, ...], Tensor]] = []

    def add(self, losses: dict[str, Tensor]) -> None:
        if losses:
            values = torch.stack([value.detach().float() for value in losses.values()])
            self._updates.append((tuple(losses), values))

    def drain(self) -> dict[str, float]:
        means, self._updates = self.means(), []
        return means

    def means(self) -> dict[str, float]:
        """Since the last `drain`. Names the first loss that was not finite, if any was."""
        updates = self._updates
        if not updates:
            return {}
        values = torch.cat([values for _, values in updates]).cpu()
        names = [name for names, _ in updates for name in names]
        if not values.isfinite().all():
            source = names[int((~values.isfinite()).nonzero()[0])]
            raise TrainingError(
                f"The {source!r} loss became NaN or infinite. The last checkpoint is from before "
                "that. Lower the learning rate, or scale the task's rewards down."
            )
        series: dict[str, list[float]] = {}
        for name, value in zip(names, values.tolist(), strict=True):
            series.setdefault(name, []).append(value)
        return {name: sum(values) / len(values) for name, values in series.items()}
