"""What a method may ask of an agent."""

from dreamer_lit.agents.added import Target
from dreamer_lit.agents.parts import Dreams, Heads, Learner, Predictions

__all__ = ["Dreams", "Heads", "Learner", "Predictions", "Target"]
