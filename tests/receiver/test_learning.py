import pickle

import numpy as np
import pytest
from uplinks import Uplink, nmse_db, rings

import grantfree as gf


def changed(model, noise=1.0, **changes):
    groups = [
        g.replace(**{key: change(getattr(g, key)) for key, change in changes.items()})
        for g in model.groups
    ]
    return model.replace(groups=groups, noise_variance=noise)


@pytest.mark.parametrize(("activity", "noise"), [(3, 1), (1 / 3, 1), (1, 4), (1, 1 / 4)])
@pytest.mark.parametrize(
    "uplink",
    [
        Uplink(1000, 90, 32, 0.05, (15, 45)),
        Uplink(1000, 64, 32, 0.05, (-3, 3)),
        Uplink(600, 60, 32, 0.1, (5, 15), rings(32, (-45, 0, 45), 8)),
    ],
)
def test_one_slot_corrects_activity_and_noise_or_reports_them(uplink, activity, noise):
    received, _, signal = uplink.draw(5)
    wrong = changed(uplink.model, noise, activity=lambda value: activity * value)
    matched = uplink.receiver()(received)
    learnt = gf.Receiver(wrong, uplink.pilots, learn=True)(received)
    assert nmse_db(learnt.posterior_mean, signal) < nmse_db(matched.posterior_mean, signal) + 0.5
    assert learnt.noise_variance.mean() == pytest.approx(1, rel=0.2)
    assert learnt.activity.mean() == pytest.approx(uplink.model.groups[0].activity, rel=0.3)
    assert not matched.mismatch.any()
    assert gf.Receiver(wrong, uplink.pilots, "amp")(received).mismatch.any()


@pytest.mark.parametrize("factor", [10, 1 / 10])
def test_wrong_gains_are_reported(factor):
    uplink = Uplink(500, 80, 16, 0.05, (25, 35))
    wrong = changed(uplink.model, gain=lambda value: factor * value)
    assert gf.Receiver(wrong, uplink.pilots)(uplink.draw(5)[0]).mismatch.all()


def test_gains_and_covariances_are_learnt_over_slots():
    uplink = Uplink(200, 50, 16, 0.1, (10, 25), rings(16, (-30, 25), 8))
    received, _, signal = uplink.draw(200)
    vague = changed(uplink.model, gain=lambda _: 50.0, covariance=lambda _: None)
    receiver = gf.Receiver(vague, uplink.pilots, learn=["gain", "covariance"])
    found = receiver(received)
    assert np.std(10 * np.log10(receiver.model.gain / uplink.model.gain)) < 0.8
    for learnt, true in zip(receiver.model.groups, uplink.model.groups, strict=True):
        assert np.linalg.norm(learnt.covariance - true.covariance) < 0.1 * np.linalg.norm(
            true.covariance
        )
    before = gf.Receiver(vague, uplink.pilots)(received[-30:])
    assert (
        nmse_db(found.posterior_mean[-30:], signal[-30:])
        < nmse_db(before.posterior_mean, signal[-30:]) - 3
    )


def test_a_pickle_keeps_what_was_learnt():
    uplink = Uplink(100, 40, 8, 0.1, (10, 25), rings(8, (0,), 20))
    received, _, _ = uplink.draw(80)
    receiver = uplink.receiver(learn=["gain", "covariance"], precision="double")
    receiver(received[:41])
    copy = pickle.loads(pickle.dumps(receiver))
    np.testing.assert_allclose(copy(received[41:]).llr, receiver(received[41:]).llr, rtol=1e-6)
