"""Pilot matrices, (pilot_length, devices), with columns of unit norm.

The matrices all take the same arguments, and `dtype=np.complex64` halves their memory. `Fourier`
pilots are not stored at all.
"""

from collections.abc import Callable
from itertools import count
from math import isqrt, prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arguments, _core
from ._fourier import Fourier as Fourier
from ._random import Seed, complex_normal, generator

if TYPE_CHECKING:
    from .model import Model

type Pilots = NDArray[Any] | Fourier
type PilotsLike = ArrayLike | Fourier


def gaussian(
    pilot_length: int, devices: int, seed: Seed = 0, dtype: DTypeLike = np.complex128
) -> NDArray[Any]:
    """Independent complex Gaussian symbols, which is what the theory assumes."""
    shape = _shape(pilot_length, devices, dtype)
    pilots = complex_normal(generator(seed, "pilots"), shape, dtype=dtype)
    parts = pilots.view(pilots.real.dtype)
    energy = np.einsum("tn,tn->n", parts, parts)
    parts *= np.repeat((energy[::2] + energy[1::2]) ** -0.5, 2)
    return pilots


def qpsk(
    pilot_length: int, devices: int, seed: Seed = 0, dtype: DTypeLike = np.complex128
) -> NDArray[Any]:
    """Independent symbols from (±1 ± i) / sqrt(2 pilot_length)."""
    shape = _shape(pilot_length, devices, dtype)
    symbols = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / np.sqrt(2 * shape[0])
    chosen = generator(seed, "pilots").integers(4, size=shape, dtype=np.uint8)
    return np.asarray(symbols.astype(dtype)[chosen])


def random_phase(
    pilot_length: int, devices: int, seed: Seed = 0, dtype: DTypeLike = np.complex128
) -> NDArray[Any]:
    """Symbols of constant modulus with independent, uniform phases."""
    shape = _shape(pilot_length, devices, dtype)
    rng = generator(seed, "pilots")
    return _constant_modulus(shape, dtype, lambda _: _phasor(rng.random(shape[1])))


def zadoff_chu(
    pilot_length: int, devices: int, seed: Seed = 0, dtype: DTypeLike = np.complex128
) -> NDArray[Any]:
    """Every cyclic shift of root 1, then of root 2, and so on; `seed` has no effect.

    The sequences have the least odd prime length P >= pilot_length and are cut to fit, so there
    are P (P - 1) of them. Uncut, those of one root are orthogonal and others correlate by P^-1/2.
    """
    shape = length, devices = _shape(pilot_length, devices, dtype)
    prime = next(p for p in count(max(length, 3)) if all(p % d for d in range(2, isqrt(p) + 1)))
    if devices > prime * (prime - 1):
        raise ValueError(
            f"devices is {devices}; pilot_length {length} has only {prime * (prime - 1)} "
            "Zadoff-Chu sequences"
        )
    root, shift = np.divmod(np.arange(devices, dtype=np.int64) + prime, prime)

    n = np.arange(length + prime, dtype=np.int64)
    triangular, unity = n * (n + 1) // 2 % prime, _phasor(np.arange(prime) / prime)
    return _constant_modulus(shape, dtype, lambda t: unity[-root * triangular[t + shift] % prime])


def partial_dft(
    pilot_length: int, devices: int, seed: Seed = 0, dtype: DTypeLike = np.complex128
) -> NDArray[Any]:
    """Random rows of the DFT matrix of size max(devices, pilot_length)."""
    shape = _shape(pilot_length, devices, dtype)
    size, columns = max(shape), np.arange(shape[1], dtype=np.int64)  # Products pass 2^31.
    rows = generator(seed, "pilots").choice(size, shape[0], replace=False)
    unity = _phasor(np.arange(size) / size)
    return _constant_modulus(shape, dtype, lambda t: unity[-rows[t] * columns % size])


KINDS = {kind.__name__: kind for kind in (gaussian, qpsk, random_phase, zadoff_chu, partial_dft)}
NAMES = (*KINDS, "fourier")


def fourier(pilot_length: int, devices: int, seed: Seed = 0) -> Fourier:
    """Random rows of the DFT matrix: the pilots of `partial_dft`, but never stored."""
    devices = _arguments.count("devices", devices, _core.MAX_DEVICES)
    length = _arguments.count("pilot_length", pilot_length)
    if length > devices:
        raise ValueError(
            f"pilot_length is {length}; expected at most the {devices} rows of the DFT matrix"
        )
    return Fourier(generator(seed, "pilots").choice(devices, length, replace=False), devices)


def for_model(model: "Model", kind: str = "gaussian", seed: Seed = 0) -> Pilots:  # noqa: UP037
    """Pilots of the shape that the model takes, from the function of this module named `kind`."""
    length, *rest = model.pilot_shape
    if _arguments.choice("pilots", kind, NAMES) == "fourier":
        return model.checked_pilots(fourier(length, model.devices, seed))
    return KINDS[kind](length, prod(rest), seed).reshape(length, *rest)


def _shape(pilot_length: int, devices: int, dtype: DTypeLike) -> tuple[int, int]:
    _arguments.choice("dtype", str(np.dtype(dtype)), ["complex64", "complex128"])
    shape = (
        _arguments.count("pilot_length", pilot_length, _core.MAX_PILOT_LENGTH),
        _arguments.count("devices", devices, _core.MAX_DEVICES),
    )
    _arguments.check_elements("pilots", *shape)
    return shape


def _constant_modulus(
    shape: tuple[int, int], dtype: DTypeLike, phasors: Callable[[int], NDArray[Any]]
) -> NDArray[Any]:
    """Filled symbol by symbol, so that no temporary is as large as the result."""
    pilots: NDArray[Any] = np.empty(shape, dtype)
    for symbol, row in enumerate(pilots):
        row[:] = phasors(symbol) * shape[0] ** -0.5
    return pilots


def _phasor(turns: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.exp(2j * np.pi * turns))
