"""At a large size, AMP does what the theory predicts, on both sides of a threshold."""

import numpy as np
import pytest
from theory_models import large

import grantfree as gf

RINGS = [gf.covariance.one_ring(4, azimuth, 2) for azimuth in (-20, 20)]
MODELS = {
    "isotropic": gf.Model([gf.Group(3000, 0.1, gain) for gain in (300, 1000)], 2, 1),
    "correlated": gf.Model([gf.Group(4000, 0.1, 100, ring) for ring in RINGS], 4, 1),
}


@pytest.mark.parametrize("side", [0.8, 1.25], ids=["below", "above"])
@pytest.mark.parametrize("name", MODELS)
def test_the_receiver_follows_the_prediction(name, side):
    model = MODELS[name].replace(pilot_length=round(side * gf.transitions(MODELS[name])[0].amp))
    prediction, slots = large(model), 24
    pilots = gf.pilots.gaussian(model.pilot_length, model.devices, seed=0)
    batch = gf.draw(model, pilots, seed=1, slots=slots)
    found = gf.Receiver(model, pilots, algorithm="amp")(batch.received)

    nmse = np.sum(abs(found.posterior_mean - batch.signal) ** 2) / np.sum(abs(batch.signal) ** 2)
    assert abs(10 * np.log10(nmse / prediction.nmse)) < 0.3
    for group, devices in zip(prediction.groups, model.slices, strict=True):
        active, decided = batch.active[:, devices], found.active[:, devices]
        for cases, rate in [(active, group.missed_detection()), (~active, group.false_alarm())]:
            # Devices of one slot are not independent, so the interval is taken across slots.
            surplus = np.sum(cases & (active != decided), 1) - rate * cases.sum(1)
            spread = max(surplus.std(ddof=1), np.sqrt(rate * cases.sum(1).mean()))
            assert abs(surplus.mean()) < 3.5 * spread / np.sqrt(slots)
