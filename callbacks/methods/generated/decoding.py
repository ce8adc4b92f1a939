"""Draws observations, rewards and actions, each as often as its distribution says."""

import torch
from torch import Tensor

from dreamer_lit.batch import Frames
from dreamer_lit.networks.categorical import most_likely, sample_one_hot
from dreamer_lit.networks.layers import symexp
from dreamer_lit.networks.twohot import TwoHot
from dreamer_lit.spaces import ActionAdapter

TINY = 1e-30


class FrameSampler:
    """From a decoder's output to frames. Pixels and vectors are their predicted means."""

    def __init__(self, classes: tuple[int, ...], device: torch.device) -> None:
        counts = torch.tensor(classes, dtype=torch.long)
        starts = counts.cumsum(0) - counts
        self.width = len(classes)
        # Symbols with as many values as each other: their places [k], and their logits' [k, n].
        self.groups = [
            (places.to(device), (starts[places, None] + torch.arange(count)).to(device))
            for count in sorted(set(classes))
            for places in [(counts == count).nonzero().flatten()]
        ]

    def __call__(self, decoded: dict[str, Tensor]) -> Frames:
        frames = {}
        if "image" in decoded:
            frames["image"] = ((decoded["image"] + 0.5) * 255).round().clamp(0, 255).byte()
        if "symbols" in decoded:
            frames["symbols"] = self._symbols(decoded["symbols"].sigmoid() + TINY)
        if "vector" in decoded:
            largest = torch.finfo(torch.float32).max
            frames["vector"] = symexp(decoded["vector"]).clamp(-largest, largest)
        return frames

    def _symbols(self, chances: Tensor) -> Tensor:
        """One draw decides for a whole frame which symbols leave their likeliest value.

        Each keeps its own odds, but the doubts of many symbols then spoil only a few frames.
        """
        symbols = chances.new_empty(len(chances), self.width, dtype=torch.long)
        shared = torch.rand(len(chances), 1, device=chances.device)
        for places, logits in self.groups:
            weights = chances[:, logits]
            top, likeliest = weights.max(-1)
            others = weights.scatter(-1, likeliest[..., None], 0.0).cumsum(-1)
            rest = others[..., -1]
            other = (others <= (torch.rand_like(rest) * rest)[..., None]).sum(-1)
            leaves = shared * (top + rest) < rest
            symbols[:, places] = other.clamp(max=logits.shape[1] - 1).where(leaves, likeliest)
        return symbols


def doubt(logits: Tensor) -> Tensor:
    """[...]: how many of a frame's one-hot values [..., W] a decoder expects to get wrong."""
    return (-logits.abs()).sigmoid().sum(-1)


def sample_outcome(
    two_hot: TwoHot, odds: Tensor, goes_on: Tensor, bounds: Tensor
) -> tuple[Tensor, Tensor]:
    """A reward [N], and whether the episode ends [N], from the two heads' odds.

    `bounds` [N, 4] has the lowest and highest real reward, and the same among rows that ended no
    episode. A prize that always ended one must do so here, or it could be won again and again.
    """
    possible, ordinary = (_bins_around(two_hot, part) for part in bounds.chunk(2, -1))
    probs = (odds + TINY) * possible
    probs = probs / probs.sum(-1, keepdim=True)
    drawn = (sample_one_hot(probs) + possible).argmax(-1, keepdim=True)
    goes_on = goes_on / (probs * ordinary).sum(-1).clamp(min=TINY)  # given an ordinary reward
    ends = (torch.rand_like(goes_on) > goes_on) | ~ordinary.gather(-1, drawn)[:, 0]
    reward = two_hot.bins[drawn[:, 0]]
    return symexp(reward) if two_hot.in_symlog else reward, ends


def _bins_around(two_hot: TwoHot, bounds: Tensor) -> Tensor:
    """[N, bins] bool: those that can hold a part of a reward within bounds [N, 2]."""
    places, shares = two_hot.neighbours(bounds.contiguous())  # [N, 2, 2]
    lowest = places[:, 0, 0] + (shares[:, 0, 0] == 0)
    highest = places[:, 1, 1] - (shares[:, 1, 1] == 0).long()
    bins = torch.arange(len(two_hot.bins), device=bounds.device)
    return (bins >= lowest[:, None]) & (bins <= highest[:, None])


def random_actions(actions: ActionAdapter, allowed: Tensor) -> Tensor:
    """[N, A]: uniform over what `allowed` [N, A] allows."""
    noise = torch.rand(allowed.shape, device=allowed.device)
    choices = [most_likely((noise + allowed)[:, place]) for place in actions.components]
    return torch.cat([*choices, 2 * noise[:, sum(actions.choices) :] - 1], -1) * allowed
