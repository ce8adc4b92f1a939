"""What is learned does not depend on an observation's scale or offset."""

import math
import random

import pytest
import torch
from pytest import approx
from support import assert_same_run, case, fit, rows, summary, tasks

from dreamer_lit import load_policy
from dreamer_lit.__main__ import main
from dreamer_lit.networks.coders import StandardSymlog


def any_units(rng):
    """A scale and an offset from 1e-6 to 1e6, of which float32 can still hold the differences."""
    scale = 10 ** rng.uniform(-6, 6)
    offset = 10 ** rng.uniform(-6, min(6, math.log10(scale) + 4))
    return scale, rng.choice([-1, 0, 1]) * offset


def test_a_first_task_is_shown_in_four_spreads_about_its_centre():
    squash = StandardSymlog(2)
    squash.measure(torch.tensor([[999.0, 5], [1001, 5]]))
    assert squash(torch.tensor([1004.0, 5])).tolist() == approx([math.log(2), 0])
    squash.measure(torch.tensor([[999.0, 3], [1002, 7]]))
    assert squash(torch.tensor([1004.0, 5])).tolist() == approx([math.log(2), 0])
    assert squash(torch.tensor([1000.0, -3])).tolist() == approx([0, -math.log(2)])
    assert squash.undo(torch.tensor([0, -math.log(2)])).tolist() == approx([1000, -3])


@pytest.mark.parametrize("seed", range(50))
def test_every_task_of_a_chain_gets_room_whatever_its_units(seed):
    rng, squash, chain = random.Random(seed), StandardSymlog(1), []
    plain = torch.randn(500, 1).sort(0).values
    for _ in range(3):
        scale, offset = any_units(rng)
        chain.append(offset + plain * scale * (rng.random() > 0.2))  # some never vary
        squash.measure(chain[-1])
        for values in chain:
            shown = squash(values)
            assert shown.abs().max() < 6 and (shown.diff(dim=0) >= -1e-6).all()
            if (spread := values.std()) > 1e-5 * values.abs().max():
                assert shown.std() > 0.04
                error = float((squash.undo(shown) - values).abs().max() / spread)
                assert error < 0.05


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e6), (1e-4, -9), (1e6, 0), (0, 1e4)])
def test_a_task_beside_or_around_an_earlier_one_leaves_it_as_it_was(scale, offset):
    squash, first = StandardSymlog(2), torch.randn(500, 2) * torch.tensor([1, 0])
    squash.measure(first)
    before = squash(first)
    squash.measure(offset + scale * torch.randn(500, 2))
    assert squash.is_bent and torch.allclose(squash(first), before, atol=1e-4)


def test_noise_in_a_still_element_is_outgrown_but_a_steadier_policy_changes_nothing():
    squash = StandardSymlog(2)
    squash.measure(torch.randn(500, 2) * torch.tensor([1e-9, 1]))
    squash.measure(later := torch.randn(500, 2) * torch.tensor([1, 0.01]), is_new=False)
    assert squash(later).abs().max() < 2 and squash.bends[1] == 0


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("method", ["balanced_replay", "naive_continual", "pets", "sac"])
def test_an_agent_trains_alike_in_any_units(tmp_path, method, seed):
    rng = random.Random(seed)
    # Powers of two round as 1 does, so that the runs can be compared exactly.
    sizes = (1.0, 2.0 ** rng.randint(-20, -10), 2.0 ** rng.randint(10, 20))
    found = []
    for size in sizes:
        later = case("Side", "b", size=size, centre=100 * size, place=1)
        run = fit(tmp_path / str(size), f"--config={method}", tasks(case("Side", size=size), later))
        found.append([value for row in rows(run) for value in row["losses"].values()])
    assert found[1] == approx(found[0], rel=1e-3) and found[2] == approx(found[0], rel=1e-3)


def test_a_chain_in_unlike_units_is_learned_and_kept(tmp_path):
    chain = tasks(case("Side", "tiny", size=1e-6), case("Side", "far", centre=1e6, place=1))
    given = ["--task_switch=FixedBudget", "--task_switch.by_phase=[2000, 6000]", "--report=false"]
    given += ["--data.prefill_steps=600", "--data.steps_per_round=2000"]
    main(["fit", chain, *given, "--evaluation.fresh_episodes=20", f"--run_dir={tmp_path}"])
    assert min(summary(tmp_path)["fresh_return"].values()) > 9


def test_bent_units_resume_and_export(tmp_path):
    chain = tasks(case("Side", "a"), case("Side", "b", centre=1e4))
    fit(parts := tmp_path / "parts", chain, "--trainer.max_epochs=4")
    assert_same_run(fit(tmp_path / "whole", chain), fit(parts, "--trainer.max_epochs=-1"))
    main(["export", str(parts)])
    program, policy = (
        torch.export.load(parts / "policy.pt2"),
        load_policy(parts / "checkpoints/last.ckpt"),
    )
    seen = torch.tensor([1e4 + 1, 0])
    _, state = program.module()(seen, program.example_inputs[0][1])
    policy(seen.numpy())
    assert policy.agent.world_model.decoder.squash.is_bent
    assert torch.allclose(state[1:-2], policy._player.state["features"][0], atol=1e-4)
