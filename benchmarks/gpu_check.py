"""The GPU tests, the speed benchmark and a short `paper` run in bf16, within eight minutes.

    make gpu

Each step is stopped at its share of the time. The figures go to benchmarks/results/gpu/<card>.json.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from dreamer_lit.runs.folder import RunFolder

ROOT = Path(__file__).parent.parent
SECONDS = {"tests": 220, "speed": 150, "paper": 90}
PAPER = [
    "--config=paper",
    "--trainer.precision=bf16-mixed",
    "--data.tasks=[DoorKey-5x5, LavaGapS5]",
    "--data.pretrain_updates=20",
    "--data.steps_per_round=120",
    "--task_switch.max_steps=120",
    "--rehearsal.updates=5",
    "--evaluation.fresh_episodes=10",
    "--evaluation.max_steps=100",
    "--report=false",
]


def step(name: str, *arguments: str) -> dict[str, Any]:
    began, command = time.monotonic(), [sys.executable, *arguments]
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, timeout=SECONDS[name])
        status, output = done.returncode, done.stdout + done.stderr * bool(done.returncode)
    except subprocess.TimeoutExpired as late:
        status, output = None, (late.stdout or b"") + b"\nIt ran out of time."
    print(text := output.decode(errors="replace").strip(), flush=True)
    seconds = round(time.monotonic() - began)
    return {"passed": status == 0, "seconds": seconds, "last_line": text.rpartition("\n")[2]}


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("torch sees no CUDA device.")
    speed = ("benchmarks/update_speed.py", "--size=paper", "--device=cuda", "--peer-modes")
    results = {"tests": step("tests", "-m", "pytest", "-q", "-n4", "tests/agents/test_gpu.py")}
    results["speed"] = step("speed", *speed)
    if results["speed"]["passed"]:
        timings = json.loads(results["speed"].pop("last_line"))["results"]
        results["speed"] |= timings | {"passed": all("real" in t for t in timings.values())}
    with tempfile.TemporaryDirectory() as folder:
        results["paper"] = step("paper", "-m", "dreamer_lit", "fit", *PAPER, f"--run_dir={folder}")
        results["paper"]["summary"] = RunFolder(folder).read_summary()
    card = torch.cuda.get_device_name()
    path = ROOT / "benchmarks" / "results" / "gpu" / f"{re.sub('[^A-Za-z0-9]+', '_', card)}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"card": card, "torch": torch.__version__} | results, indent=2))
    print(f"Wrote {path}")
    raise SystemExit(not all(result["passed"] for result in results.values()))


if __name__ == "__main__":
    main()
