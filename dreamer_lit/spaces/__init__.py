"""Adapters between Gymnasium spaces and the tensors that agents use."""

from dreamer_lit.spaces.actions import ActionAdapter
from dreamer_lit.spaces.observations import ObservationAdapter

__all__ = ["ActionAdapter", "ObservationAdapter"]
