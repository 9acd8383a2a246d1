import pickle

import numpy as np
import pytest
from uplinks import Uplink, nmse_db, rings

import grantfree as gf
from workloads import complex_normal as normal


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


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize(("activity", "noise"), [(1, 0.1), (1, 10), (5, 1), (0.2, 1)])
@pytest.mark.parametrize("antennas", [1, 3, 24])
def test_the_default_refits_wrong_levels_and_says_so(antennas, activity, noise, learn):
    uplink = Uplink(1000, 170 if antennas == 1 else 125, antennas, 0.05, (12, 32))
    received, active, _ = uplink.draw(10)
    wrong = changed(uplink.model, noise, activity=lambda value: activity * value)
    found, matched = (
        gf.Receiver(wrong, uplink.pilots, learn=learn)(received),
        uplink.receiver()(received),
    )
    assert np.sum(found.active != active) <= 1.3 * np.sum(matched.active != active) + 8
    assert found.mismatch.mean() == pytest.approx(0 if learn else 1, abs=0.11)
    assert not matched.mismatch.any()


def disturbance(kind, uplink, signal, rng):
    length, antennas = uplink.model.pilot_length, uplink.model.antennas
    if kind == "frequency offsets":
        cycles = np.outer(np.linspace(-0.5, 0.5, length), rng.uniform(-0.15, 0.15, len(signal)))
        return uplink.pilots * (np.exp(2j * np.pi * cycles) - 1) @ signal
    waveform = {
        "offset": np.full(length, 4),
        "interferer": 4 * normal(rng, length),
        "late preamble": 40 * np.roll(uplink.pilots[:, 0], 2),
    }[kind]
    return np.outer(waveform, np.exp(2j * np.pi * rng.random(antennas)))


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize("antennas", [2, 4, 32])
@pytest.mark.parametrize("kind", ["offset", "interferer", "late preamble", "frequency offsets"])
def test_structure_in_the_residual_is_reported(kind, antennas, learn):
    if (kind, antennas, learn) == ("frequency offsets", 2, True):
        pytest.xfail("Many small offsets look like white noise to two antennas.")
    uplink, rng = Uplink(500, 100, antennas, 0.04, (15, 45)), np.random.default_rng(1)
    received, _, signal = uplink.draw(20)
    added = np.array([disturbance(kind, uplink, s, rng) for s in signal])
    found = uplink.receiver(learn=learn)(received + added)
    assert found.mismatch.mean() >= 0.9
