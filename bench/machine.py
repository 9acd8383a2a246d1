"""Import this before NumPy: it gives the baselines one thread and OpenBLAS's best kernels."""

import argparse
import os
import platform
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)


def describe():
    import numpy as np
    import threadpoolctl

    import grantfree as gf

    blas = {pool.get("architecture") for pool in threadpoolctl.threadpool_info()}
    return (
        f"{platform.machine()}, {os.cpu_count()} cores; grantfree {gf.__version__} with "
        f"{gf.instruction_set()} kernels; NumPy {np.__version__} with {', '.join(map(str, blas))}"
    )


def run_task(description, *tasks):
    """Calls the task that the command line names, with its further words and `--slots`."""
    by_name = {task.__name__: task for task in tasks}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("task", choices=by_name)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--slots", type=int)
    arguments = parser.parse_args()
    print(describe())
    by_name[arguments.task](arguments.names, arguments.slots)


def times(function, budget):
    """The seconds of as many calls as fit in the budget, from 1 to 10,000."""
    seconds, end = [], time.perf_counter() + budget
    while not seconds or (time.perf_counter() < end and len(seconds) < 10_000):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return seconds


def peak_megabytes(reset=False):
    """This process's greatest resident memory, on Linux; `reset` starts a new count."""
    if reset:
        Path("/proc/self/clear_refs").write_text("5")
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024
