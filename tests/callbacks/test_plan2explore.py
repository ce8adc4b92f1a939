"""Plan2Explore's ensemble and its bonus."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from dreamer_lit.callbacks import Plan2Explore
from support import assert_same_run, collected, fit, rows, tasks, tiny_dreamer, toy

from dreamer_lit import Transitions


def attached(data, **settings):
    torch.manual_seed(0)
    agent, callback = tiny_dreamer(data), Plan2Explore(**settings)
    agent.configure_optimizers()
    callback.learning_rate = 1e-2
    callback.on_fit_start(SimpleNamespace(datamodule=data), agent)
    return agent, callback


def steps(state, action, weight=None):
    return Transitions(state, action, torch.ones(len(state)), None, None, weight)


def test_disagreement_is_the_members_variance_for_each_latent():
    agent, callback = attached(collected(["FrozenLake-v1"], 20), members=2)
    callback.head.weights[-1].data.zero_()
    callback.head.biases[-1].data.zero_()[0, 0, :2] = torch.tensor([1.0, 2.0])
    found = callback.disagreement(steps(torch.randn(4, agent.size.features), torch.eye(4)))
    assert found.tolist() == pytest.approx([(0.5 + 2) / agent.size.latents] * 4)


def test_the_bonus_is_centred_on_the_steps_that_are_taken():
    agent, callback = attached(collected(["FrozenLake-v1"], 20), weight=3.0)
    callback.disagreement = lambda steps: torch.tensor([1.0, 3.0, 9.0])
    paid = agent.rewards(steps(torch.zeros(3), None, torch.tensor([0.5, 0.5, 0])))
    assert paid.tolist() == pytest.approx([1 - 3, 1 + 3, 1 + 21])


def test_it_pays_for_an_untried_action_and_not_for_chance():
    data, rng = collected(["FrozenLake-v1"], 200, batch_size=32), np.random.default_rng(0)
    agent, callback = attached(data, hidden=16)
    for _ in range(150):
        batch = data.sample(rng)
        batch = batch._replace(action=batch.action * torch.tensor([1, 1, 1, 0]))
        states = agent.filter(batch).requires_grad_()  # an untrained model's latents are noise
        agent.optimize(callback.loss(batch, states), callback._optimizer)
    assert states.grad is None
    state = states.detach().flatten(0, 1)
    tried, untried = (
        callback.disagreement(steps(state, torch.eye(4)[[action] * len(state)])).mean()
        for action in (0, 3)
    )
    assert tried < 0.02 and untried > 2 * tried


def test_it_resumes_in_mixed_precision(tmp_path):
    chain = tasks(toy(name="a", does="mixed"), toy(name="b"))
    arguments = ("--config=plan2explore", chain, "--trainer.precision=bf16-mixed")
    whole = fit(tmp_path / "whole", *arguments)
    for stop in (2, -1):
        parts = fit(tmp_path / "parts", *arguments, f"--trainer.max_epochs={stop}")
    assert_same_run(whole, parts)
    assert rows(whole)[-1]["losses"]["ensemble"] > 0
