"""The LightningModule that every agent extends."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from lightning.pytorch import Callback
from torch import Tensor, nn
from torch.optim import Optimizer

from dreamer_lit.agents.added import AddedLoss, Compute, Target
from dreamer_lit.agents.graphed import Graphed
from dreamer_lit.agents.parts import Part
from dreamer_lit.agents.policy import Player, Policy, PolicyState
from dreamer_lit.agents.rounds import RoundLoop, log_figures
from dreamer_lit.batch import Batch, Frames, Position, Transitions
from dreamer_lit.described import (
    Described,
    construct,
    describe,
    flatten,
    is_group,
    public_path,
    settled,
    under,
)
from dreamer_lit.errors import InputError, TrainingError
from dreamer_lit.kernels import fuse
from dreamer_lit.networks.units import Units
from dreamer_lit.randomness import stream
from dreamer_lit.runs.checkpoints import import_class, read_checkpoint
from dreamer_lit.runs.migrations import migrate_checkpoint
from dreamer_lit.runs.trust import note_as_own, require_trusted, trusting
from dreamer_lit.spaces import ActionAdapter, ChainSpaces, ObservationAdapter, TaskSpaces


def code_of(saved: dict[str, Any]) -> dict[str, Any]:
    """The classes that an agent's description names, as a config would."""
    policy = saved["policy"] and {"class_path": saved["policy"]["class_path"]}
    agent = {"class_path": saved["class_path"], "init_args": saved["settings"]}
    return {"agent": agent, "policy": policy}


def _as_defaults(saved: dict[str, Any]) -> dict[str, Any]:
    return dict(flatten(saved["settings"] | saved.get("groups", {}), "model"))


class Agent(Described, Graphed):
    """Optimises manually, acts as a `Policy`, and stores what is needed to rebuild itself.

    Attributes:
        family: Whose defaults it takes from its tasks.
        transferable: Prefixes of the weights that model the world and no particular task.
        collection_policy: Acts in the agent's place during collection, if a callback sets it.
        evaluation_policy: The same for evaluation. With `to_checkpoint()` and a class method
            `from_checkpoint(agent, saved)`, it is stored, and `load_policy` uses it too.
    """

    observations: ObservationAdapter
    actions: ActionAdapter
    family: ClassVar[str | None] = None
    transferable: tuple[str, ...] = ()

    def __init__(self) -> None:
        super().__init__()
        self.save_hyperparameters(Described.settings(self), logger=False)
        self.collection_policy: Policy | None = None
        self.evaluation_policy: Policy | None = None
        self.added_losses: dict[str, AddedLoss] = {}
        self.added_rewards: dict[str, Callable[[Transitions], Tensor]] = {}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        return construct(cls, settings)

    @classmethod
    def family_for(cls, settings: Mapping[str, Any]) -> str | None:
        """Its `family`, unless that depends on these settings, which go by their flags' names."""
        return cls.family

    def _groups(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if is_group(value)}

    def take_defaults(self, defaults: Mapping[str, Any]) -> None:
        """By flag name, for whatever it was not given."""
        own = under("model", defaults)
        parameters = inspect.signature(type(self).__init__).parameters.values()
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        for name, group in self._groups().items():
            setattr(self, name, new := settled(group, under(name, own)))
            if new != group and (takes_any or name in self.settings()):
                self.settle(name, new)
                self.hparams[name] = describe(new)
        for name in own.keys() & self.hparams.keys():
            if isinstance(own[name], bool | int | float) and not self.was_given(name):
                self.settle(name, own[name])
                self.hparams[name] = own[name]

    def build_networks(self) -> None:
        """Create the networks for `self.observations` and `self.actions`."""
        raise NotImplementedError

    def initial_state(self, count: int) -> PolicyState:
        return {}

    def act(
        self, frames: Frames, first: Tensor, state: PolicyState, greedy: bool
    ) -> tuple[Tensor, PolicyState]:
        raise NotImplementedError

    def on_round_start(self, position: Position) -> None:
        """Called before a round's first step."""

    def measure(self, vectors: Tensor, is_new: bool = True) -> None:
        """Have the networks take in the units of one task's vector observations [N, D]."""
        for module in self.modules():
            if isinstance(module, Units):
                module.measure(vectors, is_new)

    def learned_model(self) -> nn.Module | None:
        """The part that models the environment, if there is one. Added losses train it."""
        return None

    def update_model(self, batch: Batch) -> dict[str, Tensor]:
        """As `update`, for that part alone."""
        return self.update(batch._replace(stage="world"))

    def parts(self) -> dict[Part, list[nn.Module]]:
        """The networks of each part that it has, which can be frozen or given a loss."""
        return {} if (model := self.learned_model()) is None else {"world_model": [model]}

    def reinitialise(self, parts: Collection[str]) -> None:
        """New weights for `world_model`, `behaviour` or both."""
        raise InputError(f"{type(self).__name__} cannot be reset. Set reset to null.")

    def model_log_likelihoods(self, batch: Batch) -> Iterator[Tensor]:
        """One for each sequence of a batch: their squared gradients are the Fisher information."""
        raise NotImplementedError

    def add_loss(
        self, name: str, compute: Compute, optimizer: Optimizer | None = None, to: Target = "model"
    ) -> None:
        """Add `compute(batch, states [T, B, F])` to a part's loss, and log it under `name`.

        It may give None while it has nothing to add. `optimizer` steps any weights of its own.
        """
        if to == "model":
            self._require_model(f"The loss {name!r}")
        elif to not in ("actor", "critic") or to not in self.parts():
            raise InputError(
                f"The loss {name!r} needs a {to!r}, which {type(self).__name__} lacks."
            )
        self.added_losses[name] = AddedLoss(compute, optimizer, to)

    def add_reward(self, name: str, compute: Callable[[Transitions], Tensor]) -> None:
        """Add `compute(steps)`, a bonus [N], to the reward that behaviour is learned from."""
        self._require_model(f"The reward {name!r}")
        self.added_rewards[name] = compute

    def _require_model(self, user: str) -> None:
        if self.learned_model() is None:
            raise InputError(f"{user} needs a world model, which {type(self).__name__} lacks.")

    def learn(
        self,
        targets: Collection[Target],
        losses: dict[str, Tensor],
        optimizer: str,
        batch: Batch,
        states: Tensor,
    ) -> dict[str, Tensor]:
        """One step on some parts' own losses and on those added to them. Returns them all."""
        if taken := losses.keys() & self.added_losses.keys():
            raise InputError(f"The agent has its own loss named {min(taken)!r}. Use another name.")
        losses, also = dict(losses), []
        for name, term in self.added_losses.items():
            if term.to not in targets:
                continue
            held = (self.optimizer_named(optimizer), self._parts_by_target(), self._beside(term.to))
            if (loss := term.evaluate(name, batch, states, *held)) is not None:
                losses[name] = loss
                also += [term.optimizer] if term.optimizer else []
        first, *others = losses.values()
        self.optimize(torch.stack([first, *others]).sum() if others else first, optimizer, also)
        return losses

    def _parts_by_target(self) -> dict[str, list[nn.Module]]:
        return {part.removeprefix("world_"): modules for part, modules in self.parts().items()}

    def _beside(self, target: Target) -> list[nn.Module]:
        """The networks of the other parts that this one's optimiser holds."""
        own = "world_model" if target == "model" else target
        shared = self.optimizer_of.get(own, own)
        others = (x for x in self.parts() if x != own and self.optimizer_of.get(x) == shared)
        return [module for part in others for module in self.parts()[part]]

    @torch.no_grad()
    def rewards(self, steps: Transitions) -> Tensor:
        """[N]: the steps' own rewards, and the added ones."""
        return sum((bonus(steps) for bonus in self.added_rewards.values()), steps.reward)

    def build(
        self,
        observations: ObservationAdapter,
        actions: ActionAdapter,
        tasks: Sequence[TaskSpaces] = (),
    ) -> Self:
        self.observations, self.actions = observations, actions
        self.spaces = ChainSpaces(observations, actions, tuple(tasks))
        self.build_networks()
        fuse(self)
        return self

    def player(self, count: int, greedy: bool = True) -> Player:
        """The policy that evaluation uses, ready for `count` environments."""
        policy = self.evaluation_policy or self
        return Player(policy, self.observations, count, self.device, greedy)

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        self.seed, self.ranks = data.seed, data.ranks
        if not hasattr(self, "observations"):
            self.take_defaults(data.defaults)
            self._build_for(data.spaces)
        elif self.actions != data.actions or not self.observations.matches(data.observations):
            raise InputError("The agent was built for other observations or actions than these.")
        self.spaces = data.spaces

    def _build_for(self, spaces: ChainSpaces) -> None:
        with stream(self.seed, "weights"):
            self.build(spaces.observations, spaces.actions, spaces.tasks)

    def on_fit_start(self) -> None:
        self.spaces = self.trainer.datamodule.spaces  # type: ignore[attr-defined]

    def configure_callbacks(self) -> list[Callback]:
        return [RoundLoop()]

    def on_train_epoch_end(self) -> None:
        for name, weight in self.named_parameters():
            if not weight.isfinite().all():
                raise TrainingError(
                    f"The weights {name} became NaN. The last checkpoint is from before that."
                )

    def validation_step(self, play: Callable[..., dict[str, dict[str, float]]]) -> None:
        """The one batch is a function that plays every task with the players that it is given."""
        with torch.autocast(self.device.type, enabled=False):  # as evaluation in training acts
            figures = play(self.player)
        log_figures(self, figures)

    def test_step(self, play: Callable[..., dict[str, dict[str, float]]]) -> None:
        self.validation_step(play)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["agent"] = self.description()
        note_as_own(code_of(checkpoint["agent"]))
        checkpoint["loss_scales"] = self.loss_scales.state_dict()
        if self.CHECKPOINT_HYPER_PARAMS_KEY in checkpoint:  # a subclass may have put objects there
            checkpoint[self.CHECKPOINT_HYPER_PARAMS_KEY] = describe(dict(self.hparams))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self._trainer is not None:
            migrate_checkpoint(checkpoint)
        if self._trainer is not None and (saved := checkpoint.get("agent")):
            # What a script leaves unsaid is as the checkpoint has it, as on the command line.
            before, stored = (self._groups(), self.settings()), ChainSpaces.from_dict(saved)
            self.take_defaults(_as_defaults(saved))
            is_same = stored.observations.matches(self.observations)
            if not is_same or before != (self._groups(), self.settings()):
                self._build_for(stored)
        self.loss_scales.load_state_dict(checkpoint.get("loss_scales", {}))

    def description(self) -> dict[str, Any]:
        """All that `load_agent` needs beside the weights."""
        policy: Any = self.evaluation_policy
        stored = None
        if hasattr(policy, "to_checkpoint"):
            stored = {"class_path": public_path(type(policy)), "state": policy.to_checkpoint()}
        return {
            "class_path": public_path(type(self)),
            "settings": self.settings(),
            "groups": describe(self._groups()),  # a subclass may have no argument for them
            **self.spaces.to_dict(),
            "policy": stored,
        }

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: str | torch.device | None = None,
        strict: bool | None = None,
        weights_only: bool | None = None,
        trust: bool = False,
        **changes: Any,
    ) -> Self:
        """The agent in a checkpoint, with its evaluation policy. `changes` replace its arguments.

        Only tensors and primitives are ever read, whatever `weights_only` says. With `trust`, the
        file may name any code, and else only an agent and its parts.
        """
        device = map_location or "cpu"
        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError):
            raise InputError(f"There is no device {str(device)!r} here. Use cpu.") from None
        checkpoint = read_checkpoint(Path(checkpoint_path))
        saved = checkpoint["agent"]
        kind = cls
        with trusting("all" if trust else None):
            if saved["class_path"] == public_path(cls):
                require_trusted(saved["settings"], checkpoint_path, cls)
            else:
                require_trusted(code_of(saved)["agent"], checkpoint_path)
            require_trusted(code_of(saved)["policy"], checkpoint_path)
        if saved["class_path"] != public_path(cls):
            stored = import_class(saved["class_path"], "from_settings")
            if not (issubclass(stored, cls) or issubclass(cls, stored)):
                raise InputError(f"{checkpoint_path} holds {stored.__name__}, not {cls.__name__}.")
            kind = stored if issubclass(stored, cls) else cls
        agent = kind.from_settings(saved["settings"] | changes)
        agent.take_defaults(_as_defaults(saved | {"settings": {}}))
        spaces = ChainSpaces.from_dict(saved)
        with torch.random.fork_rng(devices=[]):
            agent.build(spaces.observations, spaces.actions, spaces.tasks)
        agent.on_load_checkpoint(checkpoint)
        agent.load_state_dict(checkpoint["state_dict"], strict=strict is not False)
        agent.to(device)
        if policy := saved["policy"]:
            restore = import_class(policy["class_path"], "from_checkpoint").from_checkpoint
            agent.evaluation_policy = restore(agent, policy["state"])
        return agent
