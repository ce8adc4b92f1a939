"""Categorical maths without distribution objects, always in fp32."""

import torch
from torch import Tensor


def mixed_probs(logits: Tensor, uniform_mix: float) -> Tensor:
    """Softmax over the last axis, mixed with the uniform distribution."""
    probs = logits.float().softmax(-1)
    return probs.mul(1 - uniform_mix).add_(uniform_mix / logits.shape[-1])


def sample_one_hot(probs: Tensor, noise: Tensor | None = None) -> Tensor:
    """Invert the cumulative sum of probs [..., K] at uniform noise [..., 1]."""
    if noise is None:
        noise = torch.rand(*probs.shape[:-1], 1, device=probs.device)
    index = torch.searchsorted(probs.detach().cumsum(-1), noise, right=True)
    index = index.clamp_(max=probs.shape[-1] - 1)  # rounding can leave the last sum just under 1
    return torch.zeros_like(probs).scatter_(-1, index, 1.0)


def most_likely(scores: Tensor) -> Tensor:
    return torch.zeros_like(scores).scatter_(-1, scores.argmax(-1, keepdim=True), 1.0)


def straight_through(one_hot: Tensor, probs: Tensor) -> Tensor:
    """The value of the sample with the gradient of its probabilities."""
    return one_hot + (probs - probs.detach())


def kl_to_mixture(p: Tensor, log_q: Tensor, log_shares: Tensor) -> Tensor:
    """KL(p, q) summed over the latents: exact for one mode, and an upper bound for several.

    p is [..., latents, K], log_q [..., modes, latents, K] and log_shares [..., modes].
    """
    fits = (p[..., None, :, :] * log_q).sum((-2, -1))
    return (p * p.log()).sum((-2, -1)) - (log_shares + fits).logsumexp(-1)
