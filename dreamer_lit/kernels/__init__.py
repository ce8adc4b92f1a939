"""Fused fp32 kernels for a CPU. Each stands in for plain torch code that sits beside its call."""

from dreamer_lit.kernels.dream import dream
from dreamer_lit.kernels.images import DecodingError, Encode
from dreamer_lit.kernels.library import accepts
from dreamer_lit.kernels.mlp import mlp, mlp_mean
from dreamer_lit.kernels.scan import ScanInputs, ScanSettings, scan
from dreamer_lit.kernels.softmax import CrossEntropy, sample, softmax_mean

__all__ = [
    "CrossEntropy",
    "DecodingError",
    "Encode",
    "ScanInputs",
    "ScanSettings",
    "accepts",
    "dream",
    "mlp",
    "mlp_mean",
    "sample",
    "scan",
    "softmax_mean",
]
