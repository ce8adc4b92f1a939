"""The recurrent state-space model."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from dreamer_lit.networks import categorical
from dreamer_lit.networks.layers import linear, mlp, norm
from dreamer_lit.networks.recurrent_linear import RecurrentLinear


class State(NamedTuple):
    deter: Tensor  # [..., D]
    stoch: Tensor  # [..., latents * classes], one-hot in each latent

    @property
    def features(self) -> Tensor:
        return torch.cat([self.deter, self.stoch], -1)


class _Products(NamedTuple):
    """The matrix products inside one step, so that a time loop can swap in faster ones."""

    stoch: Callable[[Tensor], Tensor]
    gates: Callable[[Tensor], Tensor]
    deter: Callable[[Tensor], Tensor]
    posterior: Callable[[Tensor], Tensor]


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
        self.input_norm = norm(hidden)
        self.gates = linear(hidden + deter, 3 * deter, bias=False)
        self.gate_norm = norm(3 * deter)
        self.prior_net = mlp(deter, hidden, 1, stoch)
        self.from_deter = linear(deter, hidden, bias=False)
        self.from_embed = linear(embed_size, hidden, bias=False)
        self.posterior_norm = norm(hidden)
        self.to_posterior = linear(hidden, stoch, bias=False)
        self.posterior_bias = nn.Parameter(torch.zeros(stoch))

    def initial(self, batch: int) -> State:
        deter = self.initial_deter.tanh()[None]
        stoch = categorical.most_likely(self.prior(deter).detach()).flatten(-2)
        return State(deter.expand(batch, -1), stoch.expand(batch, -1))

    def split(self, features: Tensor) -> State:
        return State(features[..., : self.deter], features[..., self.deter :])

    def prior(self, deter: Tensor) -> Tensor:
        """Probabilities [..., latents, classes] of the next latent, before its observation."""
        return self._probs(self.prior_net(deter))

    def imagine_step(self, state: State, action: Tensor, noise: Tensor) -> State:
        """One step without an observation. `noise` is uniform, [B, latents, 1]."""
        deter = self._recur(state, self.from_action(action.clamp(-1, 1)), self._products())
        return State(deter, categorical.sample_one_hot(self.prior(deter), noise).flatten(-2))

    def observe(
        self,
        embed: Tensor,
        action: Tensor,
        first: Tensor,
        state: State | None = None,
        sample: bool = True,
    ) -> tuple[State, Tensor]:
        """Filter [T, B, ...] rows to posterior states and their probabilities.

        A first row starts again from the initial state, as row 0 does when `state` is None.
        """
        steps, batch = first.shape
        initial = self.initial(batch)
        if state is None:
            state, first = initial, torch.cat([torch.ones_like(first[:1]), first[1:]])
        first = first[..., None]
        actions = self.from_action(action.clamp(-1, 1) * ~first).unbind()
        embeds = self.from_embed(embed).unbind()
        noise = torch.rand(steps, batch, self.latents, 1, device=embed.device)
        defer = torch.is_grad_enabled() and embed.is_cpu and not torch.compiler.is_compiling()
        products = self._deferred_products(steps, batch) if defer else None
        outputs = []
        for t in range(steps):
            state = State(
                torch.where(first[t], initial.deter, state.deter),
                torch.where(first[t], initial.stoch, state.stoch),
            )
            state, probs = self.observe_step(
                state, actions[t], embeds[t], noise[t] if sample else None, products
            )
            outputs.append((*state, probs))
        deter, stoch, probs = (torch.stack(part) for part in zip(*outputs, strict=True))
        return State(deter, stoch), probs

    def observe_step(
        self,
        state: State,
        action: Tensor,
        embed: Tensor,
        noise: Tensor | None,
        products: _Products | None = None,
    ) -> tuple[State, Tensor]:
        """`action` and `embed` are already projected. No noise gives the most likely latent."""
        products = products or self._products()
        deter = self._recur(state, action, products)
        hidden = silu(self.posterior_norm(products.deter(deter) + embed))
        probs = self._probs(products.posterior(hidden) + self.posterior_bias)
        if noise is None:
            one_hot = categorical.most_likely(probs.detach())
        else:
            one_hot = categorical.sample_one_hot(probs, noise)
        return State(deter, categorical.straight_through(one_hot, probs).flatten(-2)), probs

    def _recur(self, state: State, action: Tensor, products: _Products) -> Tensor:
        """The LayerNorm GRU. Its state stays in fp32 under mixed precision."""
        inputs = silu(self.input_norm(products.stoch(state.stoch) + action))
        gates = self.gate_norm(products.gates(torch.cat([inputs, state.deter], -1)))
        reset, candidate, update = gates.float().chunk(3, -1)
        return state.deter.lerp((reset.sigmoid() * candidate).tanh(), (update - 1).sigmoid())

    def _probs(self, logits: Tensor) -> Tensor:
        logits = logits.unflatten(-1, (self.latents, self.classes))
        return categorical.mixed_probs(logits, self.uniform_mix)

    def _products(self) -> _Products:
        return _Products(self.from_stoch, self.gates, self.from_deter, self.to_posterior)

    def _deferred_products(self, steps: int, batch: int) -> _Products:
        layers = (self.from_stoch, self.gates, self.from_deter, self.to_posterior)
        return _Products(*(RecurrentLinear(layer.weight, steps, batch) for layer in layers))
