"""TD-MPC as a LightningModule."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.parts import Part, Predictions
from dreamer_lit.agents.policy import PolicyState
from dreamer_lit.batch import Batch, Frames, Position, Transitions
from dreamer_lit.dreams import Dream
from dreamer_lit.errors import InputError
from dreamer_lit.networks.actors import Actor
from dreamer_lit.networks.coders import OneHot
from dreamer_lit.networks.units import Units
from dreamer_lit.spaces.views import label_place
from dreamer_lit.tdmpc import dreaming, guided
from dreamer_lit.tdmpc.networks import Dynamics, GridDynamics, TaskHeads
from dreamer_lit.tdmpc.planner import plan
from dreamer_lit.tdmpc.scaled import ScaledDynamics, ScaledHeads
from dreamer_lit.tdmpc.scales import Layout
from dreamer_lit.tdmpc.settings import LearnerSettings, PlannerSettings

MEASURE_EVERY = 8  # updates
GREEDY_DRAWS = 32  # greedy steps take these corrections in turn, so that they can be exported
WIDEST_VECTOR = 1024  # whitening costs the cube of it


class TDMPC(Agent):
    """TD-MPC on raw states: it plans through learned dynamics, with a learned terminal value.

    Args:
        learner: The networks, and how they learn.
        planner: How it plans.
        keep_heads: Exempt reward, Qs and policy from any `Reset`.
        cuda_graphs: On a GPU, replay each update and each plan as one CUDA graph.
    """

    transferable = ("dynamics.", "units.")
    heads: Any  # TaskHeads, or PETS's, which have a reward alone
    corrections: Tensor

    def __init__(
        self,
        learner: LearnerSettings = LearnerSettings(),
        planner: PlannerSettings = PlannerSettings(),
        keep_heads: bool = False,
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__()
        self.learner, self.planner, self.keep_heads = learner, planner, keep_heads
        self.wants_graphs, self._updates = cuda_graphs, 0

    @classmethod
    def family_for(cls, settings: Mapping[str, Any]) -> str:
        is_original = settings.get("learner.original") or settings.get("learner.grid")
        return "original_tdmpc" if is_original else "tdmpc"

    @property
    def is_original(self) -> bool:
        return self.learner.is_original

    def build_networks(self) -> None:
        name = type(self).__name__
        if self.observations.width("image"):
            raise InputError(f"{name} models raw states, and cannot take images. Use Dreamer.")
        if self.actions.choices and (self.actions.continuous or self.observations.has_mask):
            raise InputError(
                f"{name} cannot plan with masked choices, or with actions that are partly "
                f"continuous, as in {', '.join(task.name for task in self.spaces.tasks)}. "
                "Use Dreamer."
            )
        self.one_hot = OneHot(self.observations.classes)
        self.state_size = self.observations.width("vector") + self.one_hot.size
        self.units = Units(self.observations.width("vector"))
        if self.learner.grid or not self.learner.standardise:
            self.units.fix()
        if not self.is_original:
            self._lay_out()
        self.dynamics, self.heads = self.new_dynamics(), self.new_heads()

    def _lay_out(self) -> None:
        if (width := self.observations.width("vector")) > WIDEST_VECTOR:
            raise InputError(
                f"TD-MPC takes vectors of up to {WIDEST_VECTOR} elements, but these have {width}. "
                "Use Dreamer, or set model.learner.original."
            )
        self.layout = Layout.of(self.observations)
        if self.layout.label is not None and label_place(self.observations) is not None:
            self.units.fix()  # each task is whitened by itself
        fixed = torch.Generator().manual_seed(0)
        corrections = guided.draw_corrections(self.planner, GREEDY_DRAWS, self.actions.size, fixed)
        self.register_buffer("corrections", corrections.to(self.device), persistent=False)

    def new_dynamics(self) -> Dynamics:
        if not self.is_original:
            return ScaledDynamics(self.layout, self.actions.size, self.learner).to(self.device)
        kind = GridDynamics if self.learner.grid and self.learner.raw_grid else Dynamics
        return kind(self.state_size, self.actions.size, self.learner).to(self.device)

    def new_heads(self) -> nn.Module:
        if not self.is_original:
            return ScaledHeads(self.layout, self.actions, self.learner).to(self.device)
        return TaskHeads(self.state_size, self.actions, self.learner).to(self.device)

    def build_optimizers(self) -> dict[str, Optimizer]:
        rates = (self.learner.learning_rate, self.learner.clip)
        if self.is_original:
            self.optimizer_of = {"world_model": "dynamics", "actor": "heads", "critic": "heads"}
            return {name: self.adam(getattr(self, name), *rates) for name in ("dynamics", "heads")}
        # One step for all: at this size, a step's overhead is a tenth of an update.
        self.optimizer_of = dict.fromkeys((*self.parts(), "dynamics", "heads"), "all")
        return {"all": self.adam(self, *rates, betas=(0.9, 0.99))}

    def learned_model(self) -> nn.Module:
        return self.dynamics

    def model_log_likelihoods(self, batch: Batch) -> Iterator[Tensor]:
        steps = self.transitions(batch)
        for row in torch.multinomial(steps.weight, batch.reward.shape[1], replacement=True):
            # Its gradient is that of a unit Gaussian's, at a draw from that Gaussian.
            state = steps.state[row]
            output = self.dynamics(state, steps.action[row]) / self.dynamics.unit_at(state)
            yield (output * torch.randn_like(output)).sum()

    def parts(self) -> dict[Part, list[nn.Module]]:
        heads = self.heads
        model = [self.dynamics, heads.reward, *([] if self.is_original else [heads.ending])]
        return {"world_model": model, "actor": [heads.policy], "critic": [heads.qs]}

    def reinitialise(self, parts: Collection[str]) -> None:
        """The reward head belongs to a task, and so goes with its behaviour."""
        if "world_model" in parts:
            self.dynamics.load_state_dict(self.new_dynamics().state_dict())
        if "behaviour" in parts and not self.keep_heads:
            self.heads.load_state_dict(self.new_heads().state_dict())

    def states(self, frames: Frames) -> Tensor:
        """N frames to states [N, S]: one-hots, and the vector in its own units."""
        coders = {"symbols": self.one_hot, "vector": self.units}
        return torch.cat([coders[kind](value) for kind, value in frames.items()], -1)

    def transitions(self, batch: Batch) -> Transitions:
        return batch.transitions(self.states(batch.frames)[batch.frame_index])

    def on_round_start(self, position: Position) -> None:
        self._updates = 0  # a resumed run must measure on the same batches

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        super().on_train_batch_start(batch, index)
        if self.ranks.size > 1 and not self.is_original:  # its buffers are now the first rank's
            self.heads.look_for_endings()

    def _measure(self, batch: Batch) -> None:
        """What a frozen network is shown must stand still too."""
        if self._updates % MEASURE_EVERY == 0 and not self.is_original:
            steps = self.transitions(batch)
            if "world_model" not in self.frozen:
                self.dynamics.measure(steps)
            if "actor" not in self.frozen:
                self.heads.measure(steps._replace(reward=self.rewards(steps)))
        self._updates += 1

    def update(self, batch: Batch) -> dict[str, Tensor]:
        self._measure(batch)  # on the host, and so in no graph
        return self.graphed_update("update", self._learn_all, batch)

    def _learn_all(self, batch: Batch) -> dict[str, Tensor]:
        states = self.states(batch.frames)[batch.frame_index]
        steps = batch.transitions(states)
        if isinstance(self.dynamics, ScaledDynamics):
            surprise = self.dynamics.surprise(steps)
            paid = steps._replace(reward=self.rewards(steps))
            losses = {"state": (steps.weight * surprise).sum()}
            losses |= self.heads.losses(paid, batch.reward.shape[1], surprise)
            losses = self.learn(["model", "actor", "critic"], losses, "all", batch, states)
        else:
            losses = self._learn_model(batch, states, steps)
            own = self.heads.losses(steps._replace(reward=self.rewards(steps)))
            losses |= self.learn(["actor", "critic"], own, "heads", batch, states)
        self.heads.after_step()
        return losses

    def update_model(self, batch: Batch) -> dict[str, Tensor]:
        states = self.states(batch.frames)[batch.frame_index]
        return self._learn_model(batch, states, batch.transitions(states))

    def _learn_model(self, batch: Batch, states: Tensor, steps: Transitions) -> dict[str, Tensor]:
        if "world_model" in self.frozen:
            return {}
        self.dynamics.calibrate(steps)
        losses = {"state": self.dynamics_loss(batch, states, steps)}
        return self.learn(["model"], losses, "dynamics", batch, states)

    def dynamics_loss(self, batch: Batch, states: Tensor, steps: Transitions) -> Tensor:
        if isinstance(self.dynamics, ScaledDynamics):
            return (steps.weight * self.dynamics.surprise(steps)).sum()
        decay = self.learner.unroll_decay
        return self.dynamics.unroll_loss(states, batch.action, batch.first, decay)

    @property
    def actor(self) -> Actor:
        return dreaming.as_actor(self.heads)

    @property
    def head(self) -> nn.Module:
        return self.heads

    @property
    def discount(self) -> float:
        return self.learner.discount

    @property
    def actor_clip(self) -> float:
        return self.learner.clip

    @property
    def embedding_size(self) -> int:
        return self.state_size

    def filter(self, batch: Batch, sample: bool = True) -> Tensor:
        batch = batch.to(self.device)
        return self.states(batch.frames)[batch.frame_index]

    def dream(
        self, starts: Tensor, horizon: int, siblings: int = 1, rival: Actor | None = None
    ) -> Dream:
        with self.precision():
            return dreaming.dream(self.dynamics, self.heads, starts, horizon, siblings, rival)

    @torch.no_grad()
    def predict(self, states: Tensor, batch: Batch) -> Predictions:
        reward = dreaming.rewards_on_arrival(self.heads, states, batch.action[1:].to(self.device))
        ends = None if self.is_original else 1 - self.heads.goes_on(self.heads.features(states))
        return Predictions(reward, ends, self.heads.state_value(states))

    @torch.no_grad()
    def model_error(self, states: Tensor, batch: Batch) -> float:
        """The dynamics' error over one step."""
        steps = self.transitions(batch.to(self.device))
        predicted = self.dynamics(states[:-1].flatten(0, 1), steps.action)
        return float(steps.weight @ self.dynamics.error(predicted, steps.following))

    def embed(self, frames: Frames) -> Tensor:
        return self.states(frames)

    def perceive(self, frames: Frames, first: Tensor, state: PolicyState) -> tuple[Tensor, Tensor]:
        seen = self.states(frames)
        return seen, seen

    def initial_state(self, count: int) -> PolicyState:
        if not self.is_original:
            return {"turn": torch.zeros(count, dtype=torch.long, device=self.device)}
        shape = (count, self.planner.horizon, self.actions.size)
        return {"plan": torch.zeros(shape, device=self.device)}

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        return self.decide(self.heads, self.states(frames), frames, first, state, greedy)

    def decide(
        self,
        head: nn.Module,
        seen: Tensor,
        frames: Frames,
        first: Tensor,
        state: PolicyState,
        greedy: bool,
    ) -> tuple[Tensor, PolicyState]:
        """Plan for whatever these heads value."""
        if isinstance(self.dynamics, ScaledDynamics) and isinstance(head, ScaledHeads):
            turn = (state["turn"] + 1) * ~first % GREEDY_DRAWS
            drawn = (
                self.corrections.index_select(2, turn)
                if greedy
                else guided.draw_corrections(self.planner, len(seen), self.actions.size).to(seen)
            )
            search = partial(guided.plan, self.dynamics, head, settings=self.planner, greedy=greedy)
            action = self.graphed(f"plan {greedy}", search, seen, drawn, reads=[head])
            return action, {"turn": turn}
        previous = state["plan"] * ~first[:, None, None]
        missing = self.planner.horizon - previous.shape[1]  # a branch may plan further, or less
        previous = nn.functional.pad(previous, (0, 0, 0, missing))
        given = (seen, previous, greedy)
        action, plans = self.graphed("plan", partial(self.plan, head), *given, reads=[head])
        return action, {"plan": plans}

    def plan(
        self, heads: Any, state: Tensor, previous: Tensor, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        return plan(self.dynamics, heads, state, previous, self.planner, greedy)
