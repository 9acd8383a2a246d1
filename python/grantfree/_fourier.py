"""Rows of a DFT matrix as pilots, without the matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arguments, _core

_MOST_IMPLICIT = 2**24  # Elements that NumPy may turn into an array without being asked: 256 MB.


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Fourier:
    """The pilots exp(-2j pi rows[t] n / devices) / sqrt(T), for T distinct rows below `devices`.

    They are never stored. `pilots[:, devices]` computes some columns.
    """

    rows: NDArray[np.int64]
    devices: int

    def __init__(self, rows: ArrayLike, devices: int) -> None:
        devices = _arguments.count("devices", devices, _core.MAX_DEVICES)
        indices = _arguments.distinct_integers("rows", rows)
        if (outside := indices[(indices < 0) | (indices >= devices)]).size:
            raise ValueError(
                f"rows holds {outside[0]}; expected rows from 0 to devices - 1 = {devices - 1}"
            )
        indices.flags.writeable = False
        vars(self).update(rows=indices, devices=devices)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.devices

    def __getitem__(self, key: tuple[Any, Any]) -> NDArray[np.complex128]:
        """Some symbols of some devices. Each of the two indices picks along its own axis."""
        if not isinstance(key, tuple) or len(key) != 2:
            raise IndexError("expected two indices, as in pilots[:, devices]")
        rows = self.rows[key[0]]
        # The indices that NumPy would pick, without an array over all devices.
        if isinstance(key[1], slice):
            devices = np.arange(*key[1].indices(self.devices), dtype=np.int64)
        else:
            np.broadcast_to(False, self.devices)[key[1]]  # Raises NumPy's own IndexError.
            given = np.asarray(key[1])
            devices = (np.flatnonzero(given) if given.dtype == bool else given).astype(np.int64)
        _arguments.check_elements("the part of the pilots", rows.size, devices.size)
        turns = np.multiply.outer(rows, devices) % self.devices / self.devices
        return np.asarray(np.exp(-2j * np.pi * turns) / len(self.rows) ** 0.5)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if len(self.rows) * self.devices > _MOST_IMPLICIT:
            raise ValueError(
                f"{self} is too large to become an array; take columns, as in pilots[:, devices]"
            )
        return np.asarray(self[:, :], dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rows, self.devices)

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, Fourier) and other.devices == self.devices
        return alike and np.array_equal(self.rows, vars(other)["rows"])

    def __hash__(self) -> int:
        return hash((self.rows.tobytes(), self.devices))

    def __repr__(self) -> str:
        return f"Fourier({len(self.rows)} rows, devices={self.devices})"
