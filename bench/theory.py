"""Times the theory against gx2 and against the same recursion in NumPy.

python bench/theory.py [tails] [predict] [finite] [signatures] [choices] [scale] [rest]
"""

import itertools
import json
import sys
import warnings
from functools import partial
from pathlib import Path

import machine

# isort: split
import numpy as np
from scipy import optimize, special

import grantfree as gf

TAILS = Path(__file__).parents[1] / "tests" / "theory" / "chi_square_tails.json"


def timed(function, budget=0.3):
    """The result, and the median time of as many calls as fit in the budget."""
    return function(), np.median(machine.times(function, budget))


def numpy_mmse(snr, copies, activity):
    """Of each mode in snr (devices, modes), by 48 nodes on a line through the saddle."""
    c = copies * np.log1p(snr).sum(1) + np.log((1 - activity) / activity)
    grid = np.geomspace(0.02, 0.9, 12)
    height = np.outer(c, grid) - copies * np.log1p(snr[..., None] * grid).sum(1)
    saddle = grid[np.argmin(height - np.log(np.sin(np.pi * grid)), 1), None]
    width = np.minimum(saddle, 1 - saddle)
    step = np.arcsinh(14 / width) / 48
    t = step * (np.arange(48) + 0.5)
    s = saddle + 1j * width * np.sinh(t)
    poles = 1 / (1 + snr[..., None] * s[:, None])
    kernel = np.exp(s * c[:, None]) * poles.prod(1) ** copies / np.sin(np.pi * s)
    first = (poles @ (kernel * width * np.cosh(t) * step)[..., None])[..., 0].real
    return activity * snr / (1 + snr) * (1 + snr * first)


def numpy_isotropic(model):
    """The NMSE after iterating until the noise moves by less than 1e-9."""
    activity = model.groups[0].activity
    gain, devices = np.unique(model.gain / model.noise_variance, return_counts=True)
    error = energy = activity * gain @ devices
    noise = np.inf
    while abs((fresh := 1 + error / model.pilot_length) / noise - 1) > 1e-9:
        noise = fresh
        error = noise * devices @ numpy_mmse(gain[:, None] / noise, model.antennas, activity)[:, 0]
    return error / energy


def low_rank_factors(model):
    values, vectors = np.linalg.eigh([group.gain * group.covariance for group in model.groups])
    rank = np.sum(values > 1e-14 * values.max(), 1).max()
    return vectors[..., -rank:] * np.sqrt(values[:, None, -rank:].clip(0))


def numpy_correlated(model, factors):
    """Likewise, with all groups in one batch and eigenproblems no larger than their rank."""
    activity, devices = model.groups[0].activity, model.groups[0].devices
    flat = np.hstack(factors)
    error = devices * activity * flat @ flat.conj().T
    energy, noise = np.trace(error).real, 0
    while True:
        fresh = np.eye(model.antennas) + error / model.pilot_length
        if np.linalg.norm(fresh - noise) < 1e-9 * np.linalg.norm(fresh):
            return np.trace(error).real / energy
        noise = fresh
        solved = np.stack(np.hsplit(np.linalg.solve(noise, flat), len(factors)))
        snr, rotation = np.linalg.eigh(factors.conj().swapaxes(1, 2) @ solved)
        snr = snr.clip(1e-30)
        modes = np.hstack(factors @ rotation * np.sqrt(numpy_mmse(snr, 1, activity) / snr)[:, None])
        error = devices * modes @ modes.conj().T


def cell(pilot_length):
    """The paper's, at 43 dBm."""
    snr_db = 43 - 128.1 - 36.7 * np.log10([0.15, 0.3, 0.5, 0.7, 0.95]) + 109
    return gf.Model([gf.Group(2000, 0.1, 10 ** (db / 10)) for db in snr_db], 2, pilot_length)


def sectors(gain, pilot_length):
    rings = [gf.covariance.one_ring(64, azimuth, 5) for azimuth in (-50, -25, 0, 25, 50)]
    return gf.Model([gf.Group(400, 0.1, gain, ring) for ring in rings], 64, pilot_length)


def spread(devices):
    gains = 10 ** np.random.default_rng(0).uniform(1.5, 4.5, devices)
    return gf.Model([gf.Group(devices, 0.05, gains)], 4, devices // 10)


def tails():
    import gx2

    rows = []
    for case in json.loads(TAILS.read_text()):
        weights, x = np.array(case["weights"]) / 2, case["x"]
        upper, truth = case["log_sf"] < case["log_cdf"], min(case["log_sf"], case["log_cdf"])
        law = gf.GeneralizedChiSquare(weights)
        ours, our_time = timed(partial(law.logsf if upper else law.logcdf, x), 0.003)
        theirs = partial(gx2.cdf, x, weights, np.full(len(weights), 2), 0 * weights, 0, 0)
        with warnings.catch_warnings(action="ignore"):
            _, their_time = timed(partial(theirs, side="upper" if upper else "lower"), 0.003)
        rows.append((our_time, their_time, abs(ours - truth)))
    ours, theirs, _ = np.median(rows, 0)
    print(
        f"chi-square tail, median of {len(rows)}: {1e6 * ours:.1f} us, gx2 {1e6 * theirs:.0f} us, "
        f"{theirs / ours:.0f}x; largest error {np.max(rows, 0)[2]:.1e}"
    )


def predict():
    print(f"{'predict':32}{'ms':>8}{'NumPy ms':>10}{'ratio':>7}{'difference':>12}")
    for name, model in {
        "cell, T = 1130": cell(1130),
        "cell, T = 1200": cell(1200),
        "cell, T = 2000": cell(2000),
        "five rings, 0 dB, T = 60": sectors(1, 60),
        "five rings, 10 dB, T = 100": sectors(10, 100),
        "100,000 gains": spread(100_000),
    }.items():
        baseline = partial(numpy_isotropic, model)
        if model.groups[0].covariance is not None:
            baseline = partial(numpy_correlated, model, low_rank_factors(model))
        ours, our_time = timed(partial(gf.predict, model, large_system=True))
        theirs, their_time = timed(baseline)
        print(
            f"{name:32}{1e3 * our_time:8.2f}{1e3 * their_time:10.1f}{their_time / our_time:7.1f}"
            f"{abs(ours.nmse / theirs - 1):12.0e}"
        )


def finite():
    print(f"{'finite cell':32}{'ms':>8}{'limit ms':>10}{'ratio':>7}{'with rates':>12}")
    for name, model, estimator in [
        ("cell, T = 1130", cell(1130), "amp"),
        ("cell, T = 2000", cell(2000), "amp"),
        ("cell, T = 1130, optimum", cell(1130), "bayes"),
        ("one gain, 50 active", gf.Model(gf.Group(1000, 0.05, 100), 8, 75), "amp"),
        ("2,000 gains", spread(2000), "amp"),
        ("100,000 gains", spread(100_000), "amp"),
        ("five orthogonal groups", gf.scenarios.correlated_cell(rank=8, pilot_length=250), "amp"),
        ("five rings, 0 dB, T = 60", sectors(1, 60), "amp"),
        ("five rings, 10 dB, T = 100", sectors(10, 100), "amp"),
    ]:
        found, ours = timed(partial(gf.predict, model, estimator))
        _, limit = timed(partial(gf.predict, model, estimator, large_system=True))
        rates = sum(timed(group.missed_detection)[1] for group in found.groups)
        times = f"{1e3 * ours:8.2f}{1e3 * limit:10.2f}"
        print(f"{name:32}{times}{ours / limit:7.1f}{1e3 * (ours + rates):12.2f}")

    model = gf.Model(gf.Group(1000, 0.05, 30), 16, 50)
    model = gf.dimension(model, "pilot_length", missed_detection=1e-4).model
    rate, ours = timed(lambda: gf.predict(model).groups[0].missed_detection())
    _, slots = timed(partial(gf.simulate, model, trials=1000, workers=1, predict=False))
    theirs = slots / 1000 * 100 / (rate * 50)
    print(f"a miss rate of {rate:.1e}: {1e3 * ours:.2f} ms, against {theirs:.1f} s for 100 misses")


def signatures():
    print(f"{'predict ms, and its rates':32}{'16 choices':>18}{'3 paths':>18}{'both':>18}")
    for name, flat in {
        "one gain, 50 active": gf.Model(gf.Group(1000, 0.05, 100), 8, 75),
        "2,000 gains": spread(2000),
        "five rings, 0 dB": sectors(1, 60),
    }.items():
        line = f"{name:32}"
        for choices, paths in [(16, [1]), (1, [0.7, 0.2, 0.1]), (16, [0.7, 0.2, 0.1])]:
            length = flat.pilot_length * len(paths)
            model = flat.replace(choices=choices, paths=paths, pilot_length=length)
            found, seconds = timed(partial(gf.predict, model))
            line += f"{1e3 * seconds:10.1f}{1e3 * timed(partial(repr, found))[1]:8.1f}"
        print(line)


def alone(snr, antennas, choices):
    """A device that meets no interference."""
    model = gf.Model(gf.Group(1, 0.1, snr), antennas, 10**8, choices=choices)
    return gf.predict(model, large_system=True).groups[0]


def drawn_rates(snr, antennas, choices, threshold):
    """Missed detection and false alarm, from draws of all choices but one, which is integrated."""
    capacity, wiener = antennas * np.log1p(snr), snr / (1 + snr)
    energy = np.random.default_rng(0).gamma(antennas, size=(2_000_000 // choices, choices - 1))
    ratios = np.exp(wiener * energy - capacity)
    edge = capacity + np.log((choices * np.exp(threshold) - ratios.sum(1)).clip(1e-300))
    missed = special.gammainc(antennas, edge.clip(0) / snr)
    # By symmetry, the one that is left out may be taken as the largest.
    alarm = choices * special.gammaincc(antennas, np.maximum(edge / wiener, energy.max(1)))
    return missed.mean(), alarm.mean()


def choices():
    """The error of taking a device's ratio as a function of its best choice."""
    for missed in (0.01, 0.1, 0.5, 0.8):
        errors = []
        for antennas, count, alarm in itertools.product(
            [1, 8, 64], [2, 16, 256], [0.1, 1e-2, 1e-4]
        ):

            def excess(x, shape=(antennas, count), alarm=alarm, missed=missed):
                return alone(np.exp(x), *shape).missed_detection_at(alarm) - missed

            snr = np.exp(optimize.brentq(excess, -8, 12, xtol=1e-3))
            group = alone(snr, antennas, count)
            threshold = group.threshold_for(alarm)
            truth = drawn_rates(snr, antennas, count, threshold)
            errors.append(np.divide((group.missed_detection(threshold), alarm), truth) - 1)
        worst = np.abs(errors).max(0)
        print(f"missing {missed}: misses within {worst[0]:.1%}, false alarms within {worst[1]:.1%}")


def scale():
    targets = {"missed_detection": 1e-3, "false_alarm": 1e-6}
    for devices in (2**20, 10**7):
        gains = 10 ** np.random.default_rng(0).uniform(1, 3, devices)
        model = gf.Model(gf.Group(devices, 600 / devices, gains), 16, 1000)
        forward = timed(partial(gf.predict, model))[1]
        inverse = np.median(
            machine.times(partial(gf.dimension, model, "pilot_length", **targets), 1)
        )
        megabytes = machine.peak_megabytes()
        print(f"{devices}: predict {forward:.3f} s, dimension {inverse:.2f} s, {megabytes:.0f} MB")


def rest():
    isotropic, correlated = cell(1130), sectors(1, 60)
    lengths, powers = np.linspace(900, 1400, 200), np.linspace(-10, 20, 200)
    activities, antennas = np.linspace(0.01, 0.3, 200), np.arange(1, 201)
    diagram, limit = partial(gf.phase_diagram, isotropic), partial(gf.predict, large_system=True)
    orthogonal = gf.scenarios.correlated_cell(rank=2, power_dbm=23)
    shorter = np.linspace(20, 400, 200)
    targets = {"missed_detection": 1e-2, "false_alarm": 1e-2}
    for name, function in {
        "Bayes optimum, cell": partial(limit, isotropic, "bayes"),
        "Bayes optimum, five rings": partial(limit, correlated, "bayes"),
        "transitions, cell": partial(gf.transitions, isotropic),
        "transitions, five rings": partial(gf.transitions, correlated),
        "200 lengths x 200 powers": partial(diagram, pilot_length=lengths, power_db=powers),
        "200 lengths x 200 activities": partial(diagram, pilot_length=lengths, activity=activities),
        "200 lengths x 200 antennas": partial(diagram, pilot_length=lengths, antennas=antennas),
        "200 activities x 200 powers": partial(diagram, activity=activities, power_db=powers),
        "200 activities x 200 antennas": partial(diagram, activity=activities, antennas=antennas),
        "lengths x powers, orthogonal": partial(
            gf.phase_diagram, orthogonal, pilot_length=shorter, power_db=powers
        ),
        "lengths x powers, five rings": partial(
            gf.phase_diagram, correlated, pilot_length=shorter, power_db=powers
        ),
        "least pilot length, cell": partial(gf.dimension, isotropic, "pilot_length", **targets),
        "least pilot length, five rings": partial(
            gf.dimension, correlated, "pilot_length", missed_detection=0.1, false_alarm=0.1
        ),
        "missed detection, 100,000 gains": limit(spread(100_000)).groups[0].missed_detection,
    }.items():
        print(f"{name:32}{1e3 * timed(function)[1]:8.2f} ms")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (tails, predict, finite, signatures, choices, scale, rest)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
