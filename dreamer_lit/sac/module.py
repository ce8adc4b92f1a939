"""Discrete SAC with target entropy scheduling, as a LightningModule."""

import copy
import math
from collections.abc import Collection

import torch
from torch import Tensor, nn

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.parts import Part
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Batch, Frames, Position
from dreamer_lit.errors import InputError, require_fraction, require_non_negative, require_positive
from dreamer_lit.networks.architecture import Architecture
from dreamer_lit.networks.categorical import mixed_probs, most_likely, sample_one_hot
from dreamer_lit.networks.layers import move_towards
from dreamer_lit.networks.masked_actor import FORBIDDEN
from dreamer_lit.sac.networks import Heads, soft_value
from dreamer_lit.sac.target_entropy import EntropySchedule, TargetEntropy


class SAC(Agent):
    """TES-SAC: model-free, on single frames, for Discrete actions.

    Args:
        hidden: Width of the dense layers.
        cnn_depth: Channels of the first convolution; each later one doubles them.
        learning_rate: Adam's step size for the critics, and for the others unless they are set.
        actor_learning_rate: Adam's step size for the actor.
        temperature_learning_rate: Adam's step size for the temperature.
        clip: Largest gradient norm.
        discount: Gamma.
        target_rate: How fast the target critics follow the critics.
        temperature: Alpha at the start.
        min_temperature: Alpha stays above this.
        max_temperature: Alpha stays below this.
        target_entropy_share: The first target entropy, as a share of the uniform policy's.
        schedule: When the target entropy drops.
        random_action_share: Share of uniform actions in early collection.
        random_action_rounds: Rounds for which that lasts.
        standardise: Centre and scale each element of a vector, so that its units do not matter.
    """

    family = "sac"

    def __init__(
        self,
        hidden: int = 128,
        cnn_depth: int = 8,
        learning_rate: float = 5e-4,
        actor_learning_rate: float | None = None,
        temperature_learning_rate: float | None = None,
        clip: float = 5.0,
        discount: float = 0.99,
        target_rate: float = 0.005,
        temperature: float = 0.2,
        min_temperature: float = 1e-6,
        max_temperature: float = 0.5,
        target_entropy_share: float = 0.8,
        schedule: EntropySchedule = EntropySchedule(),
        random_action_share: float = 0.0,
        random_action_rounds: int = 60,
        standardise: bool = True,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore="schedule", logger=False)
        require_positive(hidden=hidden, cnn_depth=cnn_depth, clip=clip, temperature=temperature)
        require_positive(learning_rate=learning_rate, actor_learning_rate=actor_learning_rate)
        require_positive(temperature_learning_rate=temperature_learning_rate)
        require_positive(min_temperature=min_temperature, max_temperature=max_temperature)
        require_fraction(discount=discount, target_rate=target_rate)
        require_fraction(target_entropy_share=target_entropy_share)
        require_fraction(random_action_share=random_action_share)
        require_non_negative(random_action_rounds=random_action_rounds)
        self.schedule = schedule
        self._schedule_runs = False

    def build_networks(self) -> None:
        if self.actions.kind != "single":
            raise InputError(
                f"SAC needs Discrete actions, but these are {self.actions.describe()}."
            )
        given = self.hparams
        coder = {name: given[name] for name in ("hidden", "cnn_depth", "standardise")}
        shape = (self.observations, self.actions.size, Architecture(**coder, bits=False))
        self.actor, self.critics = Heads(*shape, count=1), Heads(*shape, count=2)
        self.target_critics = copy.deepcopy(self.critics).requires_grad_(False)
        self.log_temperature = nn.ParameterList([torch.tensor(math.log(given["temperature"]))])
        start = given["target_entropy_share"] * math.log(self.actions.size)
        self.target_entropy = TargetEntropy(start, self.schedule)

    def reinitialise(self, parts: Collection[str]) -> None:
        """All that it has is behaviour. Its optimisers keep the modules, which take new values."""
        if "behaviour" in parts:
            own = dict(self.named_children())
            self.build_networks()
            new = self.state_dict()
            for name, module in own.items():
                setattr(self, name, module)
            self.load_state_dict(new)

    def parts(self) -> dict[Part, list[nn.Module]]:
        return {"actor": [self.actor], "critic": [self.critics]}

    def build_optimizers(self) -> dict[str, torch.optim.Optimizer]:
        given = self.hparams
        rate, clip = given["learning_rate"], given["clip"]
        return {
            "critic": self.adam(self.critics, rate, clip),
            "actor": self.adam(self.actor, given["actor_learning_rate"] or rate, clip),
            "temperature": self.adam(
                self.log_temperature, given["temperature_learning_rate"] or rate, clip
            ),
        }

    def on_round_start(self, position: Position) -> None:
        now, share = position.round, self.hparams["random_action_share"]
        self._schedule_runs = self.schedule.enabled and now >= self.schedule.start_round
        explores = share > 0 and now < self.hparams["random_action_rounds"]
        self.collection_policy = _SometimesRandom(self, share) if explores else None

    def update(self, batch: Batch) -> dict[str, Tensor]:
        steps, no_states = batch.transitions(batch.frame_index), batch.action[..., :0]
        before, after = (
            {key: value[index] for key, value in batch.frames.items()}
            for index in (steps.state, steps.following)
        )
        action, reward, weight = steps.action, steps.reward, steps.weight
        log_temperature = self.log_temperature[0]
        temperature = log_temperature.detach().exp()

        with torch.no_grad():
            onward = soft_value(self._log_probs(after), self.target_critics(after), temperature)
            target = reward + self.hparams["discount"] * ~steps.terminal * onward
        torch.clear_autocast_cache()  # it holds casts of the actor's weights that have no gradient
        twin_q = self.critics(before)
        critic_loss = (weight * ((twin_q * action).sum(-1) - target).square()).sum()
        losses = self.learn(["critic"], {"critic": critic_loss}, "critic", batch, no_states)

        log_probs = self._log_probs(before)
        actor_loss = -(weight * soft_value(log_probs, twin_q.detach(), temperature)).sum()
        losses |= self.learn(["actor"], {"actor": actor_loss}, "actor", batch, no_states)

        entropy = -(log_probs.exp() * log_probs).sum(-1).mean().detach()
        self.optimize(log_temperature * (entropy - self.target_entropy.target), "temperature")
        limits = (math.log(self.hparams[f"{end}_temperature"]) for end in ("min", "max"))
        log_temperature.data.clamp_(*limits)
        if self._schedule_runs:
            self.target_entropy.observe(entropy)
        move_towards(self.target_critics, self.critics, self.hparams["target_rate"])
        return losses | {"entropy": entropy, "temperature": temperature}

    def _log_probs(self, frames: Frames) -> Tensor:
        logits, allowed = self.actor(frames)[0], self.observations.allowed(frames)
        return (logits if allowed is None else logits.masked_fill(~allowed, FORBIDDEN)).log_softmax(
            -1
        )

    @torch.no_grad()
    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        probs = self._log_probs(frames).exp()
        return (most_likely if greedy else sample_one_hot)(probs), state


class _SometimesRandom:
    def __init__(self, agent: SAC, share: float) -> None:
        self.agent, self.share = agent, share

    def initial_state(self, count: int) -> PolicyState:
        return {}

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        return sample_one_hot(mixed_probs(self.agent.actor(frames)[0], self.share)), state
