"""`sweep`: run a study, here or on Slurm, and write one report."""

import os
import queue
import shutil
import subprocess
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from time import sleep
from typing import Literal

import psutil
import torch

from dreamer_lit.changes import refuse_changes
from dreamer_lit.commands.report import write
from dreamer_lit.commands.report.output import require_room
from dreamer_lit.commands.study import Job, read_study
from dreamer_lit.datamodules.suites.extras import import_extra
from dreamer_lit.errors import InputError, TrainingError, require_non_negative, require_positive
from dreamer_lit.experiment import resuming
from dreamer_lit.runs.folder import RunFolder
from dreamer_lit.terminal import say

POLL_SECONDS, RUNS_ON_A_GPU = 10, 4
Outcome = tuple[Job, str | None]  # a run, and why it failed if it did


def sweep(
    study: str,
    executor: Literal["local", "slurm"] = "local",
    workers: int | None = None,
    out: str | None = None,
    partition: str | None = None,
    gpus: int = 0,
    cpus: int = 1,
    time: int = 240,
    memory: str | None = None,
    requeues: int = 20,
    per_gpu: int | None = None,
) -> None:
    """Run a study's arms and seeds. Finished runs are skipped, and the others resumed.

    Args:
        study: The study's YAML file.
        executor: Local processes, or a Slurm job array.
        workers: Runs at once; by default one for each core here, and all on Slurm.
        out: The folder for the runs and the report, instead of the study's own.
        partition: Slurm's partition.
        gpus: GPUs for each Slurm job.
        cpus: CPU threads for each run.
        time: Minutes for each Slurm job. One that runs out is requeued and resumes.
        memory: Memory for each Slurm job, such as 8G.
        requeues: How often a Slurm job may run out of time. Pre-emptions are not counted.
        per_gpu: Local runs that share a GPU; by default 4, or as many as `workers` asks for.
    """
    require_positive(workers=workers, cpus=cpus, time=time, per_gpu=per_gpu)
    require_non_negative(gpus=gpus, requeues=requeues)
    folder, jobs = read_study(Path(study), out)
    require_room(folder / "report")
    for job in jobs:
        _require_same_run(job)
    todo = [
        replace(job, settings=job.settings | {"threads": job.settings["threads"] or cpus})
        for job in jobs
        if not job.done
    ]
    say(f"{folder}: {len(jobs) - len(todo)} skipped as done, {len(todo)} to run.")
    slurm = _Slurm(folder / "slurm.logs", partition, gpus, cpus, time, memory, requeues)
    outcomes = (
        slurm.run(todo, workers)
        if executor == "slurm"
        else _run_here(todo, workers, cpus, per_gpu or workers or RUNS_ON_A_GPU)
    )
    failed = []
    for job, fault in outcomes if todo else ():
        ending = "finished" if job.done else "stopped at a trainer limit, unfinished"
        say(f"{job.name} failed: {fault} (see {job.log})" if fault else f"{job.name} {ending}")
        failed += [job.name] if fault else []
    if started := [job.run_dir for job in jobs if RunFolder(job.run_dir).metrics.is_file()]:
        write(started, out=str(folder / "report"))
    if failed:
        raise TrainingError(f"{len(failed)} of {len(jobs)} runs failed: {', '.join(failed)}.")


def _require_same_run(job: Job) -> None:
    folder = RunFolder(job.run_dir)
    if resuming.saved_config(folder):
        changed = resuming.changes(folder.trained_config(), job.settings, folder.config)
        advice = "Undo that, give the arm a new name, or use another --out."
        refuse_changes(changed, folder, job.done, advice)


def _fault(job: Job, status: int = 0) -> str | None:
    if job.summary and not status:
        return None
    lines = job.log.read_text(errors="replace").strip().splitlines() if job.log.is_file() else []
    return lines[-1] if lines else "it wrote nothing"


def _run_here(jobs: list[Job], workers: int | None, cpus: int, per_gpu: int) -> Iterator[Outcome]:
    """Every run takes a core. One that may use a GPU first waits for a place on one."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    gpus = [visible[i] if visible[0] else str(i) for i in range(torch.cuda.device_count())]
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    count = workers or max(1, cores // cpus, len(gpus))
    free_cores, places = threading.Semaphore(count), queue.SimpleQueue[str]()
    for gpu in (gpus * per_gpu)[:count]:
        places.put(gpu)
    pools = {False: ThreadPoolExecutor(count), True: ThreadPoolExecutor(places.qsize() or 1)}
    stopping = threading.Event()

    def run(job: Job, gpu: str) -> Outcome:
        own = {"OMP_NUM_THREADS": str(cpus)} | ({"CUDA_VISIBLE_DEVICES": gpu} if gpus else {})
        with free_cores:
            return job, None if stopping.is_set() else _fault(job, job({**os.environ, **own}))

    def run_on_a_gpu(job: Job) -> Outcome:
        gpu = places.get()
        try:
            return run(job, gpu)
        finally:
            places.put(gpu)

    with _children_end_with_us(pools.values(), stopping):
        on_gpus = [job for job in jobs if gpus and job.settings["trainer"]["accelerator"] != "cpu"]
        futures = [pools[True].submit(run_on_a_gpu, job) for job in on_gpus]
        futures += [pools[False].submit(run, job, "") for job in jobs if job not in on_gpus]
        for future in as_completed(futures):
            yield future.result()


@contextmanager
def _children_end_with_us(
    pools: Collection[ThreadPoolExecutor], stopping: threading.Event
) -> Iterator[None]:
    """On Ctrl-C or SIGTERM, start no more runs and stop the ones under way."""
    others = set(psutil.Process().children())
    try:
        yield
    finally:
        stopping.set()
        for child in set(psutil.Process().children()) - others:
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        for pool in pools:
            pool.shutdown(cancel_futures=True)


@dataclass
class _Slurm:
    logs: Path
    partition: str | None
    gpus: int
    cpus: int
    time: int
    memory: str | None
    requeues: int

    def run(self, jobs: list[Job], workers: int | None) -> Iterator[Outcome]:
        submitit = import_extra("submitit", "slurm")
        if shutil.which("sbatch") is None:
            raise InputError("Slurm's sbatch is not on this machine. Use --executor local.")
        executor = submitit.SlurmExecutor(self.logs, max_num_timeout=self.requeues)
        optional = {"partition": self.partition, "mem": self.memory, "gpus_per_node": self.gpus}
        executor.update_parameters(
            job_name="dreamer-lit",
            time=self.time,
            cpus_per_task=self.cpus,
            array_parallelism=workers or len(jobs),
            signal_delay_s=min(90, self.time * 15),
            additional_parameters={"requeue": True},
            **{key: value for key, value in optional.items() if value},
        )
        try:
            submitted = executor.submit_array(jobs)
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
        say(f"Submitted Slurm jobs {', '.join(handle.job_id for handle in submitted)}")
        waiting = {handle.job_id: job for job, handle in zip(jobs, submitted, strict=True)}
        while waiting:
            sleep(POLL_SECONDS)
            for job_id in sorted(waiting.keys() - _queued(waiting)):
                job = waiting.pop(job_id)
                yield job, _fault(job)


def _queued(job_ids: Collection[str]) -> set[str]:
    """Those of the jobs that Slurm still holds. squeue, unlike sacct, needs no accounting."""
    listing = subprocess.run(
        ["squeue", "--me", "--noheader", "--array", "--format=%i"], capture_output=True, text=True
    )
    if listing.returncode:  # no answer, so ask again later
        return set(job_ids)
    return set(listing.stdout.split())
