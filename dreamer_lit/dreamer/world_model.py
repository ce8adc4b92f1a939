"""Encoder, RSSM, decoder, and the reward and continue heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamer_lit.batch import Batch
from dreamer_lit.dreamer.parts import Parts
from dreamer_lit.dreamer.recall import Recall
from dreamer_lit.dreamer.reward_head import ActionWaves, reward_head
from dreamer_lit.dreamer.settings import WorldSettings
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.layers import mlp
from dreamer_lit.networks.rssm import State
from dreamer_lit.networks.twohot import TwoHot
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter


class WorldModel(nn.Module):
    def __init__(
        self,
        observations: ObservationAdapter,
        actions: ActionAdapter,
        size: Architecture,
        settings: WorldSettings,
        parts: Parts = Parts(),
    ) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = parts.encoder(observations, size)
        self.rssm = parts.dynamics(actions.size, self.encoder.size, size, parts.prior)
        self.decoder = parts.decoder(observations, size)
        self.waves = ActionWaves(actions.continuous, size.action_octaves)
        self.reward_head = reward_head(size, self.waves)
        self.continue_head = mlp(size.features, size.hidden, size.head_layers, 1, 1.0, size.stoch)
        self.two_hot = TwoHot.of(size)
        self.recall = Recall(size, actions.size) if size.recall_rows else None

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

    def _reward_cases(self, features: Tensor, action: Tensor) -> Tensor:
        """Logits [..., cases, bins]: the first if the episode goes on, and the last if it ends."""
        logits = self.reward_head(self.waves(features, action))
        return logits.unflatten(-1, (-1, len(self.two_hot.bins)))

    def odds(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Of each reward bin [..., bins] on arriving in a state by an action, and of going on."""
        cases = self.two_hot.probs(self._reward_cases(features, action))
        continues = self.continuation(features)
        return cases[..., -1, :].lerp(cases[..., 0, :], continues[..., None]), continues

    def outcome(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The same, with the reward's mean."""
        odds, continues = self.odds(features, action)
        return self.two_hot.expectation(odds), continues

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
        cases = self._reward_cases(features, batch.action)
        as_it_went = cases[..., -1, :].where(batch.terminal[..., None], cases[..., 0, :])
        chances = {
            "reward": self.two_hot.loss(as_it_went, batch.reward),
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
        if self.recall:
            losses["recall"] = self.recall.loss(state.deter, posterior, batch)
            self.recall.note_rewards(self.two_hot.mean(as_it_went), batch.reward)
        return losses, features
