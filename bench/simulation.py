"""What simulating costs beyond the receiver, how it scales, and whether its intervals hold."""

import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np

import grantfree as gf
import workloads
from grantfree.simulation.tally import METRICS


def model_of(name):
    return workloads.make(*workloads.SPEED[name]).model()


def timed(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def overhead():
    for name in workloads.SPEED:
        result = gf.simulate(model_of(name), seconds=2, algorithm="amp", predict=False)
        receiver = result.seconds_per_slot
        rest = result.tally.seconds / result.slots - receiver
        print(
            f"{name:13} AMP {1e6 * receiver:9.1f} us   drawing and scoring {1e6 * rest:8.1f} us"
            f"   share {rest / receiver:.2f}"
        )


def workers():
    model = model_of("cell")
    settings = {"pilot_length": [150, 175, 200], "trials": 1000, "progress": False}
    one, two = (timed(gf.sweep, model, workers=count, **settings) for count in (1, 2))
    print(f"sweep: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x")


def coverage():
    """The share of 400 runs of 200 slots whose intervals hold the figure of a far longer run."""
    for pilot_length in (60, 25):
        model = gf.Model(gf.Group(200, 0.05, 10), 4, pilot_length)
        run = partial(gf.simulate, model, algorithm="amp", predict=False)
        truth, results = run(200_000, seed=0), [run(200, seed) for seed in range(1, 401)]
        for metric in (*METRICS, "equal_error_rate"):
            value, found = getattr(truth, metric).value, [getattr(r, metric) for r in results]
            share = np.mean([estimate.low <= value <= estimate.high for estimate in found])
            print(f"T = {pilot_length}: {metric} {value:.1e} covered {share:.1%}")


def start_up():
    for module in ("numpy", "grantfree"):
        command = [sys.executable, "-c", f"import {module}"]
        seconds = statistics.median(timed(subprocess.check_call, command) for _ in range(15))
        print(f"python -c 'import {module}': {1e3 * seconds:.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (overhead, workers, coverage, start_up)}
    for name in sys.argv[1:] or parts:
        parts[name]()
