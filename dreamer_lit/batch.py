"""What the replay hands to an agent."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

Frames = dict[str, Tensor]
"""Up to three entries: `image` [N, S, S, C] uint8, `symbols` [N, K] integer, `vector` [N, D]."""

Stage = Literal["both", "world", "behaviour"]


class Batch(NamedTuple):
    """B sequences of T rows, time first.

    A row holds an observation, the action that led to it, and the reward paid on arrival.
    """

    frames: Frames  # the N distinct observations
    frame_index: Tensor  # [T, B], into the frames
    action: Tensor  # [T, B, A], zero on an episode's first row
    reward: Tensor  # [T, B]
    first: Tensor  # [T, B] bool
    terminal: Tensor  # [T, B] bool; a truncated episode's last row is not terminal
    stage: Stage = "both"  # which part of the agent should learn from it
    burn_in: "Batch | None" = None  # the rows just before these, which only set the memory

    def observations(self) -> Frames:
        """One observation a row: [T, B, ...]."""
        return {key: value[self.frame_index] for key, value in self.frames.items()}

    def dense(self) -> "Batch":
        """The same batch with one frame a row, so that shapes never vary."""
        rows = self.frame_index.flatten()
        index = torch.arange(len(rows), device=rows.device).view_as(self.frame_index)
        frames = {key: value[rows] for key, value in self.frames.items()}
        burn_in = self.burn_in and self.burn_in.dense()
        return self._replace(frames=frames, frame_index=index, burn_in=burn_in)

    def to(self, device: torch.device) -> "Batch":
        """Stage the batch on a device, through pinned memory so that the host does not wait."""
        if device == self.reward.device:
            return self

        def move(tensor: Tensor) -> Tensor:
            if device.type == "cuda":
                return tensor.pin_memory().to(device, non_blocking=True)
            return tensor.to(device)

        frames = {key: move(value) for key, value in self.frames.items()}
        rows = (self.frame_index, self.action, self.reward, self.first, self.terminal)
        index, action, reward, first, terminal = map(move, rows)
        moved = Batch(frames, index, action, reward, first, terminal, self.stage).dense()
        return moved._replace(burn_in=self.burn_in and self.burn_in.to(device))
