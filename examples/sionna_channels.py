"""Channels in Sionna's layout, (batch, antennas, users), as its flat-fading models give them."""

import numpy as np

import grantfree as gf

# A stand-in for `h = GenerateFlatFadingChannel(...)(batch_size).numpy()`.
batch, antennas, users = 50, 8, 300
rng = np.random.default_rng(0)
fading = rng.normal(size=(batch, antennas, users, 2)) @ [1, 1j] / np.sqrt(2)
h = (np.linalg.cholesky(gf.covariance.exponential(antennas, 0.7)) @ fading).astype(np.complex64)

model, channels, _ = gf.scenarios.from_channels(
    h, axes="snapshots, antennas, devices", activity=0.05, pilot_length=40, noise_variance=0.1
)
print(gf.simulate(model, trials=200, channels=channels))

pilots = gf.pilots.qpsk(model.pilot_length, users)
slot = gf.draw(model, pilots, seed=0, channels=channels)
h_hat = gf.Receiver(model, pilots)(slot.received).channels.T
print("Estimates in Sionna's layout:", h_hat.shape)
