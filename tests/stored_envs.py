"""The environment of a stored fixture. Changing it would change what that run means."""

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers


class Lever(gymnasium.Env):
    observation_space = spaces.Box(0, 100, (2,), np.float32)
    action_space = spaces.Box(0, 5, (1,), np.float32)

    def __init__(self, gain):
        self.gain = gain

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return np.float32([self.np_random.uniform(40, 60), 7]), {}

    def step(self, action):
        self.t += 1
        seen = np.float32([self.np_random.uniform(40, 60), 7])
        return seen, self.gain * float(action[0]), self.t == 6, False, {}


def lever(gain=1.0):
    return wrappers.NormalizeObservation(wrappers.ClipAction(Lever(gain)))
