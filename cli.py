"""The `dreamer-lit` command: `fit` is a LightningCLI, and the other subcommands are functions."""

if __name__ == "__main__":  # hand over before the slow imports, which `--help` does not need
    from dreamer_lit.__main__ import main

    raise SystemExit(main())

import shlex
import signal
from pathlib import Path
from typing import Any

import torch
import yaml
from jsonargparse import lazy_instance
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import SIGTERMException

from dreamer_lit import callbacks
from dreamer_lit.agents.base import Agent
from dreamer_lit.commands import resuming
from dreamer_lit.commands.closing import show_summary
from dreamer_lit.commands.trainer import TRAINER_DEFAULTS, trainer_arguments
from dreamer_lit.configuration.blanks import refuse_blanks
from dreamer_lit.configuration.layers import parse_layers, preset_names, take_setting
from dreamer_lit.configuration.messages import constructor_error
from dreamer_lit.configuration.stacking import stack
from dreamer_lit.datamodules import ReplayDataModule
from dreamer_lit.dreamer.module import Dreamer
from dreamer_lit.errors import InputError, require_positive
from dreamer_lit.runs.atomic import write_atomically
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.runs.versions import FORMAT_VERSION
from dreamer_lit.terminal import say

# Name: (accepted class, default class). At a round's end they run in this order, with the user's
# own callbacks before the task switch.
SLOTS: dict[str, tuple[type[Callback], type[Callback] | None]] = {
    "transfer": (callbacks.WorldModelTransfer, None),
    "freeze": (callbacks.Freeze, None),
    "rehearsal": (callbacks.Rehearsal, callbacks.DreamRehearsal),
    "consolidation": (callbacks.Consolidation, None),
    "exploration": (callbacks.Exploration, None),
    "prediction_map": (callbacks.PredictionMap, None),
    "frozen_heads": (callbacks.FrozenHeads, None),
    "gauge": (callbacks.GradingGauge, callbacks.GradingGauge),
    "evaluation": (callbacks.Evaluation, callbacks.Evaluation),
    "probe": (callbacks.Probe, None),
    "task_switch": (callbacks.TaskSwitch, callbacks.UntilCompetent),
}
REQUIRED = {"model": Agent, "data": ReplayDataModule, "method": str, "seed_everything": int}


class FitCLI(LightningCLI):
    """Parses and builds a run. `fit` then trains it, or goes on with it."""

    def __init__(self, arguments: list[str]) -> None:
        self.layers = parse_layers(arguments)
        run_dir, ckpt_path = (take_setting(self.layers, key) for key in ("run_dir", "ckpt_path"))
        self.folder = RunFolder(Path(run_dir).expanduser()) if run_dir else None
        self.source = Path(ckpt_path).expanduser() if ckpt_path else None
        self.saved = resuming.saved_config(self.folder) if self.folder else None
        presets = ", ".join(preset_names())
        super().__init__(
            Agent,
            ReplayDataModule,
            subclass_mode_model=True,
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=1,
            parser_kwargs={
                "prog": "dreamer-lit fit",
                "description": f"Train one agent. Presets for --config: {presets}.",
                "exit_on_error": False,
            },
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            run=False,
        )

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{key}": value for key, value in TRAINER_DEFAULTS.items()})
        parser.add_argument(
            "--model", type=Agent, default=lazy_instance(Dreamer), help="The agent."
        )
        parser.add_lightning_class_args(ReplayDataModule, "data")

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add("--run_dir", type=str | None, help="The run folder. An existing run is continued.")
        add("--ckpt_path", type=str | None, help="Start a new run from this checkpoint.")
        add("--method", type=str, default="dream_rehearsal", help="The run's label in reports.")
        add("--threads", type=int | None, help="CPU threads; by default, torch's choice.")
        add("--report", type=bool, default=True, help="Write the run's report at the end.")
        for slot, (accepted, default) in SLOTS.items():
            start = default and lazy_instance(default)
            add(f"--{slot}", type=accepted | None, default=start, help="A class, or null for none.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        layers, self.base = self.layers, self.saved
        if self.folder and self.saved:
            layers = resuming.under(layers, self.saved, self.folder.config)
        elif self.source:
            self.base = resuming.checkpoint_config(self.source)
            layers = resuming.under(layers, self.base, self.source)
        self.config = stack(parser, layers)
        settings = self.config.as_dict()
        for key, expected in REQUIRED.items():
            refuse_blanks(settings.get(key), expected, key)
        for slot, (accepted, _) in SLOTS.items():
            refuse_blanks(settings[slot], accepted | None, slot)
        seed = self.config.seed_everything
        if seed is False or not 0 <= seed < 2**32:
            raise InputError(f"seed_everything must be true, or from 0 to 2^32 - 1, but is {seed}.")
        if seed is True and self.saved:
            self.config.seed_everything = self.saved["seed_everything"]

    def instantiate_classes(self) -> None:
        require_positive(threads=self.config.threads)
        try:
            self.config_init = self.parser.instantiate(self.config)
        except (ValueError, TypeError) as error:
            raise constructor_error(error) from None
        self.datamodule, self.model = self.config_init.data, self.config_init.model

    def config_text(self) -> str:
        settings = yaml.safe_load(self.parser.dump(self.config, skip_none=False))
        del settings["run_dir"], settings["ckpt_path"]
        return yaml.safe_dump({"format_version": FORMAT_VERSION} | settings, sort_keys=False)

    def build_trainer(self, folder: RunFolder) -> Trainer:
        settings = trainer_arguments(self.config_init.trainer.as_dict(), folder)
        *slots, task_switch = (self.config_init[slot] for slot in SLOTS)
        own_bar = any(isinstance(callback, ProgressBar) for callback in settings["callbacks"])
        shows = settings["enable_progress_bar"] is not False and not own_bar
        display = callbacks.ProgressDisplay() if shows else None
        recorder = callbacks.RunRecorder(folder.path, self.config.method, self.config_text())
        ordered = [*slots, *settings["callbacks"], task_switch, display, recorder]
        settings["callbacks"] = [callback for callback in ordered if callback is not None]
        try:
            return Trainer(**settings)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise InputError(f"Bad trainer settings: {error}") from None

    def fit(self) -> None:
        changed = resuming.changes(self.base or {}, yaml.safe_load(self.config_text()))
        if self.folder and self.saved:
            if self._has_nothing_to_do(self.folder, changed):
                return
        elif self.source:
            resuming.refuse_misfits(changed, self.source)
        if self.config.threads:
            torch.set_num_threads(self.config.threads)
        torch.set_flush_denormal(True)
        torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else "highest")
        self.datamodule.setup("fit")
        folder = self.folder or resuming.new_run_folder()
        with folder.locked(remove_if_unused=self.folder is None):
            if resuming.saved_config(folder) != self.saved:
                raise InputError(f"Another process has just started a run in {folder.path}.")
            self._train(folder)

    def _has_nothing_to_do(self, folder: RunFolder, changed: dict[str, Any]) -> bool:
        summary = folder.read_summary()
        finished = summary is not None and summary["complete"]
        resuming.refuse_changes(changed, folder, finished)
        if self.source and not resuming.continues_from(folder, self.source):
            raise InputError(
                f"{folder.path} already holds a run. Give --ckpt_path a new --run_dir."
            )
        if summary is None or (not finished and (changed or self.config.trainer.max_time)):
            return False
        state = "has already finished" if finished else "is at its trainer limit"
        say(f"The run in {folder.path} {state}. Nothing was changed.")
        show_summary(summary)
        return True

    def _train(self, folder: RunFolder) -> None:
        self.trainer = self.build_trainer(folder)
        if self.source and not self.saved:
            write_atomically(folder.config, self.config_text())
            write_atomically(folder.origin, str(self.source.resolve()))
        if self.source and not folder.last.exists():
            resuming.branch(self.source, folder)
        checkpoint = folder.latest_checkpoint()
        say(
            f"Run folder: {folder.path}"
            + (f" (continuing from {checkpoint})" if checkpoint else "")
        )
        try:
            self.trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=checkpoint)
        except MisconfigurationException as error:
            raise InputError(f"Bad trainer settings: {error}") from None
        except SystemExit as stop:  # Lightning's exit on SIGTERM has status 0
            say(f"Interrupted. To go on: dreamer-lit fit --run_dir {shlex.quote(str(folder.path))}")
            number = signal.SIGTERM if isinstance(stop, SIGTERMException) else signal.SIGINT
            raise SystemExit(128 + number) from None
        show_summary(folder.read_summary() or {})
        if self.config.report:
            from dreamer_lit.commands.report import report  # slow: it imports matplotlib

            report([str(folder.path)], out=str(folder.report))
