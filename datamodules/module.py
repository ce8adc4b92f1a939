"""The DataModule: one Lightning epoch is one round of collection and sampling."""

import copy
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from dreamer_lit.datamodules.batches import BatchDrawer, Rows, Source
from dreamer_lit.datamodules.chain import Chain
from dreamer_lit.datamodules.collector import Collector
from dreamer_lit.datamodules.datasets import Dataset
from dreamer_lit.datamodules.episodes import Arena
from dreamer_lit.datamodules.explorers import Chooser, Explorer, NoveltyExplorer
from dreamer_lit.datamodules.memory import require_fit
from dreamer_lit.datamodules.patterns import Interleaved, Plan, UpdatePattern
from dreamer_lit.datamodules.progress import Clock, Progress
from dreamer_lit.datamodules.replay.chunks import ChunkFiles, Origin
from dreamer_lit.datamodules.replay.contents import describe_contents
from dreamer_lit.datamodules.replay.frames import OVERHEAD
from dreamer_lit.datamodules.replay.retention import Retention, Unbounded
from dreamer_lit.datamodules.replay.rewards import RewardLevels
from dreamer_lit.datamodules.replay.samplers import BalancedSampler, Sampler, UniformSampler, newest
from dreamer_lit.datamodules.replay.store import Replay
from dreamer_lit.datamodules.rounds import Round
from dreamer_lit.datamodules.schedules import Schedule, Sequential
from dreamer_lit.datamodules.settings import GROUP_OF, GROUPS, Batches, Collection, Images, Prefill
from dreamer_lit.datamodules.simulators import Simulators
from dreamer_lit.datamodules.task_defaults import task_defaults
from dreamer_lit.datamodules.task_functions import TaskSetting, stored_form, stored_tasks
from dreamer_lit.datamodules.tasks import parse_chain
from torch import Tensor

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.policy import Player
from dreamer_lit.batch import Batch, Stage
from dreamer_lit.described import Described, describe, flatten, settled, under
from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.randomness import generator, stream
from dreamer_lit.ranks import Ranks
from dreamer_lit.spaces import ChainSpaces

MEASURED_ROWS = 2048
_PARTS_WITH_DEFAULTS = (
    ("pattern", Interleaved, "steps_per_update"),
    ("sampler", BalancedSampler, "recent_share"),
    ("sampler", BalancedSampler, "anchored_share"),
)
_SETTLED = (*GROUPS, "pattern", "sampler")
CHAIN4 = [
    "MiniGrid-DoorKey-5x5-v0",
    "MiniGrid-SimpleCrossingS9N1-v0",
    "MiniGrid-LavaGapS5-v0",
    "MiniGrid-MultiRoom-N2-S4-v0",
]


class ReplayDataModule(Described, Chain):
    """Collects from real environments with the live agent, and streams sequences from a replay.

    Args:
        tasks: Gymnasium ids, functions that return an environment, or mappings with one of those
            as id, and name, kwargs, wrappers, reward_scale, score, bar, action_repeat,
            time_limit, stateless, dataset and evaluation_only.
        schedule: The order of the tasks.
        collection: How environments are stepped.
        pattern: How many updates a round has, and where.
        prefill: The round that opens a phase.
        explorer: Who acts during a prefill.
        batches: The shape of a training batch.
        retention: Which rows the replay keeps.
        sampler: Which rows batches are drawn from.
        images: How pictures reach the agent.
        wrappers: Gymnasium wrappers for every task, outside its own: class_path and init_args.
        task_label: Show the agent which task it is in.
        single: Any group's settings, one by one, such as `num_envs=4`.

    Attributes:
        defaults: By flag name, what stands for any setting that was not given: its own, the agent's
            or a callback's. They follow from the tasks, or from the checkpoint being resumed.
    """

    def __init__(
        self,
        tasks: list[TaskSetting] = CHAIN4,  # type: ignore[assignment]
        schedule: Schedule = Sequential(),
        collection: Collection = Collection(),
        pattern: UpdatePattern = Interleaved(),
        prefill: Prefill = Prefill(),
        explorer: Explorer = NoveltyExplorer(),
        batches: Batches = Batches(),
        retention: Retention = Unbounded(),
        sampler: Sampler = BalancedSampler(),
        images: Images = Images(),
        wrappers: list[Any] | None = None,
        task_label: bool = False,
        **single: Any,
    ) -> None:
        super().__init__()
        self.collection, self.prefill = collection, prefill
        self.batches, self.images = batches, images
        for name, value in single.items():
            if name not in GROUP_OF:
                raise TypeError(f"There is no data setting {name!r}.{suggestion(name, GROUP_OF)}")
            setattr(
                self, GROUP_OF[name], settled(getattr(self, GROUP_OF[name]), {}, **{name: value})
            )
        self.pattern, self.explorer = pattern, explorer
        self.retention, self.sampler = retention, sampler
        self.tasks, chain = parse_chain(tasks, wrappers)
        self._written = {"tasks": stored_tasks(tasks), "wrappers": stored_form(wrappers)}
        self.simulators = Simulators(self.tasks, self.images, self.collection, task_label)
        if not (chain := [task for task in chain if not self.tasks[task].evaluation_only]):
            raise InputError("Every task is for evaluation only. Add one to train on.")
        self.phases = schedule.phases(chain)
        by_success = [task.name for task in self.tasks if task.by_success]
        self.progress, self.clock = Progress(len(self.phases), by_success), Clock()
        self.arena = Arena(self.simulators)
        self.levels = RewardLevels([n for n, x in enumerate(self.tasks) if x.reward_scale != 1])
        self.defaults: dict[str, Any] = {}
        self.takes_defaults = True
        self.last_row: dict[str, Any] = {}
        self.replay_was_cleared = False
        self._budgets: list[int] | None = None

    def _check_lengths(self) -> None:
        length, steps = self.batches.sequence_length, self.prefill.prefill_steps
        opening = self.phases if self.prefill.prefill_every_phase else self.phases[:1]
        has_datasets = all(self.tasks[task].dataset for tasks in opening for task in tasks)
        if steps < (fewest := self.collection.num_envs * length) and (steps or not has_datasets):
            raise InputError(
                f"prefill_steps is {steps}, too few to give each environment one sequence. "
                f"Raise it to num_envs x sequence_length = {fewest}."
            )
        if length > (chunk := self.retention.chunk_length):
            raise InputError(f"sequence_length must not exceed a replay chunk, {chunk} rows.")

    def settings(self) -> dict[str, Any]:
        given = {key: value for key, value in super().settings().items() if key not in GROUP_OF}
        return given | self._written | {x: describe(getattr(self, x)) for x in _SETTLED}

    def fit_to(self, spaces: ChainSpaces) -> None:
        """Serve an agent that has these spaces already. Any replay so far is dropped."""
        self.simulators.fit_to(spaces)
        if hasattr(self, "replay"):
            self._make_replay()

    def setup(self, stage: str = "fit") -> None:
        """Check the whole chain, and make the replay."""
        self.simulators.ranks = Ranks.of(self.trainer)
        agent, is_ready = self.trainer and self.trainer.lightning_module, hasattr(self, "replay")
        if not is_ready and (built := getattr(agent, "spaces", None)):
            self.fit_to(built)
        has_changed = False
        if agent and self.takes_defaults and not (is_ready and self.replay.chunks):
            sizes = (self.collection.num_envs, self.batches.sequence_length)
            own, self.takes_defaults = cast(Agent, agent), False
            family = own.family_for(dict(flatten(own.settings())))
            has_changed = self._take(task_defaults(family, self.tasks, lambda: self.spaces, *sizes))
        if has_changed or not is_ready:
            self._prepare(stage)

    def _take(self, defaults: dict[str, Any]) -> bool:
        """Returns whether any of its own settings changed."""
        self.defaults, before, sampler = self.defaults | defaults, self.settings(), self.sampler
        for name in GROUPS:
            setattr(self, name, settled(getattr(self, name), under(f"data.{name}", defaults)))
        self.simulators.collection, self.simulators.images = self.collection, self.images
        for place, kind, name in _PARTS_WITH_DEFAULTS:
            part, value = getattr(self, place), defaults.get(f"data.{place}.{name}")
            if value is not None and type(part) is kind and not part.was_given(name):
                setattr(self, place, part := copy.deepcopy(part))  # a default is shared by all
                setattr(part, name, value)
                part.settle(name, value)
        if self.sampler is not sampler and hasattr(self, "drawer"):
            self.drawer.sampler = self.sampler
        return self.settings() != before

    def _prepare(self, stage: str) -> None:
        self._check_lengths()
        if not hasattr(self, "seed"):
            self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0))
        self.seed = self.ranks.gather(self.seed)[0]
        with stream(self.seed, "trial") as rng:
            frames = self.simulators.try_out(rng)
        # A stored run may be past its datasets, and need them no more.
        is_new = stage == "fit" and self.simulators.trained_on is None
        named = [task for task, own in enumerate(self.tasks) if own.dataset is not None and is_new]
        self._dataset_steps = sum(Dataset(self.simulators, task).steps for task in named)
        self._make_replay()
        frame_bytes = np.mean([len(self.replay.pool.encode(frame)) for frame in frames])
        self.bytes_per_row = self.replay.bytes_per_row + OVERHEAD + float(frame_bytes)
        self.most_steps: int | None = None  # that the replay ever holds
        if self.retention.capacity is not None and stage == "fit":
            open_rows = self.collection.num_envs * self.retention.chunk_length
            burst = max(self._prefill_steps + self._dataset_steps, self.collection.steps_per_round)
            window = (self.retention.window or math.inf) * self.retention.chunk_length
            waiting = int(max(0, burst - window))
            self.most_steps = self.retention.capacity + open_rows + waiting
            require_fit(self.most_steps, self.bytes_per_row)

    @property
    def _prefill_steps(self) -> int:
        envs = self.collection.num_envs
        return envs * math.ceil(self.prefill.prefill_steps / envs)

    def _make_replay(self) -> None:
        self.observations, self.actions = self.spaces.observations, self.spaces.actions
        length = self.batches.sequence_length
        levels = self.levels if self.batches.level_rewards else None
        self.replay = Replay(
            self.observations, self.actions.size, self.retention, self.seed, length, levels
        )
        self.collector = Collector(self.replay, self.simulators)
        self.drawer = BatchDrawer(self.replay, self.sampler, self.batches)

    @property
    def discards_replay(self) -> bool:
        return bool(self.retention.end_phase([0]))

    def limit_phases(self, budgets: Sequence[int]) -> None:
        """Hold each phase to its steps, and refuse a replay that could outgrow memory."""
        self._budgets = list(budgets)
        if self.retention.capacity is None:
            steps = [budget + self._prefill_steps for budget in budgets]
            self.most_steps = self._dataset_steps + (max if self.discards_replay else sum)(steps)
            require_fit(self.most_steps, self.bytes_per_row)

    def teardown(self, stage: str) -> None:
        self.arena.close()
        if hasattr(self, "collector"):
            self.collector.close()

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("fit")

    @property
    def is_prefill_round(self) -> bool:
        return self.has_prefill and self.progress.phase_round == 0

    @property
    def has_prefill(self) -> bool:
        return self.prefill.prefill_every_phase or self.progress.phase == 0

    def reward_scale(self, task: int) -> float:
        """From what a task pays to what the agent learns."""
        return self.tasks[task].reward_scale * self.levels.scale(task)

    def catalogue(self, buffer: str | None = None) -> np.ndarray:
        """The chunks that sequences can be drawn from; see `Replay.catalogue`."""
        return self.drawer.catalogue(buffer)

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
        count = batch_size or self.batches.batch_size
        return self.drawer.from_pool(catalogue, count, rng, anchored_share)

    def sample(self, rng: np.random.Generator, stage: Stage = "both") -> Batch:
        """A training batch."""
        batch = self.drawer.draw(self.current_tasks, rng, stage)
        return batch._replace(largest_reward=max(self.ranks.gather(batch.largest_reward)))

    def current_vectors(self) -> Iterator[tuple[Tensor, bool]]:
        """For each task being played: a sample [N, D] of its vectors, and whether it is new.

        Where neither prefill nor sampler knows of boundaries, it is one sample of the newest rows.
        """
        progress = self.progress
        age = progress.phase_round - (not self.has_prefill)  # rounds since it had enough rows
        is_free = isinstance(self.sampler, UniformSampler) and not self.prefill.prefill_every_phase
        if (age < 0 and not is_free) or not self.observations.width("vector"):
            return
        catalogue, rng = self.catalogue(), generator(self.seed, "units", progress.round)
        count = math.ceil(MEASURED_ROWS / self.batches.sequence_length)
        catalogue_of_phase = catalogue[catalogue["phase"] == progress.phase]
        pools = [catalogue_of_phase[catalogue_of_phase["task"] == x] for x in self.current_tasks]
        is_new = age == 0 or len(pools) > 1
        if is_free:
            pools, is_new = [newest(catalogue)], progress.round == 0
        for pool in filter(len, pools):
            batch = self.sample_from(pool, rng, count)
            yield batch.frames["vector"][batch.frame_index.flatten()], is_new

    def add_source(self, name: str, source: Source | Rows, share: float | None = None) -> None:
        """Train on rows from elsewhere, in place of any earlier source of this name.

        `source(count, rng)` fills its `share` of each training batch. `Rows` have no share of their
        own: until the phase ends, the sampler and every callback draw them as their tasks' rows.
        """
        self.drawer.add_source(name, source, share)

    def remove_sources(self, *names: str) -> None:
        for name in names:
            self.drawer.remove_source(name)

    def train_dataloader(self) -> Round:
        parts = (self._start_round, self.collector, self.sample, self.progress, self.clock)
        return Round(self._plan(), self.is_prefill_round, self.seed, *parts, self._steps_left())

    def _steps_left(self) -> int | None:
        if self._budgets is None or self.is_prefill_round or self.progress.finished:
            return None
        budget = self._budgets[self.progress.phase]
        return budget and max(1, budget - self.progress.phase_steps)

    def _plan(self) -> Plan:
        envs, prefill = self.collection.num_envs, self.prefill
        if not self.is_prefill_round:
            steps = min(self.collection.steps_per_round, self._steps_left() or math.inf)
            plan = self.pattern.plan(math.ceil(steps / envs), envs)
            # With too few updates, the rows that wait for one would pile up.
            extra: Plan = [(0, "both")] * (self.replay.waiting_portions + 1 - len(plan))
            return extra + plan
        updates = prefill.prefill_updates if self.progress.phase else prefill.pretrain_updates
        plan = [(self._prefill_steps // envs, "both")]
        return plan + [(0, "both")] * (updates - 1)

    def _start_round(self, rng: np.random.Generator) -> Chooser:
        """Begin new episodes if the task or the one who acts has changed, and return who acts."""
        envs, tasks = self.collection.num_envs, self.current_tasks
        self.simulators.run_steps = self.progress.env_steps
        if self.progress.phase_round == 0:
            self._add_datasets()
        goes_on = self.collector.lanes and self.progress.phase_round > self.has_prefill
        if not goes_on or len(tasks) > 1:
            lanes = rng.choice(tasks, envs).tolist()
            self.collector.begin(lanes, self.progress.phase, self.is_prefill_round, rng)
        if self.is_prefill_round:
            return self.explorer.start(self.actions, envs, rng)
        assert self.trainer is not None
        agent = cast(Agent, self.trainer.lightning_module)
        policy = agent.collection_policy or agent
        player = Player(policy, self.observations, envs, agent.device, greedy=False)
        carried = self.collector.policy_state
        if carried is not None and carried.keys() == player.state.keys():
            player.state = {key: value.to(agent.device) for key, value in carried.items()}
        return player

    def _add_datasets(self) -> None:
        """A task that comes again has had its own, unless the replay has been cleared since."""
        phase = self.progress.phase
        earlier = () if self.discards_replay else self.phases[:phase]
        for task in self.current_tasks:
            if self.tasks[task].dataset is not None and not any(task in x for x in earlier):
                origin = Origin(self.collection.num_envs, task, phase, prefill=False)
                Dataset(self.simulators, task).add_to(self.replay, origin)

    def finish_round(self) -> dict[str, Any]:
        """Move on to the next round. Returns this one's row of metrics."""
        progress = self.progress
        self.last_row = {
            "round": progress.round,
            "phase": progress.phase,
            "task": self.phase_name,
            "env_steps": progress.env_steps,
            "updates": progress.updates,
            "seconds": round(self.clock.seconds, 2),
            **progress.figures,
            "phase_ended": progress.phase_ends,
            **({"cut_short": True} if progress.is_cut_short else {}),
            **progress.record,
            "prefill": self.is_prefill_round,
            "replay": describe_contents(self.replay, [task.name for task in self.tasks]),
            **self.collector.drain_returns(),
        }
        if progress.phase_ends:
            self.collector.close()
            self.arena.end_phase()
        self.replay_was_cleared = progress.phase_ends and self.replay.end_phase()
        progress.advance()
        return self.last_row

    def state_dict(self) -> dict[str, Any]:
        carried = self.collector.policy_state
        seconds = {"seconds": self.clock.seconds, "seconds_by_part": self.clock.by_part}
        return {
            "progress": self.progress.state_dict() | seconds,
            "replay": self.replay.state_dict(),
            "levels": self.levels.state_dict(),
            "collector": self.collector.state_dict(),
            "spaces": self.spaces.to_dict(),
            "defaults": self.defaults
            | dict(flatten(self.settings() | {"tasks": None, "wrappers": None}, "data")),
            "arena": self.arena.state_dict(),
            "memory": carried and {key: value.cpu() for key, value in carried.items()},
        }

    def _require_same_tasks(self, stored: list[str]) -> None:
        """The replay knows its tasks by their places."""
        names = [task.name for task in self.tasks]
        if names[: len(stored)] != stored:
            raise InputError(
                f"A resumed run cannot change data.tasks ({stored} to {names}); tasks can only be "
                "added at the end."
            )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.simulators.run_steps = state_dict["progress"]["env_steps"]
        if self.trainer is not None and self.trainer.state.fn != "fit":
            return  # playing needs no replay
        stored = ChainSpaces.from_dict(state_dict["spaces"])
        self._require_same_tasks([task.name for task in stored.tasks])
        if self._take(state_dict["defaults"]) or self.simulators.trained_on is None:
            self.fit_to(stored)
        saved, folder = state_dict["progress"], self.run_folder
        self.progress.load_state_dict(saved)
        self.clock = Clock(saved["seconds"], saved["seconds_by_part"])
        files = ChunkFiles(folder.replay) if folder else None
        self.replay.load_state_dict(state_dict["replay"], files)
        self.levels.load_state_dict(state_dict.get("levels", {}))
        self.collector.load_state_dict(state_dict["collector"])
        self.arena.load_state_dict(state_dict["arena"])
        self.collector.policy_state = state_dict["memory"]
