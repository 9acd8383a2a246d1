"""A cell in the manner of Liu and Yu: 100 of 2000 devices active, and a power per symbol."""

import grantfree as gf


def cell(antennas):
    return gf.scenarios.isotropic_cell(
        devices=2000,
        activity=0.05,
        ring_km=(0.05, 1.0),
        antennas=antennas,
        pilot_length=110,
        symbol_power_dbm=23,
    )


results = gf.sweep(cell, antennas=[2, 4, 8, 16], active=100, algorithm="amp", trials=50)
print(results)
gf.plot.errors(results).figure.savefig("liu_yu.png")
