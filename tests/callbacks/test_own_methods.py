"""A researcher's method is one class: its hooks, its losses and what it holds."""

import copy
import warnings
from collections import deque

import numpy as np
import pytest
import torch
from dreamer_lit.callbacks import RoundCallback
from my_methods import DistilLastActor, PullToFirstWeights, ShrinkAndPerturb
from support import assert_same_training, case, checkpoint, rows
from torch import nn
from torch.nn.utils import parameters_to_vector

from dreamer_lit import Experiment, InputError, load_agent

CHAIN = [case("Side", name, {"stateless": True}, place=at) for at, name in enumerate("ab")]
BASE = {"data": {"tasks": CHAIN}, "report": False, "trainer": {"logger": False}}
BOTH = pytest.mark.parametrize("agent", ["dreamer", "tdmpc"])


def run(folder, agent, *callbacks, rounds=-1, settings=None):
    configs = (agent, "smoke", BASE, {"trainer": {"max_epochs": rounds}}, settings or {})
    (experiment := Experiment(*configs, callbacks=callbacks, run_dir=folder)).fit()
    return experiment


def weights(agent, part):
    return parameters_to_vector(nn.ModuleList(agent.parts()[part]).parameters()).detach()


class Watch(RoundCallback):
    def __init__(self):
        self.starts, self.first = [], {}

    def on_phase_start(self, agent, data):
        self.starts.append((data.progress.phase, data.progress.env_steps))
        self.first[data.progress.phase] = {part: weights(agent, part) for part in agent.parts()}


@pytest.mark.parametrize("stops_after", [-1, 1, 3, 4])
def test_each_phase_starts_once_and_before_its_first_step(tmp_path, stops_after):
    run(tmp_path, "dreamer", Watch(), rounds=stops_after)
    run(tmp_path, "dreamer", watch := Watch())
    assert watch.starts == ([] if stops_after == -1 else [(0, 0), (1, 96)])


class Penalty(RoundCallback):
    def __init__(self, on, to):
        self.on, self.to = on, to

    def on_fit_start(self, trainer, agent):
        parts = nn.ModuleList(agent.parts()[self.on])

        def size(batch, states):
            return 1e6 * parameters_to_vector(parts[0].parameters()).square().sum()

        agent.add_loss("size", size, to=self.to)


@BOTH
@pytest.mark.parametrize("part", ["world_model", "actor", "critic"])
def test_a_loss_moves_the_part_that_it_is_added_to(tmp_path, agent, part):
    plain = run(tmp_path / "plain", agent).agent
    pulled = run(tmp_path / "pulled", agent, Penalty(part, part.removeprefix("world_"))).agent
    assert weights(pulled, part).norm() < weights(plain, part).norm()
    assert "size" in rows(tmp_path / "pulled")[-1]["losses"]


@BOTH
def test_a_loss_that_can_move_no_weight_is_refused(tmp_path, agent):
    with pytest.raises(InputError, match=r"can move no weight of the model.*to='actor'"):
        run(tmp_path, agent, Penalty("actor", "model"))


def test_a_loss_on_a_part_that_the_agent_lacks_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs a 'critic', which PETS lacks"):
        run(tmp_path, "pets", Penalty("world_model", "critic"))


class Hoarder(RoundCallback):
    """Holds one of everything, has no `state_dict`, and lets all of it reach the actor."""

    def __init__(self):
        self.count, self.recent, self.rng = 0, deque(maxlen=2), np.random.default_rng(5)
        self.total, self.head = torch.zeros(()), None

    def on_round_end(self, agent, data, rng):
        if self.head is None:
            self.head = nn.Sequential(nn.Linear(1, 3), nn.Tanh())
            self.copies = {"actor": copy.deepcopy(agent.actor)}
            self.batch, self.array = data.sample(rng), rng.random(3)
        self.count += 1
        self.total += torch.rand(())
        self.recent.append(self.rng.random())
        copied = parameters_to_vector(self.copies["actor"].parameters()).mean()
        held = self.head(self.total[None]).sum() + copied + self.batch.action.mean()
        with torch.no_grad():
            nudge = held + self.count + sum(self.recent) + self.array.sum()
            next(agent.actor.parameters()).add_(1e-3 * nudge)


@BOTH
@pytest.mark.parametrize("kind", [Hoarder, ShrinkAndPerturb, PullToFirstWeights, DistilLastActor])
def test_what_a_callback_holds_survives_resuming(tmp_path, agent, kind):
    run(tmp_path / "whole", agent, kind())
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*cannot be restored")
        for rounds in (2, 4, -1):
            run(tmp_path / "parts", agent, kind(), rounds=rounds)
    assert_same_training(tmp_path / "whole", tmp_path / "parts")


class Opaque(RoundCallback):
    def on_round_end(self, agent, data, rng):
        self.numbers = getattr(self, "numbers", None) or iter(range(9))


def test_what_cannot_be_stored_is_named(tmp_path):
    run(tmp_path, "dreamer", Opaque(), rounds=2)
    with pytest.warns(UserWarning, match="Opaque.numbers cannot be restored"):
        run(tmp_path, "dreamer", Opaque())


@BOTH
def test_shrink_and_perturb_goes_part_of_the_way_to_new_behaviour(tmp_path, agent):
    def at_switch(keep):
        run(tmp_path / str(keep), agent, ShrinkAndPerturb(keep), watch := Watch())
        return watch.first[1]

    new, part_way = at_switch(0.0), at_switch(0.75)
    learned = load_agent(tmp_path / "0.75" / "checkpoints" / "phase_0.ckpt")
    for part in ("actor", "critic"):
        old = weights(learned, part)
        assert not torch.equal(new[part], old)
        torch.testing.assert_close(part_way[part], 0.75 * old + 0.25 * new[part])
    model = parameters_to_vector(learned.learned_model().parameters())
    assert torch.equal(part_way["world_model"][: len(model)], model)


@BOTH
def test_the_pull_holds_the_actor_near_its_first_weights(tmp_path, agent):
    def moved(name, *callbacks):
        longer = {"data": {"pattern": {"steps_per_update": 2}}}
        trained = run(tmp_path / name, agent, watch := Watch(), *callbacks, settings=longer).agent
        return (weights(trained, "actor") - watch.first[0]["actor"]).norm()

    assert moved("pulled", PullToFirstWeights(100.0)) < 0.2 * moved("plain")


@BOTH
def test_distilling_keeps_the_last_actors_choices_on_old_rows(tmp_path, agent):
    def surprise(name, *callbacks):
        longer = {"data": {"pattern": {"steps_per_update": 1}}}
        done = run(tmp_path / name, agent, *callbacks, settings=longer)
        former = load_agent(tmp_path / name / "checkpoints" / "phase_0.ckpt").actor
        batch = done.data.sample_from(done.data.task_catalogue(0), np.random.default_rng(0), 32)
        old = done.agent.filter(batch, sample=False).flatten(0, 1)
        return -done.agent.actor.log_prob_and_entropy(old, former.act(old, greedy=True))[0].mean()

    assert surprise("distilled", DistilLastActor()) < 0.7 * surprise("plain")
    assert checkpoint(tmp_path / "distilled")["memories"]["held"]
