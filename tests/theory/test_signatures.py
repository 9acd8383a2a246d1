"""Paths and unrelated choices, against quadrature, identities and plain recursions."""

import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats
from theory_models import covariance_of, large, random_model

import grantfree as gf
from grantfree.theory import decoupled_channel

PATHS = (0.9, 0.3, 0.05)  # They need not sum to 1.


def two_choices(snr, antennas, activity):
    """Information and MMSE, by Gauss's rule in the log energies of the two columns."""
    nodes, weights = np.polynomial.legendre.leggauss(600)
    ends = np.log([stats.gamma.ppf(1e-13, antennas), stats.gamma.isf(1e-13, antennas)])
    energy = np.exp(ends.mean() + np.ptp(ends) / 2 * nodes)
    weights = weights * np.ptp(ends) / 2 * energy * stats.gamma.pdf(energy, antennas)
    wiener, capacity = snr / (1 + snr), antennas * np.log1p(snr)
    sent, silent = snr * energy[:, None] - capacity, wiener * energy - capacity

    def log_evidence(one):
        both = np.log(activity / 2) + np.logaddexp(one, silent)
        return np.logaddexp(both, np.log1p(-activity)) if activity < 1 else both

    information = activity * (antennas * snr - weights @ log_evidence(sent) @ weights)
    information -= (1 - activity) * weights @ log_evidence(silent[:, None]) @ weights
    found = activity / 2 * np.exp(sent - log_evidence(sent)) * energy[:, None] / antennas
    return information, activity * snr * (1 - wiener * weights @ found @ weights)


@pytest.mark.parametrize("activity", [1e-3, 0.3, 0.95, 1])
@pytest.mark.parametrize(("snr", "antennas"), [(0.3, 1), (20, 1), (3, 4), (0.4, 64)])
def test_two_choices_against_quadrature(snr, antennas, activity):
    found = decoupled_channel([snr] * antennas, activity, choices=2)
    information, mmse = two_choices(snr, antennas, activity)
    assert found.information == pytest.approx(information, rel=1e-7)
    assert found.mmse == pytest.approx(mmse, rel=1e-7)


@pytest.mark.parametrize("choices", [3, 64, 65536])
@pytest.mark.parametrize("activity", [1e-6, 0.2, 1])
def test_the_slope_of_the_information_is_the_mmse(choices, activity):
    for snr in np.outer([0.1, 3, 30, 1e4], [1, 0.2, 0.03]):
        up, down = (
            decoupled_channel(snr * [np.exp(h), 1, 1], activity, choices) for h in (1e-4, -1e-4)
        )
        mmse = decoupled_channel(snr, activity, choices).mmse[0]
        assert (up.information - down.information) / 2e-4 == pytest.approx(mmse, rel=1e-5)


def test_a_strong_device_tells_its_activity_and_its_choice():
    entropy = stats.entropy([0.6, *[0.4 / 32] * 32])
    found = decoupled_channel([1e4] * 4, 0.4, 32)
    assert found.information == pytest.approx(entropy + 0.4 * 4 * np.log1p(1e4), rel=1e-9)


def next_noise(model, noise):
    """One step of state evolution, device by device, with a mode for each path and eigenvector."""
    root = np.linalg.cholesky(noise)
    total = model.noise_variance * np.eye(model.antennas, dtype=complex)
    for group in model.groups:
        half = np.linalg.solve(root, covariance_of(model, group))
        values, vectors = np.linalg.eigh(np.linalg.solve(root, half.conj().T))
        snr = group.gain * np.outer(model.paths, values.clip(0))
        mmse = decoupled_channel(snr.ravel(), group.activity, model.choices).mmse
        basis = root @ vectors
        error = basis * mmse.reshape(snr.shape).sum(0) @ basis.conj().T
        total += group.devices * error / model.pilot_length
    return total


@pytest.mark.parametrize(("choices", "paths"), [(1, PATHS), (8, [1]), (4, PATHS)])
@pytest.mark.parametrize("isotropic", [False, True])
def test_fixed_points_solve_the_plain_recursion(choices, paths, isotropic):
    model = random_model(3, isotropic)
    model = model.replace(groups=model.groups[1:], choices=choices, paths=paths)
    found = large(model)
    noise = found.noise_covariance
    assert np.allclose(next_noise(model, noise), noise, rtol=0, atol=1e-7 * found.noise)
    energy = sum(
        g.devices * g.activity * g.gain * np.trace(covariance_of(model, g)).real
        for g in model.groups
    )
    error = model.pilot_length * model.antennas * (found.noise - model.noise_variance)
    assert found.nmse == pytest.approx(error / energy / sum(paths), rel=1e-7)
    assert gf.state_evolution(model).nmse[-1] == pytest.approx(found.nmse, rel=1e-6)
    below, at, above = (gf.free_entropy(model, noise * x) for x in (0.999, 1, 1.001))
    assert at == pytest.approx(found.free_entropy)
    assert abs(above - below) < 0.01 * (2 * at - above - below)


def test_equal_paths_are_more_antennas_with_fewer_symbols():
    paths = gf.Model(gf.Group(1000, 0.05, 300), 2, 210, paths=[1 / 3] * 3, choices=2)
    flat = gf.Model(gf.Group(1000, 0.05, 100), 6, 70, choices=2)
    one, other = large(paths).groups[0], large(flat).groups[0]
    for figure in ("nmse", "channel_nmse", "mode_snr"):
        assert getattr(one, figure) == pytest.approx(getattr(other, figure), rel=1e-7)
    for rate in ("missed_detection", "false_alarm", "wrong_choice"):
        assert getattr(one, rate)() == pytest.approx(getattr(other, rate)(), rel=1e-6)
    assert np.trace(one.channel_error) == pytest.approx(np.trace(other.channel_error))
    assert one.device(0).nmse == pytest.approx(one.nmse)


@pytest.mark.parametrize(
    "options", [{}, {"active": 40}, {"per_group": True}, {"many_antennas": True}]
)
def test_one_share_is_a_factor_on_the_gain(options):
    model = random_model(1)
    scaled = model.replace(paths=[4, 0], noise_variance=4)
    for one, other in zip(*(gf.predict(m, **options).groups for m in (model, scaled)), strict=True):
        assert one.nmse == pytest.approx(other.nmse, rel=1e-6)
        assert one.channel_nmse == pytest.approx(other.channel_nmse, rel=1e-6)
        assert one.missed_detection() == pytest.approx(other.missed_detection(), rel=1e-4)


def test_alike_access_points_are_one_array():
    gain = np.geomspace(20, 200, 12)
    array = gf.Model(gf.Group(12, 0.4, gain), 6, 9, choices=4, paths=PATHS)
    network = array.replace(groups=gf.Group(12, 0.4, np.outer(gain, [1, 1, 1])), access_points=3)
    one, other = large(array).groups[0], large(network).groups[0]
    assert one.nmse == pytest.approx(other.nmse, rel=1e-6)
    assert one.channel_nmse == pytest.approx(other.channel_nmse, rel=1e-6)
    assert one.wrong_choice(True) == pytest.approx(other.wrong_choice(True), rel=1e-5)


@pytest.mark.parametrize("activity", [0.1, 0.8])
def test_thresholds_are_the_extrema_of_the_pilot_length(activity):
    """They rest on the slope of the MMSE, to which the other choices contribute."""
    model = gf.Model(gf.Group(1000, activity, 1e4), 1, 100, choices=8, paths=[0.7, 0.3])
    (found,) = gf.transitions(model)

    def length(noise):
        mmse = decoupled_channel(1e4 / noise * np.array(model.paths), activity, 8).mmse.sum()
        return 1000 * noise * mmse / (noise - 1)

    below, at, above = (length(found.noise * x) for x in (0.999, 1, 1.001))
    assert at == pytest.approx(found.amp, rel=1e-7)
    assert abs(above - below) < 0.01 * (2 * at - above - below)
    diagram = gf.phase_diagram(model, pilot_length=[at * 0.999, at * 1.001], power=[1])
    assert diagram.optimal.ravel().tolist() == [False, True]


def alone(snr, antennas, **signature):
    """A device that meets no interference."""
    return large(gf.Model(gf.Group(1, 0.1, snr), antennas, 10**8, **signature)).groups[0]


@pytest.mark.parametrize(("snr", "antennas", "choices"), [(0.01, 1, 2), (1e4, 1, 5), (2, 32, 4096)])
def test_the_best_choice_against_quadrature(snr, antennas, choices):
    group = alone(snr, antennas, choices=choices)
    snr = group.mode_snr[0]
    sent, silent = (stats.gamma(antennas, scale=scale) for scale in (1 + snr, 1))

    def beaten(x):
        others = special.gammainc(antennas, x) ** (choices - 1)
        return np.exp(special.xlogy(antennas - 1, x) - x / (1 + snr)) * (1 - others)

    wrong = integrate.quad(beaten, 0, silent.isf(1e-25), epsabs=0, epsrel=1e-9)[0]
    wrong /= special.gamma(antennas) * (1 + snr) ** antennas
    assert group.wrong_choice() == pytest.approx(wrong, rel=1e-7)
    edge = silent.ppf(0.999 ** (1 / choices))
    missed = sent.cdf(edge) * silent.cdf(edge) ** (choices - 1)
    assert group.missed_detection_at(1e-3) == pytest.approx(missed, rel=1e-7)
    assert group.roc([1e-3]).false_alarm == pytest.approx(1e-3, rel=1e-7)


@pytest.mark.parametrize(("snr", "antennas", "choices"), [(30, 1, 4), (1.2, 16, 16)])
def test_rates_at_a_threshold_against_draws(snr, antennas, choices):
    group = alone(snr, antennas, choices=choices)
    energy = np.random.default_rng(0).gamma(antennas, size=(100_000, choices))

    def above(first, threshold):
        ratios = snr / (1 + snr) * energy * np.r_[first, np.ones(choices - 1)]
        llr = special.logsumexp(ratios - antennas * np.log1p(snr), 1) - np.log(choices)
        return np.mean(llr > threshold)

    assert group.false_alarm(0) == pytest.approx(above(1, 0), rel=0.05)
    assert group.missed_detection(0) == pytest.approx(1 - above(1 + snr, 0), rel=0.05)


def test_a_device_without_gain_is_guessed():
    group = alone(0, 2, choices=4)
    assert group.wrong_choice() == pytest.approx(0.75)
    assert (group.missed_detection(), group.false_alarm()) == (1, 0)
    assert (group.missed_detection(-0.1), group.false_alarm(-0.1)) == (0, 1)
    assert alone(3, 2).wrong_choice() == 0


def test_dimension_keeps_the_signature_and_bounds_wrong_choices():
    model = gf.Model(gf.Group(1000, 0.05, 60), 8, 100, choices=16, paths=PATHS)
    found = gf.dimension(model, "pilot_length", wrong_choice=1e-3)
    assert (found.model.choices, found.model.paths) == (16, PATHS)
    assert found.limiting_target == "wrong_choice"
    shorter = gf.predict(model.replace(pilot_length=found.value - 1))
    restored = pickle.loads(pickle.dumps(found.prediction))
    assert restored.groups[0].wrong_choice() <= 1e-3 < shorter.groups[0].wrong_choice()
    assert "wrong choice" in repr(restored)
    with pytest.raises(ValueError, match="one choice"):
        gf.dimension(model.replace(choices=1), "power", wrong_choice=1e-3)


def test_the_confirming_simulation_draws_choices_and_paths():
    """If it sent other columns than it scored, no power would meet the targets."""
    model = gf.Model(gf.Group(20, 0.05, 100), 2, 14, choices=4, paths=[0.05, 0.01])
    targets = {"missed_detection": 0.2, "wrong_choice": 0.02}
    found = gf.dimension(model, "power", **targets)
    assert found.confirmed
    assert found.limiting_target == "wrong_choice"
    assert found.value < 1.5 * gf.dimension(model, "power", confirm=False, **targets).value


@pytest.mark.parametrize(
    "ask",
    [
        gf.predict,
        large,
        gf.state_evolution,
        gf.fixed_points,
        gf.transitions,
        lambda model: gf.free_entropy(model, 2.0),
        lambda model: gf.free_entropy(model, np.diag([2.0, 3.0])),
        lambda model: gf.phase_diagram(model, pilot_length=[20], power=[1]),
        lambda model: gf.phase_diagram(model, antennas=[2], activity=[0.1]),
        lambda model: gf.dimension(model, "power", missed_detection=0.1),
    ],
)
def test_a_grid_is_refused(ask):
    model = gf.Model(gf.Group(100, 0.1, 100), 2, 40, choices=7, grid=True)
    assert not gf.theory.covers(model)
    with pytest.raises(ValueError, match="points of a grid"):
        ask(model)
    ask(model.replace(choices=1))


def test_very_many_gains_give_the_mean_over_the_devices():
    gain = np.r_[np.zeros(10), 10 ** np.random.default_rng(0).uniform(1, 1.5, 20_000)]
    group = large(gf.Model(gf.Group(len(gain), 0.01, gain), 4, 400)).groups[0]
    assert group.missed_detection() == pytest.approx(
        group.missed_detection(None, True).mean(), 1e-9
    )
    assert group.false_alarm() == pytest.approx(group.false_alarm(None, True).mean(), 1e-9)
    assert group.nmse == pytest.approx(group.nmse_per_device @ gain / gain.sum(), 1e-8)
