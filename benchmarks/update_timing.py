"""The timing loop of update_speed.py, shared by every contestant. It needs only torch and NumPy."""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

Arrays = dict[str, np.ndarray]  # image [T, B, 64, 64, 3], action, reward, first, terminal


def time_updates(
    job: dict[str, Any],
    prepare: Callable[[Arrays], Any],
    update: Callable[[Any], Any],
    parameters: int,
) -> None:
    """Print the median seconds an update on real and on random frames, as JSON."""
    on_gpu = job["device"] != "cpu"

    def timed(batch: Any) -> float:
        start = time.perf_counter()
        update(batch)
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    result: dict[str, float] = {"parameters": parameters}
    with np.load(job["file"]) as file:
        rows = {name: file[name] for name in ("action", "reward", "first", "terminal")}
        for frames in ("real", "random"):
            images = file[frames]

            def batch(index: int, images: np.ndarray = images) -> Any:
                index %= len(images)
                return prepare({"image": images[index]} | {k: v[index] for k, v in rows.items()})

            if frames == "real":
                result["start_up"] = round(
                    sum(timed(batch(i)) for i in range(5 if on_gpu else 1)), 1
                )
            result[frames] = round(
                statistics.median(timed(batch(i)) for i in range(job["updates"])), 4
            )
            result[f"{frames}_peak_mb"] = _peak_mb(on_gpu)
    print(json.dumps(result))


def _peak_mb(on_gpu: bool) -> int:
    if on_gpu:
        return torch.cuda.max_memory_allocated() // 2**20
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024
