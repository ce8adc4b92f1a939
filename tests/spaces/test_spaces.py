"""Any Gymnasium space: routed, stored, trained on, and acted in."""

import numpy as np
import pytest
from gymnasium import spaces
from support import collected, fit, refusal, rows, smoke, tasks, tiny_dreamer, toy
from toys import SPACES, Any

from dreamer_lit import InputError, load_policy
from dreamer_lit.spaces import ActionAdapter, ObservationAdapter


@pytest.mark.parametrize(
    ("space", "routing"),
    [
        ("rgb56", "image (resized from 56x56 to 64x64)"),
        ("grey84", "image (resized from 84x84 to 64x64)"),
        ("wide", "image (resized from 45x80 to 64x64)"),
        ("channels_first", "(3, 64, 64) as image"),
        ("float_image", "as vector"),
        ("rank4", "as vector"),
        ("grid", "symbols (1375 one-hot values)"),
        ("vector", "as vector"),
        ("dict", "door () as symbols (3 one-hot values); pos (2,) as vector"),
        ("nested", "left out: 1.say"),
    ],
)
def test_observations_are_routed_and_learned_from(space, routing):
    data = collected([toy(sees=space)], ticks=12)
    agent, batch = tiny_dreamer(data), data.sample(np.random.default_rng(0))
    assert routing in data.routing["Any"]
    losses = [agent.update(batch) for _ in range(30)]
    assert all(losses[-1][kind] < losses[0][kind] for kind in batch.frames)


def test_the_routing_is_printed(tmp_path, capsys):
    fit(tmp_path, tasks(toy(sees="wide"), toy(name="other", sees="rgb56")))
    assert "resized from 45x80 to 64x64" in capsys.readouterr().out


def test_floats_and_channels_are_stored_as_they_are():
    adapter = ObservationAdapter.from_space(SPACES["float_image"]())
    frames = [adapter.pack(np.full((16, 16, 2), value, np.float32)) for value in (0.001, 0.002)]
    assert adapter.unpack(frames)["vector"][:, 0].tolist() == pytest.approx([0.001, 0.002])
    space = SPACES["channels_first"]()
    adapter, image = ObservationAdapter.from_space(space), space.sample()
    assert np.array_equal(
        adapter.unpack([adapter.pack(image)])["image"][0], image.transpose(1, 2, 0)
    )


def random_leaf(rng):
    shape = tuple(rng.integers(1, 4, rng.integers(0, 4)).tolist())
    low = int(rng.integers(-5, 5))
    return [
        spaces.Discrete(int(rng.integers(1, 400)), start=low),
        spaces.MultiDiscrete(rng.integers(1, 5, shape or (2,)), start=np.full(shape or (2,), low)),
        spaces.MultiBinary(shape or 3),
        spaces.Box(low, low + 3, shape, rng.choice([np.int8, np.int64])),
        spaces.Box(low, low + 3, shape, rng.choice([np.float16, np.float32, np.float64])),
    ][rng.integers(5)]


def random_space(rng, depth=0):
    if depth == 2 or rng.random() < 0.4:
        return random_leaf(rng)
    parts = [random_space(rng, depth + 1) for _ in range(rng.integers(1, 4))]
    return (
        spaces.Tuple(parts)
        if rng.random() < 0.5
        else spaces.Dict(dict(zip("cab", parts, strict=False)))
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_observation_survives_packing(seed):
    space = random_space(np.random.default_rng(seed))
    space.seed(seed)
    adapter = ObservationAdapter.from_dict(ObservationAdapter.from_space(space).to_dict())
    observation = space.sample()
    stored = {
        kind: value[0].tolist()
        for kind, value in adapter.unpack([adapter.pack(observation)]).items()
    }
    for field in adapter.fields:
        value = observation
        for key in field.path:
            value = value[key]
        ours, stored[field.kind] = (
            stored[field.kind][: field.width],
            stored[field.kind][field.width :],
        )
        assert np.allclose(np.add(ours, field.low or 0), np.ravel(value), atol=1e-6)
    assert not any(stored.values())


@pytest.mark.parametrize("seed", range(40))
def test_any_action_is_in_its_space(seed):
    rng = np.random.default_rng(seed)
    space = random_leaf(rng)
    adapter = ActionAdapter.from_space(space)
    for action in (*adapter.random(10, rng), *rng.normal(0, 5, (10, adapter.size))):
        assert space.contains(adapter.to_env(action))


def test_open_and_fixed_bounds():
    adapter = ActionAdapter.from_space(SPACES["open"]())
    assert adapter.to_env(np.array([0.0, 0.5, 9])).tolist() == [400, 0.5, 2]
    half_open = ActionAdapter.from_space(
        spaces.Box(np.float32([3, -np.inf]), np.float32([np.inf, 3]))
    )
    assert [half_open.to_env(np.full(2, end)).tolist() for end in (-1, 1)] == [[3, 1], [5, 3]]


@pytest.mark.parametrize(
    ("does", "envs"), [("shifted", 2), ("multi", 1), ("multi", 3), ("binary", 2), ("open", 2)]
)
def test_the_environment_only_ever_sees_its_own_actions(tmp_path, does, envs):
    fit(tmp_path, tasks(toy(does=does), toy(name="b", does=does)), f"--data.num_envs={envs}")
    assert "rehearsal" in rows(tmp_path)[-1]["losses"]
    policy, env = load_policy(tmp_path / "checkpoints" / "last.ckpt", greedy=False), Any(does=does)
    observation, _ = env.reset(seed=0)
    assert all(env.action_space.contains(policy(observation)) for _ in range(20))


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (
            [toy(name="liar", sees="rgb64", gives=[63, 64, 3])],
            ["liar", "'observation'", "(63, 64, 3)", "(64, 64, 3)"],
        ),
        ([toy(sees="graph")], ["Sequence", "not supported"]),
        ([toy(does="graph")], ["action space", "not supported"]),
        ([toy(colour="red")], ["could not be made", "colour"]),
    ],
)
def test_a_bad_chain_is_refused_before_anything_is_written(tmp_path, capsys, entries, words):
    message = refusal(capsys, smoke(tmp_path / "run", tasks(*entries)))
    assert all(word in message for word in words), message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("symbol", [-1, 3])
def test_a_symbol_out_of_range_is_named(symbol):
    with pytest.raises(InputError, match="'door' holds a value outside"):
        ObservationAdapter.from_space(SPACES["dict"]()).pack({"pos": np.zeros(2), "door": symbol})
