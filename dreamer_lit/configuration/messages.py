"""Turns the parser's long errors into one line that names the cause."""

import re
import traceback
from collections.abc import Sequence

from dreamer_lit.errors import InputError, suggestion


def constructor_error(error: BaseException) -> InputError:
    """What a constructor refused, with its class. The parser may have wrapped the refusal."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, InputError):
        cause = cause.__cause__ or cause.__context__
    if cause is None:
        return InputError(shorten(str(error).partition("Given value type")[0], []))
    frames = [frame for frame, _ in traceback.walk_tb(cause.__traceback__)]
    built = [
        f.f_locals["self"] for f in frames if f.f_code.co_name in ("__init__", "__post_init__")
    ]
    return InputError(f"{type(built[-1]).__name__}: {cause}" if built else str(cause))


def shorten(message: str, known_keys: Sequence[str], listing: str = "fit --print_config") -> str:
    """The parser lists why each member of a union failed. Keep the key and the real reason."""
    keys = re.findall(r'[Pp]arser key "([^"]+)"', message)
    unknown = re.search(
        r"[Uu]nrecognized arguments: -*([^=\s]+)|Key '([^']+)' is not expected"
        r"|Option '([^']+)' is not accepted|does not accept (?:option|nested key) '([^']+)'",
        message,
    )
    if unknown:
        group = re.findall(r"Group '([^']+)'", message)
        path = [*keys, *group, next(filter(None, unknown.groups()))]
        name = re.sub(r"\.(init_args|class_path)\b", "", ".".join(path))
        hint = suggestion(name, set(known_keys) - {name})
        hint = hint or (listing and f" `{listing}` lists them all.")
        return f"Unknown setting {name!r}.{hint}"
    noise = (
        "NoneType",
        "Does not validate",
        "Subtypes:",
        "Errors:",
        "NestedArg",
        "Given value type",
        "arser key",
    )
    lines = [line.strip(" -") for line in message.splitlines() if not any(n in line for n in noise)]
    reason = " ".join(dict.fromkeys(line for line in lines if not line.startswith("Problem with")))
    subject = f"Bad value for {'.'.join(keys)}" if keys else "Bad settings"
    return f"{subject}: {(reason or message)[:400]}"
