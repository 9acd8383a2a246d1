"""The processes that a simulation runs on: starting them, sending them work, and losing them."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class Lost(OSError):
    """The workers failed, through no fault that the task itself could report."""


class Parcel[Content]:
    """Carries an object to a worker, so that a failure to pickle or unpickle it fails the task.

    Left to itself, an executor hides the cause, or takes it for the death of the worker.
    """

    def __init__(self, content: Content | bytes, fault: str = "") -> None:
        self._content, self._fault = content, fault

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # type: ignore[import-untyped]

        if isinstance(self._content, bytes):
            return Parcel, (self._content, self._fault)
        try:
            return Parcel, (cloudpickle.dumps(self._content),)
        except Exception as error:  # The user's objects may raise anything.
            return Parcel, (b"", f"{type(error).__name__}: {error}")

    def open(self) -> Content:
        import pickle

        if not isinstance(self._content, bytes):
            return self._content
        try:
            content: Content = pickle.loads(self._content)
        except Exception as error:
            cause = self._fault or f"{type(error).__name__}: {error}"
            raise ValueError(
                f"a worker cannot load the source or receivers ({cause}); they must pickle, and "
                "the workers must have their modules, unless you pass workers=1"
            ) from error
        return content


def outcome(future: Any) -> Any:
    """The result of a finished task. Every executor's way of losing it becomes `Lost`."""
    from concurrent.futures import BrokenExecutor, CancelledError

    killed = getattr(sys.modules.get("distributed"), "KilledWorker", BrokenExecutor)
    try:
        return future.result()
    except CancelledError as error:
        raise Lost("a task was cancelled, perhaps as the cluster shut down") from error
    except (BrokenExecutor, killed) as error:
        raise Lost("a worker died, perhaps out of memory") from error


@contextmanager
def submitting() -> Iterator[None]:
    """Each kind of executor has its own errors for being closed or broken."""
    try:
        yield
    except Exception as error:
        raise Lost(f"the workers take no more tasks ({error})") from error


@contextmanager
def local_pool(size: int) -> Iterator[Any]:
    import loky

    pool = loky.ProcessPoolExecutor(
        size, initializer=_start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy's idle threads spin, and would take the cores of the other workers."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def cores() -> int:
    import loky

    return int(loky.cpu_count())


def _start_worker(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and does not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
