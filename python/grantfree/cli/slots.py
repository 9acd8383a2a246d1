"""The received blocks in a file, as batches of (slots, T, M) that are read as they are needed."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _axes
from ..files.contents import Stored
from ..model import Model

_ELEMENTS_PER_READ = 2**20  # Enough to span many chunks of an HDF5 file, in at most 16 MB.
_USUAL = "slots,symbols,antennas"


class Slots:
    """`axes` are the user's names for the axes. Without them, only one reading may fit."""

    def __init__(self, stored: Stored, model: Model, axes: str | None, matlab: bool) -> None:
        self._block = {"symbols": model.pilot_length, "antennas": model.antennas}
        if axes is None:
            axes = self._of_capture(stored) if stored.capture else self._evident(stored, matlab)
        self._names = names = _axes.parse("received", axes)
        if matlab and names[len(stored.shape) :] == ["slots"]:
            stored = Stored.of(stored.whole()[..., None])  # MATLAB drops a last axis of length 1.
        if len(names) > len(stored.shape):
            self._shape = self._unfolded(stored.shape)
        else:
            self._shape = _axes.fit("received", stored.shape, names)
        lengths = {
            name: math.prod(n for n, own in zip(self._shape, names, strict=True) if own == name)
            for name in _axes.ORDER["received"]
        }
        self.count, self.is_batch = lengths.pop("slots"), "slots" in names
        if lengths != self._block:
            raise ValueError(
                f"received has shape {stored.shape} and axes {','.join(names)}; "
                f"expected {model.pilot_length} symbols and {model.antennas} antennas"
            )
        if not self.count:
            raise ValueError(f"received has shape {stored.shape}; expected at least one slot")
        self._stored = stored

    def batches(self, size: int) -> Iterator[NDArray[Any]]:
        for part in self._parts():
            blocks = _axes.arrange("received", part, self._names)
            blocks = blocks.reshape(-1, *self._block.values())
            for start in range(0, len(blocks), size):
                yield blocks[start : start + size]

    def _parts(self) -> Iterator[NDArray[Any]]:
        """A file can be read in parts only if its slowest axis is that of the slots."""
        stored, shape, axis = self._stored, list(self._shape), self._stored.axis
        rows, rest = divmod(stored.shape[axis], shape[axis])  # Of the file, for each slot.
        if self._names[axis] != "slots" or shape[axis] != self.count or rest or (rows > 1 and axis):
            yield stored.whole().reshape(shape)
            return
        step = max(_ELEMENTS_PER_READ * self.count // math.prod(shape), 1) * rows
        shape[axis] = -1
        for start in range(0, stored.shape[axis], step):
            yield stored.part(slice(start, start + step)).reshape(shape)

    def _unfolded(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Names beyond the number of axes share the first, as slots and symbols in a capture do."""
        shared = self._names[: len(self._names) - len(shape) + 1]
        lengths = self._block | {_axes.PARTS: 2, "slots": 1}
        per_slot = math.prod(lengths[name] for name in shared)
        lengths["slots"], rest = divmod(shape[0] if shape else 0, per_slot)
        if rest or (lengths["slots"] != 1 and shared.count("slots") != 1) or not shape:
            raise ValueError(
                f"received has shape {shape}; expected its first axis to hold {','.join(shared)}, "
                f"which is {per_slot} values for each whole slot"
            )
        return (*(lengths[name] for name in shared), *shape[1:])

    def _of_capture(self, stored: Stored) -> str:
        if len(stored.shape) == 1 and self._block["antennas"] > 1:
            raise ValueError(
                f"the capture does not say how its {self._block['antennas']} antennas are "
                f"ordered; pass --axes {_USUAL} if they alternate sample by sample, or "
                "--axes slots,antennas,symbols if each gives a whole block in turn"
            )
        return _USUAL

    def _evident(self, stored: Stored, matlab: bool) -> str:
        shape, block = stored.shape, tuple(self._block.values())
        if shape == block or (*shape, 1) == block:
            return "symbols,antennas"
        # MATLAB users stack blocks as T x M x slots.
        readings = {_USUAL: shape[1:], "symbols,antennas,slots": shape[:-1]}
        fitting = [axes for axes, rest in readings.items() if rest == block]
        if not fitting:
            hint = "; it looks transposed" if block[::-1] in (shape[-2:], shape[:2]) else ""
            raise ValueError(
                f"received has shape {shape}; expected (pilot_length, antennas) = {block}, or a "
                f"batch of those{hint}; for another layout, name each axis with --axes, from "
                "slots, symbols, antennas and parts (real and imaginary)"
            )
        if len(fitting) > 1 and matlab:
            raise ValueError(
                f"received has shape {shape}, so its slots could be first or last; "
                f"pass --axes {' or --axes '.join(fitting)}"
            )
        if math.prod(shape) == 2 * math.prod(block) and not np.iscomplexobj(stored.whole()):
            raise ValueError(
                f"received is real and has shape {shape}, so it could be the real and imaginary "
                f"parts of one slot, or two slots; pass --axes "
                f"{fitting[0].replace('slots', _axes.PARTS)} or --axes {fitting[0]}"
            )
        return fitting[0]
