"""Brings what earlier releases stored up to the current format, as it is read.

A config gets the values that it ran with spelled out, wherever a later format means others. Replay
chunks, metrics and summaries are the same in all.
"""

import copy
import re
import zlib
from typing import Any

import torch

from dreamer_lit.described import flatten, under
from dreamer_lit.runs.versions import FORMAT_VERSION, check_version
from dreamer_lit.runs.yaml_text import SAVED, as_list, dump_yaml, parse_yaml
from dreamer_lit.spaces import ActionAdapter

# Format 1 accepted these, though they did nothing or ran a chain past its end.
_IDLE_FLAGS = (
    "min_epochs",
    "min_steps",
    "val_check_interval",
    "check_val_every_n_epoch",
    "limit_val_batches",
    "limit_test_batches",
    "num_sanity_val_steps",
    "gradient_clip_algorithm",
    "reload_dataloaders_every_n_epochs",
    "model_registry",
    "default_root_dir",
)
# Settings that format 1 did not have, at the values that it behaved as.
_DREAMER: dict[str, dict[str, Any]] = {
    "size": {
        "prior_modes": 1,
        "mean_of_symlogs": True,
        "standardise": False,
        "bits": False,
        "min_std": 0.1,
    },
    "behaviour": {"mixed_dreams": True, "pathwise": 0.0, "replay_critic": 0.0},
}
# And the same for format 2.
_DREAMER_2: dict[str, dict[str, Any]] = {
    "size": {
        "reward_by_ending": False,
        "action_octaves": 0,
        "recall_rows": 0,
        "keep_plastic": False,
    },
    "behaviour": {"action_noise": 0.0, "least_spread": 1.0},
}
_SLOTS = {
    "transfer": "WorldModelTransfer",
    "freeze": "Freeze",
    "rehearsal": "DreamRehearsal BoundaryFreeRehearsal RealCloning",
    "consolidation": "GeneratedRehearsal SyntheticRehearsal EWC",
    "exploration": "Plan2Explore Reviewer ReviewReward Curiosity",
    "prediction_map": "PredictionMap",
    "frozen_heads": "FrozenHeads",
    "gauge": "GradingGauge",
    "evaluation": "Evaluation",
    "probe": "Probe",
    "task_switch": "UntilCompetent FixedBudget TaskSwitch",
}
_GENERATED = "callbacks.GeneratedRehearsal"
_GAMES_WITHOUT_FIRE = ("skiing", "lostluggage")


def migrate_config(saved: dict[str, Any], source: object) -> dict[str, Any]:
    """A stored config in the current format, without its version. Others pass unchanged."""
    config = copy.deepcopy(saved)
    version = check_version(config.pop("format_version", FORMAT_VERSION), source)
    if version <= 2:
        (config.get("trainer") or {}).pop("limit_train_batches", None)  # it could only be all
        _fill_slots(config)
        _resets_as_a_callback(config)
        _spell_out_format_2(_arguments(config.get("model")))
        if str((config.get("consolidation") or {}).get("class_path")).endswith(_GENERATED):
            _arguments(config["consolidation"]).setdefault("tasks_per_copy", 1000)  # it had one
        if isinstance(data := config.get("data"), dict):
            data.get("batches", data)["level_rewards"] = False
    if version == 1:
        for flag in _IDLE_FLAGS:
            (config.get("trainer") or {}).pop(flag, None)
        if isinstance(tasks := (config.get("data") or {}).get("tasks"), list):
            tasks[:] = map(_task_of_format_1, tasks)
        _spell_out_agent(_arguments(config.get("model")))
        if str((config.get("exploration") or {}).get("class_path")).endswith(".Reviewer"):
            _arguments(config["exploration"]).setdefault("counts", False)
            _arguments(config["exploration"]).setdefault("priority", 0.0)
        if isinstance(data := config.get("data"), dict):
            data["weighted"] = False
    return config


def migrate_checkpoint(checkpoint: dict[str, Any], source: object = "The checkpoint") -> None:
    # A checkpoint that Lightning wrote by itself in format 1 has no version.
    version = check_version(checkpoint.get("format_version", 1), source)
    if version == FORMAT_VERSION:
        return
    if config := parse_yaml(checkpoint.get("config", ""), source, SAVED) or {}:
        config = migrate_config(config, source)
        checkpoint["config"] = dump_yaml({"format_version": FORMAT_VERSION} | config)
    agent = checkpoint.get("agent", {})
    if version == 1:
        _spell_out_agent(agent.get("settings", {}))
    _spell_out_format_2(agent.get("settings", {}))
    agent.get("settings", {}).pop("keep_dynamics", None)
    for task in agent.get("tasks", ()):
        task["as_declared"] = True
    for state in checkpoint.get("callbacks", {}).values():
        if isinstance(state, dict) and state.keys() == {"generator", "outlines"}:
            state["copies"] = [{key: state.pop(key) for key in list(state)}]
    for state in checkpoint.values():
        if isinstance(state, dict) and state.keys() >= {"replay", "collector"}:
            _add_journals(state, agent)
            evaluated = [returns for _, returns in state["progress"]["history"] if returns]
            state["progress"]["latest"] = {"returns": evaluated[-1]} if evaluated else {}
            spaces = {
                key: agent[key] for key in ("observations", "actions", "tasks") if key in agent
            }
            state |= {"spaces": spaces, "defaults": _by_flag(config)}
    checkpoint |= {"format_version": FORMAT_VERSION, "migrated_from": version}


def _by_flag(config: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had the DataModule's settings in no groups."""
    named = dict(flatten({key: config.get(key) or {} for key in ("data", "evaluation")}))
    ungrouped = {key: value for key, value in under("data", named).items() if "." not in key}
    groups = ("collection", "prefill", "batches", "images")
    return named | {f"data.{x}.{key}": value for x in groups for key, value in ungrouped.items()}


def _fill_slots(config: dict[str, Any]) -> None:
    """Before format 3, a script's config listed all its callbacks, and Lightning's own."""
    if "method" in config or not (listed := (config.get("trainer") or {}).get("callbacks")):
        return
    for entry in [each for each in as_list(listed) if isinstance(each, dict)]:
        home, _, name = str(entry.get("class_path")).rpartition(".")
        slot = next((slot for slot, names in _SLOTS.items() if name in names.split()), None)
        if home == "dreamer_lit.callbacks" and slot and slot not in config:
            config[slot] = entry
        if name.endswith("ModelSummary") or (slot and config.get(slot) is entry):
            config["trainer"]["callbacks"] = [
                x for x in as_list(config["trainer"]["callbacks"]) if x is not entry
            ]


def _resets_as_a_callback(config: dict[str, Any]) -> None:
    """Before format 3, TD-MPC reset itself, and neither it nor SAC read a batch's weights."""
    model, data = _arguments(config.get("model")), config.get("data") or {}
    if "keep_dynamics" in model:
        parts = ["behaviour"] if model.pop("keep_dynamics") else ["world_model", "behaviour"]
        if "method" in config or len(parts) > 1 or not model.get("keep_heads"):
            config["reset"] = {
                "class_path": "dreamer_lit.callbacks.Reset",
                "init_args": {"parts": parts},
            }
    is_anchored = _arguments(data.get("sampler")).get("anchored_share") != 0
    if model.keys() & {"planner", "target_entropy_share"} and is_anchored and "batches" in data:
        data["batches"]["weighted"] = False


def complete_units(state: dict[str, Any], prefix: str, own: dict[str, Any], spreads: float) -> None:
    """Before format 3, units had a centre and a spread at most, and a constant's unit was 1.

    They call this as they load, since only the built networks know where they lie.
    """
    if f"{prefix}seen" in state:
        return
    added = {name: torch.zeros_like(own[name]) for name in ("centre", "seen", "bends")}
    added |= {"spread": torch.full_like(own["spread"], -1), "knots": own["knots"]}
    added["is_fixed"] = torch.tensor(f"{prefix}spread" not in state)  # raw values are expected
    if (spread := state.get(f"{prefix}spread")) is not None:
        centre, reach = state[f"{prefix}centre"], spreads * spread.clamp(min=0)
        added["seen"] = torch.stack([centre - reach, centre + reach])
        added |= {"centre": centre, "spread": spread.where(spread != 0, 1 / spreads)}
    state |= {prefix + name: value for name, value in added.items()}


def _spell_out_format_2(settings: dict[str, Any]) -> None:
    if settings.keys() >= _DREAMER_2.keys():
        settings |= {group: values | settings[group] for group, values in _DREAMER_2.items()}
    if settings.keys() >= {"learner", "planner"}:
        settings["learner"].setdefault("standardise", False)
        settings["learner"].setdefault("original", True)
    if settings.keys() >= {"target_entropy_share", "random_action_rounds"}:
        settings.setdefault("standardise", False)


def _add_journals(state: dict[str, Any], agent: dict[str, Any]) -> None:
    """Before format 3, a lane had its episode in flight alone, and no chunk ever waited."""

    def journal(slot: int, lane: dict[str, Any]) -> dict[str, Any]:
        actions = lane["actions"].numpy()
        return lane | {
            "slot": slot,
            "seeds": torch.tensor([lane["seed"]]),
            "lengths": torch.tensor(
                [len(actions) // ActionAdapter.from_dict(agent["actions"]).size]
            ),
            "actions": torch.tensor(list(zlib.compress(actions.tobytes())), dtype=torch.uint8),
            "checksum": None,
        }

    lanes = state["collector"]
    journals = [journal(slot, lane) for slot, lane in enumerate(lanes)]
    state["collector"] = {"tasks": [lane["task"] for lane in lanes], "journals": journals}
    state["arena"] = []
    state["replay"] |= {"ends": [], "waiting": [], "unseen": 0}


def _arguments(built: Any) -> dict[str, Any]:
    return built.get("init_args", {}) if isinstance(built, dict) else {}


def _spell_out_agent(settings: dict[str, Any]) -> None:
    if settings.keys() >= {"learner", "planner"}:
        settings["learner"].setdefault("layer_norm", False)
    if settings.keys() >= {*_DREAMER, "world"}:
        settings["world"].setdefault("dynamics_free_nats", settings["world"].get("free_nats", 0.5))
        settings |= {group: values | settings[group] for group, values in _DREAMER.items()}


def _task_of_format_1(written: Any) -> Any:
    """Format 1 chose a task's defaults by how its id was spelled."""
    task = {"id": written} if isinstance(written, str) else written
    if not isinstance(task, dict):
        return written
    module, _, name = str(task.get("id", "")).strip().lower().rpartition(":")
    kwargs = task.get("kwargs") or {}
    pinned: dict[str, Any] = {}
    game: dict[str, Any] = {}  # arguments for the environment
    if name.startswith("ale/") and not module:
        pinned = {"action_repeat": 4}
        if name.removeprefix("ale/").startswith(_GAMES_WITHOUT_FIRE):
            game = {"full_action_space": True}
    elif name.startswith("ale/"):
        game = {"frameskip": 4, "repeat_action_probability": 0.25, "full_action_space": False}
    elif module == "ale_py":
        pinned, game = {"action_repeat": 1}, {"full_action_space": False}
    elif (module or kwargs) and _is_named_as_minigrid(name):
        pinned = {"time_limit": 256}
    if not (pinned or game):
        return written
    return pinned | task | ({"kwargs": game | kwargs} if game else {})


def _is_named_as_minigrid(name: str) -> bool:
    import gymnasium
    import minigrid  # noqa: F401

    named = (known.lower() for known in gymnasium.registry if known.startswith("MiniGrid-"))
    pattern = re.compile(rf"minigrid-{re.escape(name)}(-v\d+)?")
    return name.startswith(("minigrid-", "minigrid_")) or any(map(pattern.fullmatch, named))
