"""What must hold for every model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from theory_models import (
    bistable,
    change_groups,
    complex_normal,
    covariance_of,
    large,
    random_model,
    unitary,
)

import grantfree as gf
from grantfree.theory import decoupled_channel

seeds = pytest.mark.parametrize("seed", range(12))


def figures(prediction):
    groups = prediction.groups
    rates = [(g.nmse, g.channel_nmse, g.missed_detection(), g.false_alarm()) for g in groups]
    return [prediction.nmse, prediction.free_entropy, *np.ravel(rates)]


@seeds
def test_i_mmse(seed):
    rng = np.random.default_rng(seed)
    snr, activity = 10 ** rng.uniform(-2, 3, rng.integers(1, 6)), 10 ** rng.uniform(-3, 0)
    slopes = [
        decoupled_channel(snr * np.exp(step), activity).information
        - decoupled_channel(snr / np.exp(step), activity).information
        for step in 1e-4 * np.eye(len(snr))
    ]
    assert_allclose(np.divide(slopes, 2e-4), decoupled_channel(snr, activity).mmse, rtol=1e-6)


@seeds
def test_the_free_entropy_is_stationary_at_fixed_points(seed):
    model = random_model(seed)
    change = complex_normal(np.random.default_rng(seed), model.antennas, model.antennas)
    for point in gf.fixed_points(model):
        root = np.linalg.cholesky(point.noise_covariance)
        step = 1e-4 * root @ (change + change.conj().T) @ root.conj().T
        low, middle, high = (
            gf.free_entropy(model, point.noise_covariance + k * step) for k in (-1, 0, 1)
        )
        assert middle == pytest.approx(point.free_entropy, rel=1e-10)
        assert abs(high - low) < 1e-2 * abs(high - 2 * middle + low)
        assert not point.stable or middle > max(low, high)


@seeds
def test_a_common_rotation_changes_nothing(seed):
    model = random_model(seed, isotropic=seed == 0)
    turn = unitary(np.random.default_rng(seed), model.antennas)
    turned = change_groups(
        model, covariance=lambda g: turn @ covariance_of(model, g) @ turn.conj().T
    )
    before, after = large(model), large(turned)
    assert_allclose(figures(after), figures(before), rtol=1e-6)
    expected = turn @ before.noise_covariance @ turn.conj().T
    assert_allclose(after.noise_covariance, expected, atol=1e-6 * before.noise)


@seeds
def test_a_common_scale_changes_nothing(seed):
    model, scale = random_model(seed, isotropic=seed % 3 == 0), 10.0 ** (4 * seed - 24)
    scaled = model.replace(
        groups=[g.replace(gain=scale * g.gain) for g in model.groups], noise_variance=scale
    )
    before, after = large(model, "bayes"), large(scaled, "bayes")
    assert_allclose(figures(after), figures(before), rtol=1e-6)
    assert after.noise == pytest.approx(scale * before.noise, rel=1e-6, abs=0)


@seeds
def test_the_plain_recursion_ends_at_the_prediction(seed):
    model = random_model(seed, isotropic=seed % 3 == 0)
    path = gf.state_evolution(model, 5000)
    assert path.converged
    assert path.nmse[-1] == pytest.approx(large(model).nmse, rel=1e-6)
    assert np.all(np.diff(path.noise) < 0)
    assert np.all(np.diff(path.free_entropy) > -1e-12)
    energy = sum(
        g.activity * g.devices * np.mean(g.gain) * np.trace(covariance_of(model, g)).real
        for g in model.groups
    )
    errors = energy * np.r_[1, path.nmse[:-1]]
    assert_allclose(path.noise, 1 + errors / model.antennas / model.pilot_length)


@seeds
def test_orthogonal_groups_are_independent(seed):
    rng = np.random.default_rng(seed)
    spectra = [10 ** rng.uniform(0, 3, rank) for rank in (1, 2, 3)]
    bases = np.split(unitary(rng, 7)[:, :6], [1, 3], axis=1)
    sizes, length = [500, 900, 700], int(rng.integers(50, 120))
    groups = [
        gf.Group(size, 0.1, 1, basis * spectrum @ basis.conj().T)
        for size, basis, spectrum in zip(sizes, bases, spectra, strict=True)
    ]
    model = gf.Model(groups, 7, length)
    joint = large(model)
    assert_allclose(figures(large(model, per_group=True)), figures(joint), rtol=1e-6)

    alone = [
        large(gf.Model(gf.Group(size, 0.1, 1, np.diag(spectrum)), len(spectrum), length))
        for size, spectrum in zip(sizes, spectra, strict=True)
    ]
    entropy = np.average([part.free_entropy for part in alone], weights=sizes)
    assert joint.free_entropy == pytest.approx(entropy, rel=1e-9)

    # A group that never transmits but overlaps the others forces the general matrix recursion.
    bystander = gf.Group(1, 0, 1, np.ones((7, 7)))
    general = large(model.replace(groups=[*groups, bystander]))
    assert_allclose(figures(general)[2:-4], figures(joint)[2:], rtol=1e-6)


@pytest.mark.parametrize("share", [1.0, 0.9])
def test_per_group_processing_takes_the_others_as_noise(share):
    rings = [gf.covariance.one_ring(6, azimuth, 12) for azimuth in (0, 20)]
    model = gf.Model([gf.Group(400, 0.1, 5, ring) for ring in rings], 6, 70)
    values, vectors = np.linalg.eigh(rings[0])
    kept = np.cumsum(values) >= (1 - share) * 6
    basis = vectors[:, kept]
    leak = np.eye(kept.sum()) + 400 * 0.1 * 5 / 70 * basis.conj().T @ rings[1] @ basis
    root = np.linalg.cholesky(leak)
    whitened = np.linalg.inv(root) * values[kept] @ np.linalg.inv(root).conj().T
    alone = large(gf.Model(gf.Group(400, 0.1, 5, whitened), kept.sum(), 70)).groups[0]
    error = np.trace(root @ alone.channel_error @ root.conj().T).real + 5 * values[~kept].sum()

    found = large(model, per_group=True, subspace_energy=share)
    assert found.groups[0].channel_nmse == pytest.approx(error / 30, rel=1e-6)
    assert found.groups[0].missed_detection() == pytest.approx(alone.missed_detection(), rel=1e-6)
    assert found.nmse > large(model).nmse


@pytest.mark.parametrize(("activity", "antennas"), [(0.1, 1), (1e-5, 8), (0.9, 3), (0.02, 300)])
def test_a_gain_per_device_is_a_group_per_device(activity, antennas):
    gains = 10 ** np.random.default_rng(1).uniform(-1.5, 2, 600)
    length = max(1, int(600 * activity))
    whole = large(gf.Model(gf.Group(600, activity, gains), antennas, length))
    apart = large(gf.Model([gf.Group(1, activity, g) for g in gains], antennas, length))
    assert_allclose([whole.nmse, whole.free_entropy], [apart.nmse, apart.free_entropy], 1e-7)
    group = whole.groups[0]
    for rate in ("missed_detection", "false_alarm"):
        expected = [getattr(device, rate)(0.5) for device in apart.groups]
        assert_allclose(getattr(group, rate)(0.5, per_device=True), expected, 1e-5, 1e-300)
        assert getattr(group, rate)(0.5) == pytest.approx(np.mean(expected), rel=1e-6)
    own = [device.threshold_for(1e-3) for device in apart.groups]
    assert_allclose(group.threshold_for(1e-3, per_device=True), own, 1e-6, 1e-6)
    assert_allclose(group.device(7).channel_error, apart.groups[7].channel_error, 1e-6)


def test_the_suboptimal_region_shrinks_away_with_antennas():
    widths = [sum(t.amp - t.bayes for t in gf.transitions(bistable(m))) for m in (1, 2, 4, 8, 64)]
    assert widths[0] > widths[1] > widths[2] > widths[3] >= widths[4] == 0


def test_both_errors_vanish_with_antennas_and_the_limit_is_reached():
    models = [gf.Model(gf.Group(1000, 0.1, 2), 4**k, 80) for k in range(2, 6)]
    groups = [large(model).groups[0] for model in models]
    for rates in ([g.missed_detection() for g in groups], [g.false_alarm() for g in groups]):
        assert np.all(np.diff(rates) < 0)
        assert rates[-1] < 1e-20

    # With known activity, noise = 1 + (100 / 80) * 2 * noise / (2 + noise).
    limit = large(models[0], many_antennas=True)
    assert limit.noise == pytest.approx(max(np.roots([1, -1.5, -2])), rel=1e-7)
    assert_allclose(
        figures(large(models[-1], many_antennas=True)), figures(large(models[-1])), 1e-5
    )
