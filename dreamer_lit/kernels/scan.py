"""Autograd for the RSSM's time loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from dreamer_lit.kernels.library import address, call, shaped, struct


class ScanSettings(NamedTuple):
    hidden: int
    deter: int
    latents: int
    classes: int
    uniform_mix: float
    eps: float


class Scan(torch.autograd.Function):
    """Deter, stoch and probabilities [T, B, ...], from projected actions and embeddings.

    `starts` [B, F] comes before row 0 and takes no gradient. `initial` [F] comes before each row
    that is `first`. `weights` are as in rssm.h's `Weights`.
    """

    @staticmethod
    def forward(
        ctx: Any,
        actions: Tensor,
        embeds: Tensor | None,
        initial: Tensor | None,
        first: Tensor | None,
        starts: Tensor,
        noise: Tensor,
        settings: ScanSettings,
        learns: bool,
        *weights: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        hidden, deter, latents, classes, *_ = settings
        rows, stoch = actions.shape[:2], latents * classes
        first = None if first is None else shaped(first.bool(), *rows)
        inputs = (
            None if initial is None else shaped(initial, deter + stoch),
            shaped(starts, rows[1], deter + stoch),
            shaped(actions, *rows, hidden),
            None if embeds is None else shaped(embeds, *rows, hidden),
            shaped(noise, *rows, latents, 1),
        )
        records = actions.new_empty(*rows, 4 * (hidden + deter) + 2 * stoch) if learns else None
        outputs = (
            actions.new_empty(*rows, deter),
            actions.new_empty(*rows, stoch),
            actions.new_empty(*rows, latents, classes),
        )
        call(
            "scan",
            *rows,
            *settings,
            weight_struct(weights, settings),
            first,
            *inputs,
            records,
            *outputs,
        )
        ctx.settings = settings
        ctx.save_for_backward(first, records, outputs[0], *weights)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        first, records, deters, *weights = ctx.saved_tensors
        hidden, deter, latents, classes, *_ = settings = ctx.settings
        rows, stoch = records.shape[:2], latents * classes
        widths = [hidden, 3 * deter, hidden, stoch]
        small = [hidden, hidden, 3 * deter, 3 * deter, hidden, hidden, deter]
        d_layers, d_small = records.new_empty(*rows, sum(widths)), records.new_empty(sum(small))
        given = (first, records, *(gradient.contiguous() for gradient in gradients))
        call(
            "scan_backward",
            *rows,
            *settings,
            weight_struct(weights, settings),
            *given,
            d_layers,
            d_small,
        )

        # Each weight's gradient is one product over all steps.
        d_input, d_gates, d_hidden, d_logits = d_layers.flatten(0, 1).split(widths, 1)
        inputs = records.flatten(0, 1)[:, : stoch + 2 * hidden + deter]
        old_stoch, joined, hiddens = inputs.split([stoch, hidden + deter, hidden], 1)
        *d_norms, d_initial = d_small.split(small)
        _, has_embeds, has_initial, *_ = ctx.needs_input_grad
        return (
            d_input.unflatten(0, rows),
            d_hidden.unflatten(0, rows) if has_embeds else None,
            torch.cat([d_initial, d_initial.new_zeros(stoch)]) if has_initial else None,
            *[None] * 5,
            *(d_input.T @ old_stoch, *d_norms[:2]),
            *(d_gates.T @ joined, *d_norms[2:4]),
            *(d_hidden.T @ deters.flatten(0, 1), *d_norms[4:]),
            *(d_logits.T @ hiddens, d_logits.sum(0)),
        )


def weight_struct(weights: Sequence[Tensor], settings: ScanSettings) -> Any:
    hidden, deter, stoch = settings.hidden, settings.deter, settings.latents * settings.classes
    shapes: list[tuple[int, ...]] = []
    for outputs, inputs in ((hidden, stoch), (3 * deter, hidden + deter), (hidden, deter)):
        shapes += [(outputs, inputs), (outputs,), (outputs,)]
    shapes += [(stoch, hidden), (stoch,)]
    return struct([address(w, *shape) for w, shape in zip(weights, shapes, strict=True)])
