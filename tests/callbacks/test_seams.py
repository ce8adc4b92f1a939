"""A researcher's own parts, losses, rewards, sources, edits and hooks all take effect."""

import copy

import numpy as np
import pytest
import torch
import variants
from support import (
    ROOT,
    assert_same_run,
    checkpoint,
    collected,
    fit,
    refusal,
    rows,
    smoke,
    summary,
    tasks,
    tiny_dreamer,
    toy,
)
from torch import nn
from torch.nn.utils import parametrizations

from dreamer_lit import InputError, load_agent
from dreamer_lit.__main__ import main
from dreamer_lit.kernels import exactness, forms, library
from dreamer_lit.networks import RSSM, categorical

EXAMPLE = [f"--config={ROOT / 'examples' / name}.yaml" for name in ("corridor", "my_parts")]


def test_the_example_of_every_seam_learns(tmp_path):
    assert main(["fit", *EXAMPLE, f"--run_dir={tmp_path}", "--report=false"]) == 0
    inverse = [row["losses"]["inverse"] for row in rows(tmp_path)]
    assert summary(tmp_path)["passed"] and min(inverse) < 0.3 * inverse[0]
    assert load_agent(tmp_path / "checkpoints" / "last.ckpt").world_model.encoder.size == 48


def test_the_example_resumes_to_the_same_weights(tmp_path):
    arguments = (*EXAMPLE, "--config=smoke")
    fit(tmp_path / "parts", *arguments, "--trainer.max_epochs=4")
    main(["fit", f"--run_dir={tmp_path / 'parts'}", "--trainer.max_epochs=-1"])
    assert_same_run(fit(tmp_path / "whole", *arguments), tmp_path / "parts")


def test_every_part_is_replaced_from_a_config(tmp_path):
    parts = {"decoder": "Decoder", "dynamics": "Leaky", "prior": "Prior", "actor": "Actor"}
    flags = [f"--model.{part}=variants.{name}" for part, name in parts.items()]
    flags += ["--model.critic=variants.Critic", "--model.dynamics.leak=0.25"]
    fit(tmp_path, tasks(toy(name="a"), toy(name="b")), *flags, "--trainer.max_epochs=2")
    agent = load_agent(fit(tmp_path, "--trainer.max_epochs=-1") / "checkpoints" / "last.ckpt")
    world, pair = agent.world_model, agent.actor_critic
    found = (world.decoder, world.rssm, world.rssm.prior_net, pair.actor, pair.critic)
    assert [type(part) for part in found] == [
        getattr(variants, name) for name in (*parts.values(), "Critic")
    ]
    assert agent.dream(agent.initial_state(1)["features"], 4).features[..., :16].abs().max() <= 0.25


def test_ewc_holds_dreamers_world_model(tmp_path, capsys):
    chain = (tasks(toy("Counter", "a"), toy("Counter", "b", length=9)), "--data.prefill_updates=40")
    fit(tmp_path / "free", *chain)
    start = checkpoint(fit(tmp_path / "held", *chain, "--consolidation=EWC"), "phase_0")
    memory = start["callbacks"]["EWC"]

    def drift_where_it_matters(name):
        model = load_agent(tmp_path / name / "checkpoints" / "last.ckpt").world_model
        drift = nn.utils.parameters_to_vector(model.parameters()) - memory["anchor"]
        return (memory["fisher"] * drift.square()).sum()

    assert drift_where_it_matters("held") < 0.1 * drift_where_it_matters("free")
    assert rows(tmp_path / "held")[-1]["losses"]["ewc"] > 0
    sac = smoke(tmp_path / "sac", tasks(toy()), "--config=sac", "--consolidation=EWC")
    assert "EWC needs a world model" in refusal(capsys, sac)


def test_the_actor_follows_an_added_reward():
    data, rng = collected([toy(reward=0.0)]), np.random.default_rng(0)
    agent = tiny_dreamer(data, learning_rate=0.02, starts=16)
    agent.add_reward("likes the second action", lambda steps: steps.action[:, 1])
    for _ in range(40):
        agent.update(batch := data.sample(rng))
    assert agent.actor.probs(agent.filter(batch))[0][..., 1].mean() > 0.9


def test_a_source_fills_its_share_of_a_batch():
    data, rng = collected([toy("Counter")], batch_size=8, burn_in=3), np.random.default_rng(0)
    other = collected([toy("Counter", length=99)], burn_in=0)
    given = other.sample_from(other.catalogue(), rng, 2)
    data.add_source("other", lambda count, rng: given, 0.25)
    agent, batch = tiny_dreamer(data), data.sample(rng)
    assert torch.equal(batch.observations()["vector"][:, 6:], given.observations()["vector"])
    assert batch.reward.shape == (4, 8) and batch.burn_in.first[:, 6:].all()
    assert agent.update(batch)["vector"] > 0
    data.add_source("other", lambda count, rng: given, 0.5)
    with pytest.raises(InputError, match=r"'other' gave .*\(4, 2\), but \(4, 4\)"):
        data.sample(rng)


def outputs_of(agent, batch):
    """Of everything that has a kernel, with gradients."""
    torch.manual_seed(0)
    agent.zero_grad()
    losses, features = agent.world_model.losses(batch)
    sum(losses.values()).backward()
    dream = agent.dream(features.detach().flatten(0, 1), 3)
    gradients = [p.grad.clone() for p in agent.parameters() if p.grad is not None]
    return [*losses.values(), *dream, *gradients]


@pytest.fixture(scope="module")
def seeing():
    data = collected([toy(sees="nested")], image_size=16, burn_in=0)
    return tiny_dreamer(data), data.sample(np.random.default_rng(0))


def assert_as_in_plain_torch(agent, batch, monkeypatch):
    ours = outputs_of(agent, batch)
    with monkeypatch.context() as plain:
        plain.setattr(library, "library", lambda: None)
        torch.testing.assert_close(ours, outputs_of(agent, batch), atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("kind", ["forward_hook", "forward_pre_hook", "forward"])
def test_a_hook_on_any_module_takes_effect(seeing, monkeypatch, kind):
    agent, batch = copy.deepcopy(seeing)
    for name, module in agent.named_modules():
        calls = []

        def count(*arguments, calls=calls, forward=module.forward):
            calls.append(1)
            return forward(*arguments) if kind == "forward" else None

        with monkeypatch.context() as patch:
            if kind == "forward":
                patch.setitem(vars(module), "forward", count)
            else:
                handle = getattr(module, f"register_{kind}")(count)
            outputs_of(agent, batch)
            fused = len(calls)
            patch.setattr(library, "library", lambda: None)
            outputs_of(agent, batch)
        assert len(calls) == 2 * fused, name
        if kind != "forward":
            handle.remove()


def halved(function):
    return lambda *arguments: 0.5 * function(*arguments)


EDITS = {
    "activation": lambda a, _: a.actor.net.__setitem__(2, nn.Tanh()),
    "added layer": lambda a, _: a.world_model.rssm.prior_net.append(nn.Tanh()),
    "epsilon": lambda a, _: setattr(a.world_model.rssm.gate_norm, "eps", 1.0),
    "bias": lambda a, _: setattr(a.world_model.rssm.gates, "bias", nn.Parameter(torch.rand(36))),
    "parametrised": lambda a, _: parametrizations.orthogonal(a.world_model.rssm.from_stoch),
    "padding": lambda a, _: setattr(
        a.world_model.encoder.parts["image"].layers[0], "padding_mode", "reflect"
    ),
    "own method": lambda a, _: setattr(
        a.world_model.rssm, "recur", halved(a.world_model.rssm.recur)
    ),
    "class": lambda _, patch: patch.setattr(RSSM, "recur", halved(RSSM.recur)),
    "torch": lambda _, patch: patch.setattr(nn.SiLU, "forward", halved(nn.SiLU.forward)),
    "function": lambda _, patch: patch.setattr(
        categorical, "straight_through", halved(categorical.straight_through)
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_takes_effect(seeing, monkeypatch, edit):
    agent, batch = copy.deepcopy(seeing)
    outputs_of(agent, batch)
    EDITS[edit](agent, monkeypatch)
    assert_as_in_plain_torch(agent, batch, monkeypatch)


def test_an_edit_of_the_source_takes_effect(seeing, monkeypatch):
    monkeypatch.setattr(RSSM, "recur", halved(RSSM.recur))  # as if the file had it on import
    names = {owner: "" for owner, _, _ in forms.SCAN.functions}
    for owner, name, _ in forms.SCAN.functions:
        names[owner] += f" {name}"
    monkeypatch.setattr(forms, "SCAN", exactness.Original("scan", forms.SCAN.digest, names))
    with pytest.warns(UserWarning, match="scan kernel has been edited"):
        assert_as_in_plain_torch(*copy.deepcopy(seeing), monkeypatch)
