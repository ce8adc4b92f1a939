"""Ways in which Dreamer could fail in silence: final prizes, memory, fine control and scale."""

import math

import pytest
import torch
from dreamer_lit.callbacks import RoundCallback
from dreamer_lit.datamodules.replay.rewards import RewardLevels
from support import case, collected, fit, rows, settings, summary, tasks, tiny_dreamer, toy
from torch import nn

from dreamer_lit import Experiment
from dreamer_lit.__main__ import main
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.dreamer.return_scale import ReturnScale
from dreamer_lit.dreamer.reward_head import ActionWaves
from dreamer_lit.networks.actors import FINE_STD, LIFT, in_fine_steps
from dreamer_lit.randomness import generator

SHRUNKEN = """{
data: {prefill_steps: 4000, pretrain_updates: 100, num_envs: 16, burn_in: 0, sequence_length: 4,
       batch_size: 32, steps_per_round: 16, pattern: {steps_per_update: 0.1}},
model: {size: {deter: 32, hidden: 32, latents: 4, classes: 8},
        behaviour: {starts: 32, horizon: 12, learning_rate: 5.0e-3, slow_rate: 1.0}},
task_switch: {max_steps: 48}, evaluation: {episodes: 1, fresh_episodes: 20},
gauge: null, report: false}"""


def trained(folder, *arguments):
    assert main(["fit", f"--config={SHRUNKEN}", f"--run_dir={folder}", *arguments]) == 0
    return folder


@pytest.mark.parametrize("by_ending", [True, False])
def test_only_separate_heads_dream_of_winning_one_prize_twice(tmp_path, by_ending):
    own = (f"--model.size.reward_by_ending={by_ending}", "--model.behaviour.discount=0.997")
    run = trained(tmp_path, tasks(case("Dig")), *own)
    value = max(row["losses"]["value"] for row in rows(run))
    assert 0.8 < value < 1 if by_ending else value > 1.1


def test_a_reward_is_its_two_cases_mixed_by_the_chance_of_an_ending():
    agent = tiny_dreamer(collected([toy()]))
    world, bins = agent.world_model, agent.world_model.two_hot.bins
    with torch.no_grad():
        world.reward_head[-1].bias.view(2, -1)[[0, 1], [11, 13]] = 100
        world.continue_head[-1].weight.zero_()
        world.continue_head[-1].bias.fill_(math.log(3))
    reward, continues = world.outcome(torch.randn(agent.size.features), torch.zeros(3))
    assert continues.item() == pytest.approx(0.75)
    assert reward.item() == pytest.approx(0.75 * bins[11] + 0.25 * bins[13])


def test_recall_asks_for_the_earlier_rows_of_the_same_episode_alone():
    data = collected([toy()])
    agent, batch = tiny_dreamer(data), data.sample(generator(0, ""))
    recall = agent.world_model.recall
    for weight in recall.parameters():
        nn.init.zeros_(weight)
    nn.init.ones_(recall.projection)
    first = torch.tensor([[False], [False], [True], [False]])
    batch = batch.sequence(0)._replace(first=first, action=torch.zeros_like(batch.action[:, :1]))
    seen = torch.tensor([3.0, -1.0, -1.0, -1.0]).view(4, 1, 1, 1).expand(4, 1, 3, 4)
    # Standardised, the rows are 1.5 and then -0.5. Row 1 recalls row 0, and row 3 row 2.
    loss = recall.loss(torch.zeros(4, 1, 12), seen, batch)
    assert loss.item() == pytest.approx((1.5**2 + 0.5**2) / 4, rel=1e-3)


@pytest.mark.parametrize("error, weight", [(0.04, 0), (0.15, 0.5), (0.9, 1)])
def test_recall_counts_as_far_as_rewards_are_unexplained(error, weight):
    recall = tiny_dreamer(collected([toy()])).world_model.recall
    paid = torch.tensor([-1.0, 0.0, 1.0])  # its variance is 1
    recall.note_rewards(paid + error**0.5, paid)
    assert recall.weight.item() == pytest.approx(weight, abs=1e-5)


def test_a_sign_is_remembered_for_five_steps(tmp_path):
    cue = ("--data.tasks=[Optimum-Cue-v0]", "--data.sequence_length=12", "--data.batch_size=16")
    pace = ("--data.pretrain_updates=700", "--task_switch.max_steps=16")
    run = trained(tmp_path, *cue, *pace, "--model.behaviour.horizon=3")
    assert summary(run)["fresh_return"]["Optimum-Cue-v0"] >= 0.9


def test_the_best_action_is_found_beside_a_cliff(tmp_path):
    aim = tasks({"id": "Optimum-Aim-v0", "name": "aim", "kwargs": {"edge": 0.2}})
    run = trained(tmp_path, aim, "--model.behaviour.horizon=2", "--task_switch.max_steps=64")
    assert summary(run)["fresh_return"]["aim"] > 9


def test_waves_are_of_the_continuous_components_as_they_are_played():
    read = ActionWaves(1, 2)(torch.tensor([7.0]), torch.tensor([0.0, 1.0, 3.0]))
    assert read.tolist() == pytest.approx([2, 0, 0, -2, 7], abs=1e-6)


@pytest.mark.parametrize("std, moved", [(FINE_STD / 4, 0.25), (3 * FINE_STD, 1.0)])
def test_a_narrow_actor_takes_shorter_steps(std, moved):
    actor = tiny_dreamer(collected(["Pendulum-v1"])).actor
    with in_fine_steps(actor, torch.distributions.Normal(0, std).entropy()), torch.no_grad():
        actor.net[-1].bias += 1
    assert actor.net[-1].bias.tolist() == pytest.approx([moved] * 2)


@pytest.mark.parametrize("does", ["open", "mixed"])
def test_a_new_task_widens_the_actor_and_leaves_its_mean(tmp_path, does):
    chain, found = [toy(name=name, does=does) for name in "ab"], []
    features = torch.randn(1, 32).expand(500, -1)

    class Narrow(RoundCallback):
        def on_phase_start(self, agent, data):
            agent.actor.net[-1].bias.data[-1] = -100
            found.append(agent.actor.act(features, greedy=True)[0, -1].item())

        def on_train_batch_start(self, trainer, agent, batch, index):
            if trainer.datamodule.is_prefill_round and index == 0:
                mean, spread = (agent.actor.act(features, greedy)[:, -1] for greedy in (1, 0))
                assert mean[0].item() == found.pop()
                found.append(spread.std().item())

    given = {"data": {"tasks": chain}, "report": False}
    Experiment("smoke", given, callbacks=[Narrow()], run_dir=tmp_path).fit()
    assert found == pytest.approx([0.005, 0.88], rel=0.15)


def test_noise_is_added_while_collecting_alone():
    data = collected(["Pendulum-v1"])
    agent, frames = tiny_dreamer(data), [data.collector.lanes[0].frame] * 2000
    with torch.no_grad():
        agent.actor.net[-1].weight.zero_()
        agent.actor.net[-1].bias[1] = -100
    spreads = [agent.player(2000, greedy)(frames, [True] * 2000).std() for greedy in (True, False)]
    assert spreads == pytest.approx([0, 0.35], abs=0.02)
    assert agent.dream(torch.zeros(100, agent.size.features), 2).action.std() < 0.01


@pytest.mark.parametrize(
    "rounds, scale",
    [
        ([[0, 0]], 1),
        ([[0.5, 0, -7.5]], 1),
        ([[1000, -3000, 0]], 1 / 2000),
        ([[0.001]], 1000),
        ([[1e-4] * 999 + [0.3]], 100),  # the prize becomes 30
        ([[0.001], [0.04]], 1000),
        ([[0.001], [0.199]], 10),
    ],
)
def test_a_tasks_scale_follows_its_rewards_and_seldom_moves(rounds, scale):
    levels = RewardLevels(exempt=[1])
    for rewards in rounds:
        for reward in rewards:
            levels.note(0, reward)
            levels.note(1, reward)
        levels.settle()
    assert (levels.scale(0), levels.scale(1)) == (pytest.approx(scale), 1)


@pytest.mark.parametrize("task", [toy(), toy("Masked")], ids=["plain", "masked"])
def test_a_saturated_logit_still_has_a_gradient(task):
    actor = (agent := tiny_dreamer(collected([task]))).actor
    features, bias = torch.zeros(1, agent.size.features), actor.net[-1].bias
    if hasattr(actor, "mask_head"):
        nn.init.constant_(actor.mask_head[-1].bias, 1)
    floor = 0.01 / len(bias)
    found = []
    for below in (-1, 2):  # the floor, in nats
        with torch.no_grad():
            bias.fill_(-math.log(len(bias) - 1))[0] = math.log(floor / 0.99) - below
        _, entropy = actor.log_prob_and_entropy(features, torch.zeros(1, len(bias)))
        found.append(torch.autograd.grad(entropy.sum(), bias)[0][0].item())
    assert found == pytest.approx([0, 2 * LIFT * 2], abs=0.1)


def test_each_task_has_its_own_range_of_returns():
    scale, task = ReturnScale(0.5, least=0.1), torch.tensor([2, 0, -1])
    returns = torch.arange(101.0).flip(0)[:, None] * torch.tensor([1, 10, 0])
    assert scale(returns, task).tolist() == pytest.approx([45, 450, 0.1])
    assert scale(returns[:, :1], task[:1]).item() == 67.5 and scale.spread[0] == 450


def test_what_is_learned_does_not_depend_on_a_tasks_unit_of_reward(tmp_path):
    def run(name, first, second):
        chain = tasks(case("Side", "a", prize=first), case("Side", "b", place=1, prize=second))
        return fit(tmp_path / name, chain)

    plain, unlike = run("plain", 1, 1), run("unlike", 1024, 1 / 1024)
    assert [row["losses"] for row in rows(plain)] == [row["losses"] for row in rows(unlike)]
    paid = [summary(each)["fresh_return"]["a"] for each in (plain, unlike)]
    assert paid[1] == 1024 * paid[0] > 0
    assert SavedRun(unlike).data.reward_scale(1) == 1024


@pytest.mark.parametrize("preset", ["paper", "arrow_full"])
def test_the_papers_presets_keep_their_heads_and_losses(preset):
    found = settings(f"--config={preset}")
    own = [f"model.size.{name}" for name in ("reward_by_ending", "action_octaves", "recall_rows")]
    own.append("model.size.keep_plastic")
    for name in (*own, "model.behaviour.action_noise", "data.level_rewards"):
        assert not found[name], name
