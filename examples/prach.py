"""NR PRACH format 0: which preambles were sent, and how late, with one 30 dB above the others."""

import grantfree as gf

prach = gf.signatures.Prach(
    roots=1, cyclic_shift=13, snr_db=-17, profile="TDLC300", frequency_offset_hz=400
)
model = prach.model(antennas=4)
receiver = gf.Receiver(model, prach.columns, false_alarm=5e-4 / prach.preambles)

preambles, delays_us = [7, 32, 33], [1.0, 6.5, 3.2]
received = prach.draw(4, preambles, delays_us, [-12, 18, -12], frequency_offset_hz=400, seed=0)
found = receiver(received)
print("sent ", preambles, "late by", delays_us, "us")
print("found", found.devices.tolist(), "late by", prach.delays_us(found).round(1).tolist(), "us")
