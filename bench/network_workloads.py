"""Cell-free workloads, drawn with NumPy alone. The noise variance is 1, so gains are SNRs."""

from dataclasses import dataclass

import numpy as np

import grantfree as gf
from workloads import complex_normal


@dataclass
class Network:
    pilots: np.ndarray  # (T, N), or (T, N, choices * paths)
    gain: np.ndarray  # (N, access points)
    antennas: int  # of each access point
    activity: float
    choices: int = 1
    paths: tuple = (1.0,)

    def model(self):
        devices, points = self.gain.shape
        group = gf.Group(devices, self.activity, self.gain)
        columns = {"access_points": points, "choices": self.choices, "paths": self.paths}
        return gf.Model(group, points * self.antennas, len(self.pilots), **columns)

    def slots(self, count, seed=1):
        rng = np.random.default_rng(seed)
        return [self.draw(rng) for _ in range(count)]

    def draw(self, rng):
        """One slot: the received block (T, M), who is active (N,), and their channels (K, M)."""
        active = (rng.random(len(self.gain)) < self.activity) & self.gain.any(axis=1)
        amplitude = np.sqrt(self.gain[active]).repeat(self.antennas, axis=1)
        channels = amplitude * complex_normal(rng, *amplitude.shape)
        noise = complex_normal(rng, len(self.pilots), amplitude.shape[1])
        return self.pilots[:, active] @ channels + noise, active, channels


def make(
    devices, length, points, antennas, activity, side_km, best_snr_db=None, *, seed=0, capped=False
):
    """Points 10 m high, and devices, at random in a wrapped square, with 4 dB of shadowing.

    A symbol has 23 dBm, or the power that gives `best_snr_db` at its device's best point. If that
    is `capped`, the devices that would need more than 23 dBm are left out.
    """
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, side_km, (devices, 1, 2))
    apart = abs(places - rng.uniform(0, side_km, (points, 2)))
    distance_km = np.sqrt((np.minimum(apart, side_km - apart) ** 2).sum(axis=2) + 0.01**2)
    loss_db = 140.6 + 36.7 * np.log10(distance_km) - rng.normal(0, 4, distance_km.shape)
    snr_db = 23 - loss_db + 109
    pilots = complex_normal(rng, length, devices) / np.sqrt(length)
    if best_snr_db is not None:
        spare_db = snr_db.max(axis=1) - best_snr_db
        kept = spare_db >= 0 if capped else slice(None)
        snr_db, pilots = (snr_db - spare_db[:, None])[kept], pilots[:, kept]
    return Network(pilots, length * 10 ** (snr_db / 10), antennas, activity)


# Devices, pilot length, points, antennas of each, activity, side in km, SNR at the best point.
NAMED = {
    "ganesan": (400, 40, 20, 2, 0.1, 2.0, 6),
    "ganesan-short": (400, 16, 20, 2, 0.1, 2.0, 6),
    "bai": (400, 20, 20, 3, 0.1, 2.0),
    "city": (3000, 48, 100, 4, 0.1, 5.0),
    "single-antennas": (600, 32, 64, 1, 0.08, 2.0, 3),
    "macro-cells": (800, 36, 4, 16, 0.06, 1.5, -5),
    "rural": (500, 24, 30, 2, 0.05, 5.0),
    "long-pilots": (2000, 128, 12, 2, 0.05, 2.0, -4),
    "crowded": (300, 12, 16, 4, 0.2, 1.0, 10),
}
