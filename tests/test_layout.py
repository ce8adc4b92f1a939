"""Imports point one way: core, then datamodules, callbacks, commands and the command line."""

import re

import pytest
from support import ROOT

import dreamer_lit

LEVELS = {"datamodules": 1, "callbacks": 2, "commands": 3, "cli": 4, "__main__": 4}
PACKAGE = ROOT / "dreamer_lit"


@pytest.mark.parametrize(
    "part", sorted(p.stem for p in PACKAGE.iterdir() if p.suffix == ".py" or p.is_dir())
)
def test_a_part_imports_nothing_above_it(part):
    sources = [*PACKAGE.glob(f"{part}.py"), *(PACKAGE / part).rglob("*.py")]
    imported = {
        name
        for path in sources
        for name in re.findall(r"from dreamer_lit\.(\w+)", path.read_text())
    }
    assert all(LEVELS.get(name, 0) <= LEVELS.get(part, 0) for name in imported)


def test_every_public_name_resolves():
    assert all(getattr(dreamer_lit, name).__name__ == name for name in dreamer_lit.__all__)
