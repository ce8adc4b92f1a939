"""A study file: arms times seeds, as a list of `fit` commands."""

import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dreamer_lit.configuration.layers import inline, parse_layers, preset_names
from dreamer_lit.configuration.reading import as_list, read_mapping
from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.runs.folder import RunFolder

ARM_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class Job:
    """One run of a study. Calling it trains or resumes the run, and gives the exit status."""

    name: str
    run_dir: str
    arguments: tuple[str, ...]

    @property
    def done(self) -> bool:
        return RunFolder(self.run_dir).summary.is_file()

    @property
    def log(self) -> Path:
        return Path(f"{self.run_dir}.log")

    def __call__(self, environment: Mapping[str, str] | None = None) -> int:
        command = [sys.executable, "-m", "dreamer_lit", "fit", f"--run_dir={self.run_dir}"]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            return subprocess.call(
                [*command, *self.arguments], stdout=log, stderr=subprocess.STDOUT, env=environment
            )

    def checkpoint(self) -> Any:
        """submitit requeues a pre-empted job through this. `fit` resumes by itself."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def read_study(path: Path, out: str | None) -> tuple[Path, list[Job]]:
    """The study's folder and its runs, seed by seed so that even a part is a comparison."""
    study = _checked(read_mapping(path), ("out", "seeds", "config", "arms"), path)
    if not isinstance(study.get("arms"), dict) or not study["arms"]:
        raise InputError(f"{path} needs `arms`: a mapping from each arm's name to its configs.")
    named = path.parent / str(study["out"]) if "out" in study else Path("runs", path.stem)
    folder = (Path(out) if out else named).resolve()
    jobs = []
    for name, written in study["arms"].items():
        if not isinstance(name, str) or not ARM_NAME.fullmatch(name) or name == "report":
            raise InputError(f"{path}: {name!r} cannot name an arm. Use letters, digits, _ . + -")
        where = f"{path}, arm {name}"
        arm = (
            _checked(written, ("config", "seeds"), where)
            if isinstance(written, dict)
            else {"config": written}
        )
        configs = [
            _config(entry, path) for part in (study, arm) for entry in as_list(part.get("config"))
        ]
        parse_layers(configs)  # a wrong name is better found now than in every run
        for place, seed in enumerate(_seeds(arm.get("seeds", study.get("seeds")), where)):
            labels = (f"--method={name}", f"--seed_everything={seed}")
            run_dir = str(folder / name / f"seed{seed}")
            seeded = (config.replace("{seed}", str(seed)) for config in configs)
            job = Job(f"{name}/seed{seed}", run_dir, ("--report=false", *seeded, *labels))
            jobs.append((place, job))
    return folder, [job for _, job in sorted(jobs, key=lambda pair: pair[0])]


def _checked(mapping: dict[str, Any], known: tuple[str, ...], where: object) -> dict[str, Any]:
    for key in mapping:
        if key not in known:
            hint = (
                suggestion(str(key), known) or " Settings for `fit` go in the list under `config`."
            )
            raise InputError(f"{where}: unknown key {key!r}.{hint}")
    return mapping


def _config(entry: Any, study: Path) -> str:
    if isinstance(entry, dict):
        return f"--config={inline(entry)}"
    beside = study.parent / str(entry)
    is_path = entry not in preset_names() and beside.exists()
    return f"--config={beside.resolve() if is_path else entry}"


def _seeds(seeds: Any, where: str) -> list[int]:
    whole = isinstance(seeds, list) and all(type(seed) is int and seed >= 0 for seed in seeds)
    if not whole or not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"{where}: `seeds` must list distinct whole numbers, but is {seeds!r}.")
    return seeds
