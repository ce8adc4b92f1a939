"""Terminal output. Names that users chose are printed as text, never as markup or escapes."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

ROUNDING_ERROR = 1e-14
LONGEST_SILENCE = 2.0  # seconds


@cache
def console() -> Console:
    terminal = Console(markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal:
        terminal.width = 200  # a log file has no edge to wrap at
    return terminal


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(value) if isinstance(value, float) else str(value)


def number(value: float, decimals: int = 3, sign: str = "") -> str:
    """With more digits where so few decimals would leave under two that count."""
    is_small = ROUNDING_ERROR < abs(value) < 10.0 ** (1 - decimals)
    return f"{value:{sign}#.2g}" if is_small else f"{value:{sign}.{decimals}f}"


def say(message: str) -> None:
    console().print(printable(message), soft_wrap=True)


def say_device(device: object, precision: str = "32-true") -> None:
    say(f"Device: {device}, precision {precision}")


def announced(steps: Sequence[tuple[str, bool]]) -> Iterator[int]:
    """The places of some steps. One is named as it begins if it is marked, or after a silence."""
    spoke = time.monotonic()
    for place, (text, is_marked) in enumerate(steps):
        if (is_marked or time.monotonic() - spoke > LONGEST_SILENCE) and not console().quiet:
            print(printable(f"{text} ({place + 1}/{len(steps)})"), file=sys.stderr, flush=True)
            spoke = time.monotonic()
        yield place


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> Table:
    heading = Text(printable(title), no_wrap=True, overflow="ignore")
    view = Table(title=heading, title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
    for column in columns:
        view.add_column(column, overflow="fold")
    for row in rows:
        view.add_row(*(Text(printable(cell(value))) for value in row))
    return view


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    console().print(table(columns, rows, title))
