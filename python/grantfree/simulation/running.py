"""`simulate` and `sweep`: from a scenario and a grid of parameters to results."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import _arguments, files
from ..model import Model
from ..scenarios import Scenario, keys
from . import scheduler
from .checkpoint import Checkpoint, locked
from .experiment import Experiment
from .grid import dotted, grid
from .results import Result, Sweep
from .resuming import resume
from .scheduler import Job
from .settings import Settings
from .workers import Lost

type Described = Model | Scenario | files.File


class Unfinished(OSError):
    """The disk or the workers failed. `results` holds all that was done, saved or not."""

    results: Sweep


def simulate(
    model: Described,
    trials: int | None = None,
    seed: int | None = None,
    *,
    output: files.File | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = False,
    **settings: Any,
) -> Result:
    """Runs receivers on random slots of a model, a scenario or a scenario file.

    It stops at the first of `trials` slots, `errors` wrong decisions and `seconds` of work; without
    any, at 1000 slots. `seed` defaults to 0. Any key of a scenario is a setting, above all:

    - `receivers`: an algorithm, "known_activity", a function `(received, pilots, model)` that
      returns `(active, estimate)` or `(scores, estimate)`, a list of them, or a dictionary from
      names to them or to options of `Receiver`. Those may include the `model` that the receiver
      believes. Options given directly, such as `threshold`, go to all.
    - `source`: a function `(model, pilots, rng)` that draws a slot in place of the model, and
      returns `(received, active, signal)`; `signal` may be None.
    - any further parameter of the source or of a receiver's function.
    - `pilots`: a kind, an array or `Fourier` pilots; `pilot_seed`; `redraw_pilots`.
    - `active` and `channels`, as in `draw`.

    It runs in this process unless given `workers` or an `executor`; the rest is as in `sweep`.
    """
    given = {key: value for key, value in [("trials", trials), ("seed", seed)] if value is not None}
    point = Settings(Scenario.of(model)).replace(given | settings)
    if workers is None and executor is None:
        workers = 1
    return _run(point.scenario, [({}, point)], output, workers, executor, progress).points[0]


def sweep(
    model: Described | Callable[..., Described],
    over: Mapping[str, Any] | None = None,
    *,
    output: files.File | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    **settings: Any,
) -> Sweep:
    """Simulates every combination of parameter values: `sweep(model, pilot_length=[40, 60])`.

    A keyword with a list of values is swept, except `receivers`, `pilots`, `channels`, `learn`
    and a mask; others are settings, as in `simulate`. `over` sweeps any name, also a dotted one,
    and defaults to the scenario's [sweep]. `model` may be a function from swept parameters to a
    model.

    `output` names a .json file that is kept up to date and resumed. `workers` defaults to all
    cores; `executor` is a Dask client or a `concurrent.futures.Executor`. Unless `seconds` stops a
    point, neither changes any result. The progress bar shows by default in a terminal or notebook.
    """
    swept = {name: settings.pop(name) for name in list(settings) if _is_axis(name, settings[name])}
    axes = {**keys.as_table(over or {}), **swept}
    if callable(model):
        built = ((row, Settings.built(model, row, settings)) for row in grid(axes))
        return _run(None, built, output, workers, executor, progress)
    base = Settings(Scenario.of(model)).replace(settings)
    with _arguments.about(base.scenario.path):
        saved = dotted(base.scenario.document.get("sweep", {}))
        rows = grid(axes or {key: saved[key] for key in saved if key not in settings})
    varied = ((row, base.replace(row)) for row in rows)
    return _run(base.scenario, varied, output, workers, executor, progress)


def _is_axis(name: str, value: Any) -> bool:
    if not isinstance(value, list | tuple | range | np.ndarray):
        return False
    if name == "active":
        return not all(isinstance(item, bool | np.bool_) for item in value)
    return name not in ("receivers", "pilots", "channels", "learn")


def _run(
    base: Scenario | None,
    rows: Iterable[tuple[dict[str, Any], Settings]],
    output: files.File | None,
    workers: int | None,
    executor: Any,
    progress: bool | None,
) -> Sweep:
    jobs = _jobs(rows)  # Every point is checked before any runs.
    results = Sweep([job.result for job in jobs], base.document if base else None)

    def replay(replays: list[Job]) -> None:
        # Drawing the model's own slots again is not worth starting workers for.
        own = any(job.experiment.receivers or job.experiment.source for job in replays)
        scheduler.run(replays, workers if own else 1, executor if own else None, lambda _: None)

    with locked(output):
        if output is not None:
            with _keeping(results, output, Lost):
                resume(output, jobs, replay)
        checkpoint = Checkpoint(output, results)
        with _keeping(results, output, OSError), checkpoint, _progress(jobs, progress) as show:

            def report(job: Job) -> None:
                checkpoint.update(job.result)
                show(job)

            scheduler.run(jobs, workers, executor, report)
    return results


def _jobs(rows: Iterable[tuple[dict[str, Any], Settings]]) -> list[Job]:
    jobs: list[Job] = []
    for parameters, settings in rows:
        experiment = Experiment(settings)
        if jobs and experiment.channels is not None:
            earlier: Any = jobs[-1].experiment.channels
            if np.array_equal(earlier, experiment.channels):  # A scenario may make a copy for each.
                experiment.channels = earlier
        jobs.append(Job(experiment, Result(parameters, experiment.model, experiment.settings)))
    return jobs


@contextmanager
def _keeping(results: Sweep, output: files.File | None, failure: type[OSError]) -> Iterator[None]:
    """Turns a failure into `Unfinished`."""
    try:
        yield
    except failure as error:
        done = sum(bool(result.stopped) for result in results)
        advice = "; the same call resumes" if output else ""
        unfinished = Unfinished(f"stopped after {done} of {len(results)} points: {error}{advice}")
        unfinished.results = results
        raise unfinished from error


@contextmanager
def _progress(jobs: list[Job], show: bool | None) -> Iterator[scheduler.Report]:
    if show is False:
        yield lambda job: None
        return
    from tqdm import tqdm

    def share(job: Job) -> float:
        experiment, tally = job.experiment, job.result.tally
        by_time = tally.seconds / (experiment.seconds or np.inf)
        return 1.0 if job.result.stopped else max(tally.slots / experiment.trials, by_time)

    shares = {job: share(job) for job in jobs}
    with tqdm(
        total=len(jobs),
        initial=sum(shares.values()),
        disable=False if show or "ipykernel" in sys.modules else None,
        leave=False,
        miniters=0,
        bar_format="{l_bar}{bar}| {n:.1f}/{total} points [{elapsed}<{remaining}]",
    ) as bar:

        def report(job: Job) -> None:
            before, shares[job] = shares[job], share(job)
            bar.update(min(shares[job] - before, len(jobs) - bar.n))

        yield report
