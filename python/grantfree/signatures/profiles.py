"""Power delay profiles, as their taps' delays in nanoseconds and shares of the power."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .signature import Reals

# fmt: off
# 3GPP TS 38.104, annex G: delays in nanoseconds, and powers in decibels.
FIXED = {
    "TDLA30": (
        (0, 10, 15, 20, 25, 50, 65, 75, 105, 135, 150, 290),
        (-15.5, 0, -5.1, -5.1, -9.6, -8.2, -13.1, -11.5, -11.0, -16.2, -16.6, -26.2),
    ),
    "TDLB100": (
        (0, 10, 20, 30, 35, 45, 55, 120, 170, 245, 330, 480),
        (0, -2.2, -0.6, -0.6, -0.3, -1.2, -5.9, -2.2, -0.8, -6.3, -7.5, -7.1),
    ),
    "TDLC300": (
        (0, 65, 70, 190, 195, 200, 240, 325, 520, 1045, 1510, 2595),
        (-6.9, 0, -7.7, -2.5, -2.4, -9.9, -8.0, -6.6, -7.1, -13.0, -14.2, -16.0),
    ),
}
# 3GPP TR 38.901, section 7.7.2: delays in units of the delay spread, and powers in decibels.
SCALED = {
    "TDL-A": (
        (0, 0.3819, 0.4025, 0.5868, 0.4610, 0.5375, 0.6708, 0.5750, 0.7618, 1.5375, 1.8978, 2.2242,
         2.1718, 2.4942, 2.5119, 3.0582, 4.0810, 4.4579, 4.5695, 4.7966, 5.0066, 5.3043, 9.6586),
        (-13.4, 0, -2.2, -4.0, -6.0, -8.2, -9.9, -10.5, -7.5, -15.9, -6.6, -16.7,
         -12.4, -15.2, -10.8, -11.3, -12.7, -16.2, -18.3, -18.9, -16.6, -19.9, -29.7),
    ),
    "TDL-B": (
        (0, 0.1072, 0.2155, 0.2095, 0.2870, 0.2986, 0.3752, 0.5055, 0.3681, 0.3697, 0.5700, 0.5283,
         1.1021, 1.2756, 1.5474, 1.7842, 2.0169, 2.8294, 3.0219, 3.6187, 4.1067, 4.2790, 4.7834),
        (0, -2.2, -4.0, -3.2, -9.8, -1.2, -3.4, -5.2, -7.6, -3.0, -8.9, -9.0,
         -4.8, -5.7, -7.5, -1.9, -7.6, -12.2, -9.8, -11.4, -14.9, -9.2, -11.3),
    ),
    "TDL-C": (
        (0, 0.2099, 0.2219, 0.2329, 0.2176, 0.6366, 0.6448, 0.6560, 0.6584, 0.7935, 0.8213, 0.9336,
         1.2285, 1.3083, 2.1704, 2.7105, 4.2589, 4.6003, 5.4902, 5.6077, 6.3065, 6.6374, 7.0427,
         8.6523),
        (-4.4, -1.2, -3.5, -5.2, -2.5, 0, -2.2, -3.9, -7.4, -7.1, -10.7, -11.1,
         -5.1, -6.8, -8.7, -13.2, -13.9, -13.9, -15.8, -17.1, -16.0, -15.7, -21.6,
         -22.8),
    ),
}
# fmt: on
NAMES = ("exponential", *SCALED, *FIXED)

_EXTENT = 12  # An exponential profile ends after so many delay spreads, 52 dB down.
_LEAST_TAPS = 10  # They integrate the exponential itself,
_TAPS_PER_CYCLE = 2  # and these the phase across the band, which needs pi / 2 for each cycle.
_MOST_TAPS = 4096  # Their eigenvectors then take about a minute.


def check(
    profile: str | None,
    spread_ns: float | None,
    delays_ns: ArrayLike | None,
    powers_db: ArrayLike | None,
) -> None:
    """Refuses arguments that do not state one profile. None at all state a flat channel."""
    if delays_ns is not None or powers_db is not None:
        if profile is not None or spread_ns is not None:
            raise ValueError("taps are given with a profile or a delay_spread_ns; expected one")
        counts = [0 if part is None else np.size(part) for part in (delays_ns, powers_db)]
        if counts[0] != counts[1]:
            raise ValueError(
                f"delays_ns has {counts[0]} values and powers_db has {counts[1]}; "
                "expected one of each for every tap"
            )
        _arguments.count("the number of taps", counts[0], _MOST_TAPS)
    elif profile is not None:
        fixed = _arguments.choice("profile", profile, NAMES) in FIXED
        if fixed and spread_ns is not None:
            raise ValueError(
                f"delay_spread_ns is given, but {profile} has fixed delays; "
                f"to scale them, use {', '.join(SCALED)}"
            )
        if not fixed and spread_ns is None:
            raise ValueError(f"delay_spread_ns is missing; the profile {profile} needs it")


def taps(
    profile: str | None,
    spread_ns: float | None,
    delays_ns: ArrayLike | None,
    powers_db: ArrayLike | None,
    bandwidth_hz: float,
) -> tuple[Reals, Reals]:
    """The delays and the shares, for arguments that `check` accepts."""
    if profile in FIXED:
        delays_ns, powers_db = FIXED[profile]
    elif profile in SCALED:
        delays_ns, powers_db = np.multiply(SCALED[profile][0], spread_ns or 0), SCALED[profile][1]
    elif spread_ns:
        return _exponential(spread_ns, bandwidth_hz)
    elif delays_ns is None:
        delays_ns = powers_db = [0]
    levels = np.array(powers_db, float)
    powers = 10 ** ((levels - levels.max()) / 10)
    return np.array(delays_ns, float), powers / powers.sum()


def _exponential(spread_ns: float, bandwidth_hz: float) -> tuple[Reals, Reals]:
    """Gauss-Legendre nodes, which the band cannot tell from a continuous profile."""
    count = _LEAST_TAPS + _TAPS_PER_CYCLE * _EXTENT * spread_ns * 1e-9 * bandwidth_hz
    if count > _MOST_TAPS:
        raise ValueError(
            f"delay_spread_ns is {spread_ns:g}, which over {bandwidth_hz:g} Hz needs {count:.0f} "
            f"taps; the limit is {_MOST_TAPS}"
        )
    nodes, weights = np.polynomial.legendre.leggauss(math.ceil(count))
    delays = (nodes + 1) * _EXTENT / 2
    powers = weights * np.exp(-delays)
    return delays * spread_ns, powers / powers.sum()
