"""The fused forms. At every call, each checks that it may stand in, and else runs its parent."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from dreamer_lit.kernels.dream import dream
from dreamer_lit.kernels.exactness import Original, is_bare, overrides
from dreamer_lit.kernels.images import DecodingError, Encode
from dreamer_lit.kernels.library import accepts
from dreamer_lit.kernels.mlp import Pass, mlp
from dreamer_lit.kernels.scan import ScanInputs, ScanSettings, scan
from dreamer_lit.networks import actors, categorical, convolutions, rssm
from dreamer_lit.networks.actors import Actor, ContinuousActor, DiscreteActor
from dreamer_lit.networks.convolutions import ChannelNorm, ImageDecoder, ImageEncoder
from dreamer_lit.networks.layers import MLP, NORM_EPS, Norm
from dreamer_lit.networks.rssm import RSSM, Bend, Rows, State

FEWEST_IMAGES = 12  # the kernel takes up to 16 at a time, and as long for fewer
# An actor learns from the states that it has just dreamed, so its next call may reuse that pass.
_DREAMED: WeakKeyDictionary[nn.Module, Pass] = WeakKeyDictionary()
_STEP_METHODS = "observe_step imagine_step recur _probs _prior_logits split"
_LAYERS = dict.fromkeys((nn.Linear, nn.LayerNorm, nn.SiLU, nn.Sequential, Norm), "forward")
_LAYERS |= {nn.functional: "silu layer_norm linear"}  # type: ignore[dict-item]

DENSE = Original("mlp", "455e15189e65", _LAYERS | {MLP: "forward"})
SCAN = Original(
    "scan",
    "eee522f89269",
    _LAYERS
    | {RSSM: f"scan {_STEP_METHODS}", rssm: "silu"}
    | {categorical: "mixed_probs sample_one_hot straight_through"},
)
DREAM = Original(
    "dream",
    "a69c7e045d1d",
    {RSSM: "imagine", DiscreteActor: "act probs", actors: "mixed_probs sample_one_hot gaussian"}
    | {ContinuousActor: "act mean_and_std"},
)
IMAGES = Original(
    "images",
    "924af6e77c5d",
    _LAYERS
    | dict.fromkeys((nn.Conv2d, nn.ConvTranspose2d, ChannelNorm, ImageEncoder), "forward")
    | {ImageDecoder: "forward squared_error", convolutions: "scale_pixels"},
)


def _is_norm(norm: Any, kind: type = Norm) -> bool:
    return is_bare(norm, kind) and norm.eps == NORM_EPS and norm.bias is not None


def _usable(weights: Sequence[Tensor | None]) -> bool:
    return all(
        weight is None or (weight.dtype == torch.float32 and weight.is_contiguous())
        for weight in weights
    )


def _mlp_weights(net: Any) -> list[Any] | None:
    """Four for each layer, as the kernel takes them; None unless this is a standard MLP."""
    layers, weights = list(net), []
    if not layers or len(layers) % 3 == 2 or not DENSE.is_in_force():
        return None
    for at in range(0, len(layers), 3):
        dense, *rest = layers[at : at + 3]
        if not is_bare(dense, nn.Linear):
            return None
        if not rest:
            weights += [dense.weight, dense.bias, None, None]
        elif _is_norm(rest[0]) and is_bare(rest[1], nn.SiLU):
            weights += [dense.weight, dense.bias, rest[0].weight, rest[0].bias]
        else:
            return None
    widths = {len(gain) for gain in weights[2::4] if gain is not None}
    return weights if len(widths) == 1 and _usable(weights) else None


class FusedMLP(MLP):
    def forward(self, value: Tensor) -> Tensor:
        if accepts(value) and (weights := _mlp_weights(self)):
            made = _DREAMED.pop(self, None)
            return mlp(value, min(self.dense, value.shape[-1]), NORM_EPS, weights, made)
        return super().forward(value)


def _actor_weights(actor: Any) -> list[Any] | None:
    """Those of a standard actor with one discrete action, or with continuous ones."""
    is_single = type(actor) is DiscreteActor and len(actor.choices) == 1
    is_standard = (
        (is_single or type(actor) is ContinuousActor)
        and not overrides(actor, "act", "probs", "mean_and_std")
        and DREAM.is_in_force()
        and is_bare(actor.net, FusedMLP)
        and len(actor.net) % 3 == 1
    )
    return _mlp_weights(actor.net) if is_standard else None


class FusedRSSM(RSSM):
    def scan(self, rows: Rows, state: State, initial: State, sample: bool) -> tuple[State, Tensor]:
        suits = sample and accepts(rows.actions, rows.embeds, *state)
        if suits and any(part.requires_grad for part in state):  # the kernel gives it no gradient
            suits = bool(rows.first[0].all())
        if not (suits and (kernel := self._kernel(self._posterior_head(), self.uniform_mix))):
            return super().scan(rows, state, initial, sample)
        inputs = ScanInputs(rows.actions, state.features, rows.noise, rows.embeds)
        if len(rows.first) > 1 or rows.first.any():
            inputs = inputs._replace(initial=initial.features[0], first=rows.first)
        deter, stoch, probs = scan(inputs, *kernel)
        return State(deter, stoch), probs

    def imagine_step(
        self, state: State, action: Tensor, noise: Tensor, bend: Bend = Bend()
    ) -> State:
        if not (kernel := self._prior_kernel(bend, action, *state)):
            return super().imagine_step(state, action, noise, bend)
        projected = self.from_action(action.clamp(-1, 1))
        deter, stoch, _ = scan(ScanInputs(projected[None], state.features, noise[None]), *kernel)
        return State(deter[0], stoch[0])

    def imagine(
        self, starts: Tensor, actor: Actor, noise: Tensor, bend: Bend = Bend()
    ) -> tuple[Tensor, Tensor]:
        learns = torch.is_grad_enabled()
        with torch.no_grad():
            kernel = self._prior_kernel(bend, starts)
        policy, world = kernel and _actor_weights(actor), (starts, *self.parameters())
        if not (kernel and policy and _is_unbiased(self.from_action)) or (
            learns and (type(actor) is DiscreteActor or any(x.requires_grad for x in world))
        ):
            return super().imagine(starts, actor, noise, bend)
        (settings, prior), rows = kernel, len(noise) + 1
        roll_out = partial(dream, starts, noise, settings, prior, self.from_action.weight, policy)
        if type(actor) is DiscreteActor:
            draws = torch.rand(rows, len(starts))
            features, action, _DREAMED[actor.net] = roll_out(actor.uniform_mix, draws)
            return features, action
        assert isinstance(actor, ContinuousActor)
        size = self.from_action.in_features
        draws = torch.stack([torch.randn(len(starts), size) for _ in range(rows)])
        features, action, _ = roll_out(0.0, draws, (float(actor.min_std), actors.MAX_STD))
        if not learns:
            return features, action
        # The same dream again, now that its actions are known: this time it takes a gradient.
        mean, std = actor.mean_and_std(features)
        action = mean + std * draws
        projected = self.from_action(action[:-1].clamp(-1, 1))
        deter, stoch, _ = scan(ScanInputs(projected, starts, noise), settings, prior)
        return torch.cat([starts[None], State(deter, stoch).features]), action

    def _posterior_head(self) -> list[Tensor] | None:
        first, norm, last = self.from_deter, self.posterior_norm, self.to_posterior
        if not (_is_unbiased(first) and _is_norm(norm) and _is_unbiased(last)):
            return None
        return [first.weight, norm.weight, norm.bias, last.weight, self.posterior_bias]

    def _prior_kernel(self, bend: Bend, *inputs: Tensor) -> Any:
        if torch.is_grad_enabled() or not accepts(*inputs) or not is_bare(self.prior_net, FusedMLP):
            return None
        match _mlp_weights(self.prior_net):
            case [first, None, gain, shift, last, Tensor() as bias, None, None]:
                head = [first, gain, shift, last / bend.temperature, bias / bend.temperature]
                return self._kernel(head, bend.uniform_mix, self.modes)
        return None

    def _kernel(self, head: list[Tensor] | None, uniform_mix: float, modes: int = 1) -> Any:
        """The scan's settings and weights, given those from deter to the latents' logits."""
        if head is None or overrides(self, *_STEP_METHODS.split()) or not SCAN.is_in_force():
            return None
        weights = []
        for dense, norm in ((self.from_stoch, self.input_norm), (self.gates, self.gate_norm)):
            if not (_is_unbiased(dense) and _is_norm(norm)):
                return None
            weights += [dense.weight, norm.weight, norm.bias]
        hidden = len(weights[0])
        if len(head[0]) != hidden or not _usable(weights + head):
            return None
        sizes = (hidden, self.deter, self.latents, self.classes, modes)
        return ScanSettings(*sizes, float(uniform_mix), NORM_EPS), weights + head


def _is_unbiased(layer: Any) -> bool:
    return is_bare(layer, nn.Linear) and layer.bias is None


def _stage_weights(layers: Any, kind: type, widths: list[int]) -> list[Tensor] | None:
    """Each stage's weights, flat; None unless these are the standard layers for those widths."""
    is_decoder, stages = kind is nn.ConvTranspose2d, []
    if not is_bare(layers, nn.Sequential) or len(layers) != 2 * (len(widths) - 1) - is_decoder:
        return None
    listed = list(layers)
    for at, channels in zip(range(0, len(listed), 2), pairwise(widths), strict=True):
        layer, *norm = stage = listed[at : at + 2]
        if not (
            is_bare(layer, kind)
            and (layer.in_channels, layer.out_channels) == channels
            and (layer.kernel_size, layer.stride, layer.padding) == ((4, 4), (2, 2), (1, 1))
            and (layer.dilation, layer.output_padding, layer.groups) == ((1, 1), (0, 0), 1)
            and layer.padding_mode == "zeros"
            and (layer.bias is None) == bool(norm)
            and all(_is_norm(part, ChannelNorm) for part in norm)
        ):
            return None
        stages.append(torch.cat([w.flatten() for part in stage for w in part.parameters()]))
    return stages if IMAGES.is_in_force() and accepts(*stages) else None


class FusedImageEncoder(ImageEncoder):
    def forward(self, image: Tensor) -> Tensor:
        suits = len(image) >= FEWEST_IMAGES and image.is_cpu and image.dtype == torch.uint8
        if suits and accepts() and (stages := _stage_weights(self.layers, nn.Conv2d, self.widths)):
            return Encode.apply(torch.cat(stages), image, self.widths, NORM_EPS)
        return super().forward(image)


class FusedImageDecoder(ImageDecoder):
    def squared_error(self, features: Tensor, images: Tensor) -> Tensor:
        suits = torch.is_grad_enabled() and accepts(features) and is_bare(self, FusedImageDecoder)
        if suits and (stages := _stage_weights(self.layers, nn.ConvTranspose2d, self.widths[::-1])):
            weights, seed = torch.cat(stages[::-1]), self.project(features)
            return DecodingError.apply(weights, seed, images, self.widths, NORM_EPS)
        return super().squared_error(features, images)


FORMS: dict[type, type] = {
    MLP: FusedMLP,
    RSSM: FusedRSSM,
    ImageEncoder: FusedImageEncoder,
    ImageDecoder: FusedImageDecoder,
}


def fuse(model: nn.Module) -> None:
    """Give each standard network within its fused form. A subclass is left as it is."""
    for module in model.modules():
        module.__class__ = FORMS.get(type(module), type(module))
