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
        doubt = torch.rand(len(chances), 1, device=chances.device)
        for places, logits in self.groups:
            weights = chances[:, logits]
            top, likeliest = weights.max(-1)
            others = weights.scatter(-1, likeliest[..., None], 0.0).cumsum(-1)
            rest = others[..., -1]
            other = (others <= (torch.rand_like(rest) * rest)[..., None]).sum(-1)
            leaves = doubt * (top + rest) < rest
            symbols[:, places] = other.clamp(max=logits.shape[1] - 1).where(leaves, likeliest)
        return symbols


def doubt(logits: Tensor) -> Tensor:
    """[...]: how many of a frame's one-hot values [..., W] a decoder expects to get wrong."""
    return (-logits.abs()).sigmoid().sum(-1)


def sample_reward(two_hot: TwoHot, logits: Tensor, bounds: Tensor) -> Tensor:
    """[N]: a bin's value, among those that can hold a reward within bounds [N, 2]."""
    places, shares = two_hot.neighbours(bounds)  # [N, 2, 2]
    lowest = places[:, 0, 0] + (shares[:, 0, 0] == 0)
    highest = places[:, 1, 1] - (shares[:, 1, 1] == 0).long()
    bins = torch.arange(len(two_hot.bins), device=logits.device)
    outside = (bins < lowest[:, None]) | (bins > highest[:, None])
    probs = (logits.float() + two_hot.offsets).masked_fill(outside, -torch.inf).softmax(-1)
    drawn = sample_one_hot(probs).argmax(-1).clamp(lowest, highest)
    return symexp(two_hot.bins[drawn]) if two_hot.in_symlog else two_hot.bins[drawn]


def random_actions(actions: ActionAdapter, allowed: Tensor) -> Tensor:
    """[N, A]: uniform over what `allowed` [N, A] allows."""
    noise = torch.rand(allowed.shape, device=allowed.device)
    choices = [most_likely((noise + allowed)[:, place]) for place in actions.components]
    return torch.cat([*choices, 2 * noise[:, sum(actions.choices) :] - 1], -1) * allowed
