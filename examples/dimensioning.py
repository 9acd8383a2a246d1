"""The shortest pilots that meet a target in theory, checked by simulation."""

import grantfree as gf

model = gf.scenarios.isotropic_cell(
    devices=2000, activity=0.05, distance_km=[0.4, 0.8], antennas=16, power_dbm=25
)
found = gf.dimension(model, "pilot_length", missed_detection=1e-2, false_alarm=1e-3)
print(found)
print(gf.simulate(found.model, trials=200, threshold=found.thresholds))
