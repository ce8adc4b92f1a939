"""The `dreamer-lit` command: `fit`, `validate` and `test` are a LightningCLI, and the other
subcommands are functions.
"""

if __name__ == "__main__":  # hand over before the slow imports, which `--help` does not need
    import runpy

    runpy.run_module("dreamer_lit", run_name="__main__")

import shlex
import signal
from pathlib import Path
from typing import Any

from dreamer_lit.datamodules import ReplayDataModule
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import SIGTERMException

from dreamer_lit import callbacks
from dreamer_lit.agents.base import Agent
from dreamer_lit.agents.loading import load_agent
from dreamer_lit.commands import resuming
from dreamer_lit.commands.closing import show_summary
from dreamer_lit.commands.signals import Terminated
from dreamer_lit.configuration.identity import Changes
from dreamer_lit.configuration.layers import parse_layers, preset_names, verbatim
from dreamer_lit.configuration.messages import constructor_error
from dreamer_lit.configuration.parser import SLOTS, add_run_arguments, resolve
from dreamer_lit.configuration.trainer import (
    announce,
    count_processes,
    join_ranks,
    trainer_arguments,
    tune_torch,
)
from dreamer_lit.errors import InputError, require_positive
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.checkpoints import read_checkpoint, training_state
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.runs.trust import note_as_own
from dreamer_lit.runs.versions import FORMAT_VERSION
from dreamer_lit.runs.yaml_text import SAVED, as_list, dump_yaml, parse_yaml
from dreamer_lit.spaces import ChainSpaces
from dreamer_lit.terminal import console, say, show_table


class FitCLI(LightningCLI):
    """Parses and builds a run. `fit` then trains it or goes on with it, and `play` scores it."""

    def __init__(self, arguments: list[str], command: str = "fit") -> None:
        layers = parse_layers(arguments)
        self.layers = [x for x in layers if not (x.flag or "").startswith("--print_config")]
        self.prints = len(self.layers) < len(layers)
        run_dir, self.source = (self._path(key) for key in ("run_dir", "ckpt_path"))
        self.folder = RunFolder(run_dir) if run_dir and command == "fit" else None
        self.saved = resuming.saved_config(self.folder) if self.folder else None
        super().__init__(
            Agent,
            ReplayDataModule,
            subclass_mode_model=True,
            save_config_callback=None,
            seed_everything_default=1,
            parser_kwargs={
                "prog": f"dreamer-lit {command}",
                "description": f"Presets for --config: {', '.join(preset_names())}.",
                "exit_on_error": False,
            },
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            run=False,
        )

    def _path(self, key: str) -> Path | None:
        written = verbatim(self.layers, key)
        return None if written in (None, "", "null") else Path(str(written)).expanduser()

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add_run_arguments(parser)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        layers, self.base = self.layers, {}
        if self.folder and self.saved:
            self.base = self.folder.trained_config()
            layers = resuming.under(layers, self.saved, self.folder.config)
        elif self.source:
            self.base = resuming.starting_config(self.source)
            layers = resuming.under(layers, self.base, self.source)
        self.resolved = resolve(layers, parser, None if self.prints else announce)
        if self.saved and not self.resolved.is_named:
            self.resolved.method = self.saved.get("method", self.resolved.method)
        self.config = self.resolved.config
        if self.config.seed_everything is True and self.saved:
            self.config.seed_everything = self.base["seed_everything"]
        if self.prints:
            print(dump_yaml(self.resolved.settings()), end="")
            raise SystemExit(0)

    def instantiate_classes(self) -> None:
        require_positive(threads=self.config.threads)
        try:
            self.config_init = built = self.parser.instantiate(self.config)
            groups = vars(built.data) | self.resolved.chain
            self.datamodule, self.model = ReplayDataModule(**groups), built.model
        except (ValueError, TypeError) as error:
            raise constructor_error(error) from None

    def config_text(self) -> str:
        return dump_yaml({"format_version": FORMAT_VERSION} | self.resolved.settings())

    def _changes(self, source: Path) -> Changes:
        return resuming.changes(self.base, self.resolved.settings(), source)

    def _build_trainer(self, folder: RunFolder | None, before: list, after: list) -> Trainer:
        """The user's own callbacks go between `before` and `after`."""
        settings = trainer_arguments(self.config_init.trainer.as_dict(), folder)
        ordered = [*before, *as_list(settings["callbacks"]), *after]
        settings["callbacks"] = [callback for callback in ordered if callback is not None]
        try:
            return Trainer(**settings)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise InputError(f"Bad trainer settings: {error}") from None

    def _training_trainer(self, folder: RunFolder | None, recorder: Callback | None) -> Trainer:
        *slots, task_switch = (self.config_init[slot] for slot in SLOTS)
        given = self.config_init.trainer
        own_bar = any(isinstance(callback, ProgressBar) for callback in as_list(given.callbacks))
        shows = given.enable_progress_bar is not False and not own_bar
        display = callbacks.ProgressDisplay() if shows else None
        return self._build_trainer(folder, slots, [task_switch, display, recorder])

    def play(self, command: str) -> None:
        """`validate` or `test`."""
        if self.source is None:
            raise InputError(f"`{command}` needs --ckpt_path.")
        if key := next((key for key in self._changes(self.source) if key.startswith("model")), ""):
            raise InputError(f"`{command}` plays the stored agent, so {key} cannot change.")
        tune_torch(self.config.threads)
        self.config_init.trainer.enable_progress_bar = False
        if count_processes(self.config_init.trainer.as_dict()) > 1:
            self.config_init.trainer.devices = self.config_init.trainer.num_nodes = 1
        self.trainer = self._build_trainer(None, [self.config_init.evaluation], [])
        agent = load_agent(self.source, self.trainer.strategy.root_device)
        self.datamodule.fit_to(agent.spaces)
        (figures,) = getattr(self.trainer, command)(agent, self.datamodule, verbose=False)
        show_table(("metric", "value"), figures.items())

    def fit(self) -> None:
        tune_torch(self.config.threads)
        self.ranks = join_ranks(self.config_init.trainer.as_dict())
        console().quiet = self.ranks.own > 0
        if self.config.trainer.fast_dev_run:
            self.trainer = self._training_trainer(None, None)
            self.trainer.fit(self.model, datamodule=self.datamodule)
            say("fast_dev_run passed. Nothing was written.")
            return
        changed: Changes = {}
        if self.folder and self.saved:
            changed = self._changes(self.folder.config)
            if self._has_nothing_to_do(self.folder, changed):
                return
        elif self.source:
            training_state(read_checkpoint(self.source), self.source)
            resuming.refuse_misfits(changed := self._changes(self.source), self.source)
        start = resuming.resume_checkpoint(self.folder) if self.folder and self.saved else None
        if origin := start or self.source:
            self.datamodule.fit_to(ChainSpaces.from_dict(read_checkpoint(origin)["agent"]))
        self.datamodule.setup("fit")
        before = resuming.earlier_settings(changed, origin) if changed and origin else {}
        # Past this point, every rank has read the folder as it was.
        if len(set(self.ranks.gather(self.datamodule.seed))) > 1:
            raise InputError("The ranks have drawn different seeds. Give --seed a number.")
        if self.ranks.own > 0:
            return self._train(self.ranks.gather(RunFolder(""))[0], start, before)
        parent = Path(self.config.trainer.default_root_dir or "runs").expanduser()
        folder = self.folder or resuming.new_run_folder(parent)
        with folder.locked(is_new=self.folder is None):
            if resuming.saved_config(folder) != self.saved:
                raise InputError(f"Another process has just started a run in {folder.path}.")
            self._train(self.ranks.gather(folder)[0], start, before)

    def _has_nothing_to_do(self, folder: RunFolder, changed: Changes) -> bool:
        summary = folder.read_summary()
        finished = summary is not None and summary["complete"]
        advice = f"Undo that, or branch off with --ckpt_path {folder.last} and a new --run_dir."
        resuming.refuse_changes(changed, folder, finished, advice)
        if self.source and not resuming.continues_from(folder, self.source):
            raise InputError(
                f"{folder.path} already holds a run. Give --ckpt_path a new --run_dir."
            )
        if summary is None or (not finished and (changed or self._has_other_limits())):
            return False
        state = "has already finished" if finished else "is at its trainer limit"
        say(f"The run in {folder.path} {state}. Nothing was changed.")
        show_summary(summary)
        return True

    def _has_other_limits(self) -> bool:
        now, then = self.config.trainer, self.base.get("trainer", {})
        moved = any(now[key] != then.get(key) for key in ("max_epochs", "max_steps"))
        return moved or bool(now.max_time or then.get("max_time"))

    def _train(self, folder: RunFolder, start: Path | None, before: dict[str, str]) -> None:
        config = self.config_text()
        note_as_own(parse_yaml(config, "The config", SAVED))
        recorder = callbacks.RunRecorder(folder.path, self.resolved.method, config, before)
        self.trainer = self._training_trainer(folder, recorder)
        if self.source and self.ranks.own == 0:
            if not self.saved:
                write_atomically(folder.config, config)
                write_atomically(folder.origin, str(self.source.resolve()))
            if not folder.last.exists():
                resuming.branch(self.source, folder)
                start = folder.last
        start = self.ranks.gather(start)[0]
        say(f"Run folder: {folder.path}" + (f" (continuing from {start})" if start else ""))
        try:
            self.trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=start)
        except MisconfigurationException as error:
            raise InputError(f"Bad trainer settings: {error}") from None
        except SystemExit as stop:
            # Lightning exits on Ctrl-C, and on SIGTERM with status 0.
            is_sigterm = isinstance(stop, SIGTERMException) or isinstance(
                stop.__context__, Terminated
            )
            if not (is_sigterm or isinstance(stop.__context__, KeyboardInterrupt)):
                raise InputError(f"Training was ended by sys.exit({stop.code!r}).") from None
            say(f"Interrupted. To go on: dreamer-lit fit --run_dir {shlex.quote(str(folder.path))}")
            raise SystemExit(128 + (signal.SIGTERM if is_sigterm else signal.SIGINT)) from None
        if self.ranks.own > 0:
            return
        show_summary(folder.read_summary() or {})
        if self.config.report:
            from dreamer_lit.commands.report import write  # slow: it imports matplotlib

            write([str(folder.path)], out=str(folder.report))
