"""Covariances against direct integration, pilots against their defining properties, and draws."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, linalg, stats

import grantfree as gf

LAWS = {
    gf.covariance.one_ring: lambda width: stats.uniform(-width, 2 * width),
    gf.covariance.gaussian: lambda width: stats.norm(scale=width),
    gf.covariance.laplacian: lambda width: stats.laplace(scale=width / np.sqrt(2)),
}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(LAWS)),
    st.integers(1, 70),
    st.floats(-90, 90),
    st.floats(0.1, 30),
    st.floats(0.1, 1.5),
)
def test_linear_arrays_match_direct_integration(build, antennas, azimuth, width, spacing):
    law = LAWS[build](np.radians(width))
    offsets = np.linspace(law.ppf(1e-12), law.isf(1e-12), 40_001)
    phases = 2 * np.pi * spacing * np.sin(np.radians(azimuth) + offsets)
    covariance = build(antennas, azimuth, width, spacing)
    for m, n in [(antennas - 1, 0), (antennas // 3, antennas // 2), (0, 0)]:
        expected = integrate.simpson(np.exp(1j * (m - n) * phases) * law.pdf(offsets), x=offsets)
        assert abs(covariance[m, n] - expected) < 1e-8
    gf.Model(gf.Group(1, 0.5, covariance=covariance), antennas, 1)


def test_planar_array_matches_a_sum_of_plane_waves():
    nodes, weights = np.polynomial.legendre.leggauss(60)
    azimuth, elevation = np.meshgrid(np.radians(25 + 15 * nodes), np.radians(-20 + 10 * nodes))
    row, column = np.divmod(np.arange(15), 5)
    path = np.outer(row, np.sin(elevation)) + np.outer(column, np.cos(elevation) * np.sin(azimuth))
    waves = np.exp(1j * np.pi * path)
    expected = (waves * np.outer(weights, weights).ravel() / 4) @ waves.conj().T
    assert_allclose(gf.covariance.planar(3, 5, 25, 15, -20, 10), expected, atol=1e-12)


def test_exponential_at_full_correlation_is_one_plane_wave():
    wave = np.exp(1j * np.pi * np.arange(6) * np.sin(np.radians(40)))
    assert_allclose(gf.covariance.exponential(6, 1, 40), np.outer(wave, wave.conj()), atol=1e-14)
    assert_allclose(gf.covariance.exponential(3, 0.5)[0], [1, 0.5, 0.25])


def test_dft_blocks_are_orthogonal_projections():
    a, b, c = gf.covariance.dft_blocks(14, 3)
    assert_allclose([a @ b, b @ c, c @ a], 0, atol=1e-13)
    assert_allclose(np.linalg.eigvalsh(b), [0] * 10 + [3.5] * 4, atol=1e-13)


def test_draws_have_the_models_statistics():
    covariance = gf.covariance.one_ring(4, 30, 10)
    groups = [gf.Group(3, 0.3, [1, 4, 9]), gf.Group(2, 0.8, 5, covariance)]
    model = gf.Model(groups, 4, 6, noise_variance=0.25)
    pilots = gf.pilots.qpsk(6, 5)
    batch = gf.draw(model, pilots, seed=0, slots=20_000)
    assert_allclose(batch.active.mean(0), [0.3] * 3 + [0.8] * 2, atol=0.015)
    assert_allclose(np.var(batch.received - pilots @ batch.signal), 0.25, rtol=0.01)
    for device, expected in [(1, 4 * np.eye(4)), (4, 5 * covariance)]:
        rows = batch.signal[batch.active[:, device], device]
        assert_allclose(rows.T @ rows.conj() / len(rows), expected, atol=0.2)
    assert_allclose(gf.covariance.from_samples(batch.signal[:, 3:]), covariance, atol=0.03)


def test_exact_counts_and_own_channels():
    model = gf.Model([gf.Group(6, 0.5), gf.Group(3, 0.0), gf.Group(4, 0.5)], 2, 5)
    pilots, channels = gf.pilots.gaussian(5, 13), np.arange(26).reshape(13, 2) * 1j
    batch = gf.draw(model, pilots, 0, slots=50, active=7, channels=channels)
    assert (batch.active.sum(1) == 7).all()
    assert not batch.active[:, 6:9].any()
    assert_array_equal(batch.signal, batch.active[..., None] * channels)
    slot = gf.draw(model, pilots, 0, active=[2, 0, 4])
    assert [slot.active[part].sum() for part in model.slices] == [2, 0, 4]
    with pytest.raises(ValueError, match=r"channels has shape \(2, 13\).*transposed"):
        gf.draw(model, pilots, channels=channels.T)


def test_one_seed_gives_unrelated_pilots_and_noise():
    pilots = gf.pilots.gaussian(500, 4, seed=0)
    slot = gf.draw(gf.Model(gf.Group(4, 0.0), 4, 500), pilots, seed=0)
    assert (
        abs(
            np.fft.ifft(np.fft.fft(slot.received.ravel()) * np.fft.fft(pilots.ravel()).conj())
        ).max()
        < 10
    )


def test_grouping_recovers_the_subspaces():
    groups = [
        gf.Group(40, 1, 10.0**k, gf.covariance.one_ring(32, 25 * k - 50, 5)) for k in range(5)
    ]
    channels = gf.draw(gf.Model(groups, 32, 1), np.ones((1, 200)), seed=0).signal
    labels = gf.covariance.group_by_subspace(channels, 5).reshape(5, 40)
    assert (labels == labels[:, :1]).all()
    assert len(set(labels[:, 0])) == 5


@pytest.mark.parametrize("build", gf.pilots.KINDS.values())
@pytest.mark.parametrize("shape", [(1, 1), (12, 100), (9, 4)])
def test_pilots_have_unit_norm_and_repeat(build, shape):
    pilots = build(*shape, seed=3)
    assert pilots.shape == shape
    assert_allclose(np.linalg.norm(pilots, axis=0), 1)
    assert_array_equal(pilots, build(*shape, seed=3))
    assert build(*shape, dtype=np.complex64).dtype == np.complex64


def test_structured_pilots_have_their_correlations():
    pilots = gf.pilots.zadoff_chu(13, 156)
    same_root = np.kron(np.eye(12), np.ones((13, 13)))
    expected = np.where(same_root, np.eye(156), 13**-0.5)
    assert_allclose(abs(pilots.conj().T @ pilots), expected, atol=1e-13)
    pilots = gf.pilots.partial_dft(10, 40)
    assert_allclose(pilots @ pilots.conj().T, 4 * np.eye(10), atol=1e-13)


def test_pilots_do_not_overflow_where_the_default_integer_has_32_bits(monkeypatch):
    builds = [(gf.pilots.partial_dft, 4, 100_003), (gf.pilots.zadoff_chu, 46_349, 2)]
    expected = [build(*shape) for build, *shape in builds]
    arange = np.arange
    monkeypatch.setattr(np, "arange", lambda stop, dtype=np.int32: arange(stop, dtype=dtype))
    for (build, *shape), pilots in zip(builds, expected, strict=True):
        assert_array_equal(build(*shape), pilots)


def test_the_conventions_of_other_code():
    lag, azimuth, spread = np.pi * np.arange(8), np.radians(30), np.radians(2)
    column = np.exp(1j * lag * np.sin(azimuth) - (spread * lag * np.cos(azimuth)) ** 2 / 2)
    small_angle = linalg.toeplitz(column)  # The formula that Sionna documents as one-ring.
    assert_allclose(gf.covariance.gaussian(8, 30, 2), small_angle, atol=0.01)
    by_first_row = linalg.toeplitz(column.conj(), column)
    assert_allclose(gf.covariance.gaussian(8, -30, 2), by_first_row, atol=0.01)


def test_a_text_is_not_taken_for_a_switch_or_a_model():
    with pytest.raises(ValueError, match="grid is 'no'; expected True or False"):
        gf.Model(gf.Group(4, 0.1), 2, 3, choices=2, grid="no")
    with pytest.raises(ValueError, match="model is a str; expected a Model"):
        gf.draw("cell.toml", gf.pilots.qpsk(3, 4))
