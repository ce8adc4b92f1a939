"""The scores that a paper would print: a row for each arm, with intervals over seeds."""

from collections.abc import Sequence
from typing import NamedTuple

from dreamer_lit.commands.report.continual import ContinualScores
from dreamer_lit.metrics import intervals
from dreamer_lit.metrics.intervals import Estimate

SCORES = ("final score", "forgetting", "forward transfer")


class Headline(NamedTuple):
    chain: str
    arm: str
    runs: int
    scores: dict[str, Estimate]  # those of SCORES that are defined


def headlines(normalised: ContinualScores) -> list[Headline]:
    """The final score and forgetting are in the tasks' own returns."""
    comparison, rows = normalised.comparison, []
    raw = normalised if normalised.anchors is None else ContinualScores(comparison, {})
    for arm, runs in comparison.arms.items():
        by_seed: tuple[Sequence[object], ...] = (
            comparison.table(runs),
            [found[-1] for run in raw.by_arm[arm] if (found := _named(run, "forgetting (earl"))],
            [found[0] for run in normalised.by_arm[arm] if (found := _named(run, SCORES[2]))],
        )
        pairs = zip(SCORES, by_seed, strict=True)
        scores = {name: intervals.mean(values) for name, values in pairs if values}
        rows.append(Headline(comparison.title, arm, len(runs), scores))
    return rows


def defined(rows: Sequence[Headline]) -> list[str]:
    return [name for name in SCORES if any(name in row.scores for row in rows)]


def _named(scores: dict[str, float], start: str) -> list[float]:
    """One for each cycle of the chain."""
    return [value for name, value in scores.items() if name.startswith(start)]
