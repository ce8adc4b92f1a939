"""A prior that knows the task, and draws one latent after another."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.categorical import sample_one_hot
from dreamer_lit.networks.layers import mlp

CODE, WIDTH = 32, 128


def task_codes(tasks: list[int]) -> Tensor:
    """[N, CODE]. A task's code follows from its number, so that no weight is added for it."""
    return torch.stack(
        [torch.randn(CODE, generator=torch.Generator().manual_seed(task)) for task in tasks]
    )


class TaskPrior(nn.Module):
    """p(z_i | h, task, z_<i), as a correction to the world model's own mixture prior.

    That prior cannot tell which task an episode opens in, and its few modes blend whole scenes.
    It is given as `own`: each mode's log-probabilities [N, M, L, K], and the modes' [N, M].
    """

    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.context = mlp(size.deter + CODE, WIDTH, 1, WIDTH)
        self.drawn = nn.Parameter(0.3 * torch.randn(size.latents, size.classes, WIDTH))
        self.correction = nn.Parameter(torch.zeros(size.latents, WIDTH, size.classes))

    def forward(
        self, deter: Tensor, code: Tensor, own: tuple[Tensor, Tensor], latents: Tensor
    ) -> Tensor:
        """Each latent's logits [N, L, K], given the one-hot `latents` [N, L, K] before it."""
        by_mode, shares = own
        fits = (by_mode * latents[:, None]).sum(-1)
        shares = shares[..., None] + fits.cumsum(-1) - fits
        logits = (shares[..., None] + by_mode).logsumexp(1)
        shifts = latents.transpose(0, 1) @ self.drawn
        hidden = self.context(torch.cat([deter, code], -1)) + shifts.cumsum(0) - shifts
        return logits + (functional.silu(hidden) @ self.correction).transpose(0, 1)

    def sample(self, deter: Tensor, code: Tensor, own: tuple[Tensor, Tensor]) -> Tensor:
        """One-hot latents [N, L, K]."""
        by_mode, shares = own
        hidden, latents = self.context(torch.cat([deter, code], -1)), []
        for place, of_modes in enumerate(by_mode.unbind(2)):
            logits = (shares[..., None] + of_modes).logsumexp(1)
            logits = logits + functional.silu(hidden) @ self.correction[place]
            latents.append(sample_one_hot(logits.softmax(-1)))
            shares = shares + (of_modes * latents[-1][:, None]).sum(-1)
            hidden = hidden + latents[-1] @ self.drawn[place]
        return torch.stack(latents, 1)
