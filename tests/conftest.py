import os
import shutil

import pytest
import torch
from support import ROOT, TWO_TASKS, fit

from dreamer_lit.__main__ import main
from dreamer_lit.configuration.trainer import TRAINER_DEFAULTS

torch.set_num_threads(1)
TRAINER_DEFAULTS["accelerator"] = "cpu"  # exact repeats need it; test_gpu.py asks for CUDA itself
SLOWEST = ("standin_gpu", "pairs", "resume", "workers", "known_optimum", "generation", "sweep")
SLOWEST += ("trusted_dreams", "docs")


def pytest_collection_modifyitems(items):
    """Slow files first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in SLOWEST)


@pytest.fixture(autouse=True, scope="session")
def own_state_folder(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def seeded(monkeypatch, request):
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    paths = (ROOT, ROOT / "tests", ROOT / "examples", request.path.parent)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, paths)))
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    """A finished two-task MiniGrid run. Tests that write take `own_run`."""
    return fit(tmp_path_factory.mktemp("smoke") / "run", TWO_TASKS)


@pytest.fixture
def own_run(smoke_run, tmp_path):
    return shutil.copytree(smoke_run, tmp_path / "own")


@pytest.fixture(scope="session")
def learned_run(tmp_path_factory):
    """The worked example, trained through the real command line."""
    folder = tmp_path_factory.mktemp("learned") / "run"
    config = ROOT / "examples" / "corridor.yaml"
    assert main(["fit", "--config", str(config), "--run_dir", str(folder)]) == 0
    return folder
