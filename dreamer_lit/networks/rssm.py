"""The recurrent state-space model."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from dreamer_lit.networks import categorical
from dreamer_lit.networks.actors import Actor
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.layers import Norm, linear, mlp

MakeHead = Callable[[Architecture], nn.Module]


class State(NamedTuple):
    """The RSSM's state: its recurrent part, and its latents."""

    deter: Tensor  # [..., D]
    stoch: Tensor  # [..., latents * classes], one-hot in each latent

    @property
    def features(self) -> Tensor:
        return torch.cat([self.deter, self.stoch], -1)


class Bend(NamedTuple):
    """How dreams depart from the prior's own probabilities. By default they do not."""

    temperature: float = 1.0
    uniform_mix: float = 0.0


class Rows(NamedTuple):
    """What the time loop reads, each [T, B, ...]. Actions and embeddings are projected."""

    first: Tensor
    actions: Tensor
    embeds: Tensor
    noise: Tensor


def standard_prior(size: Architecture) -> nn.Module:
    """From the recurrent state to the logits of the next latents."""
    return mlp(size.deter, size.hidden, 1, size.prior_outputs)


class RSSM(nn.Module):
    """Layers that read two inputs are split in two, so that the part known ahead of the time loop
    (action, embedding) is computed for all steps at once.
    """

    def __init__(
        self, action_size: int, embed_size: int, size: Architecture, prior: MakeHead
    ) -> None:
        super().__init__()
        deter, hidden, stoch = size.deter, size.hidden, size.stoch
        self.deter, self.latents, self.classes = deter, size.latents, size.classes
        self.uniform_mix, self.feature_size = size.uniform_mix, size.features
        self.modes = size.prior_modes
        self.noise_width = size.latents + (self.modes > 1)  # draws for one dreamed step
        self.initial_deter = nn.Parameter(torch.zeros(deter))
        self.from_stoch = linear(stoch, hidden, bias=False)
        self.from_action = linear(action_size, hidden, bias=False)
        self.input_norm = Norm(hidden)
        self.gates = linear(hidden + deter, 3 * deter, bias=False)
        self.gate_norm = Norm(3 * deter)
        self.prior_net = prior(size)
        self.from_deter = linear(deter, hidden, bias=False)
        self.from_embed = linear(embed_size, hidden, bias=False)
        self.posterior_norm = Norm(hidden)
        self.to_posterior = linear(hidden, stoch, bias=False)
        self.posterior_bias = nn.Parameter(torch.zeros(stoch))

    def initial(self, batch: int) -> State:
        deter = self.initial_deter.tanh()[None]
        logits, _ = self._prior_logits(deter)
        logits = logits[:, 0].detach().view(1, self.latents, self.classes)
        stoch = categorical.most_likely(logits).flatten(-2)
        return State(deter.expand(batch, -1), stoch.expand(batch, -1))

    def split(self, features: Tensor) -> State:
        return State(features[..., : self.deter], features[..., self.deter :])

    def _prior_logits(self, deter: Tensor) -> tuple[Tensor, Tensor]:
        """Of each mode's next latents [..., modes, stoch], and of the modes [..., modes]."""
        logits = self.prior_net(deter).float()
        if self.modes == 1:
            return logits[..., None, :], torch.zeros_like(logits[..., :1])
        latents, modes = logits[..., : -self.modes], logits[..., -self.modes :]
        return latents.unflatten(-1, (self.modes, -1)), modes

    def prior(self, deter: Tensor, uniform_mix: float) -> tuple[Tensor, Tensor]:
        """Log-probabilities of each mode's latents [..., modes, L, K], and of the modes."""
        logits, modes = self._prior_logits(deter)
        return self._probs(logits, uniform_mix).log(), modes.log_softmax(-1)

    def divergences(self, posterior: Tensor, deter: Tensor) -> tuple[Tensor, Tensor]:
        """KL(posterior, prior) [...] twice: to train the prior, and to train the posterior."""
        prior, shares = self.prior(deter, self.uniform_mix)
        return (
            categorical.kl_to_mixture(posterior.detach(), prior, shares),
            categorical.kl_to_mixture(posterior, prior.detach(), shares.detach()),
        )

    def imagine(
        self, starts: Tensor, actor: Actor, noise: Tensor, bend: Bend = Bend()
    ) -> tuple[Tensor, Tensor]:
        """Features [H, N, F] and the actor's samples, from starts [N, F] and H - 1 noises.

        A gradient reaches the actor through its actions, and not through what it saw.
        """
        state = State(*(part.contiguous() for part in self.split(starts)))
        features, actions = [starts], [actor.act(starts)]
        for draw in noise:
            state = self.imagine_step(state, actions[-1], draw, bend)
            features.append(state.features)
            actions.append(actor.act(features[-1].detach()))
        return torch.stack(features), torch.stack(actions)

    def imagine_step(
        self, state: State, action: Tensor, noise: Tensor, bend: Bend = Bend()
    ) -> State:
        """One step without an observation. `noise` is uniform, [B, noise_width, 1]."""
        deter = self.recur(state, self.from_action(action.clamp(-1, 1)))
        logits, modes = (part / bend.temperature for part in self._prior_logits(deter))
        if self.modes > 1:
            mode = categorical.sample_one_hot(modes.softmax(-1), noise[:, -1].contiguous())
            logits, noise = logits * mode[..., None], noise[:, :-1].contiguous()
        probs = self._probs(logits.sum(-2), bend.uniform_mix)
        one_hot = categorical.sample_one_hot(probs, noise)
        return State(deter, categorical.straight_through(one_hot, probs).flatten(-2))

    def observe(
        self,
        embeds: Tensor,
        action: Tensor,
        first: Tensor,
        state: State | None = None,
        sample: bool = True,
    ) -> tuple[State, Tensor]:
        """Filter [T, B, ...] rows to posterior states and their probabilities.

        `embeds` have been through `from_embed`. A first row starts again from the initial state,
        as row 0 does when `state` is None.
        """
        steps, batch = first.shape
        # Acting takes one step at a time, and seldom needs the initial state.
        can_look = first.is_cpu and not torch.compiler.is_exporting()
        goes_on = steps == 1 and state is not None and can_look and not first.any()
        initial = state if goes_on and state else self.initial(batch)
        if state is None:
            state, first = initial, torch.cat([torch.ones_like(first[:1]), first[1:]])
        actions = self.from_action(action.clamp(-1, 1) * ~first[..., None])
        noise = torch.rand(steps, batch, self.latents, 1, device=embeds.device)
        return self.scan(Rows(first, actions, embeds, noise), state, initial, sample)

    def scan(self, rows: Rows, state: State, initial: State, sample: bool) -> tuple[State, Tensor]:
        """The time loop of `observe`."""
        outputs = []
        for first, action, embed, draw in zip(*rows, strict=True):
            restart = first[:, None]
            state = State(
                torch.where(restart, initial.deter, state.deter),
                torch.where(restart, initial.stoch, state.stoch),
            )
            state, probs = self.observe_step(state, action, embed, draw if sample else None)
            outputs.append((*state, probs))
        deter, stoch, probs = (torch.stack(part) for part in zip(*outputs, strict=True))
        return State(deter, stoch), probs

    def observe_step(
        self, state: State, action: Tensor, embed: Tensor, noise: Tensor | None
    ) -> tuple[State, Tensor]:
        """`action` and `embed` are already projected. No noise gives the most likely latent."""
        deter = self.recur(state, action)
        hidden = silu(self.posterior_norm(self.from_deter(deter) + embed))
        probs = self._probs(self.to_posterior(hidden) + self.posterior_bias, self.uniform_mix)
        if noise is None:
            one_hot = categorical.most_likely(probs.detach())
        else:
            one_hot = categorical.sample_one_hot(probs, noise)
        return State(deter, categorical.straight_through(one_hot, probs).flatten(-2)), probs

    def recur(self, state: State, action: Tensor) -> Tensor:
        """The LayerNorm GRU, on a projected action. Its state always stays in fp32."""
        inputs = silu(self.input_norm(self.from_stoch(state.stoch) + action))
        gates = self.gate_norm(self.gates(torch.cat([inputs, state.deter], -1)))
        reset, candidate, update = gates.float().chunk(3, -1)
        return state.deter.lerp((reset.sigmoid() * candidate).tanh(), (update - 1).sigmoid())

    def _probs(self, logits: Tensor, uniform_mix: float) -> Tensor:
        logits = logits.unflatten(-1, (self.latents, self.classes))
        return categorical.mixed_probs(logits, uniform_mix)
