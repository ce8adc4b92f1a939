"""The package's version, and that of all a run stores: config, summary, checkpoints, replay."""

from dreamer_lit.errors import InputError

__version__ = "0.3.0"
FORMAT_VERSION = 3


class NewerFormat(InputError):
    """The file is sound, but a later release wrote it."""


def check_version(found: object, source: object) -> int:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{source} has no valid format version ({found!r}).")
    if found > FORMAT_VERSION:
        raise NewerFormat(
            f"{source} has format version {found}, but this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade dreamer-lit."
        )
    return found
