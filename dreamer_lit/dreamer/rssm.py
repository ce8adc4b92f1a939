"""The recurrent state-space model."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from dreamer_lit import kernels
from dreamer_lit.networks import categorical
from dreamer_lit.networks.layers import NORM_EPS, Norm, linear, mlp

_KernelInputs = tuple[kernels.ScanSettings, list[Tensor]]


class State(NamedTuple):
    deter: Tensor  # [..., D]
    stoch: Tensor  # [..., latents * classes], one-hot in each latent

    @property
    def features(self) -> Tensor:
        return torch.cat([self.deter, self.stoch], -1)


class RSSM(nn.Module):
    """Layers that read two inputs are split in two, so that the part known ahead of the time loop
    (action, embedding) is computed for all steps at once.
    """

    def __init__(
        self,
        action_size: int,
        embed_size: int,
        deter: int,
        hidden: int,
        latents: int,
        classes: int,
        uniform_mix: float,
    ) -> None:
        super().__init__()
        self.deter, self.latents, self.classes = deter, latents, classes
        self.uniform_mix = uniform_mix
        stoch = latents * classes
        self.feature_size = deter + stoch
        self.initial_deter = nn.Parameter(torch.zeros(deter))
        self.from_stoch = linear(stoch, hidden, bias=False)
        self.from_action = linear(action_size, hidden, bias=False)
        self.input_norm = Norm(hidden)
        self.gates = linear(hidden + deter, 3 * deter, bias=False)
        self.gate_norm = Norm(3 * deter)
        self.prior_net = mlp(deter, hidden, 1, stoch)
        self.from_deter = linear(deter, hidden, bias=False)
        self.from_embed = linear(embed_size, hidden, bias=False)
        self.posterior_norm = Norm(hidden)
        self.to_posterior = linear(hidden, stoch, bias=False)
        self.posterior_bias = nn.Parameter(torch.zeros(stoch))

    def initial(self, batch: int) -> State:
        deter = self.initial_deter.tanh()[None]
        logits = self.prior_net(deter).detach().float().view(1, self.latents, self.classes)
        stoch = categorical.most_likely(logits).flatten(-2)
        return State(deter.expand(batch, -1), stoch.expand(batch, -1))

    def split(self, features: Tensor) -> State:
        return State(features[..., : self.deter], features[..., self.deter :])

    def prior(self, deter: Tensor) -> Tensor:
        """Probabilities [..., latents, classes] of the next latent, before its observation."""
        return self._probs(self.prior_net(deter), self.uniform_mix)

    def imagine_step(
        self, state: State, action: Tensor, noise: Tensor, temperature: float = 1.0
    ) -> State:
        """One step without an observation. `noise` is uniform, [B, latents, 1].

        A temperature below 1 sharpens the prior's logits, and shrinks its uniform mix alike.
        """
        action = self.from_action(action.clamp(-1, 1))
        if not torch.is_grad_enabled() and kernels.accepts(action, noise, *state):
            inputs = kernels.ScanInputs(action[None], state.features, noise[None])
            deter, stoch, _ = kernels.scan(inputs, *self.prior_for_kernels(temperature))
            return State(deter[0], stoch[0])
        deter = self._recur(state, action)
        logits = self.prior_net(deter).float() / temperature
        probs = self._probs(logits, self.uniform_mix ** (1 / temperature))
        return State(deter, categorical.sample_one_hot(probs, noise).flatten(-2))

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
        starts_learn = state is not None and any(part.requires_grad for part in state)
        # Acting takes one step at a time, and seldom needs the initial state.
        goes_on = steps == 1 and state is not None and first.is_cpu and not first.any()
        initial = state if goes_on and state else self.initial(batch)
        if state is None:
            state, first = initial, torch.cat([torch.ones_like(first[:1]), first[1:]])
        actions = self.from_action(action.clamp(-1, 1) * ~first[..., None])
        noise = torch.rand(steps, batch, self.latents, 1, device=embeds.device)
        if sample and not starts_learn and kernels.accepts(actions, embeds, *state):
            restarts = () if goes_on else (initial.features[0], first)
            inputs = kernels.ScanInputs(actions, state.features, noise, embeds, *restarts)
            deter, stoch, probs = kernels.scan(inputs, *self._posterior_for_kernels())
            return State(deter, stoch), probs

        outputs = []
        for restart, action, embed, draw in zip(
            first[..., None], actions, embeds, noise, strict=True
        ):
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
        deter = self._recur(state, action)
        hidden = silu(self.posterior_norm(self.from_deter(deter) + embed))
        probs = self._probs(self.to_posterior(hidden) + self.posterior_bias, self.uniform_mix)
        if noise is None:
            one_hot = categorical.most_likely(probs.detach())
        else:
            one_hot = categorical.sample_one_hot(probs, noise)
        return State(deter, categorical.straight_through(one_hot, probs).flatten(-2)), probs

    def _recur(self, state: State, action: Tensor) -> Tensor:
        """The LayerNorm GRU. Its state stays in fp32 under mixed precision."""
        inputs = silu(self.input_norm(self.from_stoch(state.stoch) + action))
        gates = self.gate_norm(self.gates(torch.cat([inputs, state.deter], -1)))
        reset, candidate, update = gates.float().chunk(3, -1)
        return state.deter.lerp((reset.sigmoid() * candidate).tanh(), (update - 1).sigmoid())

    def _probs(self, logits: Tensor, uniform_mix: float) -> Tensor:
        logits = logits.unflatten(-1, (self.latents, self.classes))
        return categorical.mixed_probs(logits, uniform_mix)

    def prior_for_kernels(self, temperature: float) -> _KernelInputs:
        *hidden, weight, bias = self.prior_net.parameters()
        head = [*hidden, weight / temperature, bias / temperature]
        return self._for_kernels(self.uniform_mix ** (1 / temperature), head)

    def _posterior_for_kernels(self) -> _KernelInputs:
        head = [self.from_deter.weight, self.posterior_norm.weight, self.posterior_norm.bias]
        head += [self.to_posterior.weight, self.posterior_bias]
        return self._for_kernels(self.uniform_mix, head)

    def _for_kernels(self, uniform_mix: float, head: Sequence[Tensor]) -> _KernelInputs:
        """`head` has the weights from deter to the latents' logits."""
        sizes = (self.from_action.out_features, self.deter, self.latents, self.classes)
        gru = [self.from_stoch.weight, self.input_norm.weight, self.input_norm.bias]
        gru += [self.gates.weight, self.gate_norm.weight, self.gate_norm.bias]
        return kernels.ScanSettings(*sizes, float(uniform_mix), NORM_EPS), [*gru, *head]
