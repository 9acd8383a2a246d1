"""Pilots on the subcarriers and symbols of an OFDM grid."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .. import _arguments
from . import profiles
from .signature import Complexes, Offset, Reals, Signature, centred, ramp

_NORMAL_PREFIX = 1 / 14  # Of the useful symbol, on average: LTE and NR fit 14 in the time of 15.
# Of the spacing. Leakage between subcarriers is left out, and here it is 15 dB below the signal.
_LARGEST_FREQUENCY_OFFSET = 0.1


@dataclass(frozen=True)
class Ofdm(Signature):
    """A pilot fills the subcarriers of one symbol, then those of the next, and so on.

    Args:
        spacing_khz: The spacing between subcarriers.
        symbols: The number of consecutive OFDM symbols.
        subcarriers: Their number, or the index of each. By default there are `pilot_length /
            symbols` in a row.
        prefix_us: The cyclic prefix; by default the normal one of LTE and NR.
        profile: "exponential", "TDL-A", "TDL-B" or "TDL-C", which need `delay_spread_ns`; or
            "TDLA30", "TDLB100" or "TDLC300".
        delay_spread_ns: The r.m.s. delay spread. Without a profile, it means "exponential".
        delays_ns: The delays of your own taps, in place of a profile.
        powers_db: The powers of those taps.
        timing_offset_us: A device is late by 0 up to this.
        frequency_offset_hz: A device's carrier is off by up to this, either way.
    """

    spacing_khz: float = 15.0
    _: KW_ONLY
    symbols: int = 1
    subcarriers: Any = None
    prefix_us: float | None = None
    profile: str | None = None
    delay_spread_ns: float | None = None
    delays_ns: Any = None
    powers_db: Any = None
    timing_offset_us: float = 0.0
    frequency_offset_hz: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._positive("spacing_khz")
        vars(self)["symbols"] = _arguments.count("symbols", self.symbols)
        if self.subcarriers is not None:
            vars(self)["subcarriers"] = _subcarriers(self.subcarriers)
        for name in ("prefix_us", "delay_spread_ns"):
            if getattr(self, name) is not None:
                self._number(name)
        for name in ("delays_ns", "powers_db"):
            if (given := getattr(self, name)) is not None:
                values = _arguments.finite(name, _arguments.real_array(name, given))
                vars(self)[name] = tuple(values.ravel().tolist())
        profiles.check(self.profile, self.delay_spread_ns, self.delays_ns, self.powers_db)
        self._number("timing_offset_us")
        self._number("frequency_offset_hz")
        self._check_offsets()

    def sent_length(self, length: int) -> int:
        count = len(self._frequencies_hz(length))
        if count * self.symbols != length:
            expected = f"{count} subcarriers times" if self.subcarriers else "a multiple of the"
            raise ValueError(
                f"pilot_length is {length}; expected {expected} {self.symbols} symbols"
            )
        return length

    def taps(self, length: int) -> Complexes:
        hertz = self._frequencies_hz(length)
        delays_ns, shares = profiles.taps(
            self.profile, self.delay_spread_ns, self.delays_ns, self.powers_db, np.ptp(hertz)
        )
        one_symbol = ramp(-1e-9 * np.outer(hertz, delays_ns)) * np.sqrt(shares)
        return np.tile(one_symbol, (self.symbols, 1))

    def offsets(self, length: int) -> tuple[Offset, ...]:
        late, off = self.timing_offset_us, self.frequency_offset_hz
        bandwidth = np.ptp(self._frequencies_hz(length)) + 1e3 * self.spacing_khz
        return (
            Offset("timing_offset_us", 0, late, 1e-6 * late * bandwidth),
            Offset("frequency_offset_hz", -off, off, 2 * off * self.symbols * self._period_s),
        )

    def shift(self, signals: Complexes, offsets: Reals, length: int) -> Complexes:
        seconds = centred(np.arange(self.symbols)) * self._period_s
        across = ramp(-1e-6 * offsets[:, :1] * self._frequencies_hz(length))
        along = ramp(offsets[:, 1:] * seconds)
        return signals * (along[:, :, None] * across[:, None]).reshape(-1, length, 1)

    @property
    def _period_s(self) -> float:
        useful = 1e-3 / self.spacing_khz
        return useful + (
            _NORMAL_PREFIX * useful if self.prefix_us is None else 1e-6 * self.prefix_us
        )

    def _frequencies_hz(self, length: int) -> Reals:
        given = self.subcarriers or max(length // self.symbols, 1)
        indices = np.arange(given) if isinstance(given, int) else np.array(given)
        return centred(indices) * 1e3 * self.spacing_khz

    def _check_offsets(self) -> None:
        if self.timing_offset_us > (useful_us := 1e3 / self.spacing_khz):
            raise ValueError(
                f"timing_offset_us is {self.timing_offset_us:g}; expected at most one symbol, "
                f"{useful_us:.4g}, after which the phases repeat"
            )
        if self.frequency_offset_hz and self.symbols == 1:
            raise ValueError(
                "frequency_offset_hz turns the phase from symbol to symbol; "
                "expected symbols of at least 2"
            )
        if self.frequency_offset_hz > (most := _LARGEST_FREQUENCY_OFFSET * 1e3 * self.spacing_khz):
            raise ValueError(
                f"frequency_offset_hz is {self.frequency_offset_hz:g}; the limit is {most:g}, "
                "as leakage between subcarriers is not modelled"
            )


def _subcarriers(given: Any) -> int | tuple[int, ...]:
    if _arguments.numeric("subcarriers", given).ndim == 0:
        return _arguments.count("subcarriers", given)
    return tuple(_arguments.distinct_integers("subcarriers", given).tolist())
