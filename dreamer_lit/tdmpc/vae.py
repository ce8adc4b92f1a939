"""A generator of the state-action pairs that the agent has met."""

import torch
from torch import Tensor, nn

from dreamer_lit.spaces import ActionAdapter
from dreamer_lit.tdmpc.networks import best_choices, elu_mlp


class PairVAE(nn.Module):
    def __init__(self, state_size: int, actions: ActionAdapter, hidden: int, latent: int) -> None:
        super().__init__()
        self.state_size, self.actions, self.latent = state_size, actions, latent
        self.encoder = elu_mlp(state_size + actions.size, hidden, 2 * latent)
        self.decoder = elu_mlp(latent, hidden, state_size + actions.size)

    def loss(self, pairs: Tensor, kl_weight: float) -> Tensor:
        """Squared error plus weighted KL for pairs [N, S + A], each averaged over its elements."""
        mean, log_variance = self.encoder(pairs).float().chunk(2, -1)
        code = mean + (0.5 * log_variance).exp() * torch.randn_like(mean)
        kl = 0.5 * (mean.square() + log_variance.exp() - log_variance - 1)
        return (self.decoder(code).float() - pairs).square().mean() + kl_weight * kl.mean()

    @torch.no_grad()
    def generate(self, count: int) -> tuple[Tensor, Tensor]:
        """States, and actions rounded to valid ones: the dynamics has never seen any other."""
        code = torch.randn(count, self.latent, device=next(self.parameters()).device)
        state, action = self.decoder(code).float().split([self.state_size, self.actions.size], -1)
        if self.actions.discrete:
            return state, best_choices(action, self.actions)
        return state, action.clamp(-1, 1)
