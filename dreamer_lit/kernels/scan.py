"""The kernel for the RSSM's time loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from dreamer_lit.kernels.library import address, call, pointers, shaped


class ScanSettings(NamedTuple):
    hidden: int
    deter: int
    latents: int
    classes: int
    modes: int
    uniform_mix: float
    eps: float

    @property
    def stoch(self) -> int:
        return self.latents * self.classes

    @property
    def draws(self) -> int:
        return self.latents + (self.modes > 1)


class ScanInputs(NamedTuple):
    actions: Tensor  # [T, B, hidden], projected
    starts: Tensor  # [B, F], the state before row 0; it takes no gradient
    noise: Tensor  # [T, B, latents, 1]
    embeds: Tensor | None = None  # [T, B, hidden], projected
    initial: Tensor | None = None  # [F], the state before each row that is `first`
    first: Tensor | None = None  # [T, B]


Outputs = tuple[Tensor, Tensor, Tensor]


def scan(inputs: ScanInputs, settings: ScanSettings, weights: Sequence[Tensor]) -> Outputs:
    """Deter, stoch and probabilities [T, B, ...]. `weights` are as in rssm.h's `Weights`."""
    rows, width = inputs.actions.shape[:2], settings.deter + settings.stoch
    actions, starts, noise, embeds, initial, first = inputs
    inputs = ScanInputs(
        shaped(actions, *rows, settings.hidden),
        shaped(starts, rows[1], width),
        shaped(noise, *rows, settings.draws, 1),
        None if embeds is None else shaped(embeds, *rows, settings.hidden),
        None if initial is None else shaped(initial, width),
        None if first is None else shaped(first.bool(), *rows),
    )
    if torch.is_grad_enabled():
        return _Learning.apply(settings, *inputs, *weights)
    return _forward(inputs, settings, weights, None)


def _forward(
    inputs: ScanInputs, settings: ScanSettings, weights: Sequence[Tensor], records: Tensor | None
) -> Outputs:
    rows, empty = inputs.actions.shape[:2], inputs.actions.new_empty
    deter, stoch = empty(*rows, settings.deter), empty(*rows, settings.stoch)
    outputs = (deter, stoch, empty(*rows, settings.latents, settings.classes))
    call("scan", *rows, *settings, weight_struct(weights, settings), *inputs, records, *outputs)
    return outputs


class _Learning(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, settings: ScanSettings, *tensors: Any) -> Outputs:
        count = len(ScanInputs._fields)
        inputs, weights = ScanInputs(*tensors[:count]), tensors[count:]
        width = 4 * (settings.hidden + settings.deter) + 2 * settings.stoch + 16  # rssm.h's Record
        records = inputs.actions.new_empty(*inputs.actions.shape[:2], width)
        outputs = _forward(inputs, settings, weights, records)
        ctx.settings = settings
        ctx.save_for_backward(inputs.first, records, outputs[0], *weights)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        first, records, deters, *weights = ctx.saved_tensors
        settings, rows = ctx.settings, records.shape[:2]
        hidden, deter, stoch = settings.hidden, settings.deter, settings.stoch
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
        if not any(ctx.needs_input_grad[2:]):  # a dream, which teaches only through its actions
            return None, d_input.unflatten(0, rows), *[None] * (len(ctx.needs_input_grad) - 2)
        inputs = records.flatten(0, 1)[:, : stoch + 2 * hidden + deter]
        old_stoch, joined, hiddens = inputs.split([stoch, hidden + deter, hidden], 1)
        *d_norms, d_initial = d_small.split(small)
        has_embeds, has_initial = ctx.needs_input_grad[4:6]
        return (
            *(None, d_input.unflatten(0, rows), None, None),
            d_hidden.unflatten(0, rows) if has_embeds else None,
            torch.cat([d_initial, d_initial.new_zeros(stoch)]) if has_initial else None,
            None,
            *(d_input.T @ old_stoch, *d_norms[:2]),
            *(d_gates.T @ joined, *d_norms[2:4]),
            *(d_hidden.T @ deters.flatten(0, 1), *d_norms[4:]),
            *(d_logits.T @ hiddens, d_logits.sum(0)),
        )


def weight_struct(weights: Sequence[Tensor], settings: ScanSettings) -> Any:
    hidden, deter, stoch = settings.hidden, settings.deter, settings.stoch
    shapes: list[tuple[int, ...]] = []
    for outputs, inputs in ((hidden, stoch), (3 * deter, hidden + deter), (hidden, deter)):
        shapes += [(outputs, inputs), (outputs,), (outputs,)]
    logits = stoch if settings.modes == 1 else settings.modes * (stoch + 1)
    shapes += [(logits, hidden), (logits,)]
    return pointers([address(w, *shape) for w, shape in zip(weights, shapes, strict=True)])
