"""Predictions and designs for finite cells against simulation, in seeded random regimes.

python bench/forecast.py errors FIRST_SEED COUNT [PLOT.png]
python bench/forecast.py networks FIRST_SEED COUNT [PLOT.png]
python bench/forecast.py signatures FIRST_SEED COUNT [PLOT.png]
python bench/forecast.py designs FIRST_SEED COUNT [PARAMETER ...]
python bench/forecast.py signature-designs FIRST_SEED COUNT [PARAMETER ...]
"""

import sys
import time
from functools import partial

import machine

# isort: split
import numpy as np

import grantfree as gf
from regimes import random_model

SECONDS, BAD_SLOTS = 5, 300  # A simulation ends at either.
FEWEST_BAD_SLOTS = 30  # With fewer, it says little about a rate.
SLOTS_PER_PILOTS = 25


def gaussian_pilots(model, seed):
    if model.columns == 1:
        return gf.pilots.gaussian(model.pilot_length, model.devices, seed=seed)
    pilots = gf.pilots.gaussian(model.pilot_length, model.devices * model.columns, seed=seed)
    return pilots.reshape(model.pilot_length, model.devices, model.columns)


def simulate(model, seed, seconds=SECONDS, **options):
    """By slot and group: misses, active, false alarms, silent, error, energy and wrong choices."""
    rng, end = np.random.default_rng(seed), time.process_time() + seconds
    rows, bad = [], 0
    while bad < BAD_SLOTS and time.process_time() < end:
        if len(rows) % SLOTS_PER_PILOTS == 0:
            pilots = gaussian_pilots(model, seed + len(rows))
            receiver = gf.Receiver(model, pilots, **options)
        slot = gf.draw(model, pilots, seed=int(rng.integers(2**62)))
        found = receiver(slot.received)
        sent, heard = slot.active, found.active
        error, energy = (abs(x) ** 2 for x in (found.posterior_mean - slot.signal, slot.signal))
        mistaken = sent & (found.choice != slot.choice)
        columns = [sent & ~heard, sent, heard & ~sent, ~sent, error, energy, mistaken]
        rows.append([[column[part].sum() for part in model.slices] for column in columns])
        bad += np.any(sent != heard if "false_alarm" not in options else columns[0])
    return np.moveaxis(np.array(rows, float), 1, 0)


def wrong_per_slot(prediction):
    pairs = zip(prediction.model.groups, prediction.groups, strict=True)
    return sum(
        g.devices * (g.activity * p.missed_detection() + (1 - g.activity) * p.false_alarm())
        for g, p in pairs
    )


def random_network(rng):
    """A wrapped square whose large-system missed detection is between 1e-5 and 0.2."""
    while True:
        devices, points = int(rng.choice([200, 400, 800])), int(rng.choice([4, 9, 20, 40]))
        antennas, activity = int(rng.choice([1, 2, 4, 8])), rng.uniform(0.03, 0.12)
        length = max(10, round(devices * activity * np.exp(rng.uniform(-1.5, 0.5))))
        side_km = rng.uniform(0.25, 0.6) * np.sqrt(points)
        offset = abs(rng.random((devices, 1, 2)) - rng.random((points, 2)))
        distance_km = side_km * np.linalg.norm(np.minimum(offset, 1 - offset), axis=2) + 0.01
        snr_db = -8.6 - 36.7 * np.log10(distance_km) + rng.normal(0, 4, distance_km.shape)
        if rng.random() < 0.5:  # Power control.
            snr_db += rng.uniform(-5, 8) - snr_db.max(1, keepdims=True)
        group = gf.Group(devices, activity, length * 10 ** (snr_db / 10))
        model = gf.Model(group, points * antennas, length, access_points=points)
        if 1e-5 < gf.predict(model, large_system=True).groups[0].missed_detection() < 0.2:
            return model


def with_signature(flat, rng):
    """Paths, choices or both, and longer pilots to carry them."""
    choices = int(rng.choice([1, 1, 2, 4, 16]))
    count = int(rng.choice([1, 1, 2, 4] if choices > 1 else [2, 3, 6]))
    paths = rng.uniform(0.1, 0.9) ** np.arange(count)
    length = round(flat.pilot_length * count ** rng.uniform(0.5, 1) * choices**0.1)
    return flat.replace(choices=choices, paths=paths / paths.sum(), pilot_length=length)


def random_signature(rng):
    """A cell or a network with paths, choices or both, and the same bounds on missed detection."""
    while True:
        flat = random_network(rng) if rng.random() < 0.2 else random_model(rng)
        model = with_signature(flat, rng)
        # Larger ones give too few slots in the time that a simulation has.
        if model.devices * model.columns * model.pilot_length * model.antennas > 1e7:
            continue
        missed = np.mean(
            [g.missed_detection() for g in gf.predict(model, large_system=True).groups]
        )
        if 1e-5 < missed < 0.2:
            return model


def measured_mean(counts):
    per_slot = counts.sum(1)
    return per_slot.mean() if np.count_nonzero(per_slot) >= FEWEST_BAD_SLOTS else np.nan


def agreement(ratio):
    ratio = ratio[~np.isnan(ratio)]
    factor = np.maximum(ratio, 1 / ratio)
    shares = ", ".join(f"{bound}x {np.mean(factor < bound):.0%}" for bound in (1.25, 1.5, 3))
    return f"of {len(ratio)}, within {shares}, at worst {factor.max(initial=1):.3g}x"


def errors(make_model, seeds, plot=None):
    rows, choice_ratios = [], []
    for seed in seeds:
        model = make_model(np.random.default_rng(seed))
        missed, _, alarms, _, error, energy, mistaken = simulate(model, seed)
        measured = measured_mean(missed + alarms)
        cell, limit = gf.predict(model), gf.predict(model, large_system=True)
        gaps = [10 * np.log10(error.sum() / energy.sum() / p.nmse) for p in (cell, limit)]
        rows.append(
            [measured, wrong_per_slot(cell), wrong_per_slot(limit), *gaps, bool(cell.caveat)]
        )
        line = f"{seed}: {measured / rows[-1][1]:.2f}x the errors, {gaps[0]:+.2f} dB"
        if model.choices > 1:
            pairs = zip(model.groups, cell.groups, strict=True)
            predicted = sum(g.devices * g.activity * p.wrong_choice() for g, p in pairs)
            choice_ratios.append(measured_mean(mistaken) / predicted)
            line += f", {choice_ratios[-1]:.2f}x the wrong choices"
        print(line, flush=True)
    measured, cell, limit, cell_db, limit_db, unsure = np.transpose(rows)
    unsure, everywhere = unsure > 0, np.ones(len(rows), bool)
    for name, predicted, gap, chosen in [
        ("finite cell", cell, cell_db, everywhere),
        ("  without a caveat", cell, cell_db, ~unsure),
        ("  with a caveat", cell, cell_db, unsure),
        ("large system", limit, limit_db, everywhere),
    ]:
        print(
            f"{name}: {agreement((measured / predicted)[chosen])};"
            f" of {chosen.sum()}, NMSE within 1 dB {np.mean(abs(gap[chosen]) < 1):.0%}"
        )
    if choice_ratios:
        print(f"wrong choices: {agreement(np.array(choice_ratios))}")
    if plot:
        scatter(measured, cell, limit, unsure).savefig(plot, dpi=110)


def scatter(measured, cell, limit, unsure):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.2, 4.8), layout="constrained")
    ax, span = figure.subplots(), np.array([1e-3, 200])
    ax.fill_between(span, span / 1.5, span * 1.5, color="0.88", label="within 1.5 times")
    ax.loglog(limit, measured, "x", color="0.55", markersize=4, label="large-system limit")
    ax.loglog(cell[~unsure], measured[~unsure], "o", markersize=4, label="finite cell")
    ax.loglog(cell[unsure], measured[unsure], "^", markersize=4, label="finite cell, with a caveat")
    ax.set(xlim=span, ylim=span, xlabel="Predicted wrong decisions per slot")
    ax.set_ylabel("Simulated wrong decisions per slot")
    ax.legend(loc="lower right")
    return figure


def random_case(rng):
    """A cell whose pilots are one to two and a half times its active devices, and its targets."""
    devices, antennas = int(rng.choice([100, 200, 400, 800])), 2 ** int(rng.integers(7))
    activity, span = rng.uniform(0.02, 0.1), rng.choice([0, 10, 30])
    low = rng.uniform(8, 25) + 15 * (antennas < 4)
    sectors = 2 * (antennas in (8, 16) and rng.random() < 0.4)
    shapes = [gf.covariance.one_ring(antennas, a, 15) for a in rng.uniform(-50, 50, sectors)]
    size = devices // max(sectors, 1)
    groups = [
        gf.Group(size, activity, 10 ** (rng.uniform(low, low + span, size) / 10), shape)
        for shape in shapes or [None]
    ]
    model = gf.Model(groups, antennas, max(8, int(devices * activity * rng.uniform(1, 2.5))))
    return model, rng.choice([3e-2, 1e-2, 3e-3]), rng.choice([1e-2, 1e-3])


def random_signature_case(rng):
    flat, *targets = random_case(rng)
    return with_signature(flat, rng), *targets


def excess(model, seed, missed_target, alarm_target, **options):
    """The worst rate of any group over its target, and the standard error of that ratio."""
    missed, active, alarms, silent, *_ = simulate(model, seed, SECONDS / 2, **options)
    counts = np.hstack([missed, alarms])
    allowed = np.hstack([missed_target * active, alarm_target * silent]).sum(0)
    ratios = counts.sum(0) / allowed
    return ratios.max(), (counts.std(0) * np.sqrt(len(counts)) / allowed)[ratios.argmax()]


def designs(make_case, seeds, *parameters):
    """Each design with its thresholds, with `false_alarm`, and with a sixth less to spend."""
    for parameter in parameters or ("pilot_length", "power", "antennas", "activity"):
        for seed in seeds:
            model, missed, alarm = make_case(np.random.default_rng(seed))
            start = time.process_time()
            found = gf.dimension(model, parameter, missed_detection=missed, false_alarm=alarm)
            line = (
                f"{parameter} {seed}: {time.process_time() - start:.2f} s, {found.value or 0:.4g}"
            )
            if found.feasible:
                runs = {
                    "thresholds": (found.model, {"threshold": found.thresholds}),
                    "false_alarm": (found.model, {"false_alarm": alarm}),
                    "a sixth less": (cheaper(found.model, parameter), {"false_alarm": alarm}),
                }
                for name, (cell, options) in runs.items():
                    if cell is not None:
                        ratio, error = excess(cell, seed, missed, alarm, **options)
                        line += f"; {name} {ratio:.2f} +- {error:.2f}"
            print(line + "; confirmed" * found.confirmed, flush=True)


def cheaper(model, parameter):
    if parameter == "pilot_length":
        return model.replace(pilot_length=model.pilot_length * 5 // 6)
    if parameter == "power":
        return model.replace(noise_variance=model.noise_variance * 6 / 5)
    if parameter == "activity":
        return model.replace(groups=[g.replace(activity=g.activity * 6 / 5) for g in model.groups])
    kept = model.antennas * 5 // 6
    shapes = [None if g.covariance is None else g.covariance[:kept, :kept] for g in model.groups]
    groups = [g.replace(covariance=shape) for g, shape in zip(model.groups, shapes, strict=True)]
    return model.replace(groups=groups, antennas=kept) if kept else None


if __name__ == "__main__":
    question, first, count, *rest = sys.argv[1:]
    print(machine.describe())
    run = {
        "errors": partial(errors, random_model),
        "networks": partial(errors, random_network),
        "signatures": partial(errors, random_signature),
        "designs": partial(designs, random_case),
        "signature-designs": partial(designs, random_signature_case),
    }[question]
    run(range(int(first), int(first) + int(count)), *rest)
