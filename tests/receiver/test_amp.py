import numpy as np
import pytest
from uplinks import Uplink, denoise, device_priors, nmse_db, rings

import grantfree as gf
from baselines import damped_amp
from workloads import equal_error_rate

MODELS = {
    "isotropic": lambda: Uplink(151, 37, 8, 0.08, (10, 25)),
    "one antenna": lambda: Uplink(97, 41, 1, 0.08, (10, 25)),
    "odd antennas": lambda: Uplink(97, 33, 19, 0.08, (0, 20)),
    "overlapping": lambda: Uplink(120, 31, 5, 0.1, (10, 20), rings(5, (-10, 15), 50)),
    "singular and isotropic": lambda: Uplink(
        131,
        29,
        12,
        0.1,
        (5, 20),
        [gf.covariance.dft_block(12, 1, 3), None, gf.covariance.dft_block(12, 2, 9)],
    ),
}


@pytest.mark.parametrize("kernels", gf.instruction_sets())
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-9), ("single", 3e-4)])
def test_iterates_agree_with_the_plain_statement(monkeypatch, kernels, name, precision, tolerance):
    monkeypatch.setenv("GRANTFREE_ISA", kernels)
    assert gf.instruction_set() == kernels
    uplink = MODELS[name]()
    uplink.pilots = uplink.pilots * np.linspace(0.5, 2, uplink.model.devices)
    received = uplink.draw(1)[0][0]
    for iterations in (1, 7):
        found = uplink.receiver(
            "amp",
            precision=precision,
            damping=0.3,
            screening=False,
            tolerance=0,
            max_iterations=iterations,
        )(received)
        llr, mean, _ = damped_amp(uplink.problem, 0.3, 0, iterations, complex)(received)
        assert (found.iterations, found.status) == (iterations, "iteration_limit")
        np.testing.assert_allclose(found.llr, llr, rtol=tolerance, atol=10 * tolerance)
        np.testing.assert_allclose(found.posterior_mean, mean, atol=tolerance * abs(mean).max())


def test_the_onsager_term_is_the_jacobian_of_the_first_iterate():
    uplink = Uplink(6, 4, 3, 0.3, (0, 6), rings(3, (20,), 15))
    pilots, received, step = uplink.pilots, uplink.draw(1)[0][0], 1e-6
    activity, covariance = device_priors(uplink.model)

    def iterate(count, block):
        plain = {"damping": 0, "tolerance": 0, "screening": False, "precision": "double"}
        return uplink.receiver("amp", max_iterations=count, **plain)(block).posterior_mean

    def slope(n, direction):
        push = step * np.outer(pilots[:, n], direction)
        return (iterate(1, received + push) - iterate(1, received - push))[n] / (2 * step)

    jacobian = sum(
        np.transpose([slope(n, e) - 1j * slope(n, 1j * e) for e in np.eye(3)]) / 2 for n in range(6)
    )
    first_noise = np.eye(3) + np.tensordot(activity, covariance, 1) / 4
    x = iterate(1, received)
    r = x + pilots.conj().T @ (received - pilots @ x + received @ jacobian.T / 4)
    expected = denoise(r, np.eye(3) + jacobian @ first_noise / 4, activity, covariance)[1]
    np.testing.assert_allclose(iterate(2, received), expected, atol=1e-6)


@pytest.mark.parametrize("algorithm", ["amp", "ep"])
@pytest.mark.parametrize(
    "uplink",
    [
        Uplink(1500, 130, 32, 0.05, (5, 65)),
        Uplink(1500, 220, 3, 0.05, (5, 65)),
        Uplink(600, 50, 24, 0.08, (0, 60), rings(24, (-40, 0, 40), 8)),
    ],
)
def test_screening_changes_no_clear_decision_over_60_db(algorithm, uplink):
    received, _, signal = uplink.draw(6)
    screened, full = (uplink.receiver(algorithm, screening=s)(received) for s in (True, False))
    clear = abs(full.probability - 0.5) > 0.499
    assert clear.mean() > 0.8
    assert (screened.active == full.active)[clear].all()
    assert nmse_db(screened.posterior_mean, signal) < nmse_db(full.posterior_mean, signal) + 0.1


def test_a_weak_device_emerges_from_under_strong_ones():
    gain = np.r_[10.0, np.full(999, 1e7)]
    model = gf.Model([gf.Group(1000, 0.05, gain)], antennas=32, pilot_length=100)
    pilots = gf.pilots.gaussian(100, 1000, seed=0)
    slot = gf.draw(
        model.replace(groups=[gf.Group(1, 1.0, 10.0), gf.Group(999, 0.05, 1e7)]), pilots, seed=1
    )
    assert not gf.Receiver(model, pilots, "amp", max_iterations=8)(slot.received).active[0]
    found = gf.Receiver(model, pilots, "amp")(slot.received)
    assert found.converged
    assert (found.active == slot.active).all()


@pytest.mark.parametrize(
    "uplink",
    [
        Uplink(500, 25, 32, 0.1, (10, 20)),
        Uplink(500, 25, 128, 0.12, (10, 20)),
        Uplink(500, 28, 16, 0.05, (15, 45)),
    ],
)
def test_adaptive_damping_survives_overload(uplink):
    received, active, signal = uplink.draw(12)
    adaptive, light = (
        uplink.receiver("amp")(received),
        uplink.receiver("amp", damping=0.1)(received),
    )
    assert nmse_db(adaptive.posterior_mean, signal, (1, 2)).max() < 0
    assert equal_error_rate(adaptive.llr, active) < equal_error_rate(light.llr, active)


def test_divergence_is_reported_with_the_prior():
    uplink = Uplink(400, 60, 4, 0.05, (15, 25))
    uplink.pilots = uplink.pilots + 0.3
    found = uplink.receiver("amp")(uplink.draw(1)[0][0])
    assert (found.status, found.converged) == ("diverged", False)
    assert not found.posterior_mean.any()
    np.testing.assert_allclose(found.probability, 0.05)


@pytest.mark.parametrize("damping", [None, 0.4])
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("antennas", [3, 8])
def test_turns_reach_the_plain_fixed_point_in_fewer_iterations(antennas, ordered, damping):
    rng = np.random.default_rng(antennas)
    gain = 10 ** rng.uniform(1.5, 3, 1501)
    model = gf.Model(gf.Group(1501, 0.15, np.sort(gain) if ordered else gain), antennas, 420)
    pilots = gf.pilots.for_model(model, seed=1)
    received = gf.draw(model, pilots, seed=2, slots=3).received
    options = {"damping": damping, "tolerance": 1e-3, "precision": "double"}
    turns, plain = (
        gf.Receiver(model, pilots, "amp", screening=s, **options)(received) for s in (True, False)
    )
    assert turns.converged.all()
    assert nmse_db(turns.posterior_mean, plain.posterior_mean) < -45
    if damping is None:  # Screening alone takes more than the plain iteration.
        assert turns.iterations.sum() < plain.iterations.sum()
