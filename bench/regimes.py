"""The default receiver against the named algorithms in seeded random regimes, one line for each.

python bench/regimes.py FIRST_SEED COUNT
"""

import sys
import time

import machine

# isort: split
import numpy as np

import grantfree as gf
from workloads import complex_normal

ALGORITHMS = ("auto", "amp", "ep", "covariance_ml")
SECONDS, ERRORS = 6, 400  # A regime ends at either.


def random_model(rng):
    """One whose large-system missed detection is between 1e-5 and 0.2."""
    while True:
        devices = int(rng.choice([200, 400, 800, 1600]))
        antennas = int(rng.choice([1, 2, 4, 8, 16, 32, 64, 256]))
        activity, low, span = rng.uniform(0.02, 0.12), rng.uniform(0, 25), rng.choice([0, 10, 30])
        length = max(10, round(devices * activity * np.exp(rng.uniform(-1, 1.2))))
        sectors = int(rng.choice([2, 4])) if 8 <= antennas <= 64 and rng.random() < 0.4 else 0
        width, size = rng.choice([2, 8, 25]), devices // max(sectors, 1)
        shapes = [gf.covariance.one_ring(antennas, a, width) for a in rng.uniform(-50, 50, sectors)]
        groups = [
            gf.Group(size, activity, 10 ** (rng.uniform(low, low + span, size) / 10), shape)
            for shape in shapes or [None]
        ]
        model = gf.Model(groups, antennas, length)
        if length > 200:
            continue
        missed = np.mean([g.missed_detection() for g in gf.state_evolution(model).limit.groups])
        if 1e-5 < missed < 0.2:
            return model


def random_pilots(rng, model, seed):
    pilots = complex_normal(rng, model.pilot_length, model.devices)
    kind = rng.choice(["gaussian", "gaussian", "gaussian", "binary", "fourier", "paired"])
    if kind == "binary":
        pilots = np.sign(pilots.real)
    elif kind == "fourier":
        pilots = gf.pilots.partial_dft(*pilots.shape, seed=seed)
    elif kind == "paired":
        pilots[:, 1::2] = pilots[:, ::2] + 0.6 * pilots[:, 1::2]
    return kind, pilots / np.linalg.norm(pilots, axis=0)


def measure(model, pilots, seed):
    """Wrong decisions, squared error and seconds, as (algorithms, slots).

    Also whether each device was active that the default was sure of, in a slot without a flag.
    """
    receivers = [gf.Receiver(model, pilots, algorithm) for algorithm in ALGORITHMS]
    rng, end = np.random.default_rng(seed), time.process_time() + SECONDS
    rows, sure, errors = [], [], 0
    while errors < ERRORS and time.process_time() < end:
        slot = gf.draw(model, pilots, seed=int(rng.integers(2**62)))
        for receiver in receivers:
            start = time.thread_time()
            found = receiver(slot.received)
            seconds = time.thread_time() - start
            wrong = np.sum(found.active != slot.active)
            rows.append((wrong, np.linalg.norm(found.posterior_mean - slot.signal) ** 2, seconds))
            if receiver is receivers[0]:
                errors += min(3, wrong)
                if found.converged and not found.mismatch:
                    sure.extend(slot.active[found.probability > 0.999])
    return *np.reshape(rows, (-1, len(receivers), 3)).T, np.array(sure, bool)


def main(first, count):
    print(machine.describe())
    for seed in range(first, first + count):
        rng = np.random.default_rng(seed)
        model = random_model(rng)
        kind, pilots = random_pilots(rng, model, seed)
        wrong, error, seconds, sure = measure(model, pilots, seed)
        best = 1 + np.argmin(wrong[1:].sum(1))
        excess = wrong[0] - 1.1 * wrong[best]
        lost = excess.sum() > 2 * np.sqrt(len(excess) * excess.var() + 1)
        print(
            f"{seed}: N={model.devices} T={model.pilot_length} M={model.antennas}"
            f" {len(model.groups)} groups, {kind}: {wrong[0].sum():.0f} wrong,"
            f" {ALGORITHMS[best]} {wrong[best].sum():.0f};"
            f" {10 * np.log10(error[0].sum() / error[1:].sum(1).min()):+.2f} dB;"
            f" p99 {np.quantile(seconds[0], 0.99) / np.median(seconds[0]):.0f}x median;"
            f" {np.sum(~sure)} of {len(sure)} sure devices silent{'  LOST' * bool(lost)}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
