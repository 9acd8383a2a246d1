"""Seeded random problems over sizes, ranks, SNR, scale, pilots, choices, paths and signatures.

The tests run a few hundred. For more, flat or with several columns for a device:
PYTHONPATH=bench python tests/receiver/random_problems.py FIRST_SEED COUNT [columns]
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


def random_group(rng, antennas, correlated, snr_db, noise, most=400):
    devices = size(rng, most)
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


def random_options(rng):
    return {
        "algorithm": str(rng.choice(["auto", "auto", "amp", "ep", "covariance_ml"])),
        "precision": "double" if rng.random() < 0.15 else "single",
        "per_group": rng.random() < 0.1,
        "false_alarm": 1e-2 if rng.random() < 0.1 else None,
        "learn": rng.random() < 0.1,
    }


def random_cell(rng, most_antennas, most_length, most_devices):
    antennas, length = size(rng, most_antennas), size(rng, most_length)
    correlated = rng.random() < 0.4
    snr_db = rng.uniform(-60, 120) if rng.random() < 0.3 else rng.uniform(0, 50)
    noise = 10 ** rng.uniform(-20, 20)
    groups = [
        random_group(rng, antennas, correlated, snr_db, noise, most_devices)
        for _ in range(size(rng, 4))
    ]
    return gf.Model(groups, antennas, length, noise), snr_db


def random_problem(seed):
    rng = np.random.default_rng(seed)
    model, snr_db = random_cell(rng, 48, 160, 400)
    kind, pilots = random_pilots(rng, model.pilot_length, model.devices)
    return model, pilots, random_options(rng), f"{kind} pilots, {snr_db:.0f} dB"


def random_signature(rng, length):
    kind, bits = rng.integers(3), int(rng.choice([0, 0, 1, 2]))
    if kind == 0:
        return gf.signatures.Bits(bits=bits + 1)
    cycles, some = rng.uniform(0, 1), rng.random(2) < 0.6
    if kind == 1:
        return gf.signatures.SingleCarrier(
            1,
            bits=bits,
            timing_offset_us=some[0] * rng.integers(min(length, 4)),
            frequency_offset_hz=some[1] * 0.5e6 * cycles / length,
        )
    return gf.signatures.Ofdm(
        bits=bits,
        delay_spread_ns=rng.uniform(30, 400) if some[0] else None,
        timing_offset_us=some[1] * 2 * cycles,
    )


def random_columns(rng, model):
    """Choices and paths, each unrelated, alike or the same, and what they are like."""
    length, choices, paths = model.pilot_length, size(rng, 10), size(rng, 5)
    shares = 10 ** -(rng.uniform(0, 4) * rng.random(paths))
    shares[1:] *= rng.random(paths - 1) > 0.1
    kind, pilots = random_pilots(rng, length, model.devices * choices * paths)
    pilots = pilots.reshape(length, -1, choices, paths)
    steps = rng.choice([np.inf, 0, 10 ** rng.uniform(-2, 0)], 2, p=[0.45, 0.05, 0.5])
    ramps = 2j * np.pi * np.arange(length).reshape(-1, 1, 1, 1) / length
    if np.isfinite(steps[0]):
        pilots = pilots[:, :, :1] * np.exp(ramps * steps[0] * np.arange(choices)[:, None])
    if np.isfinite(steps[1]):
        pilots = pilots[..., :1] * np.exp(ramps * steps[1] * np.arange(paths))
    model = model.replace(choices=choices, paths=shares / shares.sum())
    return model, pilots, f"{kind} pilots, {choices} x {paths} columns {steps.round(2)} apart"


def random_problem_with_columns(seed):
    rng = np.random.default_rng(seed)
    (model, snr_db), options = random_cell(rng, 24, 80, 40), random_options(rng)
    if model.antennas > 1 and rng.random() < 0.2:
        points = 1 + size(rng, model.antennas - 1)
        counts = [len(part) for part in np.array_split(range(model.antennas), points)]
        groups = [
            g.replace(gain=(g.gain * rng.random((points, g.devices)) ** 4).T, covariance=None)
            for g in model.groups
        ]
        model, options["per_group"] = model.replace(groups=groups, access_points=counts), False
    if rng.random() < 0.3:
        model = model.replace(signature=random_signature(rng, model.pilot_length))
        shape = model.pilot_shape
        kind, pilots = random_pilots(rng, shape[0], np.prod(shape[1:]))
        pilots, description = pilots.reshape(shape), f"{kind} pilots, {model.signature}"
    else:
        model, pilots, description = random_columns(rng, model)
    return model, pilots, options, f"{description}, {snr_db:.0f} dB"


def energy(model, pilots, signal):
    """Of the devices' parts of the block, which is fair to columns that are alike."""
    if model.columns > 1:
        columns = model.pilot_columns(pilots).reshape(model.pilot_length, model.devices, -1)
        signal = columns.swapaxes(0, 1) @ signal
    return np.sum(abs(signal) ** 2) / model.noise_variance


def outcome(seed, problem=random_problem):
    """The status, or "not finite", or "worse than zero" for a converged estimate that is."""
    model, pilots, options, _ = problem(seed)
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
            errors.append(energy(model, pilots, found.posterior_mean - slot.signal))
            powers.append(energy(model, pilots, slot.signal))
        excess = np.subtract(errors, powers)
        if excess.sum() <= 0.02 * sum(powers):
            break
        representative = sum(powers) > 10 * max(powers)
        if representative and excess.mean() > 4 * excess.std() / np.sqrt(len(excess)):
            return "worse than zero"
    return statuses[0]


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    problem = random_problem_with_columns if sys.argv[3:] == ["columns"] else random_problem
    counts = collections.Counter()
    for seed in range(first, first + count):
        result = outcome(seed, problem)
        model, _, options, description = problem(seed)
        counts[options["algorithm"], result] += 1
        if result in ("not finite", "worse than zero"):
            print(seed, result, str(model).splitlines()[0], description, options, flush=True)
    print(*sorted(counts.items()), sep="\n")
