"""What some devices sent and met on the way, in physical terms: as drawn, or as estimated."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .basis import Basis
from .signature import Complexes, Reals

# An offset is sought at these steps about the best so far. They reach one cell at first, and each
# round reaches as far as the spacing of the last, so three rounds end at 1/64 of a cell.
_STEPS = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4]) / 4
_REACHES = (1, 1 / 4, 1 / 16)


class Transmissions:
    """A row for each of K devices. Each offset of the signature is an attribute, (K,), by name.

    `message` is the index of the pilot that each device chose, (K,).
    """

    def __init__(
        self, basis: Basis, message: NDArray[Any], offsets: Reals, probed: Callable[[], Complexes]
    ) -> None:
        """`probed` gives the signature's probe as each device's channel would deliver it."""
        self.message = message
        self.offsets = {o.name: values for o, values in zip(basis.offsets, offsets.T, strict=True)}
        self.basis, self._probed = basis, probed

    @property
    def bits(self) -> NDArray[np.uint8]:
        """(K, bits): the binary digits of `message`, the highest first."""
        places = np.arange(self.basis.signature.bits)[::-1]
        return np.asarray(self.message[:, None] >> places & 1, np.uint8)

    @cached_property
    def response(self) -> Complexes:
        """(K, T, M): the channel's factor on each row of the block, with the offsets' phases."""
        basis = self.basis
        probe = np.pad(basis.probe, (0, basis.length - basis.sent_length), constant_values=1)
        return self._probed() / probe[:, None]

    def __getattr__(self, name: str) -> Reals:
        offsets: dict[str, Reals] = vars(self).get("offsets", {})
        if name not in offsets:
            raise AttributeError(f"no attribute {name!r}; the offsets are {list(offsets)}")
        return offsets[name]

    def __repr__(self) -> str:
        known = [*["bits"] * bool(self.basis.signature.bits), *self.offsets, "response"]
        return f"Transmissions({len(self.message)} devices: {', '.join(known)})"


def estimated(
    basis: Basis, choice: NDArray[Any], channels: NDArray[Any], snr: Reals
) -> Transmissions:
    """From the devices' choices and SNRs, (K,), and their estimates, (K, columns, M)."""
    message, cell = np.divmod(choice, basis.cells)
    shape = (len(choice), basis.messages, basis.cells * len(basis.paths), channels.shape[-1])
    columns = basis.columns(basis.probe[:, None, None])[:, 0]
    channels, offsets = channels.reshape(shape).sum(axis=1), basis.centres[cell]
    if basis.widths.any():
        # The estimate shrinks the faint paths, and with them the distance from the cell's centre.
        path_snr = np.outer(snr, np.tile(basis.paths, basis.cells))
        wiener = np.where(path_snr > 0, path_snr / (1 + path_snr), 1)
        _refine(basis, offsets, columns @ (channels / wiener[..., None]))
    return Transmissions(basis, message, offsets, partial(np.matmul, columns, channels))


def _refine(basis: Basis, offsets: Reals, probed: Complexes) -> None:
    """Moves the offsets to where the taps make the observed responses most likely."""
    vectors, shares = basis.aligned
    filters = (vectors * np.sqrt(basis.snr * shares / (1 + basis.snr * shares)))[None]

    def likelihood(trial: Reals) -> Any:
        matched = basis.shift(filters, trial).conj().swapaxes(1, 2) @ probed
        return np.linalg.norm(matched, axis=(1, 2))

    bounds = np.transpose([(offset.low, offset.high) for offset in basis.offsets])
    for reach in _REACHES:
        for step in np.diag(basis.widths * reach)[basis.widths > 0]:
            trials = np.clip(offsets + _STEPS[:, None, None] * step, *bounds)
            best = np.argmax([likelihood(trial) for trial in trials], axis=0)
            offsets[:] = trials[best, np.arange(len(offsets))]
