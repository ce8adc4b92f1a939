"""The one way to make a run. The command line, `sweep` and scripts all go through it."""

import shlex
import signal
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer, seed_everything
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.utilities.exceptions import SIGTERMException

from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.loading import load_agent
from dreamer_lit.agents.slots import as_settings
from dreamer_lit.callbacks import ProgressDisplay, RunRecorder
from dreamer_lit.changes import earlier_settings, refuse_changes, refuse_misfits
from dreamer_lit.cli import FitCLI
from dreamer_lit.configuration.choices import SLOTS, written
from dreamer_lit.configuration.layers import (
    Layer,
    config_layers,
    mapping_layers,
    parse_layers,
    verbatim,
)
from dreamer_lit.configuration.stacking import setting
from dreamer_lit.configuration.trainer import (
    count_processes,
    join_ranks,
    trainer_arguments,
    tune_torch,
)
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.described import UNSAVED, describe, public_path
from dreamer_lit.errors import InputError
from dreamer_lit.experiment import resuming
from dreamer_lit.experiment.closing import show_summary
from dreamer_lit.experiment.trackers import tracked
from dreamer_lit.identity import Changes
from dreamer_lit.process import keep_freed_memory, quieten
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.checkpoints import read_checkpoint, steps_at, training_state
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.runs.trust import note_as_own, trusting
from dreamer_lit.runs.yaml_text import SAVED, as_list, parse_yaml
from dreamer_lit.signals import Terminated
from dreamer_lit.spaces import ChainSpaces
from dreamer_lit.terminal import console, say, show_table

Config = str | Path | Mapping[str, Any] | Layer


class Experiment:
    """A run, from whatever `--config` takes. `fit` trains it, or goes on with it.

    Args:
        configs: Presets, paths and mappings, from left to right. A mapping may hold classes, and
            functions as tasks.
        run_dir: The run folder. By default it is a new one under runs/.
        ckpt_path: Start a new run from this checkpoint.
        callbacks: Your own, as objects. One that fits a slot takes it.
        trust: Let a stored run name any code.
        command: `validate` or `test`, if it is for `play`.

    Attributes:
        data: The DataModule.
    """

    def __init__(
        self,
        *configs: Config,
        run_dir: str | Path | None = None,
        ckpt_path: str | Path | None = None,
        callbacks: Sequence[Callback] = (),
        trust: bool = False,
        command: str = "fit",
    ) -> None:
        quieten()
        self.callbacks, self._trust = list(callbacks), trust
        with trusting("all" if trust else None):
            layers = parse_layers([layer for config in configs for layer in _layers(config)])
            run_dir = _path(run_dir or verbatim(layers, "run_dir"))
            self.source = _path(ckpt_path or verbatim(layers, "ckpt_path"))
            self.folder = RunFolder(run_dir) if run_dir and command == "fit" else None
            self._saved = resuming.saved_config(self.folder) if self.folder else None
            self._is_device_given = "trainer.accelerator" in written(layers)
            label = self._saved and self._saved.get("method")
            self.cli = FitCLI(
                self._on_its_past(layers), command, self.callbacks, label or None, True
            )
        self.data: ReplayDataModule = self.cli.datamodule
        self._settings = self.cli.config_init.trainer
        self._made_its_folder = self._is_done = False
        self._tracker_ids: dict[str, str] = {}

    @property
    def agent(self) -> Agent:
        """The LightningModule. After `fit` it is trained, also if that had nothing left to do."""
        if self._is_done and self.folder:
            checkpoint, self._is_done = self.folder.latest_checkpoint() or self.folder.last, False
            self.cli.model = load_agent(checkpoint, trust=self._trust)
        return self.cli.model

    def _on_its_past(self, layers: list[Layer]) -> list[Layer]:
        """The layers on top of the config that the run has, or that it starts from."""
        self._past: dict[str, Any] = {}
        if self.folder and self._saved:
            self._past, stored, origin = (
                self.folder.trained_config(),
                self._saved,
                self.folder.config,
            )
            if written(layers).get("seed_everything") is True:
                layers = [*layers, setting("seed_everything", self._past["seed_everything"])]
        elif self.source:
            self._past = stored = resuming.starting_config(origin := self.source)
        else:
            return layers
        return resuming.under(layers, self._parsable(stored), origin)

    def _parsable(self, config: dict[str, Any]) -> dict[str, Any]:
        return resuming.without(config, as_settings(self.callbacks))

    def _changes(self, source: Path) -> Changes:
        with trusting("all" if self._trust else None):
            wanted = self.cli.resolved.settings()
            return resuming.changes(self._past, wanted, source, self._parsable(self._past))

    @cached_property
    def trainer(self) -> Trainer:
        """With every callback, and the recorder of the run folder, which this makes if need be."""
        slots = [self.cli.config_init[slot] for slot in SLOTS]
        own = [*as_list(self._settings.callbacks), *self.callbacks]
        has_bar = any(isinstance(callback, ProgressBar) for callback in own)
        shows = self._settings.enable_progress_bar is not False and not has_bar
        added = [*slots, *self.callbacks, ProgressDisplay() if shows else None]
        if self._settings.fast_dev_run:
            return self._build_trainer(None, added)
        config = self.cli.config_text()
        note_as_own(parse_yaml(config, "The config", SAVED))
        self._recorder = RunRecorder(self._own_folder().path, self.cli.resolved.method, config)
        return self._build_trainer(self.folder, [*added, self._recorder])

    def _own_folder(self) -> RunFolder:
        if self.folder is None:
            parent = Path(self._settings.default_root_dir or "runs").expanduser()
            self.folder, self._made_its_folder = resuming.new_run_folder(parent), True
        return self.folder

    def _build_trainer(self, folder: RunFolder | None, added: list[Callback | None]) -> Trainer:
        settings = trainer_arguments(self._settings.as_dict(), folder)
        settings["callbacks"] = [*as_list(settings["callbacks"]), *filter(None, added)]
        try:
            return Trainer(**settings)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise InputError(f"Bad trainer settings: {error}") from None

    def _prepare_process(self) -> None:
        keep_freed_memory()
        tune_torch(self.cli.config.threads)
        seed_everything(self.data.seed, verbose=False)

    @property
    def _names_a_missing_gpu(self) -> bool:
        """Whether the stored run does, and not the user."""
        is_gpu = self._settings.accelerator in ("cuda", "gpu")
        return is_gpu and not (self._is_device_given or torch.cuda.is_available())

    def play(self, command: str) -> None:
        """`validate` or `test`."""
        if self.source is None:
            raise InputError(f"`{command}` needs --ckpt_path.")
        if key := next((key for key in self._changes(self.source) if key.startswith("model")), ""):
            raise InputError(f"`{command}` plays the stored agent, so {key} cannot change.")
        self._prepare_process()
        self._settings.enable_progress_bar = False
        if self._names_a_missing_gpu:
            self._settings.accelerator, self._settings.devices = "cpu", 1
        if count_processes(self._settings.as_dict()) > 1:
            self._settings.devices = self._settings.num_nodes = 1
        trainer = self._build_trainer(None, [self.cli.config_init.evaluation])
        agent = load_agent(self.source, trainer.strategy.root_device, self._trust)
        self.data.fit_to(agent.spaces)
        self.data.simulators.run_steps = steps_at(read_checkpoint(self.source))
        (figures,) = getattr(trainer, command)(agent, self.data, verbose=False)
        show_table(("metric", "value"), figures.items())

    def fit(self) -> dict[str, Any]:
        """Returns what summary.json holds: nothing after a `fast_dev_run`, or on a later rank."""
        self._prepare_process()
        self._ranks = ranks = join_ranks(self._settings.as_dict())
        console().quiet = ranks.own > 0
        if self._settings.fast_dev_run:
            self.trainer.fit(self.agent, datamodule=self.data)
            say("fast_dev_run passed. Nothing was written.")
            return {}
        if self.folder and self.data.progress.round:
            raise InputError(
                f"This has been fit. To go on, make another with run_dir={str(self.folder.path)!r}."
            )
        changed: Changes = {}
        start = None
        if self.folder and self._saved:
            changed = self._changes(self.folder.config)
            if summary := self._summary_if_done(self.folder, changed):
                return summary
            start = resuming.resume_checkpoint(self.folder)
        before: dict[str, str] = {}
        if origin := start or self.source:
            checkpoint = read_checkpoint(origin)
            phase = training_state(checkpoint, origin)["progress"]["phase"]
            if not self._saved:
                refuse_misfits(changed := self._changes(origin), origin)
            before = earlier_settings(changed, phase)
            self._tracker_ids = checkpoint.get("tracker_ids", {}) if start else {}
            self.data.fit_to(ChainSpaces.from_dict(checkpoint["agent"]))
        self.data.setup("fit")
        # Past this point, every rank has read the folder as it was.
        if len(set(ranks.gather(self.cli.config.seed_everything))) > 1:
            raise InputError("The ranks have drawn different seeds. Give --seed a number.")
        if ranks.own > 0:
            self.folder = ranks.gather(RunFolder(""))[0]
            return self._train(self.folder, start, before)
        folder = self._own_folder()
        with folder.locked(is_new=self._made_its_folder):
            if resuming.saved_config(folder) != self._saved:
                raise InputError(f"Another process has just started a run in {folder.path}.")
            return self._train(ranks.gather(folder)[0], start, before)

    def _summary_if_done(self, folder: RunFolder, changed: Changes) -> dict[str, Any] | None:
        summary = folder.read_summary()
        finished = summary is not None and summary["complete"]
        advice = f"Undo that, or branch off with --ckpt_path {folder.last} and a new --run_dir."
        refuse_changes(changed, folder, finished, advice)
        if self.source and not resuming.continues_from(folder, self.source):
            raise InputError(
                f"{folder.path} already holds a run. Give --ckpt_path a new --run_dir."
            )
        if summary is None or (not finished and (changed or self._has_other_limits())):
            return None
        state = "has already finished" if finished else "is at its trainer limit"
        say(f"The run in {folder.path} {state}. Nothing was changed.")
        show_summary(summary)
        self._is_done = True
        return summary

    def _has_other_limits(self) -> bool:
        now, then = self.cli.config.trainer, self._past.get("trainer", {})
        moved = any(now[key] != then.get(key) for key in ("max_epochs", "max_steps"))
        return moved or bool(now.max_time or then.get("max_time"))

    def _train(
        self, folder: RunFolder, start: Path | None, before: dict[str, str]
    ) -> dict[str, Any]:
        trainer, is_first = self.trainer, self._ranks.own == 0
        self._recorder.before = before
        if self.source and is_first:
            if not self._saved:
                write_atomically(folder.config, self._recorder.config)
                write_atomically(folder.origin, str(self.source.resolve()))
            if not folder.last.exists():
                resuming.branch(self.source, folder)
                start = folder.last
        start = self._ranks.gather(start)[0]
        say(f"Run folder: {folder.path}" + (f" (continuing from {start})" if start else ""))
        try:
            with tracked(trainer, folder.path, self._recorder.method, self._tracker_ids) as ids:
                self._recorder.tracker_ids = ids
                trainer.fit(self.agent, datamodule=self.data, ckpt_path=start)
        except MisconfigurationException as error:
            raise InputError(f"Bad trainer settings: {error}") from None
        except SystemExit as stop:
            raise _interruption(stop, folder) from None
        if not is_first:
            return {}
        show_summary(summary := folder.read_summary() or {})
        if self.cli.config.report:
            from dreamer_lit.commands.report import write  # slow: it imports matplotlib

            write([str(folder.path)], out=str(folder.report))
        return summary


def _interruption(stop: SystemExit, folder: RunFolder) -> BaseException:
    """Lightning exits on Ctrl-C, and on SIGTERM with status 0."""
    is_sigterm = isinstance(stop, SIGTERMException) or isinstance(stop.__context__, Terminated)
    if not (is_sigterm or isinstance(stop.__context__, KeyboardInterrupt)):
        return InputError(f"Training was ended by sys.exit({stop.code!r}).")
    say(f"Interrupted. To go on: dreamer-lit fit --run_dir {shlex.quote(str(folder.path))}")
    return SystemExit(128 + (signal.SIGTERM if is_sigterm else signal.SIGINT))


def _path(written: Any) -> Path | None:
    return None if written in (None, "", "null") else Path(str(written)).expanduser()


def _layers(config: Config) -> list[Layer]:
    if isinstance(config, Layer):
        return [config]
    if isinstance(config, Mapping):
        return mapping_layers(_as_written(config), "The mapping")
    if not isinstance(config, str | Path):
        raise InputError(f"A config is a preset, a path or a mapping, but one is {config!r}.")
    return config_layers(str(config))


def _as_written(value: Any, key: str = "") -> Any:
    """As a file would have it. Tasks and wrappers stay as they are, since they may be functions."""
    if key.removesuffix("+").rpartition(".")[2] in ("tasks", "wrappers"):
        return list(value) if isinstance(value, tuple) else value
    if isinstance(value, Mapping):
        return {name: _as_written(inner, str(name)) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_written(inner) for inner in value]
    if isinstance(value, type):
        return public_path(value)
    if UNSAVED in repr(plain := describe(value)):
        raise InputError(
            f"{key} is {value!r}, which a config cannot hold. Give its class, or give a callback "
            "in `callbacks`."
        )
    return plain
