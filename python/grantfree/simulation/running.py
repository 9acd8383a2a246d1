"""`simulate` and `sweep`: from a scenario and a grid of parameters to results."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from .. import _arguments, files
from ..model import Model
from ..scenarios import Scenario, keys
from . import scheduler
from .checkpoint import Checkpoint
from .experiment import Experiment
from .grid import dotted, grid
from .results import Result, Sweep
from .scheduler import Point

Source: TypeAlias = Model | Scenario | files.File


class Unfinished(OSError):
    """The disk or the workers failed. `results` holds all that was done, saved or not."""

    results: Sweep


def simulate(
    model: Source,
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
      returns `(active, estimate)`, a list of them, or a dictionary from names to them or to options
      of `Receiver`. Options given directly, such as `false_alarm`, go to all.
    - `pilots`: a kind or an array; `pilot_seed`; `redraw_pilots`.
    - `active` and `channels`, as in `draw`.

    It runs in this process unless given `workers` or an `executor`; the rest is as in `sweep`.
    """
    given = {key: value for key, value in [("trials", trials), ("seed", seed)] if value is not None}
    scenario = Scenario.of(model).replace(given | settings)
    if workers is None and executor is None:
        workers = 1
    return _run(scenario, [({}, scenario)], output, workers, executor, progress).points[0]


def sweep(
    model: Source | Callable[..., Source],
    over: Mapping[str, Any] | None = None,
    *,
    output: files.File | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    **settings: Any,
) -> Sweep:
    """Simulates every combination of parameter values: `sweep(model, pilot_length=[40, 60])`.

    A keyword with a list of values is swept, except `receivers`, `pilots`, `channels` and `learn`;
    others are settings, as in `simulate`. `over` sweeps any name, also a dotted one, and defaults
    to the scenario's [sweep]. `model` may be a function from the swept parameters to a model.

    `output` names a .json file that is kept up to date and resumed. `workers` defaults to all
    cores; `executor` is a Dask client or a `concurrent.futures.Executor`. Unless `seconds` stops a
    point, neither changes any result. The progress bar shows by default in a terminal or notebook.
    """
    swept = {
        name: settings.pop(name)
        for name, value in list(settings.items())
        if isinstance(value, list | tuple | range | np.ndarray)
        and name not in ("receivers", "pilots", "channels", "learn")
    }
    axes = {**keys.as_table(over or {}), **swept}
    if callable(model):
        built = ((row, Scenario.of(model(**row)).replace(settings)) for row in grid(axes))
        return _run(None, built, output, workers, executor, progress)
    base = Scenario.of(model).replace(settings)
    with _arguments.about(base.path):
        saved = dotted(base.document.get("sweep", {}))
        rows = grid(axes or {key: saved[key] for key in saved if key not in settings})
    varied = ((row, base.replace(row)) for row in rows)
    return _run(base, varied, output, workers, executor, progress)


def _run(
    base: Scenario | None,
    scenarios: Iterable[tuple[dict[str, Any], Scenario]],
    output: files.File | None,
    workers: int | None,
    executor: Any,
    progress: bool | None,
) -> Sweep:
    from concurrent.futures import BrokenExecutor

    points = []
    for parameters, scenario in scenarios:  # Every point is checked before any runs.
        experiment = Experiment(scenario)
        result = Result(parameters, experiment.model, experiment.settings)
        points.append(Point(experiment, result))
    results = Sweep([point.result for point in points], base.document if base else None)
    checkpoint = Checkpoint(output, results)
    for point in points:
        if point.experiment.sequential and not point.result.stopped:
            point.result.clear()  # What its receivers had learnt was not saved.
    try:
        with checkpoint, _progress(points, progress) as show:

            def report(point: Point) -> None:
                checkpoint.update(point.result)
                show(point)

            scheduler.run(points, workers, executor, report)
    except (OSError, BrokenExecutor) as error:
        done = sum(bool(result.stopped) for result in results)
        cause = error if isinstance(error, OSError) else "a worker died, perhaps out of memory"
        advice = "; the same call resumes" if output else ""
        unfinished = Unfinished(f"stopped after {done} of {len(results)} points: {cause}{advice}")
        unfinished.results = results
        raise unfinished from error
    return results


@contextmanager
def _progress(points: list[Point], show: bool | None) -> Iterator[scheduler.Report]:
    if show is False:
        yield lambda point: None
        return
    from tqdm import tqdm

    def share(point: Point) -> float:
        experiment, tally = point.experiment, point.result.tally
        by_time = tally.seconds / (experiment.seconds or np.inf)
        return 1.0 if point.result.stopped else max(tally.slots / experiment.trials, by_time)

    shares = {point: share(point) for point in points}
    with tqdm(
        total=len(points),
        initial=sum(shares.values()),
        disable=False if show or "ipykernel" in sys.modules else None,
        leave=False,
        miniters=0,
        bar_format="{l_bar}{bar}| {n:.1f}/{total} points [{elapsed}<{remaining}]",
    ) as bar:

        def report(point: Point) -> None:
            before, shares[point] = shares[point], share(point)
            bar.update(min(shares[point] - before, len(points) - bar.n))

        yield report
