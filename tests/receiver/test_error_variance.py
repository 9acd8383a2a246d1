"""The error variance that a receiver states, against the errors that it makes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from uplinks import Uplink, rings

import grantfree as gf

UPLINKS = {
    "isotropic": lambda: Uplink(160, 48, 4, 0.05, (15, 25), [None, None]),
    "orthogonal": lambda: Uplink(
        160, 32, 6, 0.05, (15, 25), [gf.covariance.dft_block(6, k, 3) for k in (0, 3)]
    ),
    "overlapping": lambda: Uplink(160, 48, 4, 0.05, (15, 25), rings(4, (-10, 10), 25)),
}


@pytest.mark.parametrize("name", UPLINKS)
@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "auto"},
        {"algorithm": "amp"},
        {"algorithm": "ep"},
        {"algorithm": "covariance_ml"},
        {"algorithm": "amp", "per_group": True},
        {"algorithm": "ep", "per_group": True},
    ],
    ids=str,
)
def test_the_stated_error_is_the_measured_one(name, options):
    uplink = UPLINKS[name]()
    groups = [group.replace(gain=1e-9 * group.gain) for group in uplink.model.groups]
    model = uplink.model.replace(groups=groups, noise_variance=1e-9)
    pilots = uplink.pilots * np.tile([1, 2], 80)
    batch = gf.draw(model, pilots, 0, slots=300)
    found = gf.Receiver(model, pilots, **options)(batch.received)
    measured = np.mean(abs(found.channels - batch.signal) ** 2, axis=2)
    for part in model.slices:
        hits = (batch.active & found.active)[:, part]
        assert np.mean((measured / found.error_variance)[:, part][hits]) == pytest.approx(
            1, abs=0.1
        )
    unseen = ~found.active
    assert_allclose(found.error_variance[unseen], (model.gain * unseen)[unseen], rtol=1e-3)


def test_ep_states_the_exact_error_when_everyone_is_active():
    gain = np.geomspace(1, 1000, 12)
    model, pilots = gf.Model(gf.Group(12, 1.0, gain), 3, 16), 2 * gf.pilots.gaussian(16, 12)
    receiver = gf.Receiver(model, pilots, "ep", precision="double", tolerance=1e-9)
    exact = np.linalg.inv(np.diag(1 / gain) + pilots.conj().T @ pilots).diagonal().real
    assert_allclose(receiver(gf.draw(model, pilots, 0).received).error_variance, exact, rtol=1e-6)


def test_devices_with_one_pilot_state_one_error():
    model = gf.Model(gf.Group(20, 0.1, 1000.0), 8, 16)
    pilots = np.tile(gf.pilots.gaussian(16, 10), 2)
    received = 30 * np.outer(pilots[:, 3], np.ones(8))
    found = gf.Receiver(model, pilots, threshold=0)(received)
    assert list(np.flatnonzero(found.active)) == [3, 13]
    assert found.error_variance[3] == pytest.approx(found.error_variance[13])
