"""Adapters between Gymnasium spaces and the tensors that agents use."""

from dreamer_lit.spaces.actions import ActionAdapter
from dreamer_lit.spaces.joining import ChainSpaces
from dreamer_lit.spaces.observations import ObservationAdapter
from dreamer_lit.spaces.views import TaskSpaces, View

__all__ = ["ActionAdapter", "ChainSpaces", "ObservationAdapter", "TaskSpaces", "View"]
