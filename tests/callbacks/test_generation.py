"""Generated rehearsal: its odds, what it leaves behind, and what it works with."""

import io
import json
import os
import zipfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from dreamer_lit.callbacks import GeneratedRehearsal
from dreamer_lit.callbacks.methods.generated.decoding import FrameSampler, sample_outcome
from dreamer_lit.callbacks.methods.generated.generator import ADVICE, Generator, advice_in
from dreamer_lit.callbacks.methods.generated.task_prior import TaskPrior, task_codes
from dreamer_lit.callbacks.methods.generated.teaching import Teaching
from dreamer_lit.datamodules import ReplayDataModule, Rows
from dreamer_lit.datamodules.episodes import mean_return
from dreamer_lit.datamodules.replay.chunks import Chunk
from dreamer_lit.datamodules.replay.sequences import draw_windows, stack_windows
from support import (
    TWO_TASKS,
    assert_same_run,
    checkpoint,
    collected,
    finite_losses,
    fit,
    refusal,
    result,
    rows,
    same_weights,
    smoke,
    stored_bytes,
    summary,
    tasks,
    tiny_dreamer,
    toy,
)
from toys import Marked

from dreamer_lit import Dreamer
from dreamer_lit.__main__ import main
from dreamer_lit.batch import Batch
from dreamer_lit.commands.saved_run import SavedRun
from dreamer_lit.metrics.fidelity import in_first_episode, likeness_shares
from dreamer_lit.networks.twohot import TwoHot
from dreamer_lit.settings import Architecture, WorldSettings

METHOD = "--config=generated_rehearsal"
MARKED = (METHOD, tasks(*(toy("Marked", f"mark {mark}", mark=mark) for mark in range(3))))


def test_symbols_keep_their_odds_and_most_frames_stay_clean():
    odds = torch.tensor([0.9, 0.1, 0.05, 0.15, 0.8] + [0.98, 0.02] * 20)
    sampler = FrameSampler((2, 3) + (2,) * 20, torch.device("cpu"))
    drawn = sampler({"symbols": odds.logit().expand(20_000, -1)})["symbols"]
    assert drawn.float().mean(0)[[0, 2]].tolist() == pytest.approx([0.1, 0.02], abs=0.005)
    assert (drawn[:, 1].bincount() / 20_000).tolist() == pytest.approx(odds[2:5], abs=0.01)
    assert drawn[:, 2:].any(1).float().mean() < 0.03  # drawn one by one, a third would not be


def test_rewards_and_endings_keep_their_odds_and_a_final_prize_ends_the_episode():
    two_hot = TwoHot(63, 12.0, 2.0)
    places, shares = two_hot.neighbours(torch.tensor([0.0, 0.1, 100.0]))
    odds = (shares * torch.tensor([0.5, 0.4, 0.1])[:, None]).flatten()
    probs = torch.full((63,), 1e-4).index_add(0, places.flatten(), odds)
    bounds = torch.tensor([0.0, 100.0, 0.0, 0.1])
    goes_on = torch.tensor([0.6, 0.99]).repeat_interleave(25_000)
    drawn, ends = sample_outcome(
        two_hot, probs.expand(50_000, -1), goes_on, bounds.expand(50_000, -1)
    )
    assert ends[drawn > 1].all()  # even where the continue head has not learned it
    assert ends.view(2, -1).float().mean(1).tolist() == pytest.approx([0.4, 0.1], abs=0.01)
    assert drawn.mean() == pytest.approx(10.04, rel=0.05)
    assert (drawn == 0).float().mean() == pytest.approx(0.5, abs=0.01)
    assert drawn.min() == 0 and drawn.max() == two_hot.bins[places[2, 1]]


def test_the_task_prior_starts_as_the_mixture_and_samples_what_it_scores():
    prior, count = TaskPrior(Architecture(deter=3, latents=2, classes=2)), 20_000
    by_mode = torch.tensor([[[0.9, 0.1]] * 2, [[0.2, 0.8]] * 2]).log()
    own = (by_mode.expand(count, -1, -1, -1), torch.tensor([0.5, 0.5]).log().expand(count, -1))
    given = (torch.ones(count, 3), task_codes([4]).expand(count, -1), own)
    pairs = torch.eye(2)[torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]])].repeat(count // 4, 1, 1)

    def joint():
        return (prior(*given, pairs).log_softmax(-1) * pairs).sum((1, 2)).exp()[:4].tolist()

    assert joint() == pytest.approx([0.425, 0.125, 0.125, 0.325])
    torch.nn.init.normal_(prior.correction, std=0.3)
    first, second = prior.sample(*given).argmax(-1).T
    assert ((2 * first + second).bincount() / count).tolist() == pytest.approx(joint(), abs=0.012)


def test_episodes_are_credited_to_the_task_that_they_look_like():
    lived = in_first_episode(torch.tensor([[1, 1, 1], [0, 1, 0]]).bool())
    generated = torch.tensor([[0.1, 0.2, 4.0], [0.0, 50.0, 5.0]])[..., None]
    real = [torch.tensor([[0.0], [1.0]]), torch.tensor([[5.0]]), torch.tensor([[50.0]])]
    assert likeness_shares(generated, lived, real).tolist() == pytest.approx([2 / 3, 1 / 3, 0])


def test_two_generations_keep_each_task_and_its_odds():
    chain = ["Optimum-Lottery-v0", "Optimum-Patience-v0"]
    data, rng = collected(chain, 600, (0,) * 8 + (1,) * 8, batch_size=32), np.random.default_rng(0)
    size = Architecture(deter=24, hidden=32, latents=4, classes=8)
    agent = Dreamer(size, WorldSettings(learning_rate=1e-2)).build(data.observations, data.actions)
    agent.configure_optimizers()
    agent.expect_rewards(1.0)
    agent.world_model.decoder.start_at_base_rates(data.sample(rng).dense().frames)
    callback = GeneratedRehearsal(rows=4096, prior_updates=150, episodes=0)
    callback.on_fit_start(None, agent)
    for updates in (300, 60):
        for _ in range(updates):
            agent.update(data.sample(rng, "world"))
        callback.on_phase_end(agent, data)
        data.replay.end_streams()
        data.replay._drop(list(data.replay.chunks))
        callback.lend(data)
    batch = callback.generator(data.simulators.views, [0] * 1500 + [1] * 20, 12, [True] * 1520)
    states = batch.observations()["symbols"][..., 2]  # which of the two spaces it has
    assert states[:, :1500].eq(0).all() and states[:, 1500:].eq(1).all()
    seen, paid = batch.observations()["symbols"][:, :1500, 0], batch.reward[:, :1500]
    won, lost, sure = (seen == 4), (seen == 3), (seen == 2)
    assert won.sum() / (won | lost).sum() == pytest.approx(0.3, abs=0.08)
    choices = [paid[x].mean().item() for x in (won | lost, sure)]
    assert choices == pytest.approx([0.3, 0.15], abs=0.08)
    assert paid[won].mean() > 0.8 and paid[lost].mean() < 0.1
    assert batch.terminal[:, :1500][won | lost | sure].float().mean() > 0.95


def test_stretches_of_real_valued_episodes_start_all_over_them_for_two_generations():
    task = toy("Counter", length=200, truncates=True)
    data = collected([task], 400, (0,) * 4, batch_size=32, burn_in=0)
    # So narrow a state has no room for recall beside a step count.
    size = Architecture(deter=16, hidden=32, latents=4, classes=8, recall_rows=0)
    agent = Dreamer(size, WorldSettings(learning_rate=1e-2)).build(data.observations, data.actions)
    agent.configure_optimizers()
    agent.expect_rewards(1.0)
    rng = np.random.default_rng(0)
    for _ in range(300):
        batch = data.sample(rng, "world")
        agent.measure(batch.frames["vector"], is_new=False)
        agent.update(batch)
    callback = GeneratedRehearsal(rows=2048, prior_updates=150, episodes=0)
    callback.on_fit_start(None, agent)
    for _ in range(2):
        callback.on_phase_end(agent, data)
        data.replay.end_streams()
        data.replay._drop(list(data.replay.chunks))
    callback.lend(data)
    lent = list(data.replay.chunks.values())
    assert {len(chunk) for chunk in lent} == {32}
    assert np.mean([chunk.rows["first"][0] for chunk in lent]) == 0.25
    batch = callback.generator(data.simulators.views, [0] * 400, 1, midway=[False, True] * 200)
    opening, midway = batch.observations()["vector"][0, :, 0].view(-1, 2).T  # the step count
    assert opening.quantile(0.75) < 30
    quartiles = midway.quantile(torch.tensor([0.25, 0.5, 0.75])).tolist()
    assert quartiles == pytest.approx([50, 100, 150], abs=30)


def test_a_scene_that_leaves_the_decoder_in_doubt_is_drawn_again(monkeypatch):
    generator = Generator(tiny_dreamer(collected(["FrozenLake-v1"], 1)), {})
    # In doubt by 0.5, 0.27, 0.12 and 0.02: the first draws of three rows, then four spares for two.
    draws = iter([[0.0, 2, 0], [1, 0, 2, 1, 4, 0, 4, 0]])
    monkeypatch.setattr(
        generator, "_scene", lambda *_: {"symbols": torch.tensor(next(draws))[:, None].float()}
    )
    scene = generator._coherent_scene(torch.zeros(3, 1), torch.zeros(3, 1), torch.full((3,), 0.25))
    assert scene["symbols"].flatten().tolist() == [2, 2, 1]


def test_cloning_brings_a_damaged_actor_back(learned_run):
    saved, rng = SavedRun(learned_run), np.random.default_rng(0)
    saved.load_replay()
    agent, data = saved.agent, saved.data
    agent.configure_optimizers()
    callback = GeneratedRehearsal(rows=1024, prior_updates=50, cloning_rate=1e-3, episodes=8)
    callback.on_fit_start(None, agent)
    callback.on_phase_end(agent, data)
    callback.on_train_epoch_start(SimpleNamespace(datamodule=data), agent)
    lent = [(x.origin.task, x.extras[ADVICE]) for x in data.replay.chunks.values() if x.extras]
    assert {(task, np.isnan(advice).all()) for task, advice in lent} == {(0, False), (1, True)}
    assert all(x["generated_return"] > 0.7 for x in data.progress.record["fidelity"].values())

    def first_return():
        return mean_return(data.arena.play(agent.player, [0], 20, rng, 20)[0])

    with torch.no_grad():
        agent.actor.net[-1].weight.mul_(-0.1)
    damaged = first_return()
    for _ in range(150):
        agent.update(data.sample(rng, "world"))  # no dreams, so only the teacher can mend it
    assert damaged < 0.5 and first_return() > 0.9

    data.replay.end_streams()
    real = data.replay.catalogue(generated=False)
    data.replay._drop(real["serial"][real["task"] == 0].tolist())
    with torch.no_grad():
        agent.actor.net[-1].weight.mul_(-0.1)
    damaged = first_return()
    callback.on_phase_end(agent, data)  # a boundary mends it before it is copied
    assert damaged < 0.5 and first_return() > 0.9
    assert callback.generator.generators[-1].actor.net[-1].weight.equal(agent.actor.net[-1].weight)
    assert callback.teaching.optimizer.param_groups[0]["lr"] == 1e-3


@pytest.mark.parametrize(("is_new", "mean"), [(False, 6 / 3), (True, (6 + 0.1 * 10) / 3.1)])
def test_a_real_row_is_imitated_by_the_action_that_followed_it(is_new, mean):
    # A generated sequence beside a real one, whose episode is cut after two rows.
    advice = torch.tensor([[1, torch.nan], [2, torch.nan], [3, torch.nan]])[..., None]
    action = torch.tensor([[7.0, 5.0], [8.0, 10.0], [9.0, 0.0]])[..., None]
    first = torch.tensor([[False, False], [False, False], [False, True]])
    batch = Batch({}, None, action, None, first, torch.zeros_like(first), extras={ADVICE: advice})
    actor = SimpleNamespace(log_prob_and_entropy=lambda _, action: (-action[:, 0], None))
    teaching = Teaching(tiny_dreamer(collected([toy()], 8)), 1e-3)
    teaching.agent = SimpleNamespace(frozen=(), precision=nullcontext, actor=actor)
    teaching.meets_new_task = is_new
    assert teaching.loss(batch, torch.zeros(3, 2, 1)).item() == pytest.approx(mean)


def test_the_explorer_is_imitated_only_in_the_first_round_of_a_new_task(tmp_path, monkeypatch):
    seen, loss = set(), Teaching.loss

    def noting(self, batch, features):
        progress = self.agent.trainer.datamodule.progress
        seen.add((progress.phase, progress.phase_round > 0, self.meets_new_task))
        return loss(self, batch, features)

    monkeypatch.setattr(Teaching, "loss", noting)
    fit(tmp_path, METHOD, tasks(toy(name="a"), toy(name="b")), "--data.schedule.cycles=2")
    assert {x for x in seen if x[2]} == {(1, False, True)}
    assert {(1, True, False), (2, False, False)} <= seen


def test_advice_stays_with_its_rows_and_dreams_start_from_the_others():
    data, rng = collected([toy("Counter")], 20, batch_size=16), np.random.default_rng(0)
    real = data.sample_from(data.catalogue(), rng, 16)
    assert real.extras is None and not advice_in(real)[1].any()
    longer = stack_windows(data.replay, draw_windows(data.replay, data.catalogue(), 2, 12, rng))
    marks = torch.arange(100.0, 124.0).view(12, 2)
    lent = longer._replace(reward=marks, extras={ADVICE: -marks[..., None].expand(-1, -1, 3)})
    data.add_source("lent", Rows(lent, [0, 0], [False, False]))
    batch = data.sample(rng).join(real)
    advice, advised = advice_in(batch)
    assert advised.any() and advised.equal(batch.reward >= 100)
    assert advice[advised][:, 2].equal(-batch.reward[advised])
    Teaching(agent := tiny_dreamer(data, starts=40), 1e-3).start_round(False)
    starts, terminal, _ = agent._dream_starts(batch, batch.reward[..., None])
    assert starts.max() < 100 and not terminal.any()


def held_in(folder):
    """Every byte of a run folder, with archives and the chunks within checkpoints unpacked."""

    def unpacked(content):
        if not zipfile.is_zipfile(io.BytesIO(content)):
            return content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b"".join(unpacked(archive.read(name)) for name in archive.namelist())

    return b"".join(unpacked(path.read_bytes()) for path in folder.rglob("*") if path.is_file())


def marks_in(content):
    return {mark for mark, seen in Marked.shown.items() if any(x in content for x in seen)}


def test_no_real_row_outlives_its_phase(tmp_path, monkeypatch, capsys):
    draws, sample = [], ReplayDataModule.sample

    def traced(data, *arguments):
        held = [frame for chunk in data.replay.chunks.values() for frame in chunk.frames]
        batch = sample(data, *arguments)
        content = b"".join([*held, *data.replay.pool._held, batch.frames["vector"].numpy()])
        draws.append((data.progress.phase, marks_in(content), set(data.catalogue()["task"])))
        return batch

    monkeypatch.setattr(ReplayDataModule, "sample", traced)
    Marked.shown.clear()
    extras = ("--rehearsal=DreamRehearsal", "--probe=Probe")
    for rounds, marks in ((2, {0}), (3, set()), (5, {1}), (9, set())):
        fit(tmp_path, *MARKED, *extras, f"--trainer.max_epochs={rounds}")
        assert marks_in(held_in(tmp_path)) == marks
    assert "This method discards it" in capsys.readouterr().out
    assert all(marks == {phase} and known == {*range(phase + 1)} for phase, marks, known in draws)
    last = rows(tmp_path)[-1]
    assert "rehearsal" in last["losses"] and len(last["gauge"]) == len(last["fidelity"]) == 3
    sizes = [stored_bytes(tmp_path, f"phase_{n}") for n in (1, 2)]
    assert sizes[1] < sizes[0] + 1000 and summary(tmp_path)["kept_bytes"]["replay"] == 0


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_of_a_boundary_resumes_alike_and_leaves_no_row(tmp_path, monkeypatch):
    chain = tasks(*(toy("Marked", f"mark {mark}", mark=mark) for mark in range(2)))
    arguments = (METHOD, chain, "--task_switch.max_steps=32", "--trainer.logger=false")
    whole, folder = fit(tmp_path / "whole", *arguments), tmp_path / "parts"
    deaths, replace, unlink = set(), os.replace, Path.unlink

    def die_once(act, target):
        def acting(*given, **named):
            path = Path(target(*given))
            if path.suffix in (".ckpt", ".npz") and rows(folder)[-1]["phase_ended"]:
                # Each file's first two writes, and the first removal.
                moment = (len(rows(folder)), act, path.name if path.suffix == ".ckpt" else "")
                seen.append(moment)
                if (key := (moment, seen.count(moment) if moment[2] else 0)) not in deaths:
                    deaths.add(key)
                    raise Killed
            return act(*given, **named)

        return acting

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", die_once(replace, lambda source, target: target))
        patch.setattr(Path, "unlink", die_once(unlink, lambda path: path))
        while not (folder / "summary.json").exists():
            seen = []
            try:
                main(smoke(folder, *arguments))
            except Killed:
                assert len(deaths) < 20
    assert len(deaths) >= 8 and not list((folder / "replay").iterdir())
    assert_same_run(whole, folder, has_replay=False)
    assert not marks_in(held_in(folder))


def test_rows_are_lent_for_two_rounds_and_a_run_resumes_between_them(tmp_path, monkeypatch):
    arguments = (METHOD, tasks(toy(name="a"), toy(name="b")), "--task_switch.max_steps=96")
    loans, lend = [], GeneratedRehearsal.lend

    def noting(self, data):
        lend(self, data)
        lent = (chunk for serial, chunk in data.replay.chunks.items() if serial < 0)
        loans.append(b"".join(chunk.rows["action"].tobytes() for chunk in lent))

    monkeypatch.setattr(GeneratedRehearsal, "lend", noting)
    whole = fit(tmp_path / "whole", *arguments)
    first = loans.index(next(filter(None, loans)))
    assert loans[first] == loans[first + 1] != loans[first + 2]
    fit(tmp_path / "parts", *arguments, f"--trainer.max_epochs={first + 1}")
    parts = fit(tmp_path / "parts", *arguments, "--trainer.max_epochs=-1")
    assert_same_run(whole, parts, has_replay=False)


def test_generated_rows_are_never_stored():
    data = collected([toy("Counter")], 20)
    real, batch = len(data.replay), data.sample(np.random.default_rng(0))
    data.replay.add_generated(batch, [0] * 4, [False] * 4)
    assert len(data.replay) == real and data.catalogue()["generated"].tolist() == [0, 1, 1, 1, 1]
    state = data.replay.state_dict()
    stored = [Chunk.from_bytes(x.numpy().tobytes(), "") for x in state["sealed"] + state["open"]]
    assert sum(map(len, stored)) == real


@pytest.mark.parametrize(
    "chain",
    [
        [toy(name="a", sees="nested", does="mixed"), toy("Masked")],
        [toy(name=name, sees="rgb64", does="open") for name in "ab"],
    ],
    ids=["joined", "pixels"],
)
def test_it_generates_any_space_in_mixed_precision(tmp_path, chain):
    fit(tmp_path, METHOD, tasks(*chain), "--trainer.precision=bf16-mixed")
    assert finite_losses(tmp_path) and rows(tmp_path)[-2]["replay"]["generated"] > 0
    saved = SavedRun(tmp_path)
    batch = saved.generation().generator(saved.data.simulators.views, [1] * 8, 9, [True] * 8)
    if (allowed := saved.agent.observations.allowed(batch.observations())) is not None:
        assert not batch.action[1:][~allowed[:-1]].any() and not batch.frames["image"].any()


def test_the_commands_work_on_generated_rows(tmp_path):
    run = fit(tmp_path / "run", METHOD, TWO_TASKS)
    assert len(result(run, "gauge", "--horizon=3", "--starts=4")["tasks"]) == 2
    main(["report", str(run), f"--out={tmp_path / 'out'}"])
    page = (tmp_path / "out" / "index.html").read_text()
    assert "Fidelity of the generated" in page and page.count("A generated and a real episode") == 2

    start = f"--ckpt_path={run / 'checkpoints' / 'last.ckpt'}"
    longer = json.dumps(["DoorKey-5x5", "LavaGapS5", "Empty-5x5"])
    main(["fit", start, f"--run_dir={tmp_path / 'on'}", f"--data.tasks={longer}"])
    (held,) = checkpoint(tmp_path / "on")["callbacks"]["GeneratedRehearsal"]["copies"]
    assert len(held["outlines"]) == 3


def test_an_agent_without_dreamers_model_is_refused(tmp_path, capsys):
    arguments = smoke(tmp_path, "--config=sac", "--consolidation=GeneratedRehearsal")
    assert "needs Dreamer" in refusal(capsys, arguments)


def test_a_full_copy_is_kept_for_good_and_a_task_that_comes_again_moves_on(tmp_path):
    chain = [toy(name=name) for name in "abc"]
    given = (tasks(*chain, chain[0]), "--config=generated_rehearsal", "--rehearsal=null")
    given += ("--consolidation.tasks_per_copy=2", "--task_switch.max_steps=32")
    whole = fit(tmp_path / "whole", *given)
    held = [
        checkpoint(whole, f"phase_{phase}")["callbacks"]["GeneratedRehearsal"]["copies"]
        for phase in range(4)
    ]
    owned = [[sorted(each["outlines"]) for each in copies] for copies in held]
    assert owned == [[[0]], [[0, 1]], [[0, 1], [2]], [[1], [0, 2]]]
    assert same_weights(held[1][0]["generator"], held[3][0]["generator"])
    assert rows(whole)[-1]["fidelity"].keys() == set("abc")
    parts = fit(tmp_path / "parts", *given, "--trainer.max_epochs=7")
    assert_same_run(whole, fit(parts, given[-1], "--trainer.max_epochs=-1"), has_replay=False)
