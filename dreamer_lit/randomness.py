"""Named random streams.

Every stream is a function of (run seed, name, round). No generator state needs saving, and one
part's draws cannot shift another's.
"""

import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def generator(seed: int, name: str, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), index])


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31 - 1))


def seed_globals(rng: np.random.Generator) -> None:
    """Seed torch, and the global generators that some environments draw from."""
    seed = draw_seed(rng)
    torch.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


@contextmanager
def stream(seed: int, name: str, index: int = 0) -> Iterator[np.random.Generator]:
    """Run a block on its own stream, and leave the global generators as they were."""
    rng = generator(seed, name, index)
    python_state, numpy_state = random.getstate(), np.random.get_state()
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices=devices):
            seed_globals(rng)
            yield rng
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
