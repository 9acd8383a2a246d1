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

TURNS = 4


def ours(problem, **options):
    receiver = gf.Receiver(problem.model(), problem.pilots, **options)

    def receive(received):
        found = receiver(received)
        return found.llr, found.posterior_mean, found.iterations

    return receive


def compare(title, receivers, slots):
    """Prints each receiver's errors, its median time, and its speed relative to the first.

    They take turns, so that a slow spell of the machine falls on all. Returns the median times.
    """
    print(title)
    rows = {label: [] for label in receivers}
    for receive in receivers.values():
        receive(slots[0][0])
    for turn in np.array_split(range(len(slots)), TURNS):
        for label, receive in receivers.items():
            for received, _, signal in (slots[i] for i in turn):
                start = time.perf_counter()
                score, estimate, _ = receive(received)
                seconds = time.perf_counter() - start
                error = np.linalg.norm(estimate - signal) ** 2 / np.linalg.norm(signal) ** 2
                rows[label].append((score, error, seconds))
    medians = []
    for label, row in rows.items():
        scores, errors, seconds = zip(*row, strict=True)
        rate = workloads.equal_error_rate(
            np.concatenate(scores), np.concatenate([s[1] for s in slots])
        )
        medians.append(np.median(seconds))
        print(
            f"  {label:24} EER {rate:.5f}  NMSE {10 * np.log10(np.mean(errors)):6.2f} dB"
            f" (worst {10 * np.log10(max(errors)):6.2f})  {1e3 * medians[-1]:9.3f} ms"
            f" (mean {1e3 * np.mean(seconds):9.3f})  {medians[0] / medians[-1]:5.1f}x",
            flush=True,
        )
    return medians


def floor(problem, slots):
    """Prints the time of one complex64 matched filter in NumPy, and ours for a slot of a batch."""
    adjoint = np.ascontiguousarray(problem.pilots.conj().T, np.complex64)
    blocks = np.array([slot[0] for slot in slots], np.complex64)
    receiver = gf.Receiver(problem.model(), problem.pilots)
    filtering, singly, batch = (
        1e3 * min(machine.times(function, 1))
        for function in (
            lambda: adjoint @ blocks[0],
            lambda: [receiver(block) for block in blocks],
            lambda: receiver(blocks),
        )
    )
    print(
        f"  one matched filter {filtering:.3f} ms; the mean slot {singly / len(slots):.3f} ms"
        f" singly and {batch / len(slots):.3f} ms in a batch"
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
    leads = []
    for name in arguments.names or table:
        problem = workloads.make(*table[name])
        slots = problem.slots(arguments.slots or (12 if problem.pilots.size > 1e7 else 60))
        first, *_, last = compare(name, receivers(problem), slots)
        leads.append(first / last)
        if receivers is speed:
            floor(problem, slots)
    if receivers is speed:
        print(f"the geometric mean of the lead of auto is {np.exp(np.log(leads).mean()):.1f}x")
    return None


if __name__ == "__main__":
    main()
