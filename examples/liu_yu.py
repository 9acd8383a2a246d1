"""After Liu and Yu: 100 of 2000 devices active, and pilots of L = 90 or 110 symbols."""

from functools import partial

import grantfree as gf

cell = partial(
    gf.scenarios.isotropic_cell, devices=2000, activity=0.05, ring_km=(0.05, 1), symbol_power_dbm=23
)
results = gf.sweep(cell, antennas=[2, 4, 8, 16], pilot_length=[90, 110], active=100, trials=15)
print(results)
gf.plot.errors(results, "antennas", metric="missed_detection").figure.savefig("liu_yu.png")
