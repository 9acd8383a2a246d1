"""Multipath, offsets, delays and bits, beside the NumPy baselines on the same slots.

python bench/signatures.py {compare,random,published} [NAME or SEED ...] [--slots COUNT]

The noise variance is 1. The NMSE is that of the devices' parts of the block, since the channels of
columns that are alike cannot be told apart, and the true offsets are on no column.
"""

from dataclasses import dataclass

import machine

# isort: split
import numpy as np

import grantfree as gf
import network_baselines as baselines
from network_workloads import Network
from networks import ours, timed
from receivers import TURNS
from workloads import complex_normal, equal_error_rate

BASELINES = {
    "NumPy EP": baselines.expectation_propagation,
    "NumPy damped AMP": baselines.damped_amp,
    "NumPy covariance ML": baselines.covariance_ml,
}


@dataclass(kw_only=True)
class Uplink(Network):
    """Receivers know the columns. Slots come from the taps and offsets that those approximate."""

    sent: np.ndarray  # (T, N, messages): a device's pilots for all bits and whole-symbol delays
    taps: np.ndarray  # (T, taps)
    cycles: float  # the largest phase ramp over the pilot, either way

    def draw(self, rng):
        """The block (T, M), who is active (N,), their messages and their parts of the block."""
        length, devices, messages = self.sent.shape
        active = rng.random(devices) < self.activity
        senders = np.flatnonzero(active)
        message = rng.integers(messages, size=len(senders))
        pilots = self.sent[:, senders, message]
        if self.cycles:
            pilots = pilots * ramps(length, rng.uniform(-self.cycles, self.cycles, len(senders)))
        fading = complex_normal(rng, len(senders), self.taps.shape[1], self.antennas)
        parts = (pilots.T * np.sqrt(self.gain[senders]))[..., None] * (self.taps @ fading)
        received = parts.sum(axis=0) + complex_normal(rng, length, self.antennas)
        return received, active, message, parts


def ramps(length, cycles):
    """(T, len(cycles)): phases that turn by so many cycles over the pilot, about its middle."""
    return np.exp(2j * np.pi * np.outer(np.arange(length) - (length - 1) / 2, cycles) / length)


def multipath(length, spread_ns):
    """For subcarriers 15 kHz apart and 24 taps of exponentially falling power: the taps, and the
    leading modes with their shares of the gain."""
    if not spread_ns:
        return np.ones((length, 1)), np.ones((length, 1)), (1.0,)
    delay = np.linspace(0, 8, 24)
    taps = ramps(length, -15e-6 * spread_ns * length * delay) * np.exp(-delay / 2)
    taps /= np.linalg.norm(taps[0])
    modes, values, _ = np.linalg.svd(taps, full_matrices=False)
    shares = values**2 / length
    kept = 1 + np.searchsorted(shares.cumsum(), 0.9999)
    return taps, np.sqrt(length) * modes[:, :kept], tuple(shares[:kept])


def make(
    devices,
    length,
    antennas,
    activity,
    snr_db,
    *,
    spread_ns=0,
    cycles=0,
    grid=1,
    latest=0,
    bits=0,
    gaussian=False,
    seed=0,
):
    """Pilots of random phase, or `gaussian` ones, with any mixture of the four effects.

    A pilot has a phase ramp of up to `cycles`, for which receivers have a `grid` of choices, and is
    late by up to `latest` whole symbols.
    """
    rng, shape = np.random.default_rng(seed), (length, devices, 1 << bits)
    pilots = complex_normal(rng, *shape) if gaussian else np.exp(2j * np.pi * rng.random(shape))
    gain = 10 ** (rng.uniform(*snr_db, (devices, 1)) / 10)
    late = [np.pad(pilots, ((d, latest - d), (0, 0), (0, 0))) for d in range(latest + 1)]
    sent, rows = np.concatenate(late, axis=2) / np.sqrt(length), length + latest
    taps, modes, shares = multipath(rows, spread_ns)
    offsets = ramps(rows, cycles * ((2 * np.arange(grid) + 1) / grid - 1))
    columns = np.einsum("tnm,to,tp->tnmop", sent, offsets, modes).reshape(rows, devices, -1)
    truth = {"sent": sent, "taps": taps, "cycles": cycles}
    return Uplink(columns, gain, antennas, activity, sent.shape[2] * grid, shares, **truth)


# Devices, pilot length, antennas, activity and the range of SNRs in dB; then the effects.
NAMED = {
    "ofdm": ((600, 72, 16, 0.05, (10, 25)), {"spread_ns": 300}),
    "offset": ((600, 72, 16, 0.05, (5, 25)), {"cycles": 0.6, "grid": 7}),
    "delays": ((200, 104, 10, 0.6, (14, 14)), {"latest": 3}),
    "bits": ((500, 40, 32, 0.1, (10, 20)), {"bits": 2}),
}


def random_workload(seed):
    """Seeds 0 to 14 have each mixture of the four effects once, and so on."""
    rng = np.random.default_rng(seed)
    cycles = round(rng.uniform(0.2, 0.8), 2)
    each = [
        {"spread_ns": int(rng.integers(100, 600))},
        {"cycles": cycles, "grid": round(cycles * rng.uniform(6, 12)) + 1},
        {"latest": int(rng.integers(1, 3))},
        {"bits": int(rng.integers(1, 3))},
    ]
    mixture = seed % 15 + 1
    effects = {key: value for i in range(4) if mixture >> i & 1 for key, value in each[i].items()}
    devices = int(rng.uniform(100, 240) / mixture.bit_count() ** 1.3)
    length, antennas = int(rng.integers(20, 48)), int(rng.choice([2, 4, 8, 16, 32]))
    senders = rng.uniform(0.2, 0.7) * length * (antennas / 16) ** 0.4 / (1 + mixture % 2 / 2)
    weakest = int(rng.uniform(8, 16) - 6 * np.log10(antennas))
    snr_db = (weakest, weakest + int(rng.choice([5, 10, 20])))
    return (devices, length, antennas, round(min(senders / devices, 0.4), 3), snr_db), effects


def measure(uplink, receivers, slots):
    """Each receiver's equal error rate, NMSE in dB and median CPU time.

    They take turns, so that a slow spell of the machine falls on all.
    """
    columns, rows = uplink.pilots.swapaxes(0, 1), {label: [] for label in receivers}
    for turn in np.array_split(range(len(slots)), TURNS):
        for label, receive in receivers.items():
            for received, active, _, parts in (slots[i] for i in turn):
                (score, mean), spent = timed(receive, received)
                difference = columns @ mean.reshape(len(columns), columns.shape[2], -1)
                difference[active] -= parts
                rows[label].append((score, np.linalg.norm(difference) ** 2, spent))
    active = np.concatenate([slot[1] for slot in slots])
    power = sum(np.linalg.norm(slot[3]) ** 2 for slot in slots)

    def summary(scores, errors, seconds):
        rate = equal_error_rate(np.concatenate(scores), active)
        return rate, 10 * np.log10(sum(errors) / power), np.median(seconds)

    return {label: summary(*zip(*row, strict=True)) for label, row in rows.items()}


def report(name, sizes, effects, count, seed=0):
    uplink = make(*sizes, **effects, seed=seed)
    slots = uplink.slots(count)
    print(f"{name}: {sizes} {effects}, {sum(slot[1].sum() for slot in slots)} active in all")
    receivers = {label: build(uplink) for label, build in BASELINES.items()}
    for algorithm in ("auto", "ep", "amp", "covariance_ml"):
        receivers[algorithm] = ours(uplink, algorithm=algorithm)
    results = measure(uplink, receivers, slots)
    for label, (rate, nmse_db, seconds) in results.items():
        print(
            f"  {label:20} EER {rate:.2e}  NMSE {nmse_db:6.2f} dB {1e3 * seconds:9.2f} ms"
            f" {results['NumPy EP'][2] / seconds:6.1f}x",
            flush=True,
        )
    best, (rate, nmse_db, _) = np.min([results[label] for label in BASELINES], 0), results["auto"]
    if rate > 1.1 * best[0] or nmse_db > best[1] + 0.5:
        print(f"  auto is behind: EER {rate:.2e} for {best[0]:.2e}, {nmse_db - best[1]:+.2f} dB")


def compare(names, slots):
    for name in names or NAMED:
        report(name, *NAMED[name], slots or 50)


def random(seeds, slots):
    for seed in map(int, seeds or range(15)):
        report(seed, *random_workload(seed), slots or 100, seed)


def published(_, slots):
    """Wang, Liu and Liu's set-up, in which errors count pairs of a device and a delay.

    A rerun of their block coordinate descent missed 3.2e-2 at 1.7e-2 false alarms.
    """
    sizes, effects = NAMED["delays"]
    scores, truth = {"auto": [], **{label: [] for label in BASELINES}}, []
    for seed in range(slots or 100):
        uplink = make(*sizes, **effects, gaussian=True, seed=seed)
        ((received, active, delay, _),) = uplink.slots(1, seed=10**6 + seed)
        found, pairs = gf.Receiver(uplink.model(), uplink.pilots)(received), np.eye(uplink.choices)
        belief = found.probability * found.choice_probability
        scores["auto"].append(belief[:, None] * pairs[found.choice])
        for label, build in BASELINES.items():
            scores[label].append(build(uplink, by_choice=True)(received)[0])
        truth.append(np.zeros((len(active), uplink.choices), bool))
        truth[-1][active, delay] = True
    truth = np.array(truth)
    print(f"{truth.sum()} active pairs; the target is to miss 3.2e-02 at 8.5e-03 false alarms")
    for label, score in scores.items():
        score = np.array(score)
        declared = score > np.quantile(score[~truth], 1 - 8.5e-3)
        print(
            f"  {label:20} misses {1 - declared[truth].mean():.2e}"
            f" at {declared[~truth].mean():.2e} false alarms"
        )


if __name__ == "__main__":
    machine.run_task(__doc__, compare, random, published)
