"""The physics that a builder states. `Basis` turns it into choices and paths."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _core

type Complexes = NDArray[np.complex128]
type Reals = NDArray[np.float64]

KINDS: dict[str, type[Signature]] = {}  # By the names that scenarios and results use.
_MOST_BITS = _core.MAX_COLUMNS.bit_length() - 1
_MOST_SNR_DB = 500


class Offset(NamedTuple):
    """A quantity that an active device draws anew in each slot, uniformly from `low` to `high`."""

    name: str
    """The name with its unit, as in "timing_offset_us"."""
    low: float
    high: float
    cycles: float = 0.0
    """The phase by which the whole range turns one end of the pilot against the other."""
    values: int | None = None
    """In place of `cycles`: the offset takes only so many evenly spaced values."""


@dataclass(frozen=True, kw_only=True)
class Signature:
    """A device's pilot p arrives as `shift(p * (taps @ h), offsets)`, with h ~ CN(0, gain I).

    Args:
        bits: Each device sends so many bits by its choice among 2^bits pilots.
        snr_db: The gain over the noise variance that the paths and the grid must serve. By default
            it is that of the model's strongest device.
        oversampling: The cells of the grid for each cycle of an offset, in place of the automatic
            choice.

    A subclass is a frozen dataclass of numbers, texts and tuples, named by its `kind`. It overrides
    those methods in which it differs from a flat, synchronous channel. Their `length` is the
    model's `pilot_length`, the number of rows of a received block.
    """

    kind: ClassVar[str]
    bits: int = 0
    snr_db: float | None = None
    oversampling: float | None = None

    def __init_subclass__(cls) -> None:
        cls.kind = vars(cls).get("kind", cls.__name__.lower())
        KINDS[cls.kind] = cls

    def __post_init__(self) -> None:
        vars(self)["bits"] = _arguments.count("bits", self.bits, _MOST_BITS, least=0)
        if self.snr_db is not None:
            self._number("snr_db", -_MOST_SNR_DB, _MOST_SNR_DB)
        if self.oversampling is not None:
            self._number("oversampling", least=1)

    def sent_length(self, length: int) -> int:
        """The number of symbols in a pilot. Raises ValueError if the block cannot be so long."""
        return length

    def taps(self, length: int) -> Complexes:
        """(sent_length, taps): each tap's factor on each symbol. Rows have unit energy."""
        return np.ones((self.sent_length(length), 1), complex)

    def offsets(self, length: int) -> tuple[Offset, ...]:
        """What varies from slot to slot, besides the fading and the bits."""
        return ()

    def shift(self, signals: Complexes, offsets: Reals, length: int) -> Complexes:
        """Signals (K, sent_length, any) as they arrive, (K, length, any), given (K, offsets).

        The map is linear and keeps the energy. Two shifts make that by their sum, up to a phase.
        """
        return signals

    def probe(self, length: int) -> Complexes:
        """The pilot whose paths serve all devices, (sent_length,), with symbols of modulus 1.

        It matters only where `shift` mixes the symbols.
        """
        return np.ones(self.sent_length(length), complex)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        for key in changes:
            _arguments.choice("key", key, self.parameters())
        return type(self)(**self._stated() | changes)

    @classmethod
    def parameters(cls) -> list[str]:
        return [item.name for item in fields(cls)]

    def table(self) -> dict[str, Any]:
        """The [signature] table of a scenario."""
        return {"kind": self.kind, **self._stated()}

    def __str__(self) -> str:
        stated = ", ".join(f"{key}={value!r}" for key, value in self._stated().items())
        return f"{type(self).__name__}({stated})"

    def _stated(self) -> dict[str, Any]:
        ordered = sorted(fields(self), key=lambda item: bool(item.kw_only))
        return {f.name: value for f in ordered if (value := getattr(self, f.name)) != f.default}

    def _number(self, name: str, least: float = 0.0, most: float = np.inf) -> None:
        """Checks a field, and makes it a float."""
        vars(self)[name] = _arguments.within(name, getattr(self, name), least, most)

    def _positive(self, name: str) -> None:
        self._number(name)
        if not getattr(self, name):
            raise ValueError(f"{name} is 0; expected a positive number")


@dataclass(frozen=True)
class Bits(Signature):
    """A flat, synchronous channel, over which a device sends `bits` by its choice of pilot."""

    bits: int = field()  # Without the default that it would inherit.


def ramp(cycles: Reals) -> Complexes:
    return np.asarray(np.exp(2j * np.pi * cycles))


def centred(positions: NDArray[Any]) -> Reals:
    """About the middle, where neighbouring offsets then agree in phase."""
    return np.asarray(positions - (positions.min() + positions.max()) / 2)
