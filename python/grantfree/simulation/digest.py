"""A few numbers that tell whether slots, and the answers of the user's functions, are as before.

Code cannot be compared, since it depends on helpers, data and libraries; its outputs can. A hash of
them would differ with each machine's rounding, so each output is summed with irregular weights.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# By the slots and then each function, by output: the energy and the weighted sum.
type Digest = NDArray[np.float64]

EMPTY: Digest = np.empty(0)
LEAST_SLOTS = 16  # Enough to show an edit that matters, and few enough to replay for every point.
_ROUNDING = 1e-5  # Allows for single precision, summed in another order.


class Rows(NamedTuple):
    """An array that is zero but for some rows."""

    mask: NDArray[np.bool_]
    rows: NDArray[Any]


type Output = NDArray[Any] | Rows | None


def of(outputs: Iterable[Output]) -> list[list[float]]:
    return [[0.0, 0.0] if output is None else _sums(output) for output in outputs]


def merged(first: Digest, second: Digest) -> Digest:
    if first.size and second.size:
        return first + second
    return first if first.size else second


def first_difference(old: Digest, new: Digest) -> int | None:
    """0 if the slots differ, else k if the k-th function's answers do, else None."""
    if old.shape != new.shape:
        return 0
    energy = old[..., 0]
    allowed = _ROUNDING * np.stack([energy, np.sqrt(energy)], axis=-1)
    agree = (abs(new - old) <= allowed).all(axis=(1, 2))
    return None if agree.all() else int(agree.argmin())


def _sums(output: NDArray[Any] | Rows) -> list[float]:
    array = output.rows if isinstance(output, Rows) else output
    values = array.view(array.real.dtype) if array.dtype.kind == "c" else array.astype(float)
    energy = float(np.vdot(values, values))
    if isinstance(output, Rows):
        rows, values = _weighted(values, keep=1), np.zeros(output.mask.shape)
        values[output.mask] = rows
    return [energy, float(_weighted(values, keep=0))]


def _weighted(values: Any, keep: int) -> Any:
    """The sum over all but the first `keep` axes."""
    while values.ndim > keep:
        weights = np.arange(1.0, values.shape[-1] + 1)
        values = values @ np.cos(np.square(weights, out=weights), out=weights)
    return values
