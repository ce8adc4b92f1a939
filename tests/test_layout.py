"""The package as users get it. `make lint` checks which part may import which."""

import os
import shutil
import subprocess
import sys

from support import ROOT

import dreamer_lit


def test_every_public_name_resolves():
    assert all(getattr(dreamer_lit, name).__name__ == name for name in dreamer_lit.__all__)


def test_a_copy_with_no_links_builds_a_package_that_trains(tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    for name in ("dreamer_lit", "callbacks", "datamodules", "configs"):
        shutil.copytree(ROOT / name, source / name, symlinks=True)
    for name in ("cli.py", "setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    assert not any(path.is_symlink() for path in source.rglob("*"))
    install = ["install", "-q", "--no-deps", "--no-build-isolation", f"--target={target}", source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shutil.rmtree(source)
    program = (
        "import dreamer_lit, dreamer_lit.cli as cli, dreamer_lit.callbacks as callbacks;"
        "dreamer_lit.Experiment('smoke', {'data.tasks': ['CartPole-v1'], 'report': False}).fit();"
        "print(cli.__file__, callbacks.__file__)"
    )
    environment = os.environ | {"PYTHONPATH": str(target)}
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert said.decode().count(str(target)) == 2 and list(tmp_path.glob("runs/*/summary.json"))
    assert {path.name.partition("-")[0] for path in target.iterdir()} == {"bin", "dreamer_lit"}
