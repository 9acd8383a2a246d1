"""The isotropic cell of Jiang, Wang and Poor: its phase transition, in theory and simulated."""

import grantfree as gf

model = gf.scenarios.isotropic_cell(devices=10_000, antennas=2, power_dbm=43)
print(model, *gf.transitions(model), sep="\n")

results = gf.sweep(model, pilot_length=[1000, 1300], algorithm="amp", trials=4)
print(results)
gf.plot.mse(results).figure.savefig("isotropic_cell.png")
