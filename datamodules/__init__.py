"""Tasks, collection and replay."""

from dreamer_lit.datamodules.batches import Rows
from dreamer_lit.datamodules.drift import Drift
from dreamer_lit.datamodules.explorers import (
    DiscoveryExplorer,
    Explorer,
    NoveltyExplorer,
    PersistentExplorer,
    UniformExplorer,
    WeightedExplorer,
)
from dreamer_lit.datamodules.module import ReplayDataModule
from dreamer_lit.datamodules.patterns import CollectThenUpdate, Interleaved, UpdatePattern
from dreamer_lit.datamodules.progress import Progress
from dreamer_lit.datamodules.replay.retention import (
    CurrentPhase,
    Fifo,
    FifoAndReservoir,
    Retention,
    Unbounded,
)
from dreamer_lit.datamodules.replay.samplers import BalancedSampler, Sampler, UniformSampler
from dreamer_lit.datamodules.schedules import Mixed, Schedule, Sequential, SingleTask
from dreamer_lit.datamodules.settings import Batches, Collection, Images, Prefill

__all__ = [
    "BalancedSampler",
    "Batches",
    "CollectThenUpdate",
    "Collection",
    "CurrentPhase",
    "DiscoveryExplorer",
    "Drift",
    "Explorer",
    "Fifo",
    "FifoAndReservoir",
    "Images",
    "Interleaved",
    "Mixed",
    "NoveltyExplorer",
    "PersistentExplorer",
    "Prefill",
    "Progress",
    "ReplayDataModule",
    "Retention",
    "Rows",
    "Sampler",
    "Schedule",
    "Sequential",
    "SingleTask",
    "Unbounded",
    "UniformExplorer",
    "UniformSampler",
    "UpdatePattern",
    "WeightedExplorer",
]
