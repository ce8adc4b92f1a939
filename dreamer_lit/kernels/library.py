"""Compiles the C++ files on first use, and calls into them."""

import ctypes
import functools
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

SWITCH = "DREAMER_LIT_KERNELS"
SOURCES = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".cpp", ".h"))
FLAGS = ["-std=c++17", "-O2", "-fpeel-loops", "-march=native", "-ffp-contract=fast"]
FLAGS += ["-fno-math-errno", "-fno-strict-aliasing", "-fPIC", "-shared"]
if sys.platform == "linux":
    FLAGS += ["-fopenmp"]  # torch has loaded the same runtime, so its threads are reused


def accepts(*tensors: Tensor) -> bool:
    """Whether a kernel can take these. If not, the caller runs its plain torch version."""
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
        return False
    for tensor in tensors:
        if not (tensor.is_cpu and tensor.dtype == torch.float32):
            return False
    return library() is not None


def call(name: str, *arguments: Any) -> None:
    """Tensors are passed as pointers, so the caller has checked their shapes and strides."""
    getattr(library(), name)(*[_as_c(argument) for argument in arguments])


def shaped(tensor: Tensor, *shape: int) -> Tensor:
    """The tensor, contiguous. A kernel would read past the end of one of another shape."""
    if tensor.shape != shape:
        raise ValueError(f"Expected a tensor of shape {shape}, but got {tuple(tensor.shape)}.")
    return tensor.contiguous()


def address(weight: Tensor, *shape: int) -> int:
    if shaped(weight, *shape) is not weight or weight.dtype != torch.float32 or not weight.is_cpu:
        raise ValueError(f"The kernels need contiguous fp32 weights on the CPU. Set {SWITCH}=0.")
    return weight.data_ptr()


def pointers(addresses: list[int]) -> Any:
    """A C struct whose fields are all pointers."""
    return (ctypes.c_void_p * len(addresses))(*addresses)


def _as_c(argument: Any) -> Any:
    if type(argument) is int:
        return ctypes.c_long(argument)
    if type(argument) is float:
        return ctypes.c_float(argument)
    return ctypes.c_void_p(argument.data_ptr()) if isinstance(argument, Tensor) else argument


@functools.cache
def library() -> ctypes.CDLL | None:
    if os.environ.get(SWITCH) == "0":
        return None
    try:
        if not (command := shlex.split(os.environ.get("CXX") or "c++")):
            raise ValueError("CXX names no compiler")
        return _load([command[0], *FLAGS, *command[1:]])
    except (OSError, RuntimeError, ValueError) as error:
        warnings.warn(
            f"The CPU kernels could not be built ({error}), so training is slower. Install g++ or "
            f"name a compiler in CXX; or set {SWITCH}=0 to go without.",
            stacklevel=1,
        )
        return None


def _load(command: list[str]) -> ctypes.CDLL:
    # The macros name the compiler and the processor: a cluster's nodes may share one cache.
    macros = _run([*command, "-dM", "-E", "-x", "c++", os.devnull])
    identity = [shlex.join(command).encode(), macros, *(path.read_bytes() for path in SOURCES)]
    name = f"kernels-{_digest(b''.join(identity))}"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "dreamer-lit")

    def place_of(library: Path) -> Path:
        # A library is named by its content too: loading a damaged one would crash the process.
        return cache / f"{name}-{_digest(library.read_bytes())}.so"

    for cached in cache.glob(f"{name}-*.so"):
        with suppress(OSError):
            if cached == place_of(cached):
                return ctypes.CDLL(str(cached))
    with tempfile.TemporaryDirectory(dir=_usable(cache)) as folder:
        built = Path(folder, f"{name}.so")
        # As one unit, so that shared templates compile once.
        files = [word for p in SOURCES if p.suffix == ".cpp" for word in ("-include", str(p))]
        _run([*command, *files, "-x", "c++", os.devnull, "-o", str(built)])
        loaded = ctypes.CDLL(str(built))
        with suppress(OSError):  # without a cache, the next process builds it again
            built.replace(place_of(built))
    return loaded


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _usable(folder: Path) -> Path | None:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def _run(command: list[str]) -> bytes:
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        cause = next((line for line in lines if "error" in line), f"exit status {done.returncode}")
        raise RuntimeError(f"{command[0]}: {cause}")
    return done.stdout
