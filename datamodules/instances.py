"""Open environments, each with a journal of its seeds and actions.

An environment may carry state from one episode to the next, and nothing outside it can tell.
Playing its journal again brings that state back, with no need to pickle it.
"""

import struct
import warnings
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from dreamer_lit.datamodules.environments import Step
from dreamer_lit.datamodules.simulators import Simulator, Simulators

from dreamer_lit.terminal import announced


@dataclass(eq=False)
class Instance:
    """The journal of a stateless one holds only its latest episode.

    Attributes:
        slot: Its place among those that are stepped together.
        checksum: Of every frame, reward and ending in the journal.
        total: The latest episode's return so far.
        told: If it follows the run's step count, the count before each reset and step.
        script: While a journal is played again, the counts that are yet to come, last first.
    """

    task: int
    slot: int
    environment: Simulator
    stateless: bool
    seeds: list[int] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    actions: bytearray = field(default_factory=bytearray)
    checksum: int = 0
    frame: bytes = b""
    total: float = 0.0
    follows: bool = True  # until it is found not to
    told: list[int] = field(default_factory=list)
    script: list[int] = field(default_factory=list)

    def note_reset(self, seed: int, frame: bytes) -> None:
        if self.stateless:
            del self.told[:-1]
            self.seeds, self.lengths, self.actions, self.checksum = [], [], bytearray(), 0
        self.seeds.append(seed)
        self.lengths.append(0)
        self.frame, self.total, self.checksum = frame, 0.0, zlib.crc32(frame, self.checksum)

    def note_step(self, step: Step) -> None:
        self.lengths[-1] += 1
        self.actions += step.action.astype(np.float32, copy=False).tobytes()
        self.frame, self.total = step.frame, self.total + step.reward
        outcome = struct.pack("d?", step.reward, step.done)
        self.checksum = zlib.crc32(outcome, zlib.crc32(step.frame, self.checksum))

    def state_dict(self) -> dict[str, Any]:
        actions = bytearray(zlib.compress(self.actions, 1))
        return {
            "task": self.task,
            "slot": self.slot,
            "seeds": torch.tensor(self.seeds, dtype=torch.long),
            "lengths": torch.tensor(self.lengths, dtype=torch.long),
            "actions": torch.frombuffer(actions, dtype=torch.uint8),
            "checksum": self.checksum,
            "told": torch.tensor(self.told, dtype=torch.long),
        }

    def matches(self, saved: dict[str, Any]) -> bool:
        if saved["checksum"] is None:  # before format 3, only the last frame was stored
            is_whole = self.lengths == saved["lengths"].tolist()
            return is_whole and self.frame == saved["frame"].numpy().tobytes()
        return self.checksum == saved["checksum"]


class Instances:
    def __init__(self, simulators: Simulators) -> None:
        self.simulators = simulators
        self.held: dict[tuple[int, int], Instance] = {}

    def get(self, task: int, slot: int) -> Instance:
        if (task, slot) not in self.held:
            stateless = self.simulators.views[task].own.stateless
            environment = self.simulators.open(task, slot)
            self.held[task, slot] = Instance(task, slot, environment, stateless)
        return self.held[task, slot]

    def reset(self, instances: Sequence[Instance], seeds: Sequence[int]) -> None:
        self._tell_run_steps(instances)
        frames = self.simulators.each("reset", [x.environment for x in instances], seeds)
        for instance, seed, frame in zip(instances, seeds, frames, strict=True):
            instance.note_reset(seed, frame)

    def step(self, instances: Sequence[Instance], actions: Any) -> list[Step]:
        self._tell_run_steps(instances)
        steps = self.simulators.each("step", [x.environment for x in instances], actions)
        for instance, step in zip(instances, steps, strict=True):
            instance.note_step(step)
        return steps

    def _tell_run_steps(self, instances: Sequence[Instance]) -> None:
        if following := [x for x in instances if x.follows]:
            counts = [x.script.pop() if x.script else self.simulators.run_steps for x in following]
            heard = self.simulators.each("follow", [x.environment for x in following], counts)
            for instance, count, follows in zip(following, counts, heard, strict=True):
                instance.follows = follows
                instance.told += [count] * follows

    def close(self, keys: Iterable[tuple[int, int]] | None = None) -> None:
        for key in list(self.held if keys is None else keys):
            self.held.pop(key).environment.close()

    def restore(self, journals: Sequence[dict[str, Any]]) -> list[Instance]:
        """Play stored journals again. Returns the instances that did not repeat themselves."""
        pairs = [(self.get(saved["task"], saved["slot"]), saved) for saved in journals]
        scripts = {instance: self._episodes(saved) for instance, saved in pairs}
        for instance, saved in pairs:
            instance.script = saved["told"].flip(0).tolist() if "told" in saved else []
        count = max(map(len, scripts.values()), default=0)
        for index in announced([("Playing stored episodes again", False)] * count):
            self._play({x: its[index] for x, its in scripts.items() if index < len(its)})
        for instance in scripts:
            instance.script = []
        strayed = [instance for instance, saved in pairs if not instance.matches(saved)]
        unknown = [x for x, saved in pairs if saved["checksum"] is None and not x.stateless]
        for name in dict.fromkeys(x.environment.task.name for x in (*strayed, *unknown)):
            cause = (
                "is not restored by its seeds and actions: its episodes in flight restart, and"
                if any(x.environment.task.name == name for x in strayed)
                else "was stored without its earlier episodes, so"
            )
            warnings.warn(
                f"Task {name!r} {cause} any state that it carries between episodes may be lost.",
                stacklevel=1,
            )
        return strayed

    def _episodes(self, saved: dict[str, Any]) -> list[tuple[int, np.ndarray]]:
        actions = np.frombuffer(zlib.decompress(saved["actions"].numpy().tobytes()), np.float32)
        actions = actions.reshape(-1, self.simulators.spaces.actions.size)
        by_episode = np.split(actions, saved["lengths"].cumsum(0)[:-1].tolist())
        return list(zip(saved["seeds"].tolist(), by_episode, strict=True))

    def _play(self, episodes: dict[Instance, tuple[int, np.ndarray]]) -> None:
        self.reset(list(episodes), [seed for seed, _ in episodes.values()])
        ended: set[Instance] = set()
        for t in range(max(len(actions) for _, actions in episodes.values())):
            going = [x for x, (_, taken) in episodes.items() if t < len(taken) and x not in ended]
            steps = self.step(going, [episodes[x][1][t] for x in going])
            ended |= {x for x, step in zip(going, steps, strict=True) if step.done}
