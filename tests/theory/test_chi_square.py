"""The generalised chi-square against exact values."""

import json
import pickle
from pathlib import Path

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import grantfree as gf

# Natural logs of both tails of sum(weights * Exp(1)), from partial fractions at high precision.
CASES = json.loads((Path(__file__).parent / "chi_square_tails.json").read_text())


def random_law(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 40)
    weights = 10 ** (rng.uniform(-12, 12) + rng.uniform(0, rng.choice([1e-9, 1, 12]), size))
    return gf.GeneralizedChiSquare(weights, 10 ** rng.uniform(0.2, rng.choice([1, 4]), size))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_tails(case):
    law = gf.GeneralizedChiSquare(np.array(case["weights"]) / 2)
    found, expected = (
        [law.logcdf(case["x"]), law.logsf(case["x"])],
        [case["log_cdf"], case["log_sf"]],
    )
    assert_allclose(found, expected, rtol=0, atol=1e-9)
    assert_allclose(found, expected, rtol=2e-9)


@pytest.mark.parametrize(
    ("dof", "x", "expected"),
    [
        (2, [2, 20, 60], [0.00645288, 0.60020500, 0.98389703]),
        ([6, 4, 2], [10, 50, 120], [0.00268073, 0.56474937, 0.99123099]),
    ],
)
def test_table_3_of_davies_1980(dof, x, expected):
    assert_allclose(gf.GeneralizedChiSquare([6, 3, 1], dof).cdf(x), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("dof", [1e-12, 1e-4, 0.1, 1, 7.3, 41, 2048, 1e6])
@pytest.mark.parametrize("split", [False, True], ids=["incomplete gamma", "contour"])
def test_equal_weights(dof, split):
    weights = [3, np.nextafter(3, 4)] if split else [3, 3]
    law, shape = gf.GeneralizedChiSquare(weights, dof / 2), mpmath.mpf(dof) / 2
    for x in (dof + 2) * np.exp(np.array([-25, -3, -0.3, 0, 0.4, 4]) / np.sqrt(1 + dof)):
        with mpmath.workdps(200):
            half = mpmath.mpf(x) / 2
            upper = mpmath.gammainc(shape, half, regularized=True)
            density = (shape - 1) * mpmath.log(half) - half - mpmath.loggamma(shape) - mpmath.log(6)
            expected = [float(mpmath.log(1 - upper)), float(mpmath.log(upper)), float(density)]
        found = [law.logcdf(3 * x), law.logsf(3 * x), law.logpdf(3 * x)]
        assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("dof", [(0.3, 0.05), (1, 1), (5.5, 0.7), (0.01, 90)])
def test_two_terms_against_their_bessel_type_density(dof):
    law, (a, b) = gf.GeneralizedChiSquare([2, 0.05], dof), np.divide(dof, 2)
    for x in (1e-3, 1.0, 9.0, 300.0):
        kummer = mpmath.hyp1f1(b, a + b, x * (1 / 4 - 10)) / mpmath.gamma(a + b)
        density = x ** (a + b - 1) * mpmath.exp(-x / 4) * kummer / (4**a * 0.1**b)
        assert law.logpdf(x) == pytest.approx(float(mpmath.log(density)), abs=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_quantiles_invert(seed):
    law, probabilities = random_law(seed), np.array([1e-250, 1e-80, 1e-9, 0.01, 0.5, 0.9])
    assert_allclose(law.cdf(law.ppf(probabilities)), probabilities, rtol=1e-9)
    assert_allclose(law.sf(law.isf(probabilities)), probabilities, rtol=1e-9)


def test_moments():
    law, reference = gf.GeneralizedChiSquare([3, 3], [1.5, 4]), stats.chi2(5.5, scale=3)
    assert_allclose([law.moment(n) for n in range(5)], [reference.moment(n) for n in range(5)])
    assert_allclose([law.mean(), law.var(), law.std()], [16.5, 99, 99**0.5])


def test_shapes_edges_and_pickling():
    law = pickle.loads(pickle.dumps(gf.GeneralizedChiSquare([1, 2])))
    assert law.cdf([[-np.inf, -1], [0, np.inf]]).tolist() == [[0, 0], [0, 1]]
    assert type(law.sf(3)) is float
    assert law.ppf([0, 1]).tolist() == law.isf([1, 0]).tolist() == [0, np.inf]
    assert law.logsf(1e200) == pytest.approx(-1e200 / 4)
    assert law.logcdf(1e-300) == pytest.approx(2 * np.log(1e-300) - np.log(16))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gf.GeneralizedChiSquare([1, -1]), "weights is -1"),
        (lambda: gf.GeneralizedChiSquare([]), "number of weights is 0"),
        (lambda: gf.GeneralizedChiSquare([1, 2], [1, 2, 3]), "dof has 3 values"),
        (lambda: gf.GeneralizedChiSquare([1], 0), "dof is 0"),
        (lambda: gf.GeneralizedChiSquare([1]).cdf([1, np.nan]), "x is nan"),
        (lambda: gf.GeneralizedChiSquare([1]).isf(1.5), "probability is 1.5"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_tiny_dof_on_the_largest_weight_barely_matters_in_the_body():
    law, x = gf.GeneralizedChiSquare([1, 0.5], [1e-4, 1e6]), 5e5 + np.array([-2e3, 1e2, 3e3])
    assert_allclose(law.logsf(x), stats.chi2.logsf(2 * (x - 1e-4), 1e6), rtol=0, atol=1e-8)


def test_zero_weights_and_rounded_eigenvalues_add_nothing():
    plain = gf.GeneralizedChiSquare([3, 1], dof=[2, 4])
    padded = gf.GeneralizedChiSquare([0, 3, -1e-15, 1, 1e-320], dof=[8, 2, 2, 4, 2])
    for method, value in [
        ("sf", 50),
        ("cdf", 0.1),
        ("pdf", 3),
        ("isf", 1e-9),
        ("ppf", 1e-9),
        ("moment", 3),
    ]:
        assert getattr(padded, method)(value) == pytest.approx(getattr(plain, method)(value))
