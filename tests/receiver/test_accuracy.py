import itertools

import numpy as np
import pytest
from random_problems import normal, outcome, random_problem
from uplinks import Uplink, exact_probability, linear_mmse, nmse_db, rings

import grantfree as gf
from workloads import equal_error_rate


@pytest.mark.parametrize(
    ("uplink", "slots"),
    [
        (Uplink(14, 8, 1, 0.2, (5, 20)), 100),
        (Uplink(11, 6, 4, 0.2, (5, 15)), 200),
        (Uplink(10, 5, 4, 0.2, (5, 15), rings(4, (-30, 30), 10)), 200),
    ],
)
def test_probabilities_are_near_the_exact_posterior(uplink, slots):
    received, _, _ = uplink.draw(slots)
    exact = exact_probability(uplink.model, uplink.pilots, received)
    assert np.mean(exact * (1 - exact)) > 0.01  # There is something to get wrong.
    for algorithm in ("auto", "ep"):
        assert np.mean(abs(uplink.receiver(algorithm)(received).probability - exact)) < 0.02


@pytest.mark.parametrize("covariance", [None, *rings(3, (20,), 30)])
def test_one_device_is_exact(covariance):
    uplink = Uplink(1, 4, 3, 0.3, (3, 3), [covariance])
    received, _, _ = uplink.draw(20)
    found = uplink.receiver("ep", precision="double", tolerance=1e-7, screening=False)(received)
    exact = exact_probability(uplink.model, uplink.pilots, received)
    np.testing.assert_allclose(found.probability, exact, atol=1e-6)


@pytest.mark.parametrize(
    "uplink",
    [
        Uplink(1000, 55, 16, 0.05, (15, 45)),
        Uplink(1000, 50, 32, 0.1, (10, 20)),
        Uplink(1000, 64, 32, 0.05, (-3, 3)),
    ],
)
def test_auto_is_calibrated_and_beats_amp_and_covariance_ml(uplink):
    received, active, signal = uplink.draw(40)
    found = uplink.receiver()(received)
    assert found.converged.all()
    assert not found.mismatch.any()
    bins = np.digitize(found.probability, [0.01, 0.1, 0.5, 0.9])
    for members in (bins == i for i in range(5)):
        p = found.probability[members].mean()
        assert (
            abs(active[members].mean() - p)
            < 0.25 * min(p, 1 - p) + 4 * np.sqrt(p * (1 - p) / members.sum()) + 0.005
        )
    for algorithm in ("amp", "covariance_ml"):
        other = uplink.receiver(algorithm)(received)
        assert equal_error_rate(found.llr, active) < equal_error_rate(other.llr, active)
        assert nmse_db(found.posterior_mean, signal) < nmse_db(other.posterior_mean, signal)


def test_auto_recovers_slots_that_amp_loses():
    uplink = Uplink(400, 42, 2, 0.06, (20, 40))
    received, _, signal = uplink.draw(150)
    auto, amp = uplink.receiver()(received), uplink.receiver("amp")(received)
    lost = [(nmse_db(found.posterior_mean, signal, (1, 2)) > -15).sum() for found in (auto, amp)]
    assert lost[0] < lost[1]
    assert (auto.attempts[auto.algorithm == "ep"] > 1).all()


def test_ep_gains_on_short_pilots_with_correlated_groups():
    uplink = Uplink(600, 34, 48, 0.1, (10, 10), rings(48, (-30, 20), 6))
    received, active, signal = uplink.draw(30)
    auto, amp = uplink.receiver()(received), uplink.receiver("amp")(received)
    assert nmse_db(auto.posterior_mean, signal) < nmse_db(amp.posterior_mean, signal) - 0.3
    assert equal_error_rate(auto.llr, active) < equal_error_rate(amp.llr, active)


@pytest.mark.parametrize(("count", "antennas", "published"), [(30, 20, 2.2e-2), (50, 40, 1.9e-2)])
def test_covariance_ml_reproduces_marata_ollila_and_alves(count, antennas, published):
    # arXiv:2405.02741, read off their plot. The model's gain is wrong on purpose: it is not used.
    rng, missed, slots = np.random.default_rng(count), 0, 120
    model = gf.Model([gf.Group(1000, count / 1000, 123.0)], antennas, 64)
    for _ in range(slots):
        pilots = np.exp(0.25j * np.pi * (1 + 2 * rng.integers(4, size=(64, 1000))))
        active = rng.choice(1000, count, replace=False)
        channels = 10 ** (rng.uniform(-15, 0, (count, 1)) / 20) * normal(rng, count, antennas)
        received = pilots[:, active] @ channels + normal(rng, 64, antennas)
        found = gf.Receiver(model, pilots, "covariance_ml", known_gains=False)(received)
        missed += np.isin(active, np.argsort(-found.llr)[:count], invert=True).sum()
    assert missed / (count * slots) == pytest.approx(published, rel=0.35)


@pytest.mark.parametrize("activity", [0.2, 0.8])
@pytest.mark.parametrize("covariances", [[None], [*rings(5, (-20, 10), 12), None]])
def test_known_activity_is_the_linear_mmse_estimate(activity, covariances):
    uplink = Uplink(40, 14, 5, activity, (0, 40), covariances)
    uplink.pilots = uplink.pilots * np.linspace(0.5, 2, 40)
    received, active, _ = (array[0] for array in uplink.draw(1))
    expected = linear_mmse(uplink.model, uplink.pilots, received, active)
    estimate = uplink.receiver(precision="double").known_activity(received, active)
    np.testing.assert_allclose(estimate, expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("rate", [1e-2, 1e-3])
@pytest.mark.parametrize(
    ("uplink", "slots"),
    [
        (Uplink(2000, 150, 64, 0.05, (15, 45)), 30),
        (Uplink(1000, 55, 16, 0.05, (15, 45)), 100),
        (Uplink(1000, 50, 32, 0.1, (5, 15), rings(32, (-45, 0, 45), 8)), 40),
        (Uplink(5000, 600, 2, 0.05, (15, 35)), 12),
    ],
)
def test_the_false_alarm_rate_is_met(uplink, slots, rate):
    received, active, _ = uplink.draw(slots)
    found = uplink.receiver(false_alarm=rate)(received)
    assert rate / 2 < found.active[~active].mean() < 2 * rate
    assert found.active[active].mean() > 0.9


def test_per_group_equals_joint_for_orthogonal_subspaces():
    uplink = Uplink(450, 40, 24, 0.1, (10, 20), gf.covariance.dft_blocks(24, 3))
    received, _, _ = uplink.draw(3)
    options = {
        "precision": "double",
        "damping": 0.4,
        "tolerance": 0,
        "max_iterations": 12,
        "screening": False,
    }
    joint, apart = (
        uplink.receiver("amp", per_group=flag, threads=2, **options)(received)
        for flag in (False, True)
    )
    np.testing.assert_allclose(apart.llr, joint.llr, rtol=1e-7, atol=1e-6)
    np.testing.assert_allclose(apart.posterior_mean, joint.posterior_mean, atol=1e-6)


@pytest.mark.parametrize(
    "covariances", [[None, None], rings(12, (-12, 12), 12), [None, *rings(12, (0,), 10)]]
)
def test_per_group_follows_its_prediction_under_leakage(covariances):
    uplink = Uplink(3000, 600, 12, 0.1, (10, 10), covariances)
    received, _, signal = uplink.draw(8)
    simulated = nmse_db(uplink.receiver("amp", per_group=True)(received).posterior_mean, signal)
    assert simulated == pytest.approx(
        10 * np.log10(gf.predict(uplink.model, per_group=True).nmse), abs=0.3
    )


def ill_conditioned(rng, length, devices):
    left, _, right = np.linalg.svd(normal(rng, length, devices), full_matrices=False)
    return (left * np.geomspace(1, 0.01, length)) @ right


ODD_PILOTS = {
    "Zadoff-Chu": lambda rng: gf.pilots.zadoff_chu(61, 400),
    "partial DFT": lambda rng: gf.pilots.partial_dft(61, 400, seed=0),
    "non-zero mean": lambda rng: normal(rng, 61, 400) + 1,
    "condition number 100": lambda rng: ill_conditioned(rng, 61, 400),
    "more symbols than devices": lambda rng: normal(rng, 450, 400),
    "identical columns": lambda rng: normal(rng, 61, 400)[:, np.r_[0:390, 0:10]],
}


@pytest.mark.parametrize("name", ODD_PILOTS)
def test_auto_copes_with_pilots_far_from_iid(name):
    pilots = ODD_PILOTS[name](np.random.default_rng(0))
    uplink = Uplink(400, len(pilots), 8, 0.04, (15, 30))
    uplink.pilots = pilots / np.linalg.norm(pilots, axis=0)
    received, active, signal = uplink.draw(10)
    receiver = uplink.receiver()
    found = receiver(received)
    # Nothing tells which of two devices with one pilot sent it.
    distinct = np.s_[:, 10:390]
    bound = np.array(
        [receiver.known_activity(*slot) for slot in zip(received, active, strict=True)]
    )
    ours, best = (nmse_db(x[distinct], signal[distinct]) for x in (found.posterior_mean, bound))
    assert ours < best + 0.3
    assert (found.active != active)[distinct].sum() <= 0.01 * active.sum()


def test_auto_copes_with_line_of_sight_under_an_isotropic_model():
    uplink, rng = Uplink(1000, 80, 32, 0.05, (10, 30)), np.random.default_rng(7)
    active = rng.random((10, 1000)) < 0.05
    phase = np.pi * np.sin(rng.uniform(-1, 1, (10, 1000, 1))) * np.arange(32) + rng.uniform(
        0, 7, (10, 1000, 1)
    )
    signal = (active * np.sqrt(uplink.model.gain))[..., None] * np.exp(1j * phase)
    found = uplink.receiver()(uplink.pilots @ signal + normal(rng, 10, 80, 32))
    assert nmse_db(found.posterior_mean, signal, (1, 2)).max() < -10
    assert (found.active != active).sum() < 0.02 * active.sum()


def test_devices_that_cannot_be_told_apart_are_reported():
    uplink = Uplink(60, 1, 32, 0.03, (20, 21))
    received, active, _ = uplink.draw(30)
    found = uplink.receiver(algorithm="ep")(received)
    wrong = (found.active & ~active).any(1)
    assert wrong.any()
    assert not found.converged[wrong].any()
    assert "ambiguous" in found.status
    found = uplink.receiver()(received)
    assert found.probability.max() < 0.5
    assert "ambiguous" in found.status


def test_random_problems_mostly_converge_and_are_finite_and_better_than_zero():
    outcomes = [outcome(seed) for seed in range(400)]
    assert {"not finite", "worse than zero"}.isdisjoint(outcomes)
    assert outcomes.count("converged") > 300  # Many of them are overloaded or barely posed.
    automatic = (random_problem(seed)[2]["algorithm"] == "auto" for seed in range(400))
    assert "diverged" not in itertools.compress(outcomes, automatic)
