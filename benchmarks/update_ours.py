"""dreamer-lit's side of update_speed.py."""

import json
import sys

import numpy as np
import torch
from gymnasium import spaces
from update_timing import Arrays, time_updates

from dreamer_lit import Batch, Dreamer
from dreamer_lit.configuration.trainer import tune_torch
from dreamer_lit.process import keep_freed_memory
from dreamer_lit.settings import Architecture, BehaviourSettings
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter

job = json.loads(sys.argv[1])
keep_freed_memory()
tune_torch(job["threads"])
size = Architecture(
    deter=job["width"],
    hidden=job["width"],
    latents=job["latents"],
    classes=job["latents"],
    cnn_depth=job["depth"],
    head_layers=job["layers"],
    actor_layers=job["layers"],
    critic_layers=2,
    bins=255,
    bin_limit=20.0,
    bin_power=1.0,
    prior_modes=1,
    reward_by_ending=False,
    recall_rows=0,
    keep_plastic=False,
)
compiles = job.get("compile", False)
# SheepRL's horizon of 15 counts steps; ours counts states, the start included.
agent = Dreamer(size, behaviour=BehaviourSettings(starts=None, horizon=16), compile=compiles)
pixels = ObservationAdapter.from_space(spaces.Box(0, 255, (64, 64, 3), np.uint8))
agent.build(pixels, ActionAdapter.from_space(spaces.Discrete(7))).to(job["device"])
agent.configure_optimizers()
agent.on_train_start()


def prepare(arrays: Arrays) -> Batch:
    """As the replay gives it: each distinct frame once."""
    distinct: dict[bytes, int] = {}
    index = [
        [distinct.setdefault(f.tobytes(), len(distinct)) for f in row] for row in arrays["image"]
    ]
    rows = (torch.from_numpy(arrays[name]) for name in ("action", "reward", "first", "terminal"))
    return Batch(pixels.unpack(list(distinct)), torch.tensor(index), *rows).to(agent.device)


def update(batch: Batch) -> None:
    with torch.autocast(agent.device.type, torch.bfloat16, enabled=job.get("bf16", False)):
        agent.run_update(batch)


time_updates(job, prepare, update, sum(p.numel() for p in agent.parameters() if p.requires_grad))
