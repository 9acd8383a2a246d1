"""Seeded random streams."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arguments

type Seed = int | np.random.Generator | None


def whole_seed(seed: Any) -> int:
    return _arguments.count("seed", int(seed) if isinstance(seed, np.integer) else seed, 2**128, 0)


def generator(seed: Seed, purpose: str, *index: int) -> np.random.Generator:
    """One seed gives independent streams, so seed 0 for both pilots and noise is harmless."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    key = (zlib.crc32(purpose.encode()), *index)
    return np.random.default_rng(np.random.SeedSequence(whole_seed(seed), spawn_key=key))


def complex_normal(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    variance: float = 1.0,
    dtype: DTypeLike = np.complex128,
) -> NDArray[Any]:
    values: NDArray[Any] = np.empty(shape, dtype)
    parts = values.view(values.real.dtype)
    rng.standard_normal(out=parts, dtype=parts.dtype)
    parts *= (variance / 2) ** 0.5
    return values
