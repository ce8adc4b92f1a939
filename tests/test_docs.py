"""The manual: its commands run, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from support import ROOT, rows, summary

from dreamer_lit.__main__ import main
from dreamer_lit.commands.study import Job
from dreamer_lit.runs.yaml_text import dump_yaml

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]
SMALL = ["--config=smoke", "--data.image_size=8", "--task_switch.max_steps=32"]


def in_this_process(job, environment=None):
    Path("job.yaml").write_text(dump_yaml(job.settings))
    return main(["fit", "--config=job.yaml", f"--run_dir={job.run_dir}"])


def follow(page):
    """Write its files and run its commands: at the smoke size, on one seed, and with no Slurm."""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if named := re.match(r"# (\S+)\n", block):
            block = re.sub(r"(?m)^(config: \[.*)\]", r"\1, smoke]", block)
            Path(named[1]).write_text(block.replace("[1, 2, 3]", "[1]"))
        lines = block.splitlines() if kind == "bash" else []
        for program, command, *given in (shlex.split(line, comments=True) for line in lines):
            if program == "dreamer-lit":
                given = ["local" if word == "slurm" else word for word in given]
                added = {"fit": [*SMALL, "--report=false"], "sweep": ["--workers=1"]}
                assert main([command, *given, *added.get(command, [])]) == 0


@pytest.fixture
def beside_the_reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(Job, "__call__", in_this_process)
    monkeypatch.setattr("dreamer_lit.commands.sweep.write", lambda *given, out: None)
    return tmp_path


@pytest.mark.parametrize(
    "page, made",
    [
        ("README.md", "report/index.html"),
        ("docs/guides/compare.md", "paper/figures/mean.pdf"),
        ("docs/guides/gpu.md", "runs/study/paper_rehearsal/seed1/summary.json"),
    ],
)
def test_a_pages_commands_run(beside_the_reader, page, made):
    follow(ROOT / page)
    assert (beside_the_reader / made).is_file()


def test_the_guides_method_does_as_it_says(beside_the_reader):
    follow(ROOT / "docs" / "guides" / "method.md")
    run = beside_the_reader / "runs" / "anchor"
    assert summary(run)["method"] == "balanced_replay+AnchorActor"
    assert rows(run)[-1]["losses"]["anchor"] > 0


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert made["PAGE"].read_text() == made["reference"](), "run python docs/make_reference.py"
