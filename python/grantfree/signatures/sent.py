"""Random transmissions as nature makes them: over the true taps, and at offsets off the grid."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .basis import Basis
from .signature import Complexes, Reals
from .transmissions import Transmissions

_ELEMENTS_AT_ONCE = 2**20  # Of the temporaries for a run of devices: 16 MB each.


class Sent(Transmissions):
    """The truth about the active devices of a slot or a batch."""

    def __init__(
        self,
        basis: Basis,
        pilots: NDArray[Any],
        devices: NDArray[np.intp],
        fading: Complexes,
        rng: np.random.Generator,
    ) -> None:
        """Draws a message and offsets for each of `devices`, whose taps fade as (K, taps, M)."""
        message = rng.integers(basis.messages, size=len(devices))
        offsets = rng.random((len(devices), len(basis.offsets)))
        for offset, values in zip(basis.offsets, offsets.T, strict=True):
            if offset.values:
                values[:] = np.floor(values * offset.values) / max(offset.values - 1, 1)
            values[:] = offset.low + values * (offset.high - offset.low)
        super().__init__(basis, message, offsets, self._probed_by_all)
        self._offsets: Reals = offsets
        self._pilots, self._fading = np.atleast_3d(pilots)[:, devices, message].T, fading
        self._cell = basis.cell_of(offsets)
        self.choice = message * basis.cells + self._cell

    @cached_property
    def parts(self) -> Complexes:
        """(K, T, M): what each device adds to its block."""
        return self.parts_of(slice(None))

    def parts_of(self, rows: slice) -> Complexes:
        return self._delivered(self._pilots[rows], rows)

    def runs(self) -> Iterator[slice]:
        """The devices, so few at a time that their parts take little memory."""
        basis, (count, _, antennas) = self.basis, self._fading.shape
        step = max(_ELEMENTS_AT_ONCE // (basis.length * max(antennas, len(basis.paths))), 1)
        return (slice(first, first + step) for first in range(0, count, step))

    def path_channels(self) -> Complexes:
        """(K, paths, M): the projection of each device's response on the paths of its choice."""
        basis = self.basis
        channels = np.empty((len(self.choice), len(basis.paths), self._fading.shape[2]), complex)
        signals = (basis.probe[:, None] * basis.modes)[None] / basis.sent_length
        for rows in self.runs():
            paths = basis.shift(signals, basis.centres[self._cell[rows]])
            channels[rows] = paths.conj().swapaxes(1, 2) @ self._delivered(basis.probe, rows)
        return channels

    def _probed_by_all(self) -> Complexes:
        return self._delivered(self.basis.probe, slice(None))

    def _delivered(self, pilots: NDArray[Any], rows: slice) -> Complexes:
        faded = pilots[..., None] * (self.basis.taps @ self._fading[rows])
        return self.basis.shift(faded, self._offsets[rows])
