"""The DataModule: one Lightning epoch is one round of collection and sampling."""

import os
from typing import Any

import numpy as np
from lightning.pytorch import LightningDataModule

from dreamer_lit.batch import Batch, Stage
from dreamer_lit.datamodules.collector import Collector
from dreamer_lit.datamodules.environments import Environment, check_chain, random_frames
from dreamer_lit.datamodules.episodes import Arena
from dreamer_lit.datamodules.explorers import Explorer, NoveltyExplorer
from dreamer_lit.datamodules.memory import require_fit
from dreamer_lit.datamodules.patterns import Interleaved, UpdatePattern
from dreamer_lit.datamodules.progress import Progress
from dreamer_lit.datamodules.replay.contents import describe_contents
from dreamer_lit.datamodules.replay.frames import OVERHEAD
from dreamer_lit.datamodules.replay.retention import Retention, Unbounded
from dreamer_lit.datamodules.replay.samplers import BalancedSampler, Sampler
from dreamer_lit.datamodules.replay.sequences import draw_windows, long_enough, stack_windows
from dreamer_lit.datamodules.replay.store import Replay
from dreamer_lit.datamodules.rounds import Round
from dreamer_lit.datamodules.schedules import Schedule, Sequential
from dreamer_lit.datamodules.tasks import TaskSetting, parse_chain
from dreamer_lit.errors import InputError, require_at_least, require_non_negative, require_positive
from dreamer_lit.randomness import stream

CHAIN4 = [
    "MiniGrid-DoorKey-5x5-v0",
    "MiniGrid-SimpleCrossingS9N1-v0",
    "MiniGrid-LavaGapS5-v0",
    "MiniGrid-MultiRoom-N2-S4-v0",
]
IMAGE_SIZES = (8, 16, 32, 64, 128, 256)
TRIAL_FRAMES = 32


class ReplayDataModule(LightningDataModule):
    """Collects from real environments with the live agent, and streams sequences from a replay.

    Args:
        tasks: Gymnasium ids, or mappings with id, name, kwargs, reward_scale, bar, action_repeat
            and time_limit.
        schedule: The order of the tasks.
        num_envs: Environments stepped side by side.
        steps_per_round: Environment steps in a round, rounded up to a multiple of num_envs.
        pattern: How many updates a round has, and where.
        prefill_steps: Steps by the explorer at a phase's start. They are a round of their own.
        prefill_every_phase: If false, only the first phase has a prefill.
        pretrain_updates: Updates after the first prefill.
        prefill_updates: Updates after each later prefill.
        explorer: Who acts during a prefill.
        batch_size: Sequences in a batch.
        sequence_length: Rows in a sequence.
        burn_in: Rows before each sequence that Dreamer filters first, and learns nothing from.
            Without them a short sequence starts with no memory of how it got there.
        retention: Which rows the replay keeps.
        sampler: Which rows batches are drawn from.
        image_size: Images are resized to this square.
        minigrid_pixels: Show MiniGrid's partial view as pixels, not symbols.
    """

    def __init__(
        self,
        tasks: list[TaskSetting] = CHAIN4,  # type: ignore[assignment]
        schedule: Schedule = Sequential(),
        num_envs: int = 32,
        steps_per_round: int = 4800,
        pattern: UpdatePattern = Interleaved(),
        prefill_steps: int = 24_000,
        prefill_every_phase: bool = True,
        pretrain_updates: int = 200,
        prefill_updates: int = 200,
        explorer: Explorer = NoveltyExplorer(),
        batch_size: int = 24,
        sequence_length: int = 14,
        burn_in: int = 14,
        retention: Retention = Unbounded(),
        sampler: Sampler = BalancedSampler(),
        image_size: int = 64,
        minigrid_pixels: bool = False,
    ) -> None:
        super().__init__()
        require_positive(num_envs=num_envs, steps_per_round=steps_per_round, batch_size=batch_size)
        require_positive(pretrain_updates=pretrain_updates, prefill_updates=prefill_updates)
        require_at_least(2, sequence_length=sequence_length)
        require_non_negative(burn_in=burn_in)
        if prefill_steps < num_envs * sequence_length:
            raise InputError(
                f"prefill_steps is {prefill_steps}, too few to give each environment one sequence. "
                f"Raise it to num_envs x sequence_length = {num_envs * sequence_length}."
            )
        if sequence_length > retention.chunk_length:
            raise InputError(
                f"sequence_length must not exceed a replay chunk, {retention.chunk_length} rows."
            )
        if image_size not in IMAGE_SIZES:
            raise InputError(f"image_size must be one of {IMAGE_SIZES}, but is {image_size}.")
        self.tasks, chain = parse_chain(tasks)
        self.phases = schedule.phases(chain)
        self.num_envs, self.steps_per_round, self.pattern = num_envs, steps_per_round, pattern
        self.prefill_steps, self.prefill_every_phase = prefill_steps, prefill_every_phase
        self.pretrain_updates, self.prefill_updates = pretrain_updates, prefill_updates
        self.explorer, self.retention, self.sampler = explorer, retention, sampler
        self.batch_size, self.sequence_length, self.burn_in = batch_size, sequence_length, burn_in
        self.image_size, self.minigrid_pixels = image_size, minigrid_pixels
        self.progress = Progress(len(self.phases))
        self.arena = Arena(self.make_environment)
        self.replay_was_cleared = False

    def make_environment(self, task: int, **extra: Any) -> Environment:
        return Environment(self.tasks[task], self.image_size, self.minigrid_pixels, **extra)

    def setup(self, stage: str = "fit") -> None:
        """Check the whole chain, and make the replay."""
        if self.trainer is not None:
            if self.trainer.world_size > 1:
                raise InputError("Training uses one device. Set --trainer.devices=1.")
            # Rounds differ in length.
            self.trainer.reload_dataloaders_every_n_epochs = 1  # type: ignore[attr-defined]
        if hasattr(self, "replay"):
            return
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0))
        with stream(self.seed, "trial") as rng:
            environments = [self.make_environment(task) for task in range(len(self.tasks))]
            check_chain(environments)
            frames = [f for env in environments for f in random_frames(env, TRIAL_FRAMES, rng)]
        self.observations, self.actions = environments[0].observations, environments[0].actions
        self.routing = {env.task.name: env.observations.describe() for env in environments}
        for environment in environments:
            environment.close()
        self.replay = Replay(
            self.observations, self.actions.size, self.retention, self.seed, self.sequence_length
        )
        self.collector = Collector(self.replay, self.make_environment)
        frame_bytes = np.mean([len(self.replay.pool.encode(frame)) for frame in frames])
        self.bytes_per_row = self.replay.bytes_per_row + OVERHEAD + float(frame_bytes)
        self.most_rows: int | None = None
        if self.retention.capacity is not None:
            self.most_rows = self.retention.capacity + self.num_envs * self.retention.chunk_length
            require_fit(self.most_rows, self.bytes_per_row)

    def expect_phases_of(self, steps: int) -> None:
        """Learn the longest a phase can last, and refuse a replay that could outgrow memory."""
        if self.retention.capacity is None:
            kept = 1 if self.retention.end_phase([0]) else len(self.phases)
            self.most_rows = kept * (steps + self.prefill_steps)
            require_fit(self.most_rows, self.bytes_per_row)

    def teardown(self, stage: str) -> None:
        self.arena.close()
        self.collector.close()

    @property
    def current_tasks(self) -> tuple[int, ...]:
        return self.phases[min(self.progress.phase, len(self.phases) - 1)]

    @property
    def tasks_so_far(self) -> list[int]:
        """The tasks of every phase up to this one, in order of first appearance."""
        played = self.phases[: self.progress.phase + 1]
        return list(dict.fromkeys(task for phase in played for task in phase))

    @property
    def earlier_tasks(self) -> list[int]:
        return [task for task in self.tasks_so_far if task not in self.current_tasks]

    @property
    def phase_name(self) -> str:
        return self.tasks[self.current_tasks[0]].name if len(self.current_tasks) == 1 else "mixed"

    @property
    def is_prefill_round(self) -> bool:
        return self.has_prefill and self.progress.phase_round == 0

    @property
    def has_prefill(self) -> bool:
        return self.prefill_every_phase or self.progress.phase == 0

    def catalogue(self, buffer: str | None = None, length: int | None = None) -> np.ndarray:
        """The chunks that sequences can be drawn from; see `Replay.catalogue`."""
        catalogue = long_enough(self.replay.catalogue(), length or self.sequence_length)
        if buffer is None:
            return catalogue
        return catalogue[np.isin(catalogue["serial"], self.retention.buffers()[buffer][1])]

    def task_catalogue(self, task: int) -> np.ndarray:
        """A task's chunks: those that the agent played, or its prefill if there are no others."""
        catalogue = self.catalogue()
        catalogue = catalogue[catalogue["task"] == task]
        played = catalogue[catalogue["prefill"] == 0]
        return played if len(played) else catalogue

    def sample_from(
        self,
        catalogue: np.ndarray,
        rng: np.random.Generator,
        batch_size: int | None = None,
        anchored_share: float = 0.0,
    ) -> Batch:
        """A batch from a non-empty part of the catalogue."""
        shape = (batch_size or self.batch_size, self.sequence_length)
        windows = draw_windows(self.replay, catalogue, *shape, rng, anchored_share)
        return stack_windows(self.replay, windows, burn_in=self.burn_in)

    def sample(self, rng: np.random.Generator, stage: Stage = "both") -> Batch:
        """A training batch: from one buffer, chosen by its share, and split by the sampler."""
        buffer = None
        if buffers := self.retention.buffers():
            shares = [share for share, _ in buffers.values()]
            buffer = list(buffers)[rng.choice(len(buffers), p=shares)]
        catalogue = self.catalogue(buffer)
        if not len(catalogue):
            raise InputError(
                f"The replay holds no sequence of {self.sequence_length} rows. Give every phase a "
                "prefill, or raise the replay's capacity."
            )
        weights, pools = zip(*self.sampler.pools(catalogue, self.current_tasks), strict=True)
        counts = rng.multinomial(self.batch_size, np.divide(weights, sum(weights)))
        length, anchored = self.sequence_length, self.sampler.anchored_share
        windows = [
            window
            for pool, count in zip(pools, counts, strict=True)
            for window in draw_windows(self.replay, pool, count, length, rng, anchored)
        ]
        return stack_windows(self.replay, windows, stage, self.burn_in)

    def train_dataloader(self) -> Round:
        return Round(self, self._agent)

    @property
    def _agent(self) -> Any:
        assert self.trainer is not None
        return self.trainer.lightning_module

    def finish_round(self) -> None:
        """Close the round, after the callbacks have had their turn."""
        assert self.trainer is not None
        progress = self.progress
        contents = describe_contents(self.replay, [task.name for task in self.tasks])
        progress.record |= {"prefill": self.is_prefill_round, "replay": contents}
        if returns := self.collector.finished_returns:
            progress.record["collected"] = {
                "episodes": len(returns),
                "return": np.mean(returns).item(),
            }
            returns.clear()
        self.replay_was_cleared = False
        if progress.phase_ends:
            for callback in self.trainer.callbacks:  # type: ignore[attr-defined]
                if hook := getattr(callback, "on_phase_end", None):
                    hook(self._agent, self)
            self.collector.close()
            self.replay_was_cleared = self.replay.end_phase()
        progress.advance(self.phase_name)
        self.trainer.should_stop |= progress.finished

    def state_dict(self) -> dict[str, Any]:
        carried = self.collector.policy_state
        return {
            "progress": self.progress.state_dict(),
            "replay": self.replay.state_dict(),
            "collector": self.collector.state_dict(),
            "memory": carried and {key: value.cpu() for key, value in carried.items()},
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.progress.load_state_dict(state_dict["progress"])
        self.replay.load_state_dict(state_dict["replay"])
        self.collector.load_state_dict(state_dict["collector"])
        self.collector.policy_state = state_dict["memory"]
