"""Tiny environments whose right answers are known."""

import os
import sys
import time
from types import SimpleNamespace
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from minigrid import wrappers

SPACES = {
    "rgb56": lambda: spaces.Box(0, 255, (56, 56, 3), np.uint8),
    "grey84": lambda: spaces.Box(0, 255, (84, 84, 1), np.uint8),
    "wide": lambda: spaces.Box(0, 255, (45, 80, 3), np.uint8),
    "channels_first": lambda: spaces.Box(0, 255, (3, 64, 64), np.uint8),
    "rgb64": lambda: spaces.Box(0, 255, (64, 64, 3), np.uint8),
    "float_image": lambda: spaces.Box(0, 1, (16, 16, 2), np.float32),
    "rank4": lambda: spaces.Box(0, 1, (2, 3, 4, 5), np.float32),
    "grid": lambda: spaces.Box(0, 10, (5, 5, 5), np.uint8),
    "vector": lambda: spaces.Box(-1, 1, (4,), np.float32),
    "huge": lambda: spaces.Box(9e4, 1e5, (3,), np.float32),
    "dict": lambda: spaces.Dict({"pos": spaces.Box(0, 1, (2,)), "door": spaces.Discrete(3)}),
    "nested": lambda: spaces.Tuple(
        [
            spaces.MultiBinary(3),
            spaces.Dict({"eye": spaces.Box(0, 255, (20, 20), np.uint8), "say": spaces.Text(4)}),
            spaces.Box(-1, 1, (), np.float64),
        ]
    ),
    "graph": lambda: spaces.Sequence(spaces.Discrete(2)),
    "two": lambda: spaces.Discrete(2),
    "shifted": lambda: spaces.Discrete(3, start=-1),
    "multi": lambda: spaces.MultiDiscrete([2, 3, 4], start=[0, 1, -2]),
    "binary": lambda: spaces.MultiBinary([2, 2]),
    "mixed": lambda: spaces.Dict(
        {
            "turn": spaces.Box(0, 5, (2,)),
            "keys": spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)]),
        }
    ),
    "open": lambda: spaces.Box(np.float32([0, -np.inf, 2]), np.float32([800, np.inf, 2])),
}


class Any(gymnasium.Env):
    """Random observations of any space. It refuses an action outside its own."""

    def __init__(self, sees="vector", does="two", gives=None, reward=1.0, seeded=True):
        self.observation_space, self.action_space = SPACES[sees](), SPACES[does]()
        self.gives, self.reward, self.seeded = gives, reward, seeded

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed if self.seeded else None)
        self.t = 0
        return self.observe(), {}

    def observe(self):
        return np.zeros(self.gives, np.uint8) if self.gives else self.observation_space.sample()

    def step(self, action):
        assert self.action_space.contains(action), action
        assert np.isfinite(spaces.flatten(self.action_space, action)).all()
        self.t += 1
        return self.observe(), self.reward * (-1) ** self.t, self.t == 7, False, {}


class Counter(gymnasium.Env):
    """Shows its step count and the last action, and pays 1 a frame."""

    steps_taken = 0

    def __init__(self, length=5, truncates=False):
        self.length, self.truncates = length, truncates
        self.observation_space = spaces.Box(-1, 1000, (2,), np.float32)
        self.action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.float32([0, -1]), {}

    def step(self, action):
        self.t += 1
        Counter.steps_taken += 1
        ends = self.t == self.length
        observation, reward = np.float32([self.t, action]), 1.0
        if Counter.steps_taken > int(os.environ.get("TOY_BREAKS_AFTER", 10**9)):
            if os.environ["TOY_BREAKS"] == "reward":
                reward = np.nan
            else:
                observation[0] = np.nan
        return observation, reward, ends and not self.truncates, ends and self.truncates, {}


class Pays(gymnasium.Env):
    """One step, which pays `prizes[action]`. It uses up what it is given."""

    observation_space = action_space = spaces.Discrete(2)
    given = None

    def __init__(self, prizes=None, exits_in=None, **others):
        Pays.given, self.exits_in = others, exits_in
        self.prizes = [(prizes or {}).pop(action, 0.0) for action in (0, 1)]
        self.reset()

    def reset(self, *, seed=None, options=None):
        if self.exits_in == "reset":
            sys.exit("licence refused")
        return 0, {}

    def step(self, action):
        if self.exits_in == "step":
            sys.exit("licence refused")
        return 1, self.prizes[action], True, False, {}


class Shared(gymnasium.Env):
    """Its instances keep their clock, or what they pay, in one place."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)
    common = SimpleNamespace(t=0, prize=0)

    def __init__(self, shares="clock", noisy=False, prize=1):
        self.clock = Shared.common if shares == "clock" else SimpleNamespace()
        self.pay = Shared.common if shares == "prize" else SimpleNamespace()
        self.pay.prize, self.noise = prize, np.random.default_rng()
        self.noisy = noisy

    def reset(self, *, seed=None, options=None):
        self.clock.t = 0
        return np.float32([self.noisy and self.noise.integers(2)]), {}

    def step(self, action):
        self.clock.t += 1
        seen = np.float32([self.noisy and self.noise.integers(2)])
        return seen, self.pay.prize, self.clock.t >= 50, False, {}


class Masked(gymnasium.Env):
    """Of four actions it allows the two that it shows, and the higher one pays."""

    observation_space, action_space = spaces.MultiBinary(4), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.deal()

    def deal(self):
        self.mask = self.np_random.permutation(np.int8([0, 0, 1, 1]))
        return self.mask, {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action], "a masked action was taken"
        self.t += 1
        reward = float(action == np.flatnonzero(self.mask)[-1])
        observation, info = self.deal()
        return observation, reward, self.t == 5, False, info


class Fragile(Counter):
    """Fails as TOY_FAILS says once the file TOY_TRIGGER exists. It draws from NumPy's globals."""

    made = 0

    def __init__(self, only_one=False):
        super().__init__()
        Fragile.made += only_one
        if only_one and Fragile.made > 1:
            raise RuntimeError("the simulator is running already")

    def step(self, action):
        if os.path.exists(os.environ.get("TOY_TRIGGER", "")):
            fail = {
                "crash": lambda: os._exit(9),
                "hang": lambda: time.sleep(600),
                "raise": lambda: 1 / 0,
            }
            fail[os.environ["TOY_FAILS"]]()
        observation, *rest = super().step(action)
        return observation + np.float32(np.random.rand()), *rest


class Marked(gymnasium.Env):
    """Each observation and reward is a number that no model would hit. It keeps them in `shown`."""

    observation_space, action_space = spaces.Box(-9, 9, (2,)), spaces.Discrete(2)
    shown: ClassVar[dict] = {}

    def __init__(self, mark=0):
        self.mark = mark

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(), {}

    def observe(self):
        seen = np.float32(self.np_random.uniform(size=2) + self.mark)
        Marked.shown.setdefault(self.mark, set()).add(seen.tobytes())
        return seen

    def step(self, action):
        self.t += 1
        return self.observe(), self.np_random.uniform(), self.t == 6, False, {}


class Dial(gymnasium.Wrapper):
    """An Optimum task with a continuous action, which sets the odds of gambling."""

    def __init__(self, env):
        super().__init__(env)
        self.action_space = spaces.Box(-1, 1, (1,))

    def step(self, action):
        return self.env.step(int(self.np_random.uniform(-1, 1) < action[0]))


def grid(task="MiniGrid-DoorKey-5x5-v0", wrap=(), **kwargs):
    env = gymnasium.make(task, **kwargs)
    for name in wrap:
        env = getattr(wrappers, name)(env)
    return env


for maker in (Any, Counter, Pays, Shared, Masked, Fragile, Marked, grid):
    gymnasium.register(f"{maker.__name__.title()}-v0", maker)
