"""Where the access points and the devices of a network stand. Positions are (x, y) in km."""

from dataclasses import dataclass
from itertools import product
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _core
from .._random import Seed, generator

PLACEMENTS = ("random", "grid", "hexagonal")

_SIXTH_TURN = np.exp(1j * np.pi / 3)
_KM = (1e-6, 1e6)
_BLOCK = 2**16  # Distances at a time, which keeps the temporaries in the cache.

Places = NDArray[np.complex128]  # x + iy
Periods = tuple[complex, complex]


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """What `layout` returns."""

    points_km: NDArray[np.float64]
    """(access_points, 2): where the points stand."""
    devices_km: NDArray[np.float64]
    """(devices, 2): where the devices stand."""
    height_km: float
    """The height of the points above the devices."""
    periods_km: NDArray[np.float64] | None
    """(2, 2): the two shifts by which a wrapped area repeats."""

    def distance_km(self, devices: slice = slice(None)) -> NDArray[np.float64]:
        """(devices, access_points), to the nearest copy of each point if the area wraps."""
        points, places = _complex(self.points_km), _complex(self.devices_km[devices])
        _arguments.check_elements("distances", len(places), len(points))
        distance = np.empty((len(places), len(points)))
        step = max(_BLOCK // len(points), 1)
        for part in (slice(first, first + step) for first in range(0, len(places), step)):
            offset = places[part, None] - points
            if self.periods_km is not None:
                offset = _shortest(offset, tuple(_complex(self.periods_km)))
            distance[part] = np.hypot(abs(offset), self.height_km)
        return distance

    def __repr__(self) -> str:
        wrapped = "" if self.periods_km is None else ", wrapped"
        return f"Layout({len(self.devices_km)} devices, {len(self.points_km)} points{wrapped})"


def layout(
    devices: ArrayLike,
    access_points: ArrayLike,
    *,
    placement: str = "random",
    side_km: float | None = None,
    spacing_km: float | None = None,
    wrap: bool | None = None,
    height_km: float = 0.01,
    seed: Seed = 0,
) -> Layout:
    """Places devices and access points. Each is a count, or your own coordinates, (count, 2).

    Counted devices are spread evenly over the area. Counted points are "random" or on a "grid" in a
    square, or at the centres of "hexagonal" cells. The area is that of a square of `side_km`, or
    follows from the `spacing_km` between neighbouring points. If it wraps, each edge meets the
    opposite one; by default it does unless you give coordinates.
    """
    hexagonal = _arguments.choice("placement", placement, PLACEMENTS) == "hexagonal"
    count, points = _count_or_places("access_points", access_points, _core.MAX_ANTENNAS)
    crowd, places = _count_or_places("devices", devices, _core.MAX_DEVICES)
    if points is not None and placement != "random":
        raise ValueError(f"placement is {placement!r}, but access_points has its own coordinates")
    wraps = points is None and places is None if wrap is None else wrap
    periods = None
    if wraps or points is None or places is None:
        rng = generator(seed, "layout")
        side = _side(side_km, spacing_km, count, hexagonal)
        if hexagonal:
            spacing = side / np.sqrt(count * _SIXTH_TURN.imag)
            points, periods = _hexagons(count, spacing)
            if places is None:
                cell = (spacing, spacing * _SIXTH_TURN)
                places = _shortest(_uniform(crowd, cell, rng), cell) + rng.choice(points, crowd)
        else:
            periods = (side, side * 1j)
            if points is None:
                points = (
                    side * _grid(count) if placement == "grid" else _uniform(count, periods, rng)
                )
            if places is None:
                places = _uniform(crowd, periods, rng)
    height = _arguments.within("height_km", height_km, *_KM)
    return Layout(_pairs(points), _pairs(places), height, _pairs(periods) if wraps else None)


def _count_or_places(name: str, value: ArrayLike, limit: int) -> tuple[int, Places | None]:
    array = _arguments.real_array(name, _arguments.finite(name, value))
    if array.ndim == 0:
        return _arguments.count(name, value, limit), None
    if array.ndim != 2 or array.shape[1] != 2:
        hint = "; it looks transposed" if array.ndim == 2 and len(array) == 2 else ""
        raise ValueError(
            f"{name} has shape {array.shape}; expected a count, or coordinates (count, 2){hint}"
        )
    return _arguments.count(name, len(array), limit), _complex(array)


def _side(side_km: Any, spacing_km: Any, points: int, hexagonal: bool) -> float:
    if (side_km is None) == (spacing_km is None):
        raise ValueError("expected one of side_km and spacing_km, for the size of the area")
    if side_km is not None:
        return _arguments.within("side_km", side_km, *_KM)
    cell = _SIXTH_TURN.imag if hexagonal else 1
    return float(_arguments.within("spacing_km", spacing_km, *_KM) * np.sqrt(points * cell))


def _uniform(count: int, periods: Periods, rng: np.random.Generator) -> Places:
    return np.asarray(rng.random((count, 2)) @ np.array(periods, complex))


def _grid(count: int) -> Places:
    """In the unit square, with rows and columns as nearly equal as the count allows."""
    rows = max(n for n in range(1, isqrt(count) + 1) if count % n == 0)
    row, column = np.divmod(np.arange(count), count // rows)
    return np.asarray((column + 0.5) * rows / count + 1j * (row + 0.5) / rows)


def _hexagons(count: int, spacing: float) -> tuple[Places, Periods]:
    """The centres of a cluster of cells that tiles the plane, and the shifts by which it does."""
    reach = range(isqrt(count) + 2)
    clusters = {i * i + i * j + j * j: i + j * _SIXTH_TURN for i, j in product(reach, reach)}
    if count not in clusters:
        below = max(n for n in clusters if n < count)
        above = min(n for n in clusters if n > count)
        raise ValueError(
            f"access_points is {count}, and so many hexagonal cells do not tile the plane; "
            f"expected a number i² + ij + j², such as {below} or {above}"
        )
    periods = (spacing * clusters[count], spacing * clusters[count] * _SIXTH_TURN)
    steps = np.arange(-len(reach), len(reach) + 1)
    centres = spacing * (steps[:, None] + steps * _SIXTH_TURN).ravel()
    # Of all copies of a cell, the nearest to the origin. The small shift settles ties.
    shifted = centres + 1e-3 * spacing * np.exp(0.1j)
    centres = centres[abs(_shortest(shifted, periods) - shifted) < spacing / 2]
    return centres[np.argsort(abs(centres).round(9), kind="stable")], periods


def _shortest(offsets: Places, periods: Periods) -> Places:
    """The shortest of each offset's copies, in a square or hexagonal lattice."""
    first, second = periods
    along_second = (offsets / first).imag / (second / first).imag
    along_first = (offsets / second).imag / (first / second).imag
    best = within = offsets - np.floor(along_first) * first - np.floor(along_second) * second
    for corner in (first, second, first + second):
        best = np.where(abs(within - corner) < abs(best), within - corner, best)
    return np.asarray(best)


def _complex(pairs: NDArray[np.float64]) -> Places:
    return np.asarray(pairs[:, 0] + 1j * pairs[:, 1])


def _pairs(places: Any) -> NDArray[np.float64]:
    pairs = np.stack([np.real(places), np.imag(places)], axis=1)
    pairs.flags.writeable = False
    return pairs
