"""The choices and paths that stand for a signature.

A choice is a message and a cell of the grid of offsets. Its paths are the leading eigenvectors of
the covariance of the signature over that cell and over the taps. All cells are shifts of one
another, so they share one set of eigenvectors.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _core
from .signature import Complexes, Offset, Reals, Signature

# The energy that the paths may leave out of the strongest device, over the noise of one symbol.
# A path so faint cannot be estimated, nor be taken for another device.
_NEGLIGIBLE = 0.05
_ROUNDING = 1e-14  # A smaller share of the energy is lost in the sum of the others.
# Cells for each cycle. Past the last, a further path removes far more error than further cells.
_OVERSAMPLINGS = (1, 2, 3, 4, 6)
# What not knowing the offset within a cell may add to a channel's information, in nats for each
# antenna. That is a second path 5 dB below the noise.
_CELL_INFORMATION = 0.25
_NODES = 6  # Of Gauss-Legendre in a cell, whose shares are then right to 1e-5 over a whole cycle.


class Basis:
    """A signature at a block length and an SNR. Choices are numbered message by message."""

    def __init__(self, signature: Signature, length: int, snr_db: float) -> None:
        self.signature, self.length, self.snr_db = signature, length, snr_db
        self.snr = 10 ** (snr_db / 10)
        self.sent_length = signature.sent_length(length)
        self.offsets = signature.offsets(length)
        self.taps, self.probe = signature.taps(length), signature.probe(length)
        self.messages = 1 << signature.bits
        # The probe's eigenvectors and their shares, where the offsets are known.
        self.aligned = _eigenvectors(self.probe[:, None] * self.taps)
        self.counts = tuple(map(self._cell_count, range(len(self.offsets))))
        self.cells = math.prod(self.counts)
        self.choices = _arguments.count(
            "the number of choices, from the bits and the offsets,",
            self.messages * self.cells,
            _core.MAX_COLUMNS,
        )
        self.widths = np.array(list(map(_width, self.offsets, self.counts, strict=True)))
        vectors, shares = self._over_cell(self.widths)
        from_here = np.cumsum(shares[::-1])[::-1]
        kept = max(np.count_nonzero(from_here * self.snr > _NEGLIGIBLE), 1)
        self.paths = tuple(shares[:kept].tolist())
        self.modes = vectors[:, :kept] / self.probe[:, None]  # (sent_length, paths)

    @staticmethod
    @lru_cache(maxsize=32)
    def of(signature: Signature, length: int, snr_db: float) -> Basis:
        return Basis(signature, length, snr_db)

    @cached_property
    def centres(self) -> Reals:
        """The offsets in the middle of each cell, (cells, offsets)."""
        return np.array(list(product(*map(_centres, self.offsets, self.counts, strict=True))))

    def shift(self, signals: Complexes, offsets: Reals) -> Complexes:
        """As the signature's, where one signal or one row of offsets may serve all."""
        [count] = np.broadcast_shapes(signals.shape[:1], offsets.shape[:1])
        signals = np.broadcast_to(signals, (count, *signals.shape[1:]))
        offsets = np.broadcast_to(offsets, (count, offsets.shape[1]))
        return self.signature.shift(signals, offsets, self.length)

    def columns(self, pilots: NDArray[Any]) -> NDArray[Any]:
        """(length, K, messages * cells * paths), from the pilots (sent_length, K, messages)."""
        _, devices, messages = pilots.shape
        shape = (self.length, devices, messages, self.cells, len(self.paths))
        _arguments.check_elements("the pilots' columns", *shape)
        columns = np.empty(shape, np.result_type(pilots, np.complex64))
        signals = (pilots[..., None] * self.modes[:, None, None]).reshape(1, len(pilots), -1)
        for cell, centre in enumerate(self.centres):
            columns[:, :, :, cell] = self.shift(signals, centre[None]).reshape(*shape[:3], shape[4])
        return columns.reshape(self.length, devices, -1)

    def cell_of(self, offsets: Reals) -> NDArray[np.intp]:
        """The cell in which each row of (K, offsets) lies."""
        cell = np.zeros(len(offsets), np.intp)
        for offset, count, values in zip(self.offsets, self.counts, offsets.T, strict=True):
            centres = _centres(offset, count)
            cell = cell * count + np.searchsorted((centres[1:] + centres[:-1]) / 2, values)
        return cell

    def same_choices(self, other: Basis) -> bool:
        """Whether a choice means the same in both."""
        grids = [
            [(o, n) for o, n in zip(b.offsets, b.counts, strict=True) if n > 1]
            for b in (self, other)
        ]
        return self.messages == other.messages and grids[0] == grids[1]

    def differ(self, first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether choices differ by more than a step to the next cell of a continuous offset.

        An offset near the edge of a cell is as well described by the neighbour.
        """
        shape = (self.messages, *self.counts)
        steps = np.subtract(np.unravel_index(first, shape), np.unravel_index(second, shape))
        allowed = [0, *(offset.values is None for offset in self.offsets)]
        return np.asarray((abs(steps.T) > allowed).any(axis=1))

    def _cell_count(self, axis: int) -> int:
        """The fewest cells along one offset that cost little."""
        offset, fixed = self.offsets[axis], self.signature.oversampling
        if offset.values is not None:
            return offset.values
        aligned = self._information(self.aligned[1])
        for oversampling in (fixed,) if fixed else _OVERSAMPLINGS:
            count = max(math.ceil(round(offset.cycles * oversampling, 9)), 1)
            widths = np.eye(len(self.offsets))[axis] * _width(offset, count)
            if self._information(self._over_cell(widths)[1]) <= aligned + _CELL_INFORMATION:
                break
        return count

    def _information(self, shares: Reals) -> float:
        return float(np.log1p(self.snr * shares).sum())

    def _over_cell(self, widths: Sequence[float] | Reals) -> tuple[Complexes, Reals]:
        """The eigenvectors and their shares, for offsets that are uniform about zero."""
        vectors, shares = self.aligned
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        for step in np.diag(widths)[np.flatnonzero(widths)]:
            shifted = self.shift((vectors * np.sqrt(shares))[None], np.outer(nodes / 2, step))
            weighted = shifted[:, : self.sent_length] * np.sqrt(weights / 2)[:, None, None]
            vectors, shares = _eigenvectors(np.hstack(list(weighted)))
        return vectors, shares


def _eigenvectors(factor: Complexes) -> tuple[Complexes, Reals]:
    """Of factor factor^H, scaled to unit power per symbol, and the share of the energy in each."""
    vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
    shares = values**2 / len(factor)
    # Each library returns other phases; these are the same everywhere.
    vectors *= np.exp(-1j * np.angle(vectors[0])) * len(factor) ** 0.5
    return vectors[:, shares > _ROUNDING], shares[shares > _ROUNDING]


def _width(offset: Offset, count: int) -> float:
    return 0.0 if offset.values else (offset.high - offset.low) / count


def _centres(offset: Offset, count: int) -> Reals:
    margin = _width(offset, count) / 2
    return np.linspace(offset.low + margin, offset.high - margin, count)
