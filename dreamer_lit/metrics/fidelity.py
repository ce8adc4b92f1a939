"""How well generated episodes stand in for real ones."""

from collections.abc import Sequence

import torch
from torch import Tensor


def in_first_episode(first: Tensor) -> Tensor:
    """[T, B] bool: the rows before each sequence's second episode."""
    return first.cumsum(0) == 1


def likeness_shares(generated: Tensor, counts: Tensor, real: Sequence[Tensor]) -> Tensor:
    """[tasks]: the share of the generated episodes that look most like each task.

    Args:
        generated: The states [T, B, F] of B episodes.
        counts: [T, B] bool, false after an episode's end.
        real: For each task, states [N, F] from real episodes.
    """
    rows = generated.flatten(0, 1)
    nearest = torch.stack([torch.cdist(rows, states).amin(1) for states in real], -1)
    distances = (nearest.unflatten(0, counts.shape) * counts[..., None]).sum(0)
    return distances.argmin(1).bincount(minlength=len(real)) / len(distances)
