"""Every agent with every method: it trains and resumes, or is refused by name, as the docs say."""

import re
import shutil
from unittest.mock import patch

import pytest
from dreamer_lit.callbacks import RunRecorder
from support import ROOT, assert_same_training, case, finite_losses, rows

from dreamer_lit import Experiment, InputError

AGENTS = {"dreamer": "Dreamer", "tdmpc": "TDMPC", "pets": "PETS", "sac": "SAC"}
TASKS = [case("Side", name, {"stateless": True}, place=at) for at, name in enumerate("ab")]
CHAIN = {"data": {"tasks": TASKS}, "report": False}
SHORT = {"task_switch": {"max_steps": 32}, "trainer": {"logger": False}}
SHORT["trainer"] |= {"enable_progress_bar": False}


def documented():
    """(agent, method) to whether the table in the docs allows it."""
    text = (ROOT / "docs" / "extending.md").read_text()
    lines = text.partition("| Methods | `dreamer` |")[2].partition("\n\n")[0].splitlines()[2:]
    cells = [line.split("|")[1:-1] for line in lines]
    return {
        (agent, method): mark.strip() == "yes"
        for methods, *marks in cells
        for method in re.findall("`(.+?)`", methods)
        for agent, mark in zip(AGENTS, marks, strict=True)
    }


def test_the_table_has_every_method():
    presets = {path.stem for path in ROOT.glob("configs/methods/*.yaml")}
    assert {method for _, method in documented()} == presets


def assert_resumes(folder, *configs):
    """A copy is made within the second phase, where methods hold the most, or just before it."""
    save = RunRecorder.on_train_epoch_end

    def save_and_copy(self, trainer, agent):
        save(self, trainer, agent)
        if trainer.current_epoch == 1 + trainer.datamodule.prefill.prefill_every_phase:
            shutil.copytree(folder / "whole", folder / "parts")

    with patch.object(RunRecorder, "on_train_epoch_end", save_and_copy):
        Experiment(*configs, "smoke", CHAIN, SHORT, run_dir=folder / "whole").fit()
    assert len(rows(folder / "parts")) < len(rows(folder / "whole"))
    resumed = Experiment(run_dir=folder / "parts")
    assert resumed.fit()["complete"] and finite_losses(folder / "whole")
    assert_same_training(folder / "whole", folder / "parts", not resumed.data.discards_replay)
    return resumed


@pytest.mark.parametrize(("agent", "method"), documented())
def test_a_pair_trains_and_resumes_or_is_refused_by_name(tmp_path, agent, method):
    if documented()[agent, method]:
        assert type(assert_resumes(tmp_path, method, agent).agent).__name__ == AGENTS[agent]
    else:
        with pytest.raises(InputError, match=f"needs .*, which {AGENTS[agent]} lacks"):
            Experiment(method, agent, "smoke", CHAIN, SHORT, run_dir=tmp_path).fit()


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("retention", ["Fifo", "FifoAndReservoir", "CurrentPhase"])
def test_the_balanced_sampler_works_on_every_other_retention(tmp_path, agent, retention):
    data = {"retention": retention, "sampler": "BalancedSampler"}
    assert_resumes(tmp_path, agent, "plain_replay", {"data": data})
