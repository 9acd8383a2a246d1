"""Takes over the results in a file, once it is clear that this run would have given the same."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .. import files
from . import contenders, digest, storage
from .point import versions
from .printing import describe
from .results import Result, load_results
from .scheduler import Job

_ADVICE = "choose another output file"


def resume(path: files.File, jobs: list[Job], run: Callable[[list[Job]], None]) -> None:
    """Copies the stored outcomes into `jobs`, after replaying their first slots with `run`."""
    stored = list(load_results(path)) if Path(path).exists() and Path(path).stat().st_size else []
    if not any(old.slots for old in stored):
        return
    _check_set_up(path, stored, [job.result for job in jobs])
    # An unfinished point starts over if it has no digest to check, or a memory that was not saved.
    kept = [
        (old, job)
        for old, job in zip(stored, jobs, strict=True)
        if old.stopped or (old.tally.digest.size and not job.experiment.sequential)
    ]
    replays = [(old, _replay(old, job)) for old, job in kept if _needs_replay(path, old)]
    run([replay for _, replay in replays])
    for old, replay in replays:
        _check_replay(path, old, replay.result)
    for old, job in kept:
        new = job.result
        new.tally, new.predicted, new.stopped = old.tally, old.predicted, old.stopped
        new.version, new.versions = old.version, old.versions


def _check_set_up(path: files.File, stored: list[Result], results: list[Result]) -> None:
    difference = _difference("points", *([*map(storage.set_up, s)] for s in (stored, results)))
    if difference:
        raise ValueError(f"{path} holds results of another scenario ({difference}); {_ADVICE}")
    if (version := stored[0].version) != results[0].version:
        if not all(old.stopped for old in stored):
            raise ValueError(
                f"{path} was begun by grantfree {version}; "
                f"finish it with that version, or {_ADVICE}"
            )
        warnings.warn(f"{path} holds the results of grantfree {version}", stacklevel=1)


def _needs_replay(path: files.File, old: Result) -> bool:
    if not old.tally.digest.size and any(
        map(contenders.is_users, old.settings["receivers"].values())
    ):
        raise ValueError(
            f"{path} comes from format 1, which cannot show whether your functions have changed; "
            f"read it with load_results, or {_ADVICE}"
        )
    return bool(old.tally.digest.size)


def _replay(old: Result, job: Job) -> Job:
    experiment = job.experiment.replay(old.slots)
    return Job(experiment, Result(old.parameters, experiment.model, experiment.settings))


def _check_replay(path: files.File, old: Result, replayed: Result) -> None:
    index = digest.first_difference(old.tally.digest, replayed.tally.digest)
    if index is None:
        return
    suspects = [f"the function of receiver {name!r} answers" for name in replayed.receivers]
    suspect = ["the first slots are drawn", *suspects][index]
    place = f" at {describe(old.parameters)}" if old.parameters else ""
    causes = []
    if index or old.settings["source"]:
        causes += ["code or data changed", "the function keeps state or draws unseeded numbers"]
    causes += [f"{k} is no longer {v}" for k, v in old.versions.items() if versions().get(k) != v]
    cause = f"; perhaps {', or '.join(causes)}" if causes else ""
    raise ValueError(
        f"{path} holds results of another scenario ({suspect} differently{place}{cause}); {_ADVICE}"
    )


def _difference(place: str, old: Any, new: Any) -> str | None:
    """Where two set-ups first differ by more than another machine's rounding."""
    old, new = storage.plain(old), storage.plain(new)
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() != new.keys() or (place.endswith("receivers") and list(old) != list(new)):
            return f"{place} had [{', '.join(old)}] and now has [{', '.join(new)}]"
        parts = [(f"{place}.{key}", old[key], new[key]) for key in old]
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            return f"{place} had {len(old)} items and now has {len(new)}"
        parts = [(f"{place}[{k}]", *pair) for k, pair in enumerate(zip(old, new, strict=True))]
    elif isinstance(old, float | np.ndarray) or isinstance(new, float | np.ndarray):
        if _close(np.asarray(old), np.asarray(new)):
            return None
        return f"{place} differs" if np.ndim(old) or np.ndim(new) else f"{place} was {old}"
    else:
        return None if old == new else f"{place} was {old!r:.60}"
    return next(filter(None, (_difference(*part) for part in parts)), None)


def _close(old: Any, new: Any) -> bool:
    if old.shape != new.shape or not {old.dtype.kind, new.dtype.kind} <= set("biufc"):
        return False
    # Small entries of a covariance carry the rounding of the large ones; small gains do not.
    floor = 1e-12 * abs(old).max(initial=0) if old.ndim > 1 else 0
    return np.allclose(old, new, rtol=1e-12, atol=floor, equal_nan=True)
