"""Simulates on your own channels: python matlab_channels.py [FILE.mat:H], antennas x devices."""

import sys
import tempfile

import numpy as np

import grantfree as gf


def stand_in(path):
    """Rays from four directions, saved as QuaDRiGa scripts usually save them."""
    rng = np.random.default_rng(0)
    azimuths = np.radians(rng.choice([-45, -15, 15, 45], (400, 1)) + rng.normal(0, 2, (400, 10)))
    phases = np.pi * np.arange(32)[:, None, None] * np.sin(azimuths) + rng.uniform(0, 7, (400, 10))
    gf.files.write(path, {"H": np.exp(1j * phases).sum(2) * 10 ** rng.uniform(-6, -5, 400)})
    return path


with tempfile.TemporaryDirectory() as folder:
    matrix = gf.files.read(sys.argv[1] if sys.argv[1:] else stand_in(f"{folder}/H.mat"), "channels")

model, channels, order = gf.scenarios.from_channels(
    matrix,
    axes="antennas, devices",
    groups=4,
    activity=0.05,
    pilot_length=max(matrix.shape[1] // 20, 8),
    median_snr_db=10,
)
print(model)
print(gf.simulate(model, trials=50, channels=channels))
