"""Grading dreams, and choosing the ones to imitate."""

from dreamer_lit.dreamer.dreams import Dream
from dreamer_lit.grading.graders import (
    Grader,
    Lambda,
    Naive,
    Reach,
    RealizedFirst,
    ScaleFreeRealizedFirst,
    Survival,
)
from dreamer_lit.grading.selection import BestOfSiblings, LargestRegret, Selection, TopFraction

__all__ = [
    "BestOfSiblings",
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
