"""grantfree beside the NumPy baselines, on the same slots, one thread each.

python bench/receivers.py {speed,sizes,accuracy,short,threads,huge} [NAME ...] [--slots COUNT]
"""

import argparse
import time

import machine

# isort: split
import numpy as np

import baselines
import grantfree as gf
import workloads


def ours(problem, **options):
    receiver = gf.Receiver(problem.model(), problem.pilots, **options)

    def receive(received):
        found = receiver(received)
        return found.llr, found.posterior_mean, found.iterations

    return receive


def compare(title, receivers, slots):
    """Prints each receiver's errors, its median time, and its speed relative to the first."""
    print(title)
    first = None
    for label, receive in receivers.items():
        receive(slots[0][0])
        scores, errors, seconds = [], [], []
        for received, _, signal in slots:
            start = time.perf_counter()
            score, estimate, _ = receive(received)
            seconds.append(time.perf_counter() - start)
            scores.append(score)
            errors.append(np.linalg.norm(estimate - signal) ** 2 / np.linalg.norm(signal) ** 2)
        rate = workloads.equal_error_rate(
            np.concatenate(scores), np.concatenate([s[1] for s in slots])
        )
        median = np.median(seconds)
        first = first or median
        print(
            f"  {label:24} EER {rate:.5f}  NMSE {10 * np.log10(np.mean(errors)):6.2f} dB"
            f" (worst {10 * np.log10(max(errors)):6.2f})  {1e3 * median:9.3f} ms"
            f" (mean {1e3 * np.mean(seconds):9.3f})  {first / median:5.1f}x",
            flush=True,
        )


def speed(problem):
    return {
        "NumPy damped AMP": baselines.damped_amp(problem),
        "amp": ours(problem, algorithm="amp"),
        "auto": ours(problem),
    }


def accuracy(problem):
    return {
        "NumPy EP": baselines.expectation_propagation(problem),
        "NumPy covariance ML": baselines.covariance_ml(problem),
        "NumPy textbook AMP": baselines.textbook_amp(problem),
        **speed(problem),
        "ep": ours(problem, algorithm="ep"),
        "covariance_ml": ours(problem, algorithm="covariance_ml"),
    }


def threads(problem):
    return {f"amp, {n} threads": ours(problem, algorithm="amp", threads=n) for n in (1, 2)}


def short(slots):
    problem = workloads.make(*workloads.SHORT_CORRELATED)
    slots = problem.slots(slots or 40)
    activity = {id(received): active for received, active, _ in slots}
    oracle = gf.Receiver(problem.model(), problem.pilots)

    def bound(received):
        active = activity[id(received)]
        return active * 1.0, oracle.known_activity(received, active), 0

    compare("short pilots, correlated groups", speed(problem) | {"known activity": bound}, slots)


def huge(devices=200_000, length=2000, antennas=16, activity=0.005):
    rng = np.random.default_rng(0)
    pilots = rng.standard_normal((length, 2 * devices), np.float32).view(np.complex64)
    pilots /= np.float32(np.sqrt(2 * length))
    problem = workloads.Problem(pilots, 10 ** rng.uniform(1.5, 3.5, devices), antennas, activity)
    slots = problem.slots(2)
    before, start = machine.peak_megabytes(reset=True), time.perf_counter()
    receive = ours(problem)
    print(f"set-up {time.perf_counter() - start:.2f} s")
    compare(f"N = {devices}, T = {length}, M = {antennas}", {"auto": receive}, slots)
    added = machine.peak_megabytes() - before
    print(
        f"peak memory {added:.0f} MiB beyond the inputs; the pilots are {pilots.nbytes >> 20} MiB"
    )


def main():
    tables = {
        "speed": (workloads.SPEED, speed),
        "sizes": (workloads.OTHER_SIZES, speed),
        "accuracy": (workloads.ACCURACY, accuracy),
        "threads": (workloads.SPEED, threads),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=[*tables, "short", "huge"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--slots", type=int)
    arguments = parser.parse_args()
    print(machine.describe())
    if arguments.kind == "short":
        return short(arguments.slots)
    if arguments.kind == "huge":
        return huge()
    table, receivers = tables[arguments.kind]
    for name in arguments.names or table:
        problem = workloads.make(*table[name])
        slots = problem.slots(arguments.slots or (12 if problem.pilots.size > 1e7 else 60))
        compare(name, receivers(problem), slots)
    return None


if __name__ == "__main__":
    main()
