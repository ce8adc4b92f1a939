"""The CPU kernels against plain torch, for values and gradients, at sizes that leave remainders."""

import math
import os
import shutil

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from support import assert_agree, collected, tiny_dreamer, toy
from torch import nn

from dreamer_lit.kernels import forms, fuse, library
from dreamer_lit.kernels import mlp as mlp_kernel
from dreamer_lit.networks.actors import ContinuousActor
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.convolutions import ImageDecoder, ImageEncoder
from dreamer_lit.networks.layers import mlp
from dreamer_lit.networks.rssm import RSSM, Bend, State, standard_prior
from dreamer_lit.networks.twohot import TwoHot
from dreamer_lit.spaces import ActionAdapter

COMPILER = os.environ.get("CXX") or "c++"
pytestmark = pytest.mark.skipif(not shutil.which(COMPILER.split()[0]), reason="needs a compiler")


@pytest.fixture(autouse=True, params=[1, 3], ids="{} threads".format)
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


def plainly(compute):
    def run():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(library, "library", lambda: None)
            return compute()

    return run


def fused(compute):
    """Fails if the computation never reaches a kernel."""

    def run():
        built, used = library.library(), []

        class Spy:
            def __getattr__(self, name):
                used.append(name)
                return getattr(built, name)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(library, "library", Spy)
            result = compute()
        assert used
        return result

    return run


def check(module, compute, **inputs):
    """Compares a random mixture of the outputs, and its gradients for weights and `inputs`."""
    fuse(module)
    for weight in module.parameters():
        weight.data += 0.1 * torch.randn_like(weight)  # gains start at 1, and biases at 0
    inputs = nn.ParameterDict(inputs)

    def loss():
        outputs = compute(**inputs)
        return sum((part * torch.randn(part.shape)).sum() for part in outputs)

    assert_agree(nn.ModuleList([module, inputs]), fused(loss), plainly(loss))


def one_hots(rows, latents, classes):
    return torch.eye(classes)[torch.randint(classes, (rows, latents))].flatten(1)


@pytest.mark.parametrize(
    "rows, dense, hidden, layers, outputs",
    [(1, 3, 5, 1, 1), (203, 64, 128, 2, 63), (101, 300, 150, 3, None), (7, 0, 16, 1, None)],
)
def test_mlp(rows, dense, hidden, layers, outputs):
    net = mlp(dense + 35, hidden, layers, outputs, one_hot=35)
    net[0] = nn.Linear(dense + 35, hidden, bias=layers == 3)
    value = torch.cat([torch.randn(rows, dense), -2 * one_hots(rows, 5, 7)], 1)
    check(net, lambda value: [net(value[None])], value=value)
    with torch.no_grad():
        torch.testing.assert_close(net(value), plainly(lambda: net(value))(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("given_state, restarts", [(False, 0.3), (True, 0.3), (True, 0.0)])
@pytest.mark.parametrize("batch, deter, hidden, classes", [(1, 5, 3, 2), (53, 40, 32, 18)])
def test_time_loop(batch, deter, hidden, classes, given_state, restarts):
    rssm = RSSM(3, 6, Architecture(deter, hidden, 3, classes, uniform_mix=0.05), standard_prior)
    first = torch.rand(5, batch) < restarts
    start = State(torch.randn(batch, deter), one_hots(batch, 3, classes)) if given_state else None

    def observe(embed, action):
        state, probs = rssm.observe(rssm.from_embed(embed), action, first, start)
        return [*state, probs]

    check(rssm, observe, embed=torch.randn(5, batch, 6), action=torch.rand(5, batch, 3))


@pytest.mark.parametrize("modes", [1, 3])
@torch.no_grad()
def test_dream_step(modes):
    rssm = RSSM(3, 6, Architecture(40, 24, 4, 16, prior_modes=modes), standard_prior)
    fuse(rssm)
    inputs = (State(torch.randn(99, 40), one_hots(99, 4, 16)), torch.randn(99, 3))
    noise = torch.rand(99, rssm.noise_width, 1)
    ours, theirs = (
        way(lambda: rssm.imagine_step(*inputs, noise, Bend(0.7, 0.01)))()
        for way in (fused, plainly)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("modes", [1, 3])
def test_whole_dreams(modes):
    data = collected([toy()])
    agent = tiny_dreamer(data, modes)
    for weight in agent.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    starts = agent.filter(data.sample(np.random.default_rng(0))).flatten(0, 1)

    def dream():
        torch.manual_seed(1)
        return agent.dream(starts, 4, siblings=5)

    ours, theirs = fused(dream)(), plainly(dream)()
    assert ours.action.mean((0, 1)).max() < 1
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("edited", [None, "weights", "states"])
def test_an_actor_reuses_its_dreams_pass_unless_anything_changed(edited, monkeypatch):
    data = collected([toy()])
    agent, passes, forward = tiny_dreamer(data), [], mlp_kernel._forward
    starts = agent.filter(data.sample(np.random.default_rng(0))).flatten(0, 1).repeat(4, 1)
    features, action = agent.actor_critic.roll_out(agent.world_model, starts, 4)
    with torch.no_grad():
        if edited:
            (features if edited == "states" else agent.actor.net[-1].weight).mul_(3)
    monkeypatch.setattr(mlp_kernel, "_forward", lambda *x: passes.append(1) or forward(*x))

    def loss():
        return agent.actor.log_prob_and_entropy(features[:-1], action[:-1])[0].sum()

    assert_agree(agent.actor, loss, plainly(loss))
    assert len(passes) == bool(edited)


@pytest.mark.parametrize("modes, rows", [(1, 7), (3, 7), (3, 110)])
def test_continuous_dreams_and_their_gradient(modes, rows):
    size = Architecture(40, 24, 4, 6, prior_modes=modes)
    rssm = RSSM(19, 6, size, standard_prior).requires_grad_(False)
    actor = ContinuousActor(ActionAdapter.from_space(Box(-1, 1, (19,))), size)
    starts = torch.cat([torch.randn(rows, 40), one_hots(rows, 4, 6)], 1)
    noise = torch.rand(3, rows, rssm.noise_width, 1)
    fuse(rssm)
    check(actor, lambda: rssm.imagine(starts, actor, noise, Bend(0.7, 0.01)))


@pytest.mark.parametrize("side, channels, depth", [(8, 1, 3), (32, 3, 5), (64, 4, 2)])
def test_image_encoder_and_decoder(side, channels, depth):
    images = torch.randint(256, (37, side, side, channels), dtype=torch.uint8)
    encoder, decoder = ImageEncoder(side, channels, depth), ImageDecoder(6, side, channels, depth)
    check(encoder, lambda: [encoder(images)])
    check(decoder, lambda value: [decoder.squared_error(value, images)], value=torch.randn(37, 6))


def test_nan_gets_through():
    net, value = mlp(8, 8, 1, 5, one_hot=4), torch.zeros(3, 8)
    fuse(net)
    value[0, 0] = value[1, 7] = math.nan
    losses = TwoHot(5, 1.0).loss(net(value), torch.zeros(3))
    assert losses.isnan().tolist() == [True, True, False]


def test_wrong_shapes_are_refused():
    fuse(both := nn.ModuleList([mlp(8, 4, 1), ImageEncoder(16, 3, 2)]))
    with pytest.raises(ValueError, match=r"shape \(4, 9\), but got \(4, 8\)"):
        both[0](torch.zeros(2, 9))
    with pytest.raises(ValueError, match="images of 16 x 16 x 3"):
        both[1](torch.zeros(20, 8, 8, 3, dtype=torch.uint8))


def test_the_kernels_know_the_code_as_it_stands():
    """After editing a network, bring its kernel in line, and then its digest."""
    originals = (forms.DENSE, forms.SCAN, forms.DREAM, forms.IMAGES)
    assert [original.source_digest() for original in originals] == [o.digest for o in originals]
