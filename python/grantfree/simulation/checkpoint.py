"""Keeps a results file up to date during a run, and keeps other runs away from it."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import files
from . import storage
from .results import Result, Sweep

_PERIOD = 10.0  # Seconds between saves while no point finishes.


@contextmanager
def locked(path: files.File | None) -> Iterator[None]:
    """The system holds the lock for this process, and so frees it even if that is killed."""
    if path is None:
        yield
        return
    import filelock

    files.suffix(path, [".json"])
    target = Path(path).resolve()
    if not target.parent.is_dir():  # The lock would create a mistyped folder.
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    marker = target.with_name(f".{target.name}.lock")
    lock = filelock.FileLock(marker)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(
            f"{path} is in use by another simulation; wait for it, or choose another output file"
        ) from None
    try:
        yield
    finally:
        # The file goes while it is still locked, and filelock refuses a lock on a removed file.
        with suppress(OSError):  # On Windows, releasing the lock removes the file.
            marker.unlink()
        lock.release()


class Checkpoint:
    """Saves as points finish, spending at most a tenth of the time on it, and on the way out."""

    def __init__(self, path: files.File | None, results: Sweep) -> None:
        self._path, self._unsaved, self._urgent = path, False, False
        if path is None:
            return
        self._encoder = storage.Encoder(results, results.scenario)
        self._saved_at, self._cost = time.monotonic(), 0.0
        if not any(result.slots for result in results):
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
