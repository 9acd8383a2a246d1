"""With many antennas, covariance ML finds far more active devices than T, but fewer than T²."""

import grantfree as gf

model = gf.Model(gf.Group(devices=100, activity=0.3, gain=100.0), antennas=2048, pilot_length=8)
blind = {"algorithm": "covariance_ml", "known_gains": False}
results = gf.sweep(model, active=range(8, 65, 8), pilot_length=[6, 8], trials=8, **blind)
print(results)
gf.plot.errors(results, "active", metric="equal_error_rate").figure.savefig("covariance_ml.png")
