"""A study file: arms times seeds, as a list of runs."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from dreamer_lit.configuration.layers import inline, parse_layers, preset_names
from dreamer_lit.configuration.parser import resolve
from dreamer_lit.errors import InputError, suggestion
from dreamer_lit.identity import PER_SEED, TASKS, identity, with_seed
from dreamer_lit.runs.folder import RunFolder, require_reachable
from dreamer_lit.runs.trust import note_as_own
from dreamer_lit.runs.versions import FORMAT_VERSION
from dreamer_lit.runs.yaml_text import as_list, dump_yaml, read_mapping

ARM_NAME = re.compile(r"\w[\w.+-]*")
MOST_POINTS = 1000  # of a grid
RESERVED = ("report", "slurm.logs")


@dataclass(frozen=True)
class Job:
    """One run of a study. Calling it trains or resumes the run, and gives the exit status."""

    name: str
    run_dir: str
    settings: dict[str, Any]  # whole, so that nothing is left to what a saved run had

    @property
    def summary(self) -> dict[str, Any] | None:
        return RunFolder(self.run_dir).read_summary()

    @property
    def done(self) -> bool:
        return bool((self.summary or {}).get("complete"))

    @property
    def log(self) -> Path:
        return Path(f"{self.run_dir}.log")

    def __call__(self, environment: Mapping[str, str] | None = None) -> int:
        command = [sys.executable, "-m", "dreamer_lit", "fit", f"--run_dir={self.run_dir}"]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder, self.log.open("a") as log:
            config = Path(folder, "config.yaml")
            config.write_text(dump_yaml({"format_version": FORMAT_VERSION} | self.settings))
            return subprocess.call(
                [*command, f"--config={config}"], stdout=log, stderr=log, env=environment
            )

    def checkpoint(self) -> Any:
        """submitit requeues a pre-empted job through this. `fit` resumes by itself."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def read_study(path: Path, out: str | None) -> tuple[Path, list[Job]]:
    """The study's folder and its runs, seed by seed so that even a part is a comparison."""
    study = _checked(read_mapping(path), ("out", "seeds", "config", "arms", "grid"), path)
    arms, points = study.get("arms", {"": []} if "grid" in study else None), _points(study, path)
    if not isinstance(arms, dict) or not arms or ("" in arms and "arms" in study):
        raise InputError(f"{path} needs `arms`: a mapping from each arm's name to its configs.")
    written = study.get("out")
    if not isinstance(written, str | None):
        raise InputError(f"{path}: `out` must name a folder, but is {written!r}. Put it in quotes.")
    named = path.parent / Path(written).expanduser() if written else Path("runs", path.stem)
    require_reachable(folder := Path(out).expanduser() if out else named)
    folder, jobs = folder.resolve(), []
    resolved = cache(lambda *configs: resolve(parse_layers(configs)).settings())
    names = set()
    for (name, written), (suffix, point) in product(arms.items(), points):
        name = "+".join(filter(None, (name, suffix))) if isinstance(name, str) else name
        if not isinstance(name, str) or not ARM_NAME.fullmatch(name) or name.lower() in RESERVED:
            raise InputError(f"{path}: {name!r} cannot name an arm. Use letters, digits, _ . + -")
        if name in names:
            raise InputError(f"{path}: two arms would be named {name!r}.")
        names.add(name)
        where = f"{path}, arm {name}"
        arm = (
            _checked(written, ("config", "seeds"), where)
            if isinstance(written, dict)
            else {"config": written}
        )
        entries = [entry for part in (study, arm) for entry in as_list(part.get("config"))] + point
        for place, seed in enumerate(_seeds(arm.get("seeds", study.get("seeds")), where)):
            configs = (_config(with_seed(entry, seed), path) for entry in entries)
            settings = resolved("--report=false", f"--method={name}", *configs)
            labels = {"method": name, "seed_everything": seed} | _per_seed(entries, settings)
            job = Job(f"{name}/seed{seed}", str(folder / name / f"seed{seed}"), settings | labels)
            note_as_own(job.settings)
            jobs.append((place, job))
    return folder, [job for _, job in sorted(jobs, key=lambda pair: pair[0])]


def _points(study: dict[str, Any], path: Path) -> list[tuple[str, list[Any]]]:
    """Each combination of the grid's values: a name for it, and its configs."""
    grid = study.get("grid", {})
    is_sound = isinstance(grid, dict) and all(isinstance(x, list) and x for x in grid.values())
    if not is_sound or ("grid" in study and not grid):
        raise InputError(f"{path}: `grid` must map each setting to a list of its values.")
    if (count := prod(map(len, grid.values()))) > MOST_POINTS:
        raise InputError(f"{path}: the grid has {count:,} points; the most is {MOST_POINTS:,}.")
    last_words = [str(key).rpartition(".")[2] for key in grid]
    axes = []
    for (key, values), word in zip(grid.items(), last_words, strict=True):
        word = word if last_words.count(word) == 1 else key
        texts = (re.sub(r"[^\w.-]+", "_", inline(x)).strip("_") for x in values)
        pairs = zip(texts, values, strict=True)
        axes.append([(t, x) if key == "config" else (f"{word}_{t}", {key: x}) for t, x in pairs])
    return [("+".join(t for t, _ in point), [x for _, x in point]) for point in product(*axes)]


def _per_seed(entries: list[Any], settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that follow the seed, as they were written. They do not set runs apart."""
    found: dict[str, Any] = {}
    for entry in entries:
        if isinstance(entry, dict) and with_seed(entry, 0) != entry:
            found |= identity({TASKS: settings["data"]["tasks"]} | entry)
    varying = {key: value for key, value in found.items() if with_seed(value, 0) != value}
    return {PER_SEED: varying} if varying else {}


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
