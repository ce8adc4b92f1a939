"""What the dynamics knows of every cell of the four-room world."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import torch
from dreamer_lit.callbacks.base import RoundCallback, data_of
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.datamodules.replay.chunks import Chunk
from dreamer_lit.datamodules.suites import four_rooms
from lightning.pytorch import LightningModule, Trainer

from dreamer_lit.errors import InputError
from dreamer_lit.tdmpc.module import TDMPC

ROOMS = (1, 2, 3, 4)
Played = tuple[Chunk, np.ndarray]


class PredictionMap(RoundCallback[TDMPC]):
    """After each phase, logs each cell's one-step error and each room's exact predictions."""

    needs, slot = TDMPC, "prediction_map"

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
        blocked, numbers = (poses == following).all(-1), _room_numbers(poses)
        rooms = {f"room {room}": numbers == room for room in ROOMS}
        played = list(_played(data))
        error = np.square(predicted - four_rooms.observe(following)).mean(-1)
        found = data.progress.record["prediction_map"] = {
            "accuracy": {name: exact[inside].mean().item() for name, inside in rooms.items()},
            "blocked_accuracy": {
                name: exact[inside & blocked].mean().item() for name, inside in rooms.items()
            },
            "error": {name: error[inside].mean().item() for name, inside in rooms.items()},
            "visits": _visits(played),
            "familiarity": _as_map(error),
        }
        if lanes := data.progress.notes.get("reviewer_lanes"):
            found["went_back"] = _went_back(data, played, lanes)


def _room_numbers(poses: np.ndarray) -> np.ndarray:
    return np.array([four_rooms.room_of(x, y) for x, y, _ in poses])


def _played(data: ReplayDataModule) -> Iterator[Played]:
    """Each stored chunk with its rows' rooms, the prefill left out."""
    for chunk in data.replay.chunks.values():
        if chunk.frames and not chunk.origin.prefill:
            frames = data.observations.unpack(list(map(data.replay.pool.decode, chunk.frames)))
            yield chunk, _room_numbers(four_rooms.nearest_pose(frames["vector"].numpy()))


def _visits(played: list[Played]) -> dict[str, int]:
    counts = Counter(room for _, rooms in played for room in rooms.tolist())
    return {f"room {room}": counts[room] for room in ROOMS} if counts else {}


def _went_back(data: ReplayDataModule, played: list[Played], lanes: int) -> float:
    """The share of the reviewer's episodes that enter a room in which an earlier task began."""
    earlier = []
    for task in data.earlier_tasks:
        with closing(data.make_environment(task)) as environment:
            earlier.append(four_rooms.room_of(*environment.env.unwrapped.start))  # type: ignore[attr-defined]
    episodes, returned = set(), set()
    for chunk, rooms in played:
        if chunk.origin.lane < lanes:
            numbers = chunk.rows["episode"][: len(rooms)]
            episodes.update(numbers[~chunk.rows["first"][: len(rooms)]].tolist())
            returned.update(numbers[np.isin(rooms, earlier)].tolist())
    return len(returned & episodes) / max(len(episodes), 1)


def _as_map(error: np.ndarray) -> list[list[float | None]]:
    """-ln of each free cell's mean error, row by row. Walls are None."""
    by_cell = error.reshape(len(four_rooms.FREE), -1).mean(-1, dtype=float)
    familiarity = (-np.log(np.maximum(by_cell, 1e-12))).round(1).tolist()
    known, side = dict(zip(four_rooms.FREE, familiarity, strict=True)), range(four_rooms.SIZE)
    return [[known.get((x, y)) for x in side] for y in side]
