"""Tasks: how they are written, named and made."""

import copy
import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium
from dreamer_lit.datamodules.decisions import Decisions
from dreamer_lit.datamodules.layers import declare_clipped_range, without_normalisers
from dreamer_lit.datamodules.masks import with_mask_in_info
from dreamer_lit.datamodules.suites import (
    atari,
    coinrun,
    dmc,
    four_rooms,
    known_optimum,  # noqa: F401 (registers its tasks)
    metaworld,
    minatar,
    minigrid,
    short_tasks,  # noqa: F401 (so does this)
)
from dreamer_lit.datamodules.suites.extras import home_package
from dreamer_lit.datamodules.task_functions import (
    CALL,
    TaskSetting,
    as_mapping,
    imported_maker,
    with_names,
)
from dreamer_lit.datamodules.wrappers import Wrapper, parse_wrappers, require_importable, wrap
from gymnasium.envs.registration import EnvSpec

from dreamer_lit.errors import InputError, require_positive, suggestion


@dataclass(frozen=True)
class Task:
    """One environment of a chain. `time_limit` counts decisions, and `bar` is a pass mark.

    Attributes:
        score: What its bar, curves and forgetting are of: its `return`, or its `success` rate.
        stateless: Whether each episode follows from its seed and actions alone. Episodes are then
            played side by side. By default, that is assumed of the suites' own classes only.
        dataset: The id of a local Minari dataset. Its episodes join the replay as the task begins.
        evaluation_only: It is scored with the others, and has no phase.
        code: In a stored config, a digest of a function that has no import path.
        maker: The function that makes it, if it has no registered id.
    """

    id: str
    name: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    reward_scale: float = 1.0
    bar: float | None = None
    action_repeat: int = 1
    time_limit: int | None = None
    wrappers: tuple[Wrapper, ...] = ()
    stateless: bool | None = None
    score: str = "return"
    dataset: str | None = None
    evaluation_only: bool = False
    code: str | None = None
    maker: Callable[..., gymnasium.Env] | None = None

    def make(self, as_declared: bool = False, /, **extra: Any) -> Decisions:
        """The environment as an agent plays it. See `TaskSpaces` for `as_declared`."""
        kwargs = copy.deepcopy(self.kwargs) | extra  # an instance may change what it is given
        if self.maker is not None:
            env = self.maker(**kwargs)
            if not isinstance(env, gymnasium.Env):
                raise InputError(f"its function must return an environment, but gave {env!r:.80}.")
        elif _is_coinrun(self.id):
            env = coinrun.CoinRun(self.id, **kwargs)
        elif atari.is_game(spec := _spec(self.id)):
            env = atari.make(spec, kwargs)
        else:
            env = minigrid.speed_up(gymnasium.make(self.id, disable_env_checker=True, **kwargs))
            if home_package(spec) == "minatar":
                env = minatar.SeparateEpisodes(env)
        env = without_normalisers(wrap(env, self.wrappers), rewards_only=as_declared)
        if not as_declared:
            declare_clipped_range(env)
            env = with_mask_in_info(env)
        return Decisions(env, self.action_repeat, self.time_limit)

    @property
    def suite(self) -> str:
        """One of our suites, or else the package that it comes from."""
        if self.maker is not None:
            return ""
        if _is_coinrun(self.id):
            return "coinrun"
        if metaworld.is_task(spec := _spec(self.id)):
            return "metaworld"
        return "dmc" if dmc.is_task(spec) else home_package(spec)

    @property
    def is_fully_observed(self) -> bool:
        """Whether it is known to show a simulator's whole state. A wrapper may hide some."""
        if self.wrappers or self.maker is not None:
            return False
        if self.suite == "gymnasium":
            return str(_spec(self.id).entry_point).startswith("gymnasium.envs.mujoco.")
        return self.suite in ("dmc", "metaworld")

    @property
    def most_decisions(self) -> int | None:
        """In an episode, if its settings or its registration say so."""
        steps = None
        if self.maker is None and not _is_coinrun(self.id):
            steps = self.kwargs.get("max_episode_steps", _spec(self.id).max_episode_steps)
        limits = (self.time_limit, isinstance(steps, int) and steps // self.action_repeat)
        return min((limit for limit in limits if limit and limit > 0), default=None)

    @property
    def by_success(self) -> bool:
        return self.score == "success"

    @property
    def is_known_to_be_separate(self) -> bool:
        """Whether it comes from a package whose instances share no state."""
        return self.suite in _SEPARATE


_STEP_LIMITS = {"max_steps", "max_episode_steps"}
_NO_SUCCESS = ("gymnasium", "minigrid", "ale_py", "minatar", "coinrun", "dmc", "dreamer_lit")
_SEPARATE = (*_NO_SUCCESS, "metaworld")
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "id": ((str,), "text"),
    "name": ((str,), "text"),
    "kwargs": ((dict,), "a mapping"),
    "wrappers": ((list, tuple, type(None)), "a list"),
    "reward_scale": ((int, float), "a number"),
    "bar": ((int, float, type(None)), "a number or null"),
    "action_repeat": ((int,), "a whole number"),
    "time_limit": ((int, type(None)), "a whole number or null"),
    "stateless": ((bool, type(None)), "true, false or null"),
    "score": ((str,), "return or success"),
    "dataset": ((str, type(None)), "a Minari id"),
    "evaluation_only": ((bool,), "true or false"),
    "code": ((str,), "text"),
}


def parse_task(setting: TaskSetting, chain_wrappers: Any = None, imports: bool = True) -> Task:
    """Without `imports`, nothing that it names is imported, so it can be compared but not made."""
    if not (isinstance(setting, str | dict) or callable(setting)):
        raise InputError(f"A task must be an id or a mapping, but is {setting!r}.")
    given, maker = as_mapping(setting)
    for key, value in given.items():
        if key not in _TYPES:
            hint = suggestion(str(key), _TYPES) or " The environment's own arguments go in kwargs."
            raise InputError(f"A task has no setting {key!r}.{hint}")
        types, wanted = _TYPES[key]
        if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
            raise InputError(f"A task's {key} must be {wanted}, but is {value!r}.")
    if strays := [key for key in given.get("kwargs", {}) if not isinstance(key, str)]:
        raise InputError(f"A task's kwargs name arguments, so {strays[0]!r} must be text.")
    if "id" not in given:
        raise InputError(f"The task {given} needs an id.")
    if (task_id := given["id"].strip()).endswith(CALL):
        name = re.sub(r".*[:.]", "", task_id.removesuffix(CALL))
        defaults = {
            "name": name,
            "maker": imported_maker(task_id) if imports and not maker else maker,
        }
    else:
        task_id = resolve_id(task_id, imports)
        defaults = {"name": task_id} | _suite_defaults(task_id, given.get("kwargs", {}))
    wrappers = parse_wrappers(given.get("wrappers")) + parse_wrappers(chain_wrappers)
    require_importable(wrappers if imports else ())
    settings: dict[str, Any] = defaults | given | {"id": task_id, "wrappers": wrappers}
    task = Task(**settings)
    require_positive(
        reward_scale=task.reward_scale, action_repeat=task.action_repeat, time_limit=task.time_limit
    )
    _check_score(task, imports)
    if task.dataset is not None and task.evaluation_only:
        raise InputError(f"Task {task.name!r} is for evaluation only, so it can have no dataset.")
    return task


def _check_score(task: Task, imports: bool) -> None:
    if task.score not in ("return", "success"):
        raise InputError(f"A task's score must be return or success, but is {task.score!r}.")
    if task.by_success and not 0 <= (task.bar or 0) <= 1:
        raise InputError(
            f"Task {task.name!r} is scored by success, so its bar must be from 0 to 1, "
            f"but is {task.bar}."
        )
    if task.by_success and imports and task.suite in _NO_SUCCESS and not task.wrappers:
        raise InputError(
            f"Task {task.name!r} reports no success. Remove its `score`, or add a wrapper that "
            'sets info["success"].'
        )


def parse_chain(
    settings: Sequence[TaskSetting], wrappers: Any = None, imports: bool = True
) -> tuple[list[Task], list[int]]:
    """The distinct tasks, and the chain as indices into them. A task seen twice is one task."""
    if not isinstance(settings, list | tuple | None):
        raise InputError(f"data.tasks must be a list, such as [CartPole-v1]; not {settings!r}.")
    if not settings:
        raise InputError("data.tasks is empty. Name at least one task, such as [CartPole-v1].")
    by_name: dict[str, Task] = {}
    chain = []
    for task in (parse_task(setting, wrappers, imports) for setting in with_names(settings)):
        known = by_name.setdefault(task.name, task)
        if known != task:
            key = next(f.name for f in fields(task) if vars(known)[f.name] != vars(task)[f.name])
            raise InputError(
                f"Two tasks are named {task.name!r} but differ in {key}. Give each its own name."
            )
        chain.append(list(by_name).index(task.name))
    return list(by_name.values()), chain


def resolve_id(written: str, imports: bool = True) -> str:
    """The registered id for any accepted spelling, or an error that suggests the nearest."""
    if _is_coinrun(written):
        return written
    module, colon, name = written.rpartition(":")
    if colon and imports:
        try:
            import_module(module)
        except (Exception, SystemExit) as error:
            raise InputError(f"The module of task {written!r} failed to import: {error}") from error
    if name.upper().startswith("ALE/") or (name not in gymnasium.registry and find_spec("ale_py")):
        atari.register()
    for prefix, suite in (("dmc-", dmc), ("minatar/", minatar), ("metaworld/", metaworld)):
        if name.lower().startswith(prefix) and name not in gymnasium.registry:
            suite.register()
    if name in gymnasium.registry:
        return written
    spellings: dict[str, str] = {}
    for spec in sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0):
        spellings[_plain(spec.id)] = spellings[re.sub(r"-v\d+$", "", _plain(spec.id))] = spec.id
    if _plain(name) in spellings:
        return module + colon + spellings[_plain(name)]
    if not imports:
        return written
    nearest = difflib.get_close_matches(_plain(name), spellings, n=1)
    hint = (
        f"Did you mean {spellings[nearest[0]]!r}?"
        if nearest
        else "Use a registered Gymnasium id, or module:Id for an environment of your own."
    )
    raise InputError(f"Unknown task {written!r}. {hint}")


def _plain(name: str) -> str:
    return re.sub(r"^(minigrid[-_]|ale/)", "", name.lower()).replace("_", "")


def _is_coinrun(task_id: str) -> bool:
    return task_id.split("+")[0] == coinrun.NAME


def _spec(task_id: str) -> EnvSpec:
    return gymnasium.registry[task_id.rpartition(":")[2]]


def _suite_defaults(task_id: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    if _is_coinrun(task_id):
        return {}
    if (name := task_id.rpartition(":")[2]) not in gymnasium.registry:  # it was not imported
        return {"bar": minigrid.BAR} if name.startswith("MiniGrid-") else {}
    spec = _spec(task_id)
    if spec.id.startswith("MiniGrid-"):
        has_own_limit = home_package(spec) != "minigrid" or kwargs.keys() & _STEP_LIMITS
        return {"bar": minigrid.BAR, "time_limit": None if has_own_limit else minigrid.TIME_LIMIT}
    if spec.id in four_rooms.TASKS:
        return {"bar": round(four_rooms.BAR_SHARE * four_rooms.best_return(spec.id), 1)}
    if dmc.is_task(spec):
        return {"action_repeat": dmc.action_repeat(spec.kwargs["body"])}
    if metaworld.is_task(spec):
        return {"action_repeat": metaworld.ACTION_REPEAT, "score": "success"}
    if atari.is_game(spec) and "frameskip" not in atari.chosen(spec, kwargs):
        return {"action_repeat": atari.ACTION_REPEAT}
    return {}
