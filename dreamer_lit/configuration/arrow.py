"""Reads the JSON experiment configs of ARROW's own code."""

from itertools import product
from typing import Any, Literal, NotRequired, TypedDict

from jsonargparse import ArgumentError, ArgumentParser
from jsonargparse.typing import PositiveInt

from dreamer_lit.configuration.messages import shorten
from dreamer_lit.errors import InputError
from dreamer_lit.runs.yaml_text import TYPED

_ARCHITECTURE = {"gru_units": "deter", "cnn_depth": "cnn_depth", "mlp_features": "hidden"}
_SAC = {
    "sac_lr": "learning_rate",
    "sac_policy_lr": "actor_learning_rate",
    "sac_alpha_lr": "temperature_learning_rate",
    "sac_tau": "target_rate",
    "sac_gamma": "discount",
    "sac_alpha": "temperature",
    "sac_alpha_min": "min_temperature",
    "sac_alpha_max": "max_temperature",
    "sac_grad_clip": "clip",
    "sac_target_entropy_coef": "target_entropy_share",
    "sac_collect_eps": "random_action_share",
    "sac_collect_early_eps_epochs": "random_action_rounds",
}
_SCHEDULE = {
    "sac_tes_enabled": "enabled",
    "sac_tes_lambda": "memory",
    "sac_tes_avg_threshold": "mean_tolerance",
    "sac_tes_std_threshold": "std_tolerance",
    "sac_tes_discount_k": "decay",
    "sac_tes_T": "patience",
    "sac_tes_start_epoch": "start_round",
}
_UNUSED_PREFIXES = ("pretrain_", "sac_eval_", "sac_warmup_")  # ARROW's runs never act on these
_BUFFERS = {"arrow": ["FifoReplay", "LongTermReplay"], "dv3": ["FifoReplay"], "sac": ["FifoReplay"]}
_ACTIONS = {"ALE/": 18, "CoinRun": 15}
_COUNTS = """epochs steps_per_batch n_sync gen_seq_len data_n data_t ac_train_steps ac_train_sync
mb_n_size mb_t_size data_n_max sac_dv3_data_n_max sac_batch_size env_repeat action_space img_size
mlp_layers esc.kwargs.swap_sched"""
_OTHERS = "seed wm_lr fresh_ac arrow_replay_capacity_ratio log_frequency wall_time_optimisation"


class _Task(TypedDict):
    name: str
    kwargs: NotRequired[dict]
    rew_scale: NotRequired[float]


_TYPES: dict[str, Any] = {
    **dict.fromkeys(_COUNTS.split(), PositiveInt),
    **dict.fromkeys([*_OTHERS.split(), *_ARCHITECTURE, *_SAC, *_SCHEDULE], Any),
    "algorithm": Literal["arrow", "dv3", "sac"],
    "random_policy": Literal["first", "new"],
    "replay_buffers": list[dict[str, str]],
    "esc.env_schedule_type": Literal["SequentialEnvironments", "AllEnvironments"],
    "esc.env_configs": list[_Task],
}


def is_arrow_config(settings: dict[str, Any]) -> bool:
    return "esc" in settings or "replay_buffers" in settings


def convert_arrow_config(config: dict[str, Any], source: object) -> dict[str, Any]:
    """The same experiment in our settings."""
    parser = ArgumentParser(exit_on_error=False)
    for key, kind in _TYPES.items():
        parser.add_argument(f"--{key}", type=kind)
    used = {k: v for k, v in config.items() if not str(k).startswith(_UNUSED_PREFIXES)}
    try:
        parsed = _given(parser.parse_object(used).as_dict())
        _check(config | parsed)
        return _convert(parsed)
    except ArgumentError as error:
        raise InputError(f"{source}: {shorten(str(error), list(_TYPES), '')}") from None
    except (InputError, TypeError) as error:
        raise InputError(f"{source}: {error}") from None
    except KeyError as error:
        raise InputError(f"{source}: an ARROW config needs the key {error}.") from None


def _given(parsed: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that were left out, and with plain integers."""
    return {
        key: _given(value)
        if key in ("esc", "kwargs")
        else int(value)
        if isinstance(value, PositiveInt)
        else value
        for key, value in parsed.items()
        if value is not None
    }


def _check(config: dict[str, Any]) -> None:
    for key in ("fresh_ac", "pretrain_enabled"):
        if config.get(key):
            raise InputError(f"{key} is not supported; no published run uses it. Set it to false.")
    if not config["esc"]["env_configs"]:
        raise InputError("esc.env_configs lists no task.")
    if config["n_sync"] * config["gen_seq_len"] != config["data_n"] * config["data_t"]:
        raise InputError("n_sync x gen_seq_len must equal data_n x data_t.")
    for task, (suite, actions) in product(config["esc"]["env_configs"], _ACTIONS.items()):
        if task["name"].startswith(suite) and config.get("action_space", actions) != actions:
            raise InputError(f"action_space must be {actions} for {task['name']}.")
    kinds = sorted(buffer["rb_type"] for buffer in config.get("replay_buffers", []))
    if kinds and kinds != (expected := _BUFFERS[config["algorithm"]]):
        raise InputError(f"replay_buffers must be {expected} for this algorithm, but is {kinds}.")


def _convert(config: dict[str, Any]) -> dict[str, Any]:
    algorithm, steps = config["algorithm"], config["n_sync"] * config["gen_seq_len"]
    tasks, schedule, epochs_per_phase = _curriculum(config)
    is_sac = algorithm == "sac"
    updates = {
        "world_updates": config["steps_per_batch"],
        "behaviour_updates": 0 if is_sac else config["ac_train_steps"],
    }
    data = {
        "tasks": tasks,
        "schedule": schedule,
        "num_envs": config["n_sync"],
        "steps_per_round": steps,
        "pattern": {"class_path": "CollectThenUpdate", "init_args": updates},
        "prefill_steps": steps,
        "prefill_every_phase": config.get("random_policy") == "new",
        "pretrain_updates": config["steps_per_batch"],
        "prefill_updates": config["steps_per_batch"],
        "explorer": "UniformExplorer",
        "batch_size": config.get("sac_batch_size", 128) if is_sac else config["mb_n_size"],
        "sequence_length": 2 if is_sac else config["mb_t_size"],
        "burn_in": 0,
        "level_rewards": False,
        "retention": _retention(config),
        "sampler": {"class_path": "UniformSampler", "init_args": {"anchored_share": 0.0}},
        "image_size": config.get("img_size", 64),
    }
    episodes = 256 if str(tasks[0]["id"]).startswith("CoinRun") else 16
    evaluation = {"every": 10, "episodes": episodes, "greedy": False, "unreached_episodes": None}
    return {
        "kind": "experiment",
        "method": {"arrow": "arrow", "dv3": "fifo", "sac": "sac"}[algorithm],
        **({"seed_everything": config["seed"]} if "seed" in config else {}),
        "model": _sac(config) if is_sac else _dreamer(config),
        "data": data,
        "rehearsal": None,
        "gauge": None,
        "task_switch": {
            "class_path": "FixedBudget",
            "init_args": {"max_steps": epochs_per_phase * steps},
        },
        "with": {"Evaluation": {"evaluation": evaluation}},
    }


def _curriculum(config: dict[str, Any]) -> tuple[list[dict[str, Any]], Any, int]:
    """Tasks, schedule, and epochs in a phase. ARROW's last epoch only gives a final evaluation."""
    esc, epochs = config["esc"], max(1, config["epochs"] - 1)
    tasks = [
        {
            "id": task["name"],
            "kwargs": task.get("kwargs", {}),
            "reward_scale": task.get("rew_scale", 1),
            "action_repeat": config.get("env_repeat", 1),
        }
        for task in esc["env_configs"]
    ]
    if esc["env_schedule_type"] == "AllEnvironments":
        return tasks, "Mixed", max(1, round(epochs / len(tasks)))
    if len(tasks) == 1:
        return tasks, "Sequential", epochs
    swap = esc.get("kwargs", {})["swap_sched"]
    phases = min(TYPED.values, -(-epochs // swap))
    cycles, rest = divmod(phases, len(tasks))
    if rest:
        return (tasks * (cycles + 1))[:phases], "Sequential", min(swap, epochs)
    return tasks, {"class_path": "Sequential", "init_args": {"cycles": cycles}}, swap


def _retention(config: dict[str, Any]) -> dict[str, Any]:
    length = config["data_t"]
    if config["algorithm"] != "arrow":
        capacity = config.get("sac_dv3_data_n_max", 1024) * length
        return {"class_path": "Fifo", "init_args": {"capacity": capacity, "chunk_length": length}}
    settings = {
        "capacity": 2 * config["data_n_max"] * length,
        "chunk_length": length,
        "ratio": config.get("arrow_replay_capacity_ratio", "50-50"),
    }
    return {"class_path": "FifoAndReservoir", "init_args": settings}


def _renamed(config: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {ours: config[theirs] for theirs, ours in names.items() if theirs in config}


def _dreamer(config: dict[str, Any]) -> dict[str, Any]:
    layers = dict.fromkeys(("head_layers", "actor_layers", "critic_layers"), config["mlp_layers"])
    fixed = {"latents": 32, "classes": 32, "bins": 255, "bin_limit": 20.0, "bin_power": 1.0}
    fixed |= {"prior_modes": 1, "mean_of_symlogs": True, "standardise": False, "min_std": 0.1}
    fixed |= {"reward_by_ending": False, "action_octaves": 0, "recall_rows": 0}
    fixed["keep_plastic"] = False
    behaviour = {"learning_rate": 1e-4, "discount": 0.997, "entropy": 3e-4, "slow_rate": 0.02}
    behaviour |= {"pathwise": 0.0, "action_noise": 0.0}
    dreams = {"starts": config["ac_train_sync"], "context": 4, "horizon": 16, "mixed_dreams": True}
    settings = {
        "size": _renamed(config, _ARCHITECTURE) | layers | fixed,
        "world": {
            "learning_rate": config["wm_lr"],
            "adam_betas": [0.9, 0.999],
            "clip": 1000.0,
            "free_nats": 1.0,
            "dynamics_free_nats": 1.0,
        },
        "behaviour": behaviour | dreams,
    }
    return {"class_path": "dreamer_lit.Dreamer", "init_args": settings}


def _sac(config: dict[str, Any]) -> dict[str, Any]:
    published = {"hidden": 512, "cnn_depth": 32, "learning_rate": 5e-4}
    settings = published | _renamed(config, _SAC) | {"schedule": _renamed(config, _SCHEDULE)}
    return {"class_path": "dreamer_lit.SAC", "init_args": settings}
