"""Runs GPU tests with no GPU, on a stand-in that refuses a tensor on the wrong device."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from support import ROOT

HERE = ROOT / "tests" / "standin_gpu"
CHOSEN = "not learns and not commands"  # the stand-in is too slow for those that train for real

pytestmark = pytest.mark.skipif(
    torch.version.cuda is not None or sys.platform != "linux" or not shutil.which("g++"),
    reason="needs a CPU-only torch on Linux, and g++",
)


def test_the_gpu_tests_pass_on_a_stand_in(tmp_path):
    home, built = torch.__path__[0], tmp_path / "device.so"
    build = ["g++", "-std=c++20", "-shared", "-fPIC", f"-I{home}/include", HERE / "device.cpp"]
    links = [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lc10", "-ltorch_cpu"]
    subprocess.run([*build, *links, "-o", built], check=True)
    paths = {"STANDIN_DEVICE": str(built), "PYTHONPATH": f"{HERE}:{os.environ['PYTHONPATH']}"}
    command = ["-m", "pytest", "-q", "-p", "standin_cuda", "tests/agents/test_gpu.py", "-k", CHOSEN]
    done = subprocess.run(
        [sys.executable, *command], cwd=ROOT, env=os.environ | paths, capture_output=True, text=True
    )
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout[-5000:]
