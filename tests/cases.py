"""Small environments that are easy to get wrong. Each docstring gives the right value."""

import ctypes
import multiprocessing
import os
import subprocess
import time
from pathlib import Path

import gymnasium
import numpy as np
from dreamer_lit.datamodules.suites.short_tasks import Sign
from gymnasium import spaces, wrappers


class Short(gymnasium.Env):
    """Episodes of `length` steps. Subclasses give `pay`, and perhaps `begin`, `show` and `info`."""

    length, resets = 10, 0
    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def begin(self):
        pass

    def show(self):
        return np.float32([self.t / self.length])

    def info(self):
        return {}

    def pay(self, action):
        return 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        Short.resets += 1
        self.begin()
        return self.show(), self.info()

    def step(self, action):
        reward = float(self.pay(action))
        self.t += 1
        return self.show(), reward, self.t == self.length, False, self.info()


class Days(Short):
    """Plays 20 recorded days in order. Day d pays d, so a whole pass has a mean of 9.5."""

    length, day = 2, -1

    def begin(self):
        self.day = (self.day + 1) % 20

    def pay(self, action):
        return self.day / self.length


class OwnDice(Short):
    """Pays one uniform draw from a generator that it seeds once, or never."""

    length = 1

    def __init__(self, seed=0):
        self.dice = np.random.default_rng(seed)

    def pay(self, action):
        return self.dice.uniform()


class Curriculum(Short):
    """An episode pays its level, which rises after every two. Only a closure holds the count."""

    length = 4

    def __init__(self):
        self.count = iter(range(10**9)).__next__

    def begin(self):
        self.level = self.count() // 2

    def pay(self, action):
        return self.level / self.length


class Scaled(wrappers.NormalizeReward):
    pass


class Adapter(gymnasium.Env):
    observation_space, action_space = Short.observation_space, Short.action_space

    def __init__(self):
        self.inner = wrappers.NormalizeReward(Short())

    def reset(self, *, seed=None, options=None):
        return self.inner.reset(seed=seed)

    def step(self, action):
        return self.inner.step(action)


def normalised(env=None):
    """The usual stack of an on-policy script."""
    env = wrappers.NormalizeObservation(env or Short())
    env = wrappers.TransformObservation(env, lambda x: x.clip(-10, 10), env.observation_space)
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda x: min(x, 0.5))


class Throttle(Short):
    """Pays its throttle, which the task limits to between `low` and `high`."""

    def __init__(self, low=0.0, high=5.0):
        self.action_space = spaces.Box(float(low), float(high), (1,), np.float32)

    def pay(self, action):
        return action[0]


class Doors(Short):
    """One of four doors is open. The return is minus the number of forbidden actions."""

    action_space = spaces.Discrete(4)

    def show(self):
        self.open = (np.arange(4) == self.np_random.integers(4)).astype(np.int8)
        return super().show()

    def pay(self, action):
        return self.open[action] - 1


class MaskInInfo(Doors):
    def info(self):
        return {"action_mask": self.open}


class MaskInMethod(Doors):
    def action_masks(self):
        return [bool(each) for each in self.open]


class MaskInObservation(Doors):
    observation_space = spaces.Dict(
        {"observation": Short.observation_space, "action_mask": spaces.Box(0, 1, (4,))}
    )

    def show(self):
        return {"observation": super().show(), "action_mask": np.float32(self.open)}


class VerbThenItem(Short):
    """Its keys are not in alphabetical order, and its flat mask has theirs."""

    action_space = spaces.Dict([("verb", spaces.Discrete(2)), ("item", spaces.Discrete(3))])

    def info(self):
        return {"action_mask": spaces.flatten(self.action_space, {"verb": 0, "item": 2})}

    def pay(self, action):
        return -int(action["verb"] != 0 or action["item"] != 2)


class Switches(Short):
    """The mask that MultiBinary's `sample` takes: 0 is off, 1 is on, and 2 is free."""

    action_space = spaces.MultiBinary(3)

    def info(self):
        return {"action_mask": np.int8([0, 1, 2])}

    def pay(self, action):
        return -int(action[0] != 0 or action[1] != 1)


class Side(Short):
    """The suite's `Sign`, as a user's own task. Best 10, chance 5."""

    observation_space = Sign.observation_space
    __init__, show, pay = Sign.__init__, Sign.show, Sign.pay


class Ledge(Short):
    """Each step pays its position, and one beyond 1 ends the episode. Best 19, rushing 2.5."""

    length = 20
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Box(-1, 1, (1,))

    def __init__(self, prize=1.0):
        self.prize = prize

    def begin(self):
        self.position = self.np_random.uniform(0, 0.5)

    def show(self):
        return np.float32([self.position])

    def step(self, action):
        self.position, self.t = max(0, self.position + 0.4 * action[0]), self.t + 1
        return self.show(), self.prize * self.position, self.position > 1, self.t == self.length, {}


class Dig(gymnasium.Env):
    """Any hole may hold the one prize, which ends the episode unseen. No state is worth over 1."""

    observation_space = action_space = spaces.Discrete(16)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, hole):
        is_found = self.np_random.random() < 0.04
        return hole, float(is_found), is_found, False, {}


class Tide(Short):
    """Each step pays its `level`, which nothing but a wrapper moves."""

    length, level = 3, 0.0

    def pay(self, action):
        return self.level


class Tells(Short):
    """Pays 7 an episode. Each step's info has the next of `said`, in a share `odds` of episodes."""

    length = 4

    def __init__(self, said=(), key="success", odds=1.0, as_array=False):
        self.said, self.key, self.odds, self.as_array = said, key, odds, as_array

    def begin(self):
        self.speaks = self.np_random.random() < self.odds

    def pay(self, action):
        return 7 / self.length

    def info(self):
        if not (self.speaks and 0 < self.t <= len(self.said)):
            return {}
        value = self.said[self.t - 1]
        return {self.key: np.float32([value]) if self.as_array else value}


class Flawless(Side):
    """It succeeds if every side was named."""

    length = 3

    def begin(self):
        self.right = 0

    def pay(self, action):
        self.right += action == self.side
        return super().pay(action)

    def info(self):
        return {"is_success": self.right == self.length}


class Camera(Short):
    """A red square crosses a blue field."""

    def __init__(self, form):
        self.form, self.t = form, 0
        seen = self.show()
        if form == "two":
            self.observation_space = spaces.Dict({key: _box(x) for key, x in seen.items()})
        else:
            self.observation_space = _box(seen)

    def show(self):
        picture = np.full((64, 64, 3), (0, 0, 200), np.uint8)
        picture[24:40, 4 * self.t : 4 * self.t + 16] = (255, 0, 0)
        with_alpha = np.dstack([picture, np.full((64, 64), 255, np.uint8)])
        two = {"front": picture, "wrist": np.full_like(picture, (0, 200, 0))}
        return {"rgba": with_alpha, "first": with_alpha.transpose(2, 0, 1), "two": two}[self.form]


def _box(picture):
    return spaces.Box(0, 255, picture.shape, np.uint8)


class OldStyle(Short):
    def reset(self):
        return np.zeros(1)


class Breaks(Short):
    """Fails in its sixth episode, which no check before training reaches."""

    episodes = 0

    def __init__(self, how="raise", note=None):
        self.how, self.note = how, note

    def begin(self):
        self.episodes += 1

    def pay(self, action):
        if self.episodes < 6:
            return 1
        if self.how == "raise":
            raise KeyError("gear")
        child = subprocess.Popen(["sleep", "600"])
        time.sleep(1)
        Path(self.note).write_text(f"{os.getpid()} {child.pid}")
        while self.how == "native":  # holds the interpreter's lock, and outlasts any signal
            mutex, libc = ctypes.create_string_buffer(64), ctypes.PyDLL(None)
            libc.pthread_mutex_lock(mutex), libc.pthread_mutex_lock(mutex)
        time.sleep(600)


def _simulate(pipe):
    while pipe.recv() is not None:
        pipe.send(1.0)


class OwnProcess(Short):
    """Its simulator runs in a child process. The return is 10."""

    def __init__(self):
        self.pipe, far = multiprocessing.Pipe()
        self.child = multiprocessing.Process(target=_simulate, args=(far,), daemon=True)
        self.child.start()

    def pay(self, action):
        self.pipe.send(int(action))
        return self.pipe.recv()

    def close(self):
        self.pipe.send(None)
        self.child.join()


class Loud(Short):
    def __init__(self):
        print("simulator built")


for kind in list(globals().values()):
    if isinstance(kind, type) and kind.__module__ == __name__ and not issubclass(kind, Scaled):
        gymnasium.register(f"Case{kind.__name__}-v0", kind)
