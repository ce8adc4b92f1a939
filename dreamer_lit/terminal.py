"""Terminal output. Names that users chose are printed as text, never as markup or escapes."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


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
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def say(message: str) -> None:
    console().print(printable(message), soft_wrap=True)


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
