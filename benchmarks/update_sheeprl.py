"""SheepRL's side of update_speed.py. It runs in SheepRL's own environment, and calls its update."""

import json
import sys
import tempfile

import hydra
import numpy as np
import torch
from gymnasium import spaces
from lightning import Fabric
from omegaconf import OmegaConf
from sheeprl.algos.dreamer_v3.dreamer_v3 import DreamerV3
from sheeprl.utils.metric import MetricAggregator
from sheeprl.utils.utils import dotdict
from update_timing import Arrays, time_updates

job = json.loads(sys.argv[1])
torch.set_num_threads(job["threads"])
torch.set_flush_denormal(True)
torch.distributions.Distribution.set_default_validate_args(False)
MetricAggregator.disabled = True
on_gpu = job["device"] != "cpu"
algorithm = {
    "dense_units": job["width"],
    "mlp_layers": job["layers"],
    "critic.mlp_layers": 2,
    "horizon": 15,
    "per_rank_batch_size": job["batch"],
    "per_rank_sequence_length": job["length"],
    "compile.enabled": job["compile"],
    "world_model.discrete_size": job["latents"],
    "world_model.stochastic_size": job["latents"],
    "world_model.encoder.cnn_channels_multiplier": job["depth"],
    "world_model.recurrent_model.recurrent_state_size": job["width"],
    "world_model.transition_model.hidden_size": job["width"],
    "world_model.representation_model.hidden_size": job["width"],
}
overrides = ["exp=dreamer_v3", "env=dummy", "buffer.size=1000", "buffer.memmap=False"]
with hydra.initialize_config_module("sheeprl.configs", version_base="1.3"):
    composed = hydra.compose("config", overrides + [f"algo.{k}={v}" for k, v in algorithm.items()])
config = dotdict(OmegaConf.to_container(composed, resolve=True))
if on_gpu:  # as SheepRL's command line does
    torch.set_float32_matmul_precision(config.float32_matmul_precision)
    torch.backends.cudnn.benchmark = config.torch_backends_cudnn_benchmark
fabric = Fabric(accelerator="cuda" if on_gpu else "cpu", devices=1, precision="32-true")
dreamer = DreamerV3(fabric, config)
pixels = spaces.Dict({"rgb": spaces.Box(0, 255, (3, 64, 64), np.uint8)})
state, _ = dreamer.build(pixels, spaces.Discrete(7), None, tempfile.gettempdir())


def prepare(arrays: Arrays) -> dict[str, torch.Tensor]:
    batch = {
        "rgb": arrays["image"].transpose(0, 1, 4, 2, 3).copy(),
        "actions": np.roll(arrays["action"], -1, 0),  # its rows hold the action that follows
        "rewards": arrays["reward"][..., None],
        "is_first": arrays["first"][..., None],
        "terminated": arrays["terminal"][..., None],
    }
    return {key: torch.from_numpy(value).float().to(fabric.device) for key, value in batch.items()}


parts = (state.world_model, state.actor, state.critic)
parameters = sum(weight.numel() for part in parts for weight in part.parameters())
time_updates(job, prepare, lambda batch: dreamer.train_step(state, batch, 1), parameters)
