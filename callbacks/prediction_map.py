"""What the dynamics knows of every cell of the four-room world."""

from contextlib import closing

import numpy as np
import torch
from dreamer_lit.callbacks.base import RoundCallback, data_of
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.suites import four_rooms
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.errors import InputError
from dreamer_lit.tdmpc.module import TDMPC


class PredictionMap(RoundCallback):
    """After each phase, logs each cell's one-step error and each room's exact predictions."""

    needs = TDMPC

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        with closing(data_of(trainer).make_environment(0)) as environment:
            if not isinstance(environment.env.unwrapped, four_rooms.FourRooms):
                raise InputError("PredictionMap needs the four_rooms tasks. Set its slot to null.")

    @torch.no_grad()
    def on_phase_end(self, agent: TDMPC, data: ReplayDataModule) -> None:
        poses, actions, following = four_rooms.all_transitions()
        state = torch.from_numpy(four_rooms.observe(poses)).to(agent.device)
        action = torch.eye(agent.actions.size, device=agent.device)[actions]
        predicted = agent.dynamics(state, action).cpu().numpy()
        exact = (four_rooms.nearest_pose(predicted) == following).all(-1)
        blocked, rooms = (poses == following).all(-1), _rooms(poses)
        error = np.square(predicted - four_rooms.observe(following)).mean(-1)
        data.progress.record["prediction_map"] = {
            "accuracy": {name: exact[inside].mean().item() for name, inside in rooms.items()},
            "blocked_accuracy": {
                name: exact[inside & blocked].mean().item() for name, inside in rooms.items()
            },
            "visits": _visits(data),
            "familiarity": _as_map(error),
        }


def _rooms(poses: np.ndarray) -> dict[str, np.ndarray]:
    """For each room, which of the poses lie in it."""
    numbers = np.array([four_rooms.room_of(x, y) for x, y, _ in poses])
    return {f"room {room}": numbers == room for room in (1, 2, 3, 4)}


def _visits(data: ReplayDataModule) -> dict[str, int]:
    """Stored rows in each room, the prefill left out. It shows whether a reviewer walks back."""
    played = (chunk for chunk in data.replay.chunks.values() if not chunk.origin.prefill)
    frames = [data.replay.pool.decode(frame) for chunk in played for frame in chunk.frames]
    if not frames:
        return {}
    poses = four_rooms.nearest_pose(data.observations.unpack(frames)["vector"].numpy())
    return {name: int(inside.sum()) for name, inside in _rooms(poses).items()}


def _as_map(error: np.ndarray) -> list[list[float | None]]:
    """-ln of each free cell's mean error, row by row. Walls are None."""
    by_cell = error.reshape(len(four_rooms.FREE), -1).mean(-1, dtype=float)
    familiarity = (-np.log(np.maximum(by_cell, 1e-12))).round(1).tolist()
    known, side = dict(zip(four_rooms.FREE, familiarity, strict=True)), range(four_rooms.SIZE)
    return [[known.get((x, y)) for x in side] for y in side]
