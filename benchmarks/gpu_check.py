"""The GPU tests, the speed benchmark and a short `paper` run in bf16, within eight minutes.

    make gpu

Each step is stopped at its share of the time. The figures go to benchmarks/results/gpu/<card>.json.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from dreamer_lit.runs.atomic import json_text, write_atomically
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.signals import stopping_on_sigterm

ROOT = Path(__file__).parent.parent
SECONDS = {"tests": 220, "speed": 150, "paper": 90}
PAPER = [
    "--config=paper",
    "--trainer.precision=bf16-mixed",
    "--model.cuda_graphs=true",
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
    """It runs in a process group of its own, so that its workers end with it."""
    began, command = time.monotonic(), [sys.executable, *arguments]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(command, cwd=ROOT, stdout=log, start_new_session=True)
        try:
            status = process.wait(SECONDS[name])
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        text = log.read().strip() + "\nIt ran out of time." * (status is None)
    print(text, flush=True)
    seconds = round(time.monotonic() - began)
    return {"passed": status == 0, "seconds": seconds, "last_line": text.rpartition("\n")[2]}


def tests() -> dict[str, Any]:
    workers = ["-n4"] if find_spec("xdist") else []
    return step("tests", "-m", "pytest", "-q", *workers, "tests/agents/test_gpu.py")


def speed() -> dict[str, Any]:
    given = ("benchmarks/update_speed.py", "--size=paper", "--device=cuda", "--peer-modes")
    if (result := step("speed", *given))["passed"]:
        timings = json.loads(result.pop("last_line"))["results"]
        result |= timings | {"passed": all("real" in each for each in timings.values())}
    return result


def paper() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        result = step("paper", "-m", "dreamer_lit", "fit", *PAPER, f"--run_dir={folder}")
        return result | {"summary": RunFolder(folder).read_summary()}


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("torch sees no CUDA device.")
    card, results = torch.cuda.get_device_name(), {}
    path = ROOT / "benchmarks" / "results" / "gpu" / f"{re.sub('[^A-Za-z0-9]+', '_', card)}.json"
    path.parent.mkdir(exist_ok=True)
    with stopping_on_sigterm():
        for check in (tests, speed, paper):
            results[check.__name__] = check()
            write_atomically(path, json_text({"card": card, "torch": torch.__version__} | results))
            print(f"Wrote {path}", flush=True)
    raise SystemExit(not all(result["passed"] for result in results.values()))


if __name__ == "__main__":
    main()
