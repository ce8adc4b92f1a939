"""How long a user waits for each command and call, on a small run and on one ten times as large.

    python benchmarks/command_times.py

Both have the default MiniGrid agent and two tasks. They take few updates, since only their size
matters. Each figure is the least of `REPEATS` new processes, in seconds.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 2
RUN = ["--config=chain4", "--data.tasks=[DoorKey-5x5, LavaGapS5]", "--task_switch=FixedBudget"]
RUN += ["--data.pattern.steps_per_update=4800", "--data.prefill_steps=4800", "--threads=1"]
RUN += ["--data.pretrain_updates=1", "--data.prefill_updates=1", "--report=false", "--gauge=null"]
RUN += ["--evaluation.episodes=2", "--evaluation.fresh_episodes=2", "--evaluation.max_steps=30"]
CALLS = """
import json, sys, time
began = time.perf_counter()
import dreamer_lit
policy = dreamer_lit.load_policy(sys.argv[1])
loaded = time.perf_counter()
observation, _ = dreamer_lit.load_environment(sys.argv[1]).reset(seed=0)
policy(observation)
acting = time.perf_counter()
for _ in range(1000):
    policy(observation)
print(json.dumps([loaded - began, (time.perf_counter() - acting) / 1000]))
"""


def seconds(*arguments: object) -> float:
    began, command = time.perf_counter(), [sys.executable, "-m", "dreamer_lit"]
    subprocess.run([*command, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def once(run: Path, scratch: Path) -> dict[str, float]:
    shutil.rmtree(scratch, ignore_errors=True)
    copy = shutil.copytree(run, scratch / "copy")
    calls = [sys.executable, "-c", CALLS, str(run / "checkpoints" / "last.ckpt")]
    loading, acting = json.loads(subprocess.check_output(calls).splitlines()[-1])
    return {
        "--help": seconds("--help"),
        "fit --help": seconds("fit", "--help"),
        "start-up and one round": seconds(
            "fit", *RUN, "--trainer.max_epochs=1", f"--run_dir={scratch / 'new'}"
        ),
        "resuming for the last round": seconds(
            "fit", f"--run_dir={copy}", "--trainer.max_epochs=-1"
        ),
        "evaluate": seconds("evaluate", run),
        "report": seconds("report", run, f"--out={scratch / 'report'}"),
        "export": seconds("export", run, f"--out={scratch / 'policy.pt2'}"),
        "import and load_policy": loading,
        "one action": acting,
    }


found = {}
with tempfile.TemporaryDirectory() as folder:
    for rounds in (4, 40):
        run, budget = Path(folder, str(rounds)), 4800 * (rounds // 2 - 1)
        limits = (f"--task_switch.max_steps={budget}", f"--trainer.max_epochs={rounds - 1}")
        seconds("fit", *RUN, *limits, f"--run_dir={run}")
        tries = [once(run, Path(folder, "scratch")) for _ in range(REPEATS)]
        found[4800 * rounds] = {name: round(min(x[name] for x in tries), 5) for name in tries[0]}
print(json.dumps(found, indent=2))
