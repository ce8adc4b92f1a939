"""Encoder, RSSM, decoder, and the reward and continue heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Batch
from dreamer_lit.dreamer.parts import Parts
from dreamer_lit.dreamer.settings import WorldSettings
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.layers import mlp
from dreamer_lit.networks.rssm import State
from dreamer_lit.networks.twohot import TwoHot
from dreamer_lit.spaces import ObservationAdapter


class WorldModel(nn.Module):
    def __init__(
        self,
        observations: ObservationAdapter,
        action_size: int,
        size: Architecture,
        settings: WorldSettings,
        parts: Parts = Parts(),
    ) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = parts.encoder(observations, size)
        self.rssm = parts.dynamics(action_size, self.encoder.size, size, parts.prior)
        self.decoder = parts.decoder(observations, size)
        head = (size.features, size.hidden, size.head_layers)
        self.reward_head = mlp(*head, size.bins, scale=0.0, one_hot=size.stoch)
        self.continue_head = mlp(*head, 1, one_hot=size.stoch)
        self.two_hot = TwoHot.of(size)

    def observe(self, batch: Batch, sample: bool = True) -> tuple[State, Tensor]:
        """Posterior states [T, B, ...] and their probabilities. Each frame is encoded once."""
        start = batch.burn_in and self._last_state(batch.burn_in, sample)
        embed = functional.embedding(
            batch.frame_index, self.rssm.from_embed(self.encoder(batch.frames))
        )
        return self.rssm.observe(embed, batch.action, batch.first, start, sample)

    @torch.no_grad()
    def _last_state(self, batch: Batch, sample: bool) -> State:
        state, _ = self.observe(batch, sample)
        torch.clear_autocast_cache()  # its casts of the weights have no gradient
        return State(state.deter[-1], state.stoch[-1])

    def reward(self, features: Tensor) -> Tensor:
        return self.two_hot.mean(self.reward_head(features))

    def continuation(self, features: Tensor) -> Tensor:
        """The probability that the episode goes on after this state."""
        return self.continue_head(features).float().squeeze(-1).sigmoid()

    def reconstruction_losses(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        return self.decoder.losses(
            features.flatten(0, 1), batch.frames, batch.frame_index.flatten()
        )

    def losses(self, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        """The weighted terms of the loss, and the posterior features [T, B, F]."""
        settings = self.settings
        state, posterior = self.observe(batch)
        features = state.features
        dynamics, representation = self.rssm.divergences(posterior, state.deter)

        losses = self.reconstruction_losses(features, batch)
        if "vector" in losses:
            losses["vector"] = settings.vector_scale * losses["vector"]
        chances = {
            "reward": self.two_hot.loss(self.reward_head(features), batch.reward),
            "continue": functional.binary_cross_entropy_with_logits(
                self.continue_head(features).float().squeeze(-1),
                (~batch.terminal).to(torch.float32),
                reduction="none",
            ),
            "dynamics": settings.dynamics_scale * dynamics.clamp(min=settings.dynamics_free_nats),
        }
        # These three say how likely things are, so they must not learn how sequences were drawn.
        weight = 1.0 if batch.weight is None else batch.weight
        losses |= {name: (weight * loss).mean() for name, loss in chances.items()}
        representation = representation.clamp(min=settings.free_nats)
        losses["representation"] = settings.representation_scale * representation.mean()
        return losses, features
