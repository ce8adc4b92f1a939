"""Every fast path against a plain version, for values and gradients."""

import gymnasium
import numpy as np
import pytest
import torch
from dreamer_lit.datamodules.module import CHAIN4
from dreamer_lit.datamodules.tasks import parse_task
from minigrid.wrappers import RGBImgPartialObsWrapper
from support import assert_agree, collected, tiny_dreamer, toy
from torch.nn import functional

from dreamer_lit.networks.categorical import sample_one_hot
from dreamer_lit.networks.coders import OneHot
from dreamer_lit.spaces.images import render_minigrid_view, resize_by_area


@pytest.mark.parametrize("pixels", [False, True])
def test_encoding_each_frame_once(pixels):
    data = collected(["DoorKey-5x5"], minigrid_pixels=pixels)
    batch, world = data.sample(np.random.default_rng(0)), tiny_dreamer(data).world_model
    assert all(len(frames) < batch.reward.numel() for frames in batch.frames.values())
    assert_agree(
        world,
        lambda: sum(world.losses(batch)[0].values()),
        lambda: sum(world.losses(batch.dense())[0].values()),
    )


def test_symbol_loss_is_binary_cross_entropy():
    data = collected([toy(sees="grid")])
    frames = data.sample(np.random.default_rng(0)).frames
    world = tiny_dreamer(data).world_model
    features, decoder = torch.randn(len(frames["symbols"]), world.rssm.feature_size), world.decoder

    def plain():
        target = functional.one_hot(frames["symbols"].long(), 11).flatten(1).float()
        logits = decoder(features)["symbols"]
        return (
            functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
            .sum(1)
            .mean()
        )

    index = torch.arange(len(features))
    assert_agree(decoder, lambda: decoder.losses(features, frames, index)["symbols"], plain)


def test_a_symbol_of_two_values_is_one_bit():
    one_hot, symbols = OneHot((2, 3, 2), bits=True), torch.tensor([[0, 2, 1], [1, 0, 0]]).byte()
    assert one_hot(symbols).tolist() == [[0, 0, 0, 1, 1], [1, 1, 0, 0, 0]]
    logits = torch.tensor([[1.0, 2, 3, 4, 5]])
    assert one_hot.of_every_class(logits).tolist() == [[-1, 1, 2, 3, 4, -5, 5]]
    assert OneHot((2, 3, 2))(symbols)[0].tolist() == [1, 0, 0, 0, 1, 0, 1]


def test_the_decoder_starts_at_base_rates_unless_it_was_trained():
    data = collected([toy(sees="grid")])
    decoder, frames = tiny_dreamer(data).world_model.decoder, data.sample(np.random.default_rng(0))
    symbols = torch.zeros_like(frames.frames["symbols"][:1]).repeat(4, 1)
    symbols[0, 0] = 2
    for seen in (symbols, symbols + 1):
        decoder.start_at_base_rates({"symbols": seen})
        rates = decoder.parts["symbols"][-1].bias.sigmoid()
        assert rates[:3].tolist() == pytest.approx([0.75, 1e-4, 0.25], rel=1e-3)


def test_sampling_by_cumulative_sum():
    probs = torch.tensor([0.1, 0.0, 0.6, 0.3])
    noise = torch.tensor([[0.0], [0.11], [0.69], [0.71], [1.0]])
    assert sample_one_hot(probs.expand(5, 4), noise).argmax(-1).tolist() == [0, 2, 2, 3, 3]
    assert torch.allclose(sample_one_hot(probs.expand(20_000, 4)).mean(0), probs, atol=0.015)


def test_siblings_share_their_latent_noise():
    data = collected([toy()])
    agent = tiny_dreamer(data)
    dream = agent.dream(agent.filter(data.sample(np.random.default_rng(0)))[-1], 2, siblings=16)
    same_action = (dream.action[0, :16] == dream.action[0, 0]).all(-1)
    same_state = torch.isclose(dream.features[1, :16], dream.features[1, 0], atol=1e-6).all(-1)
    assert torch.equal(same_action, same_state) and 1 < same_action.sum() < 16


@pytest.mark.parametrize(
    "task", [*CHAIN4, "MiniGrid-Unlock-v0", "MiniGrid-Dynamic-Obstacles-6x6-v0"]
)
def test_cached_views_and_tiles_are_minigrids_own(task):
    fast, plain = parse_task(task).make(), gymnasium.make(task)
    pixels, rng, done = RGBImgPartialObsWrapper(plain), np.random.default_rng(0), True
    for step in range(200):
        if done:
            (ours, _), (theirs, _) = fast.reset(seed=step), plain.reset(seed=step)
        assert np.array_equal(ours["image"], theirs["image"])
        assert np.array_equal(
            render_minigrid_view(ours["image"]), pixels.observation(theirs)["image"]
        )
        action = rng.integers(plain.action_space.n)
        ours, (theirs, _, terminated, truncated, _) = fast.step(action)[0], plain.step(action)
        done = terminated or truncated


def test_area_resize():
    image = np.random.default_rng(0).integers(256, size=(6, 9, 2), dtype=np.uint8)
    blocks = image.repeat(4, 0).repeat(4, 1).reshape(4, 6, 4, 9, 2).mean((1, 3))
    assert np.abs(resize_by_area(image, 4) - blocks).max() <= 0.5 + 1e-3
