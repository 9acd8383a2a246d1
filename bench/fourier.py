"""The default receiver on Fourier pilots, beside exact EP in NumPy on the same slot.

python bench/fourier.py [DEVICES LENGTH ANTENNAS ACTIVE] [--no-baseline]

The SNRs are 15 to 25 dB. The memory is the peak that a receiver adds, with its set-up, on Linux.
"""

import argparse
import ctypes
import time

import machine

# isort: split
import numpy as np
from scipy import fft, linalg, special

import grantfree as gf
from workloads import complex_normal


def default_receiver(rows, gain, activity, antennas):
    model = gf.Model(gf.Group(len(gain), activity, gain), antennas, len(rows))
    receiver = gf.Receiver(model, gf.pilots.Fourier(rows, len(gain)))

    def receive(received):
        found = receiver(received)
        reported = np.flatnonzero(found.reported)
        means = found.probability[reported, None] * found.reported_channels
        return found.devices, reported, means.T

    return receive


def exact_ep(rows, gain, activity, antennas, damping=0.4, tolerance=3e-3, limit=60):
    """Parallel EP with the exact covariance, in which every product with the pilots is an FFT."""
    devices, length = len(gain), len(rows)
    lags, root = np.subtract.outer(rows, rows) % devices, length**0.5
    everyone, prior_odds = np.arange(devices), special.logit(activity)

    def receive(received):
        site, site_mean = activity * gain, np.zeros((antennas, devices), np.complex64)
        mean = site_mean.copy()
        for _ in range(limit):
            inverse = linalg.inv(np.eye(length) + fft.fft(site)[lags] / length)
            by_lag = np.zeros(devices, complex)
            np.add.at(by_lag, lags.ravel(), inverse.ravel())
            q = fft.irfft(by_lag[: devices // 2 + 1], devices) * (devices / length)
            residual = received - fft.fft(site_mean)[:, rows].T / root
            cavity = np.zeros_like(mean)
            cavity[:, rows] = (inverse @ residual).T / root
            cavity = fft.ifft(cavity, norm="forward", overwrite_x=True)
            cavity *= np.float32(1 / q)
            cavity += site_mean

            noise = np.maximum(1 / q - site, 1e-12 / q)
            wiener, energy = gain / (gain + noise), np.sum(cavity.real**2 + cavity.imag**2, axis=0)
            odds = prior_odds + wiener * energy / noise - antennas * np.log1p(gain / noise)
            p = special.expit(np.maximum(odds, -30))  # Denormal means would be slow.
            share = p * wiener * (1 + (1 - p) * wiener * energy / (antennas * noise))
            share = np.minimum(share, wiener)  # The posterior variance over the cavity's.
            site = damping * site + (1 - damping) * noise * share / (1 - share)
            site_mean *= damping
            site_mean += cavity * np.float32((1 - damping) * (p * wiener - share) / (1 - share))

            cavity *= np.float32(p * wiener)
            mean -= cavity
            step, mean = np.linalg.norm(mean), cavity
            if step < tolerance * np.linalg.norm(mean):
                break
        return np.flatnonzero(p > 0.5), everyone, mean

    return receive


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"devices": 2**20, "length": 1000, "antennas": 16, "active": 600}.items():
        parser.add_argument(name, type=int, nargs="?", default=default)
    parser.add_argument("--no-baseline", action="store_true", help="leave out NumPy's EP")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    rng = np.random.default_rng(given.seed)
    rows = np.sort(rng.choice(given.devices, given.length, replace=False))
    gain = 10 ** rng.uniform(1.5, 2.5, given.devices)
    senders = np.sort(rng.choice(given.devices, given.active, replace=False))
    channels = np.sqrt(gain[senders, None]) * complex_normal(rng, given.active, given.antennas)
    received = gf.pilots.Fourier(rows, given.devices)[:, senders] @ channels
    received += complex_normal(rng, *received.shape)

    print(machine.describe())
    print(f"N = {given.devices}, T = {given.length}, M = {given.antennas}, {given.active} active")
    print(
        f"{'':10}{'missed':>8}{'false':>8}{'NMSE dB':>10}{'set-up s':>10}{'slot s':>10}{'MiB':>8}"
    )
    receivers = {"grantfree": default_receiver} | (
        {} if given.no_baseline else {"NumPy EP": exact_ep}
    )
    for name, set_up in receivers.items():
        ctypes.CDLL(None).malloc_trim(0)
        before, start = machine.peak_megabytes(reset=True), time.perf_counter()
        receive = set_up(rows, gain, given.active / given.devices, given.antennas)
        ready = time.perf_counter()
        declared, estimated, means = receive(received)
        seconds, memory = time.perf_counter() - ready, machine.peak_megabytes() - before
        del receive

        heard = np.isin(senders, estimated)
        means[:, np.searchsorted(estimated, senders[heard])] -= channels[heard].T
        error = np.linalg.norm(means) ** 2 + np.linalg.norm(channels[~heard]) ** 2
        right = np.isin(declared, senders).sum()
        print(
            f"{name:10}{given.active - right:8}{len(declared) - right:8}"
            f"{10 * np.log10(error / np.linalg.norm(channels) ** 2):10.2f}"
            f"{ready - start:10.3f}{seconds:10.3f}{memory:8.0f}"
        )


if __name__ == "__main__":
    main()
