"""Grading dreams, and choosing the ones to imitate."""

from dreamer_lit.dreams import Dream
from dreamer_lit.grading.graders import (
    Grader,
    Lambda,
    Naive,
    Reach,
    RealizedFirst,
    ScaleFreeRealizedFirst,
    Survival,
)
from dreamer_lit.grading.selection import (
    BestOfSiblings,
    BestOfTwoActors,
    LargestRegret,
    Selection,
    TopFraction,
)

__all__ = [
    "BestOfSiblings",
    "BestOfTwoActors",
    "Dream",
    "Grader",
    "Lambda",
    "LargestRegret",
    "Naive",
    "Reach",
    "RealizedFirst",
    "ScaleFreeRealizedFirst",
    "Selection",
    "Survival",
    "TopFraction",
]
