"""Values that were computed by other means, with a noise variance of 1, to about 1e-8."""

import json
from pathlib import Path

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from theory_models import complex_normal, large

import grantfree as gf

REFERENCE = json.loads((Path(__file__).parent / "theory.json").read_text())


def model_of(case):
    antennas = case["antennas"]
    groups = [
        gf.Group(devices, activity, gain, gf.covariance.one_ring(antennas, *ring) if ring else None)
        for devices, activity, gain, *ring in case["groups"]
    ]
    return gf.Model(groups, antennas, case.get("pilot_length", 1))


@pytest.mark.parametrize("case", REFERENCE["decoupled"])
def test_decoupled_channel(case):
    information, mmse = gf.theory.decoupled_channel(case["snr"], case["activity"])
    assert_allclose([information, *mmse], [case["information"], *case["mmse"]], rtol=1e-6)


@pytest.mark.parametrize("case", REFERENCE["isotropic_thresholds"])
def test_isotropic_thresholds(case):
    found = gf.transitions(model_of(case))
    assert_allclose(np.ravel([(t.appears, t.amp) for t in found]), case["turning_points"], 1e-6)
    assert_allclose([t.bayes for t in found], case["bayes"], 1e-6)


@pytest.mark.parametrize("case", REFERENCE["isotropic_fixed_points"])
@pytest.mark.parametrize("start", ["uninformed", "informed"])
def test_isotropic_fixed_points(case, start):
    limit = gf.state_evolution(model_of(case), informed=start == "informed").limit
    assert {key: getattr(limit, key) for key in case[start]} == pytest.approx(case[start], rel=1e-6)


@pytest.mark.parametrize("case", REFERENCE["correlated_fixed_points"])
def test_correlated_fixed_points(case):
    found = large(model_of(case))
    assert_allclose(
        [np.trace(found.noise_covariance).real, found.nmse, found.free_entropy],
        [case["noise_trace"], case["nmse"], case["free_entropy"]],
        rtol=1e-6,
    )


@pytest.mark.parametrize("activity", [1e-6, 0.1, 0.99])
@pytest.mark.parametrize(
    ("antennas", "snr"), [(1, 1e-6), (1, 1e10), (2, 300), (64, 0.5), (1024, 1e-6), (1024, 0.15)]
)
def test_extremes_against_quadrature(antennas, snr, activity):
    """Integrates over the received energy of an active and of a silent device."""
    with mpmath.workdps(25):
        m, rho, gain = antennas, mpmath.mpf(activity), mpmath.mpf(snr)
        weight, offset = gain / (1 + gain), m * mpmath.log1p(gain)

        def mean(function, scale):
            """Of a function of the likelihood ratio, whose log is scale * Gamma(m) - offset."""
            constant, spread = mpmath.loggamma(m), np.sqrt(m)
            edge = (offset + mpmath.log(1 / rho - 1)) / scale
            knots = {m + k * spread for k in (-12, -4, 0, 4, 12, 80)}
            knots |= {edge + k / scale for k in (-8, 0, 8, 80) if edge + k / scale < max(knots)}
            return mpmath.quad(
                lambda g: (
                    function(mpmath.exp(scale * g - offset), g)
                    * mpmath.exp((m - 1) * mpmath.log(g) - g - constant)
                ),
                sorted({0} | {knot for knot in knots if knot > 0}),
                method="gauss-legendre",
            )

        doubt = mean(lambda ratio, g: g * (1 - rho) / (1 - rho + rho * ratio), gain)
        mmse = rho * weight * (1 + gain * doubt / m)
        information = (
            rho * offset
            - rho * mean(lambda ratio, _: mpmath.log(rho + (1 - rho) / ratio), gain)
            - (1 - rho) * mean(lambda ratio, _: mpmath.log(1 - rho + rho * ratio), weight)
        )
    found = gf.theory.decoupled_channel(np.full(antennas, snr), activity)
    assert_allclose([found.information, found.mmse[0]], [float(information), float(mmse)], 1e-7)


def test_a_group_against_monte_carlo():
    """Denoises r = s + noise by the matrix formulas, with no modes and no contour."""
    rng, count, activity = np.random.default_rng(0), 400_000, 0.2
    factors = complex_normal(rng, 2, 3, 2)
    groups = [gf.Group(300, activity, 6.0, a @ a.conj().T) for a in factors]
    prediction = large(gf.Model(groups, 3, 110))
    noise, signal = prediction.noise_covariance, 6 * groups[0].covariance

    active = rng.random(count) < activity
    s = active[:, None] * complex_normal(rng, count, 2) @ factors[0].T * np.sqrt(6)
    r = s + complex_normal(rng, count, 3) @ np.linalg.cholesky(noise).T
    total = np.linalg.inv(signal + noise)
    llr = np.sum(r.conj() * (r @ (np.linalg.inv(noise) - total).T), 1).real
    llr += np.log(np.linalg.det(noise @ total).real)
    channel = r @ (signal @ total).T
    posterior = channel / (1 + np.exp(-llr) * (1 - activity) / activity)[:, None]

    def agrees(samples, expected):
        return np.all(abs(samples.mean(0) - expected) < 4 * samples.std(0) / np.sqrt(len(samples)))

    group, miss = prediction.groups[0], (channel - s)[active]
    assert agrees(np.sum(abs(posterior - s) ** 2, 1) / activity / signal.trace().real, group.nmse)
    assert agrees(miss[:, :, None] * miss[:, None].conj(), group.channel_error)
    assert agrees(llr[active] <= np.log(4), group.missed_detection())
    assert agrees(llr[~active] > np.log(4), group.false_alarm())
    assert agrees(llr[~active] > group.threshold_for(0.03), 0.03)
