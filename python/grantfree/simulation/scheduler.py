"""Runs the batches of many points, here or on an executor, and merges them in order."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import _arguments
from .experiment import Experiment
from .point import versions
from .printing import describe
from .results import Result
from .tally import Tally
from .workers import Lost, Parcel, cores, local_pool, one_blas_thread, outcome, submitting

MAX_WORKERS = 100_000
_TASK_SECONDS = 0.25  # Long enough to hide the cost of sending, short enough to share the load.
_REPLACEMENTS = 2  # Of local workers that die. More would only repeat a crash that has a cause.


@dataclass(eq=False)
class Job:
    """The experiment of one point, and how far it has come."""

    experiment: Experiment
    result: Result
    submitted: int = 0  # Batches handed out.
    task_sizes: tuple[int, int] = (1, 1)  # The fewest and most batches worth sending at once.
    running: int = 0
    arrived: dict[int, list[Tally]] = field(default_factory=dict)  # Ahead of their turn.

    @property
    def merged(self) -> int:
        return self.experiment.schedule.batches_for(self.result.slots)

    def merge(self, tally: Tally) -> None:
        if not self.result.stopped:
            total = self.result.tally + tally
            stopped = self.experiment.stop_reason(total)
            self.result.tally, self.result.stopped = total.finished() if stopped else total, stopped
            self.result.versions = dict(versions())


# Called after each piece of work, with the job that it advanced.
Report = Callable[[Job], None]


@one_blas_thread()
def run(jobs: list[Job], workers: int | None, executor: Any, report: Report) -> None:
    if workers is not None:
        workers = _arguments.count("workers", workers, MAX_WORKERS)
    jobs = [job for job in jobs if not job.result.stopped]
    if executor is None:
        _run_locally(jobs, workers, report)
    elif hasattr(executor, "get_executor"):  # A Dask client, whose cluster may grow and shrink.
        threads = _every_few_seconds(lambda: workers or max(sum(executor.nthreads().values()), 1))
        _run_on(executor.get_executor(pure=False), jobs, threads, report)
    elif hasattr(executor, "submit"):
        size = workers or getattr(executor, "_max_workers", None) or cores()
        _run_on(executor, jobs, itertools.repeat(size), report)
    else:
        raise ValueError(f"executor is {executor!r}; expected a Dask client or an Executor")


def _run_locally(jobs: list[Job], workers: int | None, report: Report) -> None:
    if workers and workers > 64:
        _arguments.count("workers", workers, max(64, 4 * cores()))
    tasks = sum(1 if job.experiment.sequential else job.experiment.batch_count for job in jobs)
    workers = min(workers or cores(), tasks)
    if workers <= 1:
        for job in jobs:
            _run_here(job, report)
        return
    for replacements in range(_REPLACEMENTS + 1):
        try:
            with local_pool(workers) as pool:
                _run_on(pool, jobs, itertools.repeat(workers), report)
            return
        except Lost:
            if replacements == _REPLACEMENTS:
                raise


def _run_here(job: Job, report: Report) -> None:
    with _arguments.about(describe(job.result.parameters)):
        for tally in job.experiment.batches(job.merged):
            if not job.result.slots:
                job.result.predicted = job.experiment.predicted()
            job.merge(tally)
            report(job)
            if job.result.stopped:
                return


def _run_on(executor: Any, jobs: list[Job], workers: Iterator[int], report: Report) -> None:
    from queue import SimpleQueue

    for job in jobs:
        job.submitted, job.running, job.arrived = job.merged, 0, {}
    tasks: dict[Any, tuple[Job, int]] = {}
    finished: SimpleQueue[Any] = SimpleQueue()  # Unlike `wait`, this hears of every cancellation.
    try:
        while jobs := [job for job in jobs if not job.result.stopped]:
            with submitting():
                size = next(workers)
            while len(tasks) < size + 1 + size // 4 and (waiting := _waiting(jobs)):
                # The first job that nobody works on; once there is none, workers share jobs.
                chosen = min(waiting, key=lambda job: job.running)
                first, count = chosen.submitted, _task_size(chosen, -(-size // len(waiting)))
                with submitting():
                    future = executor.submit(_task, Parcel(chosen.experiment), first, count)
                tasks[future] = chosen, first
                future.add_done_callback(finished.put)
                chosen.submitted += count
                chosen.running += 1
            future = finished.get()
            job, first = tasks.pop(future)
            with _arguments.about(describe(job.result.parameters)):
                _receive(job, first, *outcome(future))
            report(job)
    finally:
        for future in tasks:
            future.cancel()


def _waiting(jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if job.submitted < job.experiment.batch_count]


def _task_size(job: Job, workers: int) -> int:
    experiment, tally = job.experiment, job.result.tally
    left = experiment.batch_count - job.submitted
    if experiment.sequential:
        return left
    fewest, most = job.task_sizes
    size = min(max(-(-left // workers), fewest), most, left)
    if experiment.seconds:
        slots = int(tally.slots * experiment.seconds / tally.seconds) if tally.seconds else 0
        size = min(size, (experiment.schedule.batches_for(slots) - job.submitted) // workers)
    return max(1, min(size, job.submitted) if experiment.errors or experiment.seconds else size)


def _receive(job: Job, first: int, tallies: list[Tally], predicted: Any, set_up: float) -> None:
    job.running -= 1
    if predicted is not None:
        job.result.predicted = predicted
    batch_seconds = sum(tally.seconds for tally in tallies) / len(tallies)
    most = min(max(_TASK_SECONDS, 20 * set_up) / batch_seconds, 10_000)
    job.task_sizes = int(2 * set_up / batch_seconds), int(most)
    job.arrived[first] = tallies
    while job.merged in job.arrived:
        for tally in job.arrived.pop(job.merged):
            job.merge(tally)


@one_blas_thread()
def _task(parcel: Parcel[Experiment], first: int, count: int) -> tuple[list[Tally], Any, float]:
    """The tallies of `count` batches, the prediction with the first, and the set-up's seconds."""
    start = time.perf_counter()
    experiment = parcel.open()
    batches = itertools.islice(experiment.batches(first), count)
    if experiment.sequential:  # One task for the whole point, so it stops by itself.
        totals = itertools.accumulate(batches)
        tallies = [next(total for total in totals if experiment.stop_reason(total))]
    else:
        tallies = list(batches)
    set_up = time.perf_counter() - start - sum(tally.seconds for tally in tallies)
    return tallies, None if first else experiment.predicted(), set_up


def _every_few_seconds(measure: Callable[[], int]) -> Iterator[int]:
    while True:
        value, until = measure(), time.monotonic() + 2
        while time.monotonic() < until:
            yield value
