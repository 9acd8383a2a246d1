"""Pilots that are sent symbol after symbol over a flat channel."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from .signature import Complexes, Offset, Reals, Signature, centred, ramp


@dataclass(frozen=True)
class SingleCarrier(Signature):
    """The block has room for the latest pilot, so pilots are shorter than `pilot_length`.

    Args:
        symbol_us: The duration of a symbol.
        timing_offset_us: A device is late by a whole number of symbols, from 0 up to this.
        frequency_offset_hz: A device's carrier is off by up to this, either way.
    """

    kind = "single_carrier"
    symbol_us: float
    _: KW_ONLY
    timing_offset_us: float = 0.0
    frequency_offset_hz: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._positive("symbol_us")
        self._number("timing_offset_us")
        # Beyond half the symbol rate, two offsets give the same samples.
        self._number("frequency_offset_hz", most=0.5e6 / self.symbol_us)
        if self.timing_offset_us and not self._latest:
            raise ValueError(
                f"timing_offset_us is {self.timing_offset_us:g}; expected 0, or at least one "
                f"symbol of {self.symbol_us:g}, since delays are whole symbols"
            )

    def sent_length(self, length: int) -> int:
        if length <= self._latest:
            raise ValueError(
                f"pilot_length is {length}; expected more than the {self._latest} symbols "
                "by which a device may be late"
            )
        return length - self._latest

    def offsets(self, length: int) -> tuple[Offset, ...]:
        off, seconds = self.frequency_offset_hz, 1e-6 * self.symbol_us * self.sent_length(length)
        return (
            Offset("timing_offset_us", 0, self._latest * self.symbol_us, values=self._latest + 1),
            Offset("frequency_offset_hz", -off, off, 2 * off * seconds),
        )

    def shift(self, signals: Complexes, offsets: Reals, length: int) -> Complexes:
        count, sent, width = signals.shape
        phases = ramp(offsets[:, 1:] * 1e-6 * self.symbol_us * centred(np.arange(sent)))
        rows = np.rint(offsets[:, :1] / self.symbol_us).astype(int) + np.arange(sent)
        block = np.zeros((count, length, width), complex)
        block[np.arange(count)[:, None], rows] = signals * phases[..., None]
        return block

    @property
    def _latest(self) -> int:
        return math.floor(round(self.timing_offset_us / self.symbol_us, 9))
