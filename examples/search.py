"""An Optuna search over two of Dreamer's settings. Run it again, and it goes on.

python examples/search.py OUT TRIALS CONFIG...
"""

import sys
from pathlib import Path
from statistics import fmean

import optuna

from dreamer_lit import Experiment


def search(out: Path, trials: int, *configs: str) -> optuna.Study:
    def objective(trial: optuna.Trial) -> float:
        behaviour = {
            "learning_rate": trial.suggest_float("learning_rate", 1e-4, 3e-3, log=True),
            "entropy": trial.suggest_float("entropy", 1e-4, 1e-2, log=True),
        }
        settings = {"model": {"behaviour": behaviour}, "report": False}
        summary = Experiment(*configs, settings, run_dir=out / f"trial{trial.number}").fit()
        return fmean(summary["fresh_return"].values())

    out.mkdir(parents=True, exist_ok=True)
    storage = f"sqlite:///{out / 'search.db'}"
    study = optuna.create_study(
        storage=storage, study_name="search", direction="maximize", load_if_exists=True
    )
    study.optimize(objective, trials)
    return study


if __name__ == "__main__":
    print(search(Path(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]).best_params)
