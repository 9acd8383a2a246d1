"""Keeps a results file up to date during a run, and resumes from one."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from .. import files
from . import storage
from .results import Result, Sweep, load_results

_PERIOD = 10.0  # Seconds between saves while no point finishes.


class Checkpoint:
    """Saves as points finish, spending at most a tenth of the time on it, and on the way out."""

    def __init__(self, path: files.File | None, results: Sweep) -> None:
        self._path, self._unsaved, self._urgent = path, False, False
        if path is None:
            return
        files.suffix(path, [".json"])
        resumed = Path(path).exists() and Path(path).stat().st_size and _resume(path, results)
        self._encoder = storage.Encoder(results, results.scenario)
        self._saved_at, self._cost = time.monotonic(), 0.0
        if not resumed:
            self._save(path)  # Now, so that a bad path fails before the work and not after it.

    def update(self, result: Result) -> None:
        if self._path is not None:
            self._unsaved = True
            self._urgent |= bool(result.stopped)
            wait = max(10 * self._cost, 0 if self._urgent else _PERIOD)
            if time.monotonic() - self._saved_at >= wait:
                self._save(self._path)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._path is not None and self._unsaved:
            self._save(self._path)

    def _save(self, path: files.File) -> None:
        start = time.monotonic()
        self._encoder.write(path)
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - start
        self._unsaved = self._urgent = False


def _resume(path: files.File, results: Sweep) -> bool:
    """Copies the stored outcomes into `results`; False if there are none to keep."""
    stored = load_results(path)
    if not any(result.slots for result in stored):
        return False
    difference = _difference("points", *([*map(storage.set_up, s)] for s in (stored, results)))
    if difference:
        raise ValueError(
            f"{path} holds results of another scenario ({difference}); choose another output file"
        )
    if stored[0].version != results[0].version and not all(result.stopped for result in stored):
        raise ValueError(
            f"{path} was begun by grantfree {stored[0].version}; finish it with that version, "
            "or choose another output file"
        )
    for old, new in zip(stored, results, strict=True):
        new.tally, new.predicted = old.tally, old.predicted
        new.stopped, new.version = old.stopped, old.version
    return True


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
