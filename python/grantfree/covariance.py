"""Channel covariances E[h h^H], (antennas, antennas), with a mean diagonal of 1.

On a linear array, a wave from azimuth θ (0 is broadside) reaches antenna m with the phase
2π m spacing sin θ. `spacing` is in wavelengths. Those phases run down the first column, so code
that puts them in the first row, as MATLAB's toeplitz(firstRow) does, has the mirrored azimuth.

The four models of a linear array also take an azimuth or a spread for each device, and then give
(devices, antennas, antennas).
"""

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _core
from ._random import Seed, generator

Covariance = NDArray[np.complex128]
_Characteristic = Callable[[NDArray[Any]], NDArray[Any]]

_LINEAR_APERTURE = 10_000  # Wavelengths. The cost of the quadrature grows with the aperture.
_PLANAR_APERTURE = 256


def one_ring(
    antennas: int, azimuth_deg: ArrayLike, half_width_deg: ArrayLike, spacing: float = 0.5
) -> Covariance:
    """Arrivals uniform over the azimuth plus or minus the half-width.

    Sionna's `one_ring_corr_mat` is not this model: it is `gaussian`, approximated for small
    spreads. MATLAB code that builds toeplitz(firstRow) from the phases exp(+2πi m spacing sin θ)
    gets the complex conjugate, which is the covariance of `-azimuth_deg` here.
    """
    return _linear(antennas, azimuth_deg, spacing, _uniform, half_width_deg=half_width_deg)


def gaussian(
    antennas: int, azimuth_deg: ArrayLike, spread_deg: ArrayLike, spacing: float = 0.5
) -> Covariance:
    """Local scattering with Gaussian angles of standard deviation `spread_deg`."""
    return _linear(antennas, azimuth_deg, spacing, _normal, spread_deg=spread_deg)


def laplacian(
    antennas: int, azimuth_deg: ArrayLike, spread_deg: ArrayLike, spacing: float = 0.5
) -> Covariance:
    """Local scattering with Laplacian angles of standard deviation `spread_deg`."""
    return _linear(antennas, azimuth_deg, spacing, _laplace, spread_deg=spread_deg)


def exponential(antennas: int, correlation: ArrayLike, azimuth_deg: ArrayLike = 0.0) -> Covariance:
    """Entries of modulus correlation^|m - n|, with the phases of a half-wavelength array."""
    antennas = _antennas(antennas)

    def lags(modulus: float, azimuth: float) -> NDArray[Any]:
        phase = np.pi * np.sin(_radians("azimuth_deg", azimuth, -360, 360))
        step = _arguments.within("correlation", modulus, 0, 1) * np.exp(1j * phase)
        return np.asarray(step ** np.arange(antennas))

    return _per_device(antennas, lags, correlation=correlation, azimuth_deg=azimuth_deg)


def planar(
    rows: int,
    columns: int,
    azimuth_deg: float,
    half_width_deg: float,
    elevation_deg: float = 0.0,
    elevation_half_width_deg: float = 0.0,
    spacing: float = 0.5,
) -> Covariance:
    """An upright array, numbered row by row, with arrivals uniform in azimuth and elevation.

    Row p, column q has the phase 2π spacing (p sin(elevation) + q cos(elevation) sin(azimuth)).
    """
    from scipy.special import roots_legendre

    rows, columns = _arguments.count("rows", rows), _arguments.count("columns", columns)
    antennas = _arguments.count("rows × columns", rows * columns, _core.MAX_ANTENNAS)
    step = _phase_step(spacing, _PLANAR_APERTURE / max(rows, columns))
    azimuth = _radians("azimuth_deg", azimuth_deg, -360, 360)
    width = _radians("elevation_half_width_deg", elevation_half_width_deg, 0, 90)
    nodes, weights = roots_legendre(int(step * (rows + columns) * width) + 24)
    elevations = _radians("elevation_deg", elevation_deg, -90, 90) + width * nodes
    law = _uniform(half_width_deg)
    across = np.array([_lags(columns, azimuth, step * np.cos(e), law) for e in elevations])
    up = np.exp(1j * step * np.outer(np.arange(1 - rows, rows), np.sin(elevations)))
    by_lag = (up * weights / 2) @ np.hstack([across[:, :0:-1].conj(), across])
    p, q = np.divmod(np.arange(antennas), columns)
    result: Covariance = by_lag[p[:, None] - p + rows - 1, q[:, None] - q + columns - 1]
    return result


def dft_block(antennas: int, first: int, rank: int) -> Covariance:
    """Equal power on `rank` neighbouring DFT beams from beam `first`, counted cyclically."""
    antennas = _antennas(antennas)
    first = _arguments.count("first", first, antennas - 1, least=0)
    rank = _arguments.count("rank", rank, antennas)
    power = np.roll(np.arange(antennas) < rank, first) * antennas / rank
    return _toeplitz(np.fft.ifft(power))


def dft_blocks(antennas: int, groups: int, rank: int | None = None) -> list[Covariance]:
    """One covariance per group, on exactly orthogonal subspaces; by default as wide as fit."""
    antennas = _antennas(antennas)
    groups = _arguments.count("groups", groups, antennas)
    _arguments.check_elements("covariances", groups, antennas, antennas)
    stride = antennas // groups
    rank = stride if rank is None else _arguments.count("rank", rank, stride)
    return [dft_block(antennas, group * stride, rank) for group in range(groups)]


def from_samples(channels: ArrayLike, shrinkage: float = 0.0) -> Covariance:
    """The covariance that devices share, from channels (devices, M) or (snapshots, devices, M).

    Each device is scaled to unit gain first, so that the strongest does not stand for all. With
    few samples, `shrinkage` in [0, 1] moves that share of the power to the identity.
    """
    shrinkage = _arguments.within("shrinkage", shrinkage, 0, 1)
    covariance = _scatter(_directions(channels))
    power = covariance.trace().real / len(covariance)
    if power == 0:
        raise ValueError("channels are all zero; expected at least one that is not")
    result: Covariance = (1 - shrinkage) / power * covariance + shrinkage * np.eye(len(covariance))
    return result


def group_by_subspace(channels: ArrayLike, groups: int, seed: Seed = 0) -> NDArray[np.intp]:
    """A label below `groups` for each device of channels (devices, M) or (snapshots, devices, M).

    Spherical k-means on the devices' normalised h h^H, the best of several starts.
    """
    directions = _directions(channels)
    heard = np.flatnonzero(directions.any(axis=(0, 2)))  # The others say nothing of a subspace.
    if not len(heard):
        raise ValueError("channels are all zero; expected at least one that is not")
    groups = _arguments.count("groups", groups, min(len(heard), _core.MAX_GROUPS))
    rng = generator(seed, "grouping")
    # A few hundred devices a group fix the centres; the others are only assigned to them.
    sample = directions[:, rng.permutation(heard)[: 250 * groups]]
    fits = [_cluster(sample, groups, rng) for _ in range(5)]
    centres = max(fits, key=lambda centres: _affinity(sample, centres).max(axis=0).sum())
    return np.asarray(_affinity(directions, centres).argmax(axis=0))


def _cluster(directions: NDArray[Any], groups: int, rng: np.random.Generator) -> list[Covariance]:
    def centre(members: Any) -> Covariance:
        scatter = _scatter(directions[:, members])
        return scatter / (float(np.linalg.norm(scatter)) or 1)

    served, centres = np.zeros(directions.shape[1]), []
    for group in range(groups):  # Seed each group among the devices that are served worst.
        worst = np.argsort(served)[: len(served) // groups if group else None]
        centres.append(centre([rng.choice(worst)]))
        served = np.maximum(served, _affinity(directions, centres[-1:])[0])
    labels = np.full(len(served), -1)
    for _ in range(30):
        previous, labels = labels, _affinity(directions, centres).argmax(axis=0)
        if np.array_equal(previous, labels):
            break
        centres = [centre(labels == group) for group in range(groups)]
    return centres


def _affinity(directions: NDArray[Any], centres: list[Covariance]) -> NDArray[np.float64]:
    """h^H C h, (centres, devices)."""
    conjugate = directions.conj()
    return np.array([np.einsum("snm,snm->n", directions @ c.T, conjugate).real for c in centres])


def _antennas(antennas: int) -> int:
    return _arguments.count("antennas", antennas, _core.MAX_ANTENNAS)


def _radians(name: str, degrees: float, least: float, most: float) -> float:
    return _arguments.within(name, degrees, least, most) * np.pi / 180


def _phase_step(spacing: float, most: float) -> float:
    return 2 * np.pi * _arguments.within("spacing", spacing, 0, max(most, 0.5))


def _uniform(half_width_deg: float) -> _Characteristic:
    width = _radians("half_width_deg", half_width_deg, 0, 180)
    return lambda n: np.sinc(n * width / np.pi)


def _normal(spread_deg: float) -> _Characteristic:
    spread = _radians("spread_deg", spread_deg, 0, 360)
    return lambda n: np.exp(-((n * spread) ** 2) / 2)


def _laplace(spread_deg: float) -> _Characteristic:
    spread = _radians("spread_deg", spread_deg, 0, 360)
    return lambda n: 1 / (1 + (n * spread) ** 2 / 2)


def _linear(
    antennas: int,
    azimuth_deg: ArrayLike,
    spacing: float,
    law: Callable[[float], _Characteristic],
    **width: ArrayLike,
) -> Covariance:
    """`width` is the argument of `law`, under its public name."""
    antennas = _antennas(antennas)
    step = _phase_step(spacing, _LINEAR_APERTURE / antennas)

    def lags(azimuth: float, spread: float) -> NDArray[Any]:
        return _lags(antennas, _radians("azimuth_deg", azimuth, -360, 360), step, law(spread))

    return _per_device(antennas, lags, azimuth_deg=azimuth_deg, **width)


def _per_device(antennas: int, lags: Callable[..., NDArray[Any]], **values: Any) -> Covariance:
    """The covariance of `lags(*values)`, or one for each device if any value is a vector."""
    arrays = {name: _arguments.real_array(name, value).squeeze() for name, value in values.items()}
    devices = max(array.size for array in arrays.values())
    for name, array in arrays.items():
        if array.shape not in [(), (devices or 1,)]:
            raise ValueError(
                f"{name} has shape {array.shape}; expected one number, or one for each device"
            )
    if devices == 1:
        return _toeplitz(lags(*values.values()))
    _arguments.check_elements("covariances", devices, antennas, antennas)
    return np.array([_toeplitz(lags(*own)) for own in np.broadcast(*arrays.values())])


def _lags(antennas: int, azimuth: float, step: float, law: _Characteristic) -> NDArray[Any]:
    """E exp(i m step sin θ) for each lag m; `law` is the characteristic function of θ - azimuth.

    exp(iz sin θ) has no harmonics much past z (Jacobi-Anger), so cutting the density's Fourier
    series there makes the trapezoidal rule exact to rounding, even for a density with corners.
    """
    reach = abs(step) * antennas
    harmonics = int(reach + 12 * reach ** (1 / 3)) + 16
    weights = np.fft.irfft(law(np.arange(harmonics)), 2 * harmonics)
    phases = 1j * step * np.sin(azimuth + np.pi * np.arange(2 * harmonics) / harmonics)
    side = isqrt(antennas) + 1  # Lag m = side * a + b needs only 2 * side exponentials a node.
    fine = np.outer(np.arange(side), phases)
    return np.ravel((np.exp(side * fine) * weights) @ np.exp(fine).T)[:antennas]


def _toeplitz(column: NDArray[Any]) -> Covariance:
    by_lag = np.concatenate([column[:0:-1], column[:1].real, column[1:].conj()])
    return np.lib.stride_tricks.sliding_window_view(by_lag, len(column))[::-1].copy()


def _directions(channels: ArrayLike) -> NDArray[Any]:
    """Channels as (snapshots, devices, M), with each device's energy 1, or 0 if it has none."""
    samples = _arguments.snapshots("channels", channels)
    _antennas(samples.shape[2])
    norm = np.sqrt((abs(samples) ** 2).sum(axis=(0, 2)))
    return np.asarray(samples / np.where(norm > 0, norm, 1)[:, None])


def _scatter(samples: NDArray[Any]) -> Covariance:
    rows = samples.reshape(-1, samples.shape[-1])
    return np.asarray(rows.T @ rows.conj())
