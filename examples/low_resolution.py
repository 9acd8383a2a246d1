"""What ADCs of a few bits cost receivers that assume ideal ones."""

import numpy as np

import grantfree as gf

STEPS = {1: 1.596, 2: 0.996, 3: 0.586, 4: 0.335}  # Of least error for a Gaussian of unit variance.


def quantised(model, pilots, rng, bits):
    slot = gf.draw(model, pilots, rng)
    parts = slot.received.view(float)
    step, top = STEPS[bits] * parts.std(), 2 ** (bits - 1)
    levels = np.clip(np.floor(parts / step), -top, top - 1) + 0.5
    return (step * levels).view(complex), slot.active, slot.signal


model = gf.Model(gf.Group(devices=200, activity=0.05, gain=30.0), antennas=4, pilot_length=30)
results = gf.sweep(model, source=quantised, bits=[1, 2, 3, 4], receivers=["amp", "ep"], trials=100)
print(results)
gf.plot.errors(results, metric="equal_error_rate").figure.savefig("low_resolution.png")
