"""Times one full DreamerV3 update (world model, actor, critic) beside SheepRL's.

    python benchmarks/update_speed.py --size compact

Both get the same sizes, batches, dream starts and horizon, in fp32 (on a GPU, with TF32
products). Each measurement is a process of its own. SheepRL is installed from PyPI into
.venv-sheeprl on first use, and its first compilation takes about half an hour on a CPU. The last
line is JSON.
"""

import argparse
import json
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dreamer_lit.datamodules import ReplayDataModule, UniformSampler

HERE = Path(__file__).parent
SHEEPRL = "sheeprl==1.0.0rc6"
SIZES: dict[str, dict[str, int]] = {
    "compact": dict(width=128, latents=16, depth=8, layers=2, batch=16, length=32, updates=20),
    "paper": dict(width=512, latents=32, depth=32, layers=5, batch=16, length=64, updates=3),
}
BATCHES = 5


def write_batches(size: dict[str, int], path: Path) -> float:
    """Batches of random play on chain4, stacked. Returns the mean number of distinct frames."""
    shape = {"batch_size": size["batch"], "sequence_length": size["length"]}
    data = ReplayDataModule(minigrid_pixels=True, sampler=UniformSampler(0.0), **shape)
    data.setup()
    rng = np.random.default_rng(0)
    data.collector.begin([0, 1, 2, 3] * 2, 0, False, rng)
    data.collector.collect(lambda frames, first: data.actions.random(len(frames), rng), 400, rng)
    batches = [data.sample(rng) for _ in range(BATCHES)]
    columns = ("action", "reward", "first", "terminal")
    arrays = {name: np.stack([getattr(batch, name) for batch in batches]) for name in columns}
    real = np.stack([batch.observations()["image"] for batch in batches])
    np.savez(path, real=real, random=rng.integers(256, size=real.shape, dtype=np.uint8), **arrays)
    return float(np.mean([len(batch.frames["image"]) for batch in batches]))


def peer_python(given: str | None, others: tuple[str, ...] = ()) -> str:
    if given:
        return given
    environment = HERE.parent / ".venv-sheeprl"
    python = environment / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    same_torch = f"torch=={torch.__version__.partition('+')[0]}"
    subprocess.run([python, "-m", "pip", "install", "-q", same_torch, SHEEPRL, *others], check=True)
    return str(python)


def measure(python: str, script: str, job: dict[str, Any]) -> dict[str, Any]:
    done = subprocess.run([python, HERE / script, json.dumps(job)], capture_output=True, text=True)
    if done.returncode:
        return {"failed": (done.stderr.strip().splitlines() or ["killed"])[-1]}
    return json.loads(done.stdout.splitlines()[-1])


def speedup(results: dict[str, dict[str, Any]], frames: str) -> float | None:
    """Their fastest fp32 time over ours."""
    fair = {name: r[frames] for name, r in results.items() if frames in r and "bf16" not in name}
    own = [seconds for name, seconds in fair.items() if name.startswith("ours")]
    peers = [seconds for name, seconds in fair.items() if not name.startswith("ours")]
    return round(min(peers) / min(own), 2) if own and peers else None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--size", choices=SIZES, default="compact")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument(
        "--peer-modes", nargs="*", choices=["eager", "compiled"], default=["eager", "compiled"]
    )
    parser.add_argument("--peer-python", help="a Python that already has SheepRL")
    options = parser.parse_args()
    on_gpu, size = options.device != "cpu", SIZES[options.size]

    with tempfile.TemporaryDirectory() as folder:
        batches = Path(folder, "batches.npz")
        distinct = write_batches(size, batches)
        job = size | {"file": str(batches), "device": options.device, "threads": options.threads}
        job |= {"updates": 20} if on_gpu else {}
        ours = {"ours eager" if on_gpu else "ours": {}}
        if on_gpu:
            ours |= {
                "ours compiled": {"compile": True},
                "ours compiled bf16": {"compile": True, "bf16": True},
            }
        jobs = [(name, sys.executable, "update_ours.py", extra) for name, extra in ours.items()]
        for mode in options.peer_modes:
            peer = peer_python(options.peer_python)
            jobs.append(
                (f"sheeprl {mode}", peer, "update_sheeprl.py", {"compile": mode == "compiled"})
            )
        results = {}
        for name, python, script, extra in jobs:
            results[name] = measure(python, script, job | extra)
            print(f"{name}: {results[name]}", flush=True)

    summary = {
        "size": options.size,
        "speedup": speedup(results, "real"),
        "speedup_random_frames": speedup(results, "random"),
        "distinct_frames": distinct,
        "device": torch.cuda.get_device_name()
        if on_gpu
        else f"{options.threads} {platform.machine()} threads",
        "torch": torch.__version__,
        "results": results,
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
