"""The entry point. It imports a subcommand only once it is chosen, so `--help` is instant."""

import inspect
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pkgutil import resolve_name

from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.process import prepare_process, short_errors
from dreamer_lit.runs.versions import __version__
from dreamer_lit.signals import stopping_on_sigterm, watched

SWITCH = ("true", "false")
TRUST = "With --trust, a stored run may import and call any code that it names."
COMMANDS = {
    "fit": "Train one agent on a chain of tasks, or continue a run.",
    "validate": "Score a checkpoint as training does after a round.",
    "test": "Score a checkpoint on the fresh episodes that end a run.",
    "evaluate": "Play a saved agent on its tasks, or on others.",
    "export": "Write a policy that runs without this package.",
    "probe": "Find out, for each task, which part of the agent forgot it.",
    "gauge": "Score the dream graders, against the dreams and against the real environment.",
    "recover": "Race imagination RL against graded imitation to win back a lost task.",
    "report": "Write a page, figures and a table for one run or many.",
    "sweep": "Run a study's arms and seeds, here or on Slurm.",
}


def usage() -> str:
    lines = [f"  {name:<10}{purpose}" for name, purpose in COMMANDS.items()]
    closing = "Run `dreamer-lit COMMAND --help` for a command's options."
    return "\n".join(["usage: dreamer-lit COMMAND [options]", "", *lines, "", closing, TRUST])


def main(arguments: Sequence[str] | None = None) -> int:
    command, *options = list(sys.argv[1:] if arguments is None else arguments) or [""]
    if command in ("", "-h", "--help", "--version"):
        print(__version__ if command == "--version" else usage())
        return 0 if command else 2
    # Only a process that runs nothing but this command may be ended for it.
    with watched() if arguments is None else nullcontext(), stopping_on_sigterm(), short_errors():
        if command not in COMMANDS:
            hint = suggestion(command, COMMANDS) or f" Commands: {', '.join(COMMANDS)}."
            raise InputError(f"Unknown command {command!r}.{hint}")
        from dreamer_lit.runs.trust import trusting

        options, trusts = _without_trust(options)
        with trusting("all" if trusts else None):
            if command in ("fit", "validate", "test"):
                from dreamer_lit.configuration.layers import parse_layers
                from dreamer_lit.experiment.run import Experiment

                prepare_process()
                experiment = Experiment(*parse_layers(options), command=command)
                experiment.fit() if command == "fit" else experiment.play(command)
            else:
                _run_function(command, options, trusts)
    return 0


def _without_trust(options: list[str]) -> tuple[list[str], bool]:
    """Every command takes `--trust`, alone or with a value."""
    others, trusts, pending = [], False, list(options)
    while pending:
        flag, has_value, value = (option := pending.pop(0)).partition("=")
        if flag != "--trust":
            others.append(option)
            continue
        if not has_value:
            value = pending.pop(0) if pending and pending[0].lower() in SWITCH else "true"
        if value.lower() not in SWITCH:
            raise InputError(f"--trust is true or false, but is {value!r}.")
        trusts = value.lower() == "true"
    return others, trusts


def _run_function(command: str, options: list[str], trusts: bool) -> None:
    """The function's first argument is positional, and the others are flags."""
    from jsonargparse import ArgumentError, ArgumentParser

    from dreamer_lit.configuration.messages import constructor_error, shorten

    function = resolve_name(f"dreamer_lit.commands.{command}:{command}")
    prepare_process(finds_modules=trusts or command != "report")
    first, *flags = inspect.signature(function).parameters.values()
    parser = ArgumentParser(prog=f"dreamer-lit {command}", epilog=TRUST, exit_on_error=False)
    parser.add_argument(first.name, nargs=None if first.annotation is str else "+")
    parser.add_function_arguments(function, skip={first.name})
    switches = {f"--{flag.name}" for flag in flags if flag.default is False}
    options = [  # a switch with no value is on
        f"{option}=true" if option in switches and following.startswith("--") else option
        for option, following in zip(options, [*options[1:], "--"], strict=False)
    ]
    try:
        settings = parser.instantiate(parser.parse_args(options))
    except ArgumentError as error:
        reason = shorten(str(error), [flag.name for flag in flags], f"{command} --help")
        raise InputError(reason) from None
    except ValueError as error:
        raise constructor_error(error) from None
    function(**{name: settings[name] for name in inspect.signature(function).parameters})


if __name__ == "__main__":
    raise SystemExit(main())
