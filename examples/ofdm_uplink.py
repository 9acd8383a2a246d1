"""Late devices on a multipath OFDM channel, and what ignoring the channel costs."""

import grantfree as gf

signature = gf.signatures.Ofdm(15, subcarriers=72, profile="TDLC300", timing_offset_us=1.0)
model = gf.Model(gf.Group(200, 0.05, 100.0), antennas=8, pilot_length=72, signature=signature)
pilots = gf.pilots.for_model(model, "qpsk")

slot = gf.draw(model, pilots, seed=0)
found = gf.Receiver(model, pilots)(slot.received)
print("late by", slot.sent.timing_offset_us.round(2), "us")
print("estimated", model.interpret(found).timing_offset_us.round(2), "us")

receivers = {"informed": "auto", "flat": {"model": {"signature": None}}}
print(gf.simulate(model, trials=10, pilots=pilots, receivers=receivers))
