"""Returns, two-hot, KL and graders against values worked by hand."""

import math

import pytest
import torch
from gymnasium import spaces
from pytest import approx

from dreamer_lit import Batch, grading
from dreamer_lit.dreamer.actor_critic import ReturnScale
from dreamer_lit.dreams import Dream, lambda_returns, replayed_returns, step_weights
from dreamer_lit.metrics.gauge import grading_quality, outcomes
from dreamer_lit.networks import categorical
from dreamer_lit.networks.actors import ContinuousActor
from dreamer_lit.networks.rssm import RSSM, Bend, standard_prior
from dreamer_lit.networks.twohot import TwoHot
from dreamer_lit.sac.networks import soft_value
from dreamer_lit.sac.target_entropy import EntropySchedule, TargetEntropy
from dreamer_lit.settings import Architecture
from dreamer_lit.spaces import ActionAdapter


def dreams(*each):
    """From (rewards, continues, values) of each dream."""
    reward, continues, value = torch.tensor(each, dtype=torch.float32).permute(1, 2, 0)
    return Dream(reward[..., None], reward[..., None], reward, continues, value)


LAVA_THEN_REWARD = ([0, 0, 1, 0], [1, 0, 1, 1], [0, 0, 0, 0.8])
LATE_SUCCESS = ([0, 0, 0, 0.6], [1, 1, 1, 0], [0, 0, 0, 0.5])
RICH_PROMISE = ([0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 1, 1])


def test_returns_up_to_a_terminal_goal():
    dream = dreams(([0, 0, 0, 1], [1, 1, 1, 0], [5, 5, 5, 5]))
    assert lambda_returns(dream, 0.9, 1.0).flatten().tolist() == approx([0.81, 0.9, 1])
    assert step_weights(dream, 0.9).flatten().tolist() == approx([1, 0.9, 0.81])


def test_lambda_mixes_values_and_returns():
    dream = dreams(([9, 1, 2], [1, 1, 1], [9, 10, 20]))
    # R1 = 2 + 0.5 * 20 = 12; R0 = 1 + 0.5 * (0.75 * 10 + 0.25 * 12).
    assert lambda_returns(dream, 0.5, 0.25).flatten().tolist() == approx([6.25, 12])


def test_nothing_after_an_ending_counts():
    dream = dreams(([0, 1, 7, 7], [1, 0, 1, 1], [3, 3, 3, 3]))
    assert lambda_returns(dream, 0.9, 0.95)[0].item() == approx(1)
    assert step_weights(dream, 0.9).flatten().tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("grader", "expected"),
    [
        (grading.Naive(), [0.81 + 0.6561 * 0.8, 0.4374 + 0.6561 * 0.5, 0.6561]),
        (grading.Survival(), [0, 0, 0.6561]),
        (grading.Reach(), [0, 0.4374, 0.6561]),
        (grading.Lambda(1.0), [0, 0.486, 0.729]),
        (grading.RealizedFirst(), [0, 10.4374, 0.6561]),
        (grading.ScaleFreeRealizedFirst(), [0, 0.4374 + 6.561, 0.6561]),
    ],
)
def test_graders(grader, expected):
    scores = grader(dreams(LAVA_THEN_REWARD, LATE_SUCCESS, RICH_PROMISE), 0.9)
    assert scores.tolist() == approx(expected, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_scale_free_grades_scale_with_the_rewards(scale):
    dream, grader = (
        dreams(LAVA_THEN_REWARD, LATE_SUCCESS, RICH_PROMISE),
        grading.ScaleFreeRealizedFirst(),
    )
    scaled = dream._replace(reward=dream.reward * scale, value=dream.value * scale)
    assert torch.allclose(grader(scaled, 0.9), grader(dream, 0.9) * scale)


@pytest.mark.parametrize("sign", [1, -1])
def test_scale_free_grades_are_reach_scores_under_dense_rewards(sign):
    dream = dreams(*[([sign] * 3, [1] * 3, [sign * value] * 3) for value in (50, 60)])
    assert torch.equal(grading.ScaleFreeRealizedFirst()(dream, 0.99), grading.Reach()(dream, 0.99))


def test_selections():
    scores = torch.tensor([9.0, 8, 9.5, 7, 0, 1, 6, 2])
    assert sorted(grading.TopFraction()(scores).tolist()) == [0, 2]
    assert grading.BestOfSiblings(4)(scores).tolist() == [2, 6]
    assert grading.LargestRegret(4, 0.5)(scores).tolist() == [6]


def test_gauge_labels_and_quality():
    dream = dreams(LAVA_THEN_REWARD, LATE_SUCCESS, RICH_PROMISE)
    success, death = outcomes(dream.reward, dream.continues)
    assert success.tolist() == [False, True, False] and death.tolist() == [True, False, False]
    # Scores this large would tie under a sigmoid. Three of four pairs are in order.
    quality = grading_quality(torch.tensor([40.0, 30, 20, 10]), torch.tensor([1, 0, 1, 0]))
    assert quality == {"auc": 0.75, "purity": 1.0, "best_purity": 1.0}
    assert grading_quality(torch.rand(4), torch.zeros(4))["auc"] is None


def two_hot_weights(two_hot, values):
    return torch.zeros(len(values), len(two_hot.bins)).scatter_(1, *two_hot.neighbours(values))


def test_two_hot():
    two_hot = TwoHot(5, 2.0, in_symlog=True)
    values = torch.tensor([0.0, math.exp(0.25) - 1, 1 - math.exp(1.5), 1e9])
    expected = [[0, 0, 1, 0, 0], [0, 0, 0.75, 0.25, 0], [0.5, 0.5, 0, 0, 0], [0, 0, 0, 0, 1]]
    assert torch.allclose(two_hot_weights(two_hot, values), torch.tensor(expected), atol=1e-6)
    assert two_hot.loss(torch.zeros(5), values[1]).item() == approx(math.log(5))


def logits_of(two_hot, weights):
    return weights.log() - two_hot.offsets


@pytest.mark.parametrize("in_symlog, mean", [(False, 10), (True, 101**0.1 - 1)])
def test_two_hot_mean_of_a_rare_prize(in_symlog, mean):
    """100 one time in ten, and otherwise 0."""
    two_hot = TwoHot(63, 12.0, 2.0, in_symlog)
    weights = torch.tensor([0.9, 0.1]) @ two_hot_weights(two_hot, torch.tensor([0.0, 100.0]))
    assert two_hot.mean(logits_of(two_hot, weights)).item() == approx(mean, rel=1e-4)


@pytest.mark.parametrize("in_symlog", [False, True])
@pytest.mark.parametrize("shape", [(255, 20.0, 1.0), (63, 12.0, 2.0)])
def test_two_hot_keeps_any_value(shape, in_symlog):
    two_hot = TwoHot(*shape, in_symlog)
    values = torch.randn(200) * 10 ** torch.linspace(-2, 4, 200)
    logits = logits_of(two_hot, two_hot_weights(two_hot, values))
    assert torch.allclose(two_hot.mean(logits), values, 1e-4, 1e-5)


def test_kl_and_uniform_mix():
    p, q = torch.tensor([[0.5, 0.5]] * 2), torch.tensor([[0.25, 0.75]] * 2)
    assert categorical.kl_to_mixture(p, q.log()[None], torch.zeros(1)).item() == approx(
        math.log(4 / 3)
    )
    assert categorical.mixed_probs(torch.tensor([99.0, 0]), 0.01).tolist() == approx([0.995, 0.005])


def test_kl_to_a_mixture_charges_once_for_latents_that_move_together():
    """Two latents are both 0 three times in ten, and otherwise both 1."""
    sure = torch.tensor([1 - 1e-7, 1e-7])
    modes = torch.stack([sure, sure.flip(0)])[:, None].expand(2, 2, 2)
    shares = torch.tensor([0.3, 0.7])
    together = categorical.kl_to_mixture(modes[0], modes.log(), shares.log())
    apart = categorical.kl_to_mixture(modes[0], shares.log().expand(1, 2, 2), torch.zeros(1))
    assert (together.item(), apart.item()) == approx((-math.log(0.3), -2 * math.log(0.3)), rel=1e-4)


def test_a_dream_draws_one_whole_outcome():
    """Mode 0 has a share of 0.3 and sets both latents to 0; mode 1 sets both to 1."""
    rssm = RSSM(1, 1, Architecture(2, 2, 2, 2, prior_modes=2), standard_prior).requires_grad_(False)
    rssm.prior_net[-1].weight.zero_()
    rssm.prior_net[-1].bias.copy_(torch.tensor([1, 0, 1, 0, 0, 1, 0, 1, 0.3, 0.7]).add(1e-9).log())
    noise = torch.tensor([[0.1, 0.9, 0.299], [0.1, 0.9, 0.301]])[..., None]
    state = rssm.imagine_step(rssm.initial(2), torch.zeros(2, 1), noise)
    assert state.stoch.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1]]


def test_return_scale_is_the_running_range_and_at_least_one():
    scale = ReturnScale(0.5)
    assert [scale(torch.arange(101.0)[:, None]).item() for _ in range(2)] == approx([45, 67.5])
    assert ReturnScale(0.5)(torch.linspace(0, 1, 50)[:, None]).item() == 1


@pytest.mark.parametrize("temperature, share", [(1.0, 0.725), (0.5, 0.896)])
def test_dream_temperature(temperature, share):
    """Odds of 3 to 1 with a mix of 0.1; at half the temperature, 9 to 1 with a mix of 0.01."""
    rssm = RSSM(1, 1, Architecture(2, 2, 1, 2, prior_modes=1), standard_prior).requires_grad_(False)
    rssm.prior_net[-1].weight.zero_()
    rssm.prior_net[-1].bias.copy_(torch.tensor([3.0, 1.0]).log())
    noise = torch.tensor([share - 1e-3, share + 1e-3])[:, None, None]
    state = rssm.imagine_step(
        rssm.initial(2), torch.zeros(2, 1), noise, Bend(temperature, 0.1 ** (1 / temperature))
    )
    assert state.stoch.tolist() == [[1, 0], [0, 1]]


def test_gaussian_likelihood_is_torchs():
    actions = ActionAdapter.from_space(spaces.Box(-1, 1, (2,)))
    actor, features = ContinuousActor(actions, Architecture(1, 4, 1, 2)), torch.randn(5, 3)
    action, normal = actor.act(features), torch.distributions.Normal(*actor.mean_and_std(features))
    log_prob, entropy = actor.log_prob_and_entropy(features, action)
    assert torch.allclose(log_prob, normal.log_prob(action).sum(-1))
    assert torch.allclose(entropy, normal.entropy().sum(-1))


def test_soft_value():
    twin_q = torch.tensor([[[1.0, 4]], [[2.0, 3]]])
    value = soft_value(torch.tensor([[0.5, 0.5]]).log(), twin_q, torch.tensor(0.2))
    assert value.item() == approx(2 + 0.2 * math.log(2))


def test_target_entropy_drops_only_after_a_settled_streak():
    target = TargetEntropy(1.0, EntropySchedule(memory=0.5, patience=3))
    seen = []
    for entropy in (1.0, 1.0, 1.0, 2.0, 0.98, 0.98, 0.98):
        target.observe(torch.tensor(entropy))
        seen.append(target.target.item())
    assert seen == approx([1, 1, 0.98, 0.98, 0.98, 0.98, 0.98])


def test_replayed_returns_stop_at_an_ending_and_lean_on_the_value_at_a_cut():
    reward, value = torch.tensor([[0.0, 1, 2, 0, 4, 0, 1], [8, 8, 8, 8, 2, 8, 6]])[..., None]
    first, terminal = torch.tensor([[1, 0, 0, 1, 0, 1, 0], [0, 0, 1, 0, 0, 0, 0]]).bool()[..., None]
    batch = Batch({}, first.long(), reward, reward, first, terminal)
    # Row 0: 1 + (8 + 2) / 4. Row 3: 4 + 2 / 2. Rows 2 and 4 end their episodes.
    assert replayed_returns(batch, value, 0.5, 0.5).flatten().tolist() == [3.5, 2, 8, 5, 2, 4]


def test_bins_within_the_rewards_seen_start_within_reach():
    two_hot = TwoHot(5, 8.0)  # bins at symlog 0, 4 and 8, which are 0, 53.6 and 2,980
    assert two_hot.offsets.tolist() == [-24, -12, 0, -12, -24]
    two_hot.expect(10.0)
    assert two_hot.offsets.tolist() == [-24, -4, 0, -4, -24]
