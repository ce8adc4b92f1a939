"""Fused fp32 forms of the standard networks, for a CPU. `fuse` is the only way in."""

from dreamer_lit.kernels.forms import fuse

__all__ = ["fuse"]
