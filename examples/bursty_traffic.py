"""Tracks devices that send in bursts: each slot's posterior becomes the next slot's activity."""

import numpy as np

import grantfree as gf

START, STOP = 0.01, 0.1  # The chances, in each slot, that a burst begins and that it ends.
SLOTS = 200

layout = gf.scenarios.layout(400, 16, placement="grid", side_km=2)
model = gf.scenarios.network(
    layout, antennas=32, pilot_length=12, activity=START / (START + STOP), target_snr_db=3
)
pilots = gf.pilots.qpsk(model.pilot_length, model.devices)
forgetful, tracking = gf.Receiver(model, pilots), gf.Receiver(model, pilots)

rng = np.random.default_rng(0)
active = rng.random(model.devices) < model.activity
wrong = np.zeros(2, int)
for _ in range(SLOTS):
    received = gf.draw(model, pilots, rng, active=active).received
    found = tracking(received)
    wrong += np.sum(forgetful(received).active != active), np.sum(found.active != active)

    tracking.update(activity=found.probability * (1 - STOP) + (1 - found.probability) * START)
    active = rng.random(model.devices) < np.where(active, 1 - STOP, START)

print(f"Wrong decisions in {SLOTS} slots: {wrong[0]} slot by slot, {wrong[1]} with tracking")
