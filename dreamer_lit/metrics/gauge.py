"""How well a grader tells successful dreams from the rest."""

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.functional.classification import binary_auroc
from torchmetrics.utilities import dim_zero_cat

SUCCESS_REWARD = 0.3
DEATH_REWARD = 0.05
ENDED_BELOW = 0.5


def outcomes(
    reward: Tensor, continues: Tensor, threshold: float = SUCCESS_REWARD
) -> tuple[Tensor, Tensor]:
    """Which of [H, N] trajectories succeed, and which die.

    A success pays above the threshold no later than its end. A death ends without paying.
    """
    ended = continues < ENDED_BELOW
    happened = ended.cumsum(0) - ended.long() == 0
    best = reward.masked_fill(~happened, -torch.inf).amax(0)
    return best > threshold, ended.any(0) & (best < DEATH_REWARD)


class GradingQuality(Metric):
    """AUC of scores against success (NaN with one class), and the top quarter's purity.

    `best_purity` is what a perfect grader would reach with this many successes.
    """

    full_state_update = False
    scores: list[Tensor]
    success: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("scores", [], dist_reduce_fx="cat")
        self.add_state("success", [], dist_reduce_fx="cat")

    def update(self, scores: Tensor, success: Tensor) -> None:
        self.scores.append(scores.float())
        self.success.append(success.bool())

    def compute(self) -> dict[str, Tensor]:
        scores, success = dim_zero_cat(self.scores), dim_zero_cat(self.success)
        auc = torch.tensor(torch.nan)
        if success.any() and not success.all():
            # As ranks: torchmetrics would squash raw scores with a sigmoid, tying the large ones.
            ranks = scores.unique(return_inverse=True)[1]
            auc = binary_auroc(ranks / len(scores), success.long())
        kept = max(1, len(scores) // 4)
        return {
            "auc": auc,
            "purity": success[scores.topk(kept).indices].float().mean(),
            "best_purity": (success.sum() / kept).clamp(max=1.0),
        }


def grading_quality(scores: Tensor, success: Tensor) -> dict[str, float | None]:
    """`GradingQuality` as plain numbers, None where undefined."""
    metric = GradingQuality()
    metric.update(scores.cpu(), success.cpu())
    return {k: None if v.isnan() else round(v.item(), 4) for k, v in metric.compute().items()}
