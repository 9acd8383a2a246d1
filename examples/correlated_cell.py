"""The paper's correlated cell: with orthogonal subspaces, each group can be processed alone."""

import grantfree as gf

model = gf.scenarios.correlated_cell(devices=2000, antennas=64, rank=4, power_dbm=23)
receivers = {"joint": {}, "per group": {"per_group": True}}
results = gf.sweep(
    model, pilot_length=[60, 90, 120], algorithm="amp", receivers=receivers, trials=20
)
print(results)
gf.plot.errors(results).figure.savefig("correlated_cell.png")
