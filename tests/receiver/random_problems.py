"""Seeded random problems over sizes, ranks, SNR, scale and pilots.

The tests run a few hundred. For more:
PYTHONPATH=bench python tests/receiver/random_problems.py FIRST_SEED COUNT
"""

import collections
import sys

import numpy as np

import grantfree as gf
from workloads import complex_normal as normal


def size(rng, most):
    return int(np.exp(rng.uniform(0, np.log(most + 1))))


def random_pilots(rng, length, devices):
    pilots = normal(rng, length, devices)
    kind = rng.choice(["gaussian"] * 4 + ["real", "phase", "dft", "mean", "conditioned", "twins"])
    if kind == "real":
        pilots = np.sign(pilots.real)
    elif kind == "phase":
        pilots /= abs(pilots)
    elif kind == "dft":
        rows = rng.permutation(max(length, devices))[:length]
        pilots = np.exp(2j * np.pi * np.outer(rows, np.arange(devices)) / max(length, devices))
    elif kind == "mean":
        pilots += rng.uniform(0, 2)
    elif kind == "conditioned":
        pilots *= np.geomspace(1, 10 ** -rng.uniform(0, 3), length)[:, None]
    elif kind == "twins":
        pilots[:, -1] = pilots[:, 0]
    return str(kind), pilots / np.linalg.norm(pilots, axis=0)


def random_group(rng, antennas, correlated, snr_db, noise):
    devices = size(rng, 400)
    activity = rng.choice([0, 1, 10 ** rng.uniform(-2.5, -0.2)], p=[0.03, 0.03, 0.94])
    spread_db = rng.choice([0, 10, 30, 60])
    gain = noise * 10 ** ((snr_db - spread_db * rng.random(devices)) / 10)
    gain[rng.random(devices) < 0.01] = 0
    covariance = None
    if correlated and rng.random() < 0.8:
        rank = size(rng, antennas)
        factor = normal(rng, antennas, rank) * 10 ** -(rng.uniform(0, 2) * rng.random(rank))
        covariance = factor @ factor.conj().T / np.mean(abs(factor) ** 2) / rank
    return gf.Group(devices, activity, gain, covariance)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    antennas, length, correlated = size(rng, 48), size(rng, 160), rng.random() < 0.4
    snr_db = rng.uniform(-60, 120) if rng.random() < 0.3 else rng.uniform(0, 50)
    noise = 10 ** rng.uniform(-20, 20)
    groups = [random_group(rng, antennas, correlated, snr_db, noise) for _ in range(size(rng, 4))]
    model = gf.Model(groups, antennas, length, noise)
    kind, pilots = random_pilots(rng, length, model.devices)
    options = {
        "algorithm": str(rng.choice(["auto", "auto", "amp", "ep", "covariance_ml"])),
        "precision": "double" if rng.random() < 0.15 else "single",
        "per_group": rng.random() < 0.1,
        "false_alarm": 1e-2 if rng.random() < 0.1 else None,
        "learn": rng.random() < 0.1,
    }
    return model, pilots, options, f"{kind} pilots, {snr_db:.0f} dB"


def outcome(seed):
    """The status, or "not finite", or "worse than zero" for a converged estimate that is."""
    model, pilots, options, _ = random_problem(seed)
    receiver = gf.Receiver(model, pilots, **options)
    # One slot can be worse than zero by chance, even for the exact posterior mean. So slots are
    # added until the excess error is either gone or beyond chance.
    statuses, errors, powers = [], [], []
    for draw in range(300):
        slot = gf.draw(model, pilots, seed=1000 * seed + draw)
        found = receiver(slot.received)
        if not all(np.isfinite(a).all() for a in found.arrays().values() if a.dtype.kind in "fc"):
            return "not finite"
        statuses.append(found.status)
        if found.converged:
            errors.append(
                np.sum(abs(found.posterior_mean - slot.signal) ** 2) / model.noise_variance
            )
            powers.append(np.sum(abs(slot.signal) ** 2) / model.noise_variance)
        excess = np.subtract(errors, powers)
        if excess.sum() <= 0.02 * sum(powers):
            break
        representative = sum(powers) > 10 * max(powers)
        if representative and excess.mean() > 4 * excess.std() / np.sqrt(len(excess)):
            return "worse than zero"
    return statuses[0]


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    counts = collections.Counter()
    for seed in range(first, first + count):
        result = outcome(seed)
        model, _, options, description = random_problem(seed)
        counts[options["algorithm"], result] += 1
        if result in ("not finite", "worse than zero"):
            print(seed, result, str(model).splitlines()[0], description, options, flush=True)
    print(*sorted(counts.items()), sep="\n")
