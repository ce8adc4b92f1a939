"""The LightningCLI under every run. `Experiment` gives it layers of settings, and trains."""

if __name__ == "__main__":  # hand over before the slow imports, which `--help` does not need
    import runpy

    runpy.run_module("dreamer_lit", run_name="__main__")

from collections.abc import Sequence
from typing import Any

from dreamer_lit.datamodules import ReplayDataModule
from lightning.pytorch import Callback
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from dreamer_lit.agents.base import Agent
from dreamer_lit.configuration.layers import Layer, parse_layers, preset_names
from dreamer_lit.configuration.messages import constructor_error
from dreamer_lit.configuration.parser import add_run_arguments, resolve
from dreamer_lit.configuration.trainer import announce
from dreamer_lit.errors import require_positive
from dreamer_lit.runs.versions import FORMAT_VERSION
from dreamer_lit.runs.yaml_text import dump_yaml


class FitCLI(LightningCLI):
    """Parses a run's settings, and builds its agent, its data and its slots' callbacks.

    Args:
        objects: Callbacks that are built already.
        label: The run's own, which stays unless the user gives another.
        announces: Say the device and precision first of all.
    """

    def __init__(
        self,
        arguments: Sequence[str | Layer],
        command: str = "fit",
        objects: Sequence[Callback] = (),
        label: str | None = None,
        announces: bool = False,
    ) -> None:
        layers = parse_layers(arguments)
        self.layers = [x for x in layers if not (x.flag or "").startswith("--print_config")]
        self.prints = len(self.layers) < len(layers)
        asks = any(x.flag and not x.settings for x in layers)  # for help, or for the config
        self.objects, self.label, self.announces = objects, label, announces and not asks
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

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add_run_arguments(parser)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        first_line = announce if self.announces else None
        self.resolved = resolve(self.layers, parser, first_line, self.objects)
        if self.label is not None and not self.resolved.is_named:
            self.resolved.method = self.label
        self.config = self.resolved.config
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
        # Every setting is resolved, and a later run's seed must not become this one's.
        self.datamodule.takes_defaults = False
        self.datamodule.seed = self.config.seed_everything

    def config_text(self) -> str:
        return dump_yaml({"format_version": FORMAT_VERSION} | self.resolved.settings())
