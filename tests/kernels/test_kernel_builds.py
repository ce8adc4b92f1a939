"""Building the CPU kernels, and doing without them."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import ROOT

from dreamer_lit.kernels import fuse, library
from dreamer_lit.networks.layers import mlp


@pytest.fixture
def unbuilt(monkeypatch):
    monkeypatch.setattr(library, "library", library.functools.cache(library.library.__wrapped__))


@pytest.mark.parametrize(
    "compiler, cause",
    [
        ("no-such-compiler", "No such file"),
        ("false", "1"),
        (" ", "no compiler"),
        ("'", "quotation"),
    ],
)
def test_without_a_compiler_it_warns_once_and_goes_on(unbuilt, monkeypatch, compiler, cause):
    monkeypatch.setenv("CXX", compiler)
    net, value = mlp(4, 4, 1), torch.ones(2, 4)
    fuse(net)
    with pytest.warns(UserWarning, match=f"could not be built .*{cause}") as caught:
        outputs = [net(value), net(value)]
    assert len(caught) == 1
    assert torch.equal(outputs[1], torch.nn.Sequential(*net)(value))


def test_a_damaged_library_is_built_again(tmp_path, monkeypatch):
    built = []

    def run(command):  # copies the real library in place of compiling, which is slow
        if "-o" in command:
            built.append(Path(command[-1]).write_bytes(content))
        return b""

    if library.library() is None:
        pytest.skip("needs a compiler")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dreamer-lit")
    content = max(cache.glob("*.so"), key=os.path.getmtime).read_bytes()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(library, "_run", run)
    monkeypatch.setattr(library.ctypes, "CDLL", lambda path: Path(path).read_bytes())
    assert library._load(["c++"]) == library._load(["c++"]) == content and len(built) == 1
    (cached,) = tmp_path.rglob("*.so")
    cached.write_bytes(content[:40_000])
    assert library._load(["c++"]) == cached.read_bytes() == content and len(built) == 2


def test_the_switch_needs_no_compiler(unbuilt, monkeypatch, recwarn):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv(library.SWITCH, "0")
    assert not library.accepts(torch.ones(1)) and not recwarn


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 instruction sets")
@pytest.mark.parametrize("flags", ["-mno-avx512f", "-mno-avx"])
def test_narrower_vectors(tmp_path, flags):
    """The vectors of most laptops: eight floats wide, or four. A file blocks the cache."""
    if library.library() is None:
        pytest.skip("needs a compiler")
    (tmp_path / "file").touch()
    compiler = f"{os.environ.get('CXX') or 'c++'} {flags} -O1"
    environment = os.environ | {"CXX": compiler, "XDG_CACHE_HOME": str(tmp_path / "file")}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-k",
        "3 and threads",
        "tests/kernels/test_kernels.py",
    ]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout
