"""Agents, parts and callbacks as a researcher would write them."""

import sys
from typing import Any

from lightning.pytorch import Callback
from torch import nn

from dreamer_lit import Dreamer, networks


class Scaled(Dreamer):
    def __init__(self, gain: float = 1.0, **kwargs):
        super().__init__(**kwargs)
        self.save_hyperparameters()
        self.gain = gain

    def update(self, batch):
        return super().update(batch._replace(reward=self.gain * batch.reward))


class Decoder(networks.Decoder):
    pass


class Actor(networks.DiscreteActor):
    pass


class Leaky(networks.RSSM):
    def __init__(self, action_size, embed_size, size, prior, leak: float = 0.5):
        super().__init__(action_size, embed_size, size, prior)
        self.leak = leak

    def recur(self, state, action):
        return self.leak * super().recur(state, action)


class Prior(nn.Linear):
    def __init__(self, size):
        super().__init__(size.deter, size.prior_outputs)


class Critic(nn.Linear):
    def __init__(self, size, bias: bool = True):
        super().__init__(size.features, size.bins, bias)


class Takes(Callback):
    def __init__(self, text: str = "", count: int = 0, table: dict[int, float] | None = None):
        self.text, self.count, self.table = text, count, table


class Exits(Callback):
    def on_train_epoch_end(self, *_: Any):
        sys.exit("licence refused")
