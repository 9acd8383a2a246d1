"""The random-access preambles of NR and LTE, as devices of the general receiver.

A choice is a cell of delay and a level of power. Its paths are the leading eigenvectors of the
preamble's covariance over that cell, the taps and the frequency offsets. A frequency offset leaks
between subcarriers, so each preamble has its own eigenvectors, and this is no `Signature`.
"""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _core
from .._random import Seed, complex_normal, generator
from ..detection import Detection
from . import profiles
from .signature import Complexes, Reals, centred, ramp

if TYPE_CHECKING:
    from ..model import Model

_SPACINGS_KHZ = {839: 1.25, 139: 15.0}  # By length: the usual spacing of long and short formats.
_PREAMBLES = 64  # In an occasion, by TS 38.211.
_MOST_DB = 100  # Beyond any radio's range, and far from the limits of single precision.
# A busy occasion. The receiver then starts from a high estimate of the interference, and explains
# a loud preamble before it looks at the neighbours into which that one leaks.
_ACTIVITY = 1 / 8
_LEVEL_STEP_DB = 15  # With more, those between two levels begin to be found twice.
# The next three are in samples of the sequence, which are the inverse of its bandwidth.
_GUARD = 2.0  # Keeps the main lobes of the latest preamble and of its neighbour's earliest apart.
_CELL = 2.0  # Cells half as wide gain at most 0.2 dB, and need twice the columns.
_TIMING_STEP = 1 / 8  # Its rounding is a small part of the one sample that TS 38.104 allows.
# The energy that the paths may leave out of a loud preamble, over the noise of one subcarrier.
# Little of it lies in a neighbour's paths. With 10, a loud preamble is at times found twice.
_NEGLIGIBLE = 1.0
_FAINT = _NEGLIGIBLE / 10  # Likewise for each mode of the delays or the offsets alone.
_NODES = 8  # Of Gauss-Legendre, four for each cycle that a cell turns across the band.
_DOPPLER_NODES = 4  # Of Gauss-Chebyshev, which match Jakes's spectrum up to its seventh moment.
_OVERSAMPLING = 4  # Of a drawn waveform, at least. What aliases at 400 Hz is then 40 dB down.


@dataclass(frozen=True)
class Prach:
    """The preambles of a PRACH occasion, and the channels over which they are expected.

    Args:
        roots: The physical Zadoff-Chu root u, or several in the order of their preambles.
        cyclic_shift: N_CS, of the unrestricted set. With 0, each root gives one preamble.
        snr_db: The SNR per subcarrier and antenna of the weakest preambles that should be found.
        loud_db: The strongest expected preamble over `snr_db`, with its peaks of fading. A stronger
            one may be taken for its neighbours too.
        length: 839 or 139 subcarriers.
        spacing_khz: The spacing between them, by default 1.25 or 15.
        preambles: Their number, by default all that the roots give, up to 64.
        profile: The delay profile, as for `Ofdm`. By default there is a single tap.
        delay_spread_ns: Its r.m.s. delay spread, as for `Ofdm`.
        timing_offset_us: A preamble is late by 0 up to this. The default is what the cyclic shift
            leaves after the last tap and a guard.
        frequency_offset_hz: A preamble's carrier is off by up to this, either way.
        doppler_hz: The largest Doppler shift of the fading.
    """

    roots: Any
    cyclic_shift: int
    _: KW_ONLY
    snr_db: float
    loud_db: float = 45.0
    length: int = 839
    spacing_khz: Any = None
    preambles: Any = None
    profile: str | None = None
    delay_spread_ns: float | None = None
    timing_offset_us: Any = None
    frequency_offset_hz: float = 0.0
    doppler_hz: float = 0.0

    def __post_init__(self) -> None:
        self._check_sequences()
        self._number("snr_db", -_MOST_DB, _MOST_DB)
        self._number("loud_db", 0, _MOST_DB)
        self._number("spacing_khz", 1, default=_SPACINGS_KHZ[self.length])
        # From half the spacing on, the strongest peak lies at another cyclic shift.
        self._number("frequency_offset_hz", 0, 1e3 * self.spacing_khz / 2)
        self._number("doppler_hz", 0, 1e3 * self.spacing_khz / 2)
        if self.delay_spread_ns is not None:
            self._number("delay_spread_ns", 0)
        profiles.check(self.profile, self.delay_spread_ns, None, None)
        self._check_timing()

    @cached_property
    def sequences(self) -> Complexes:
        """(length, preambles): what each preamble puts on the subcarriers, of modulus 1."""
        root, shift = np.divmod(np.arange(self.preambles), self._per_root)
        n = (np.arange(self.length)[:, None] + shift * self.cyclic_shift) % self.length
        steps = np.array(self.roots)[root] * (n * (n + 1) // 2) % self.length
        return np.fft.fft(ramp(-steps / self.length), axis=0, norm="ortho")

    @cached_property
    def columns(self) -> NDArray[np.complex64]:
        """(length, preambles, choices * paths): the pilots for a receiver of `model`."""
        shape = (self.preambles, len(self._levels), len(self._cells), self._paths, self.length)
        _arguments.check_elements("the preambles' columns", *shape)
        columns = np.empty(shape, np.complex64)
        # The model's paths have equal shares, so the norms carry both their powers and the levels.
        scales = np.sqrt(self._levels * self._paths / self.length).reshape(-1, 1, 1, 1)
        for sequence, own in zip(self.sequences.T, columns, strict=True):
            own[:] = scales * _modes(self._leaked(sequence * self._cells), self._paths)
        columns.flags.writeable = False
        return columns.reshape(self.preambles, -1, self.length).transpose(2, 0, 1)

    def model(self, antennas: int, activity: ArrayLike = _ACTIVITY) -> "Model":  # noqa: UP037
        """A device for each preamble, sent with the probability `activity`, in noise of power 1."""
        from ..model import Group, Model  # That module imports this package.

        return Model(
            Group(self.preambles, activity, self._energy),
            antennas,
            self.length,
            choices=self._choices,
            paths=np.full(self._paths, 1 / self._paths),
            grid=True,
        )

    def delays_us(self, found: Detection) -> Reals:
        """(K,): the delay of the strongest path of each preamble in `found.devices`."""
        channels = found.active_channels
        expected = (self.preambles, self._choices * self._paths)
        if (came := (found.active.shape[-1], *channels.shape[1:-1])) != expected:
            raise ValueError(f"found has (devices, columns) = {came}; expected {expected}")
        delays, probes = self._probes
        peaks = []
        for preamble, channel in zip(found.devices, channels, strict=True):
            response = self.sequences[:, [preamble]].conj() * (self.columns[:, preamble] @ channel)
            peaks.append(np.linalg.norm(probes @ response, axis=1).argmax())
        return delays[peaks]

    def draw(
        self,
        antennas: int,
        preambles: ArrayLike = (),
        delays_us: ArrayLike = 0.0,
        snr_db: ArrayLike | None = None,
        frequency_offset_hz: ArrayLike = 0.0,
        *,
        seed: Seed = None,
    ) -> Complexes:
        """(length, antennas): an occasion in which `preambles` are sent, in noise of power 1.

        The next three arguments have one value, or one for each preamble sent. Waveforms pass the
        true taps in the time domain. Without a profile, only the antennas' phases are random.
        """
        antennas = _arguments.count("antennas", antennas, _core.MAX_ANTENNAS)
        sent = [
            _arguments.count("a preamble", preamble, self.preambles - 1, least=0)
            for preamble in _arguments.real_array("preambles", preambles).flat
        ]
        delays = _each("delays_us", delays_us, len(sent))
        levels = _each("snr_db", self.snr_db if snr_db is None else snr_db, len(sent))
        offsets = _each("frequency_offset_hz", frequency_offset_hz, len(sent))
        rng = generator(seed, "prach")
        received: Complexes = complex_normal(rng, (self.length, antennas))
        samples = 1 << (_OVERSAMPLING * self.length).bit_length()
        seconds = np.arange(samples) / (samples * 1e3 * self.spacing_khz)
        for preamble, delay, level, offset in zip(sent, delays, levels, offsets, strict=True):
            # The cyclic prefix makes every echo periodic within the receiver's window.
            echoes = self.sequences[:, preamble] * self._delayed(delay + self._taps[0])
            waveform = self._faded(np.fft.ifft(echoes, samples), seconds, antennas, rng)
            spectrum = np.fft.fft(waveform * ramp(offset * seconds))
            received += 10 ** (level / 20) * spectrum[:, : self.length].T
        return received

    def _faded(
        self, echoes: Complexes, seconds: Reals, antennas: int, rng: np.random.Generator
    ) -> Complexes:
        """(antennas, samples), from each tap's echo, (taps, samples)."""
        if self.profile is None and not self.delay_spread_ns:
            return ramp(rng.random((antennas, 1))) * echoes
        shifts, shares = self._dopplers_hz, self._taps[1]
        gains = complex_normal(rng, (len(shifts), antennas, len(shares)), 1 / len(shifts))
        turns = ramp(np.outer(shifts, seconds))[:, None]
        return np.asarray((turns * ((gains * np.sqrt(shares)) @ echoes)).sum(axis=0))

    @property
    def _energy(self) -> float:
        return float(self.length * 10 ** (self.snr_db / 10))

    @property
    def _loudest(self) -> float:
        return float(self._energy * self._levels[-1])

    @property
    def _per_root(self) -> int:
        return self.length // (self.cyclic_shift or self.length)

    @property
    def _sample_us(self) -> float:
        return float(1e3 / (self.spacing_khz * self.length))

    @property
    def _choices(self) -> int:
        return len(self._levels) * len(self._cells)

    @property
    def _dopplers_hz(self) -> Reals:
        nodes = np.polynomial.chebyshev.chebgauss(_DOPPLER_NODES if self.doppler_hz else 1)[0]
        return np.asarray(self.doppler_hz * nodes)

    @cached_property
    def _taps(self) -> tuple[Reals, Reals]:
        """Their delays in microseconds, and their shares of the power."""
        delays_ns, shares = profiles.taps(
            self.profile, self.delay_spread_ns, None, None, 1e6 / self._sample_us
        )
        return delays_ns / 1e3, shares

    @property
    def _levels(self) -> Reals:
        """The powers that a choice can have, over that of `snr_db`."""
        steps = math.ceil(self.loud_db / _LEVEL_STEP_DB)
        return 10 ** (np.linspace(0, self.loud_db, steps + 1) / 10)

    @cached_property
    def _cells(self) -> Complexes:
        """(cells, modes, length): a factor of each cell's covariance over the subcarriers."""
        count = max(math.ceil(self.timing_offset_us / (_CELL * self._sample_us)), 1)
        width = self.timing_offset_us / count
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        delays, shares = self._taps
        first = self._delayed(np.add.outer(width * (nodes + 1) / 2, delays).ravel())
        first *= np.sqrt(np.outer(weights / 2, shares)).reshape(-1, 1)
        return self._strong(_modes(first)) * self._delayed(width * np.arange(count))[:, None]

    @cached_property
    def _leakage(self) -> Complexes:
        """(modes, size): transforms of a factor of the covariance of the leakage's kernel."""
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        hertz = np.add.outer(self.frequency_offset_hz * nodes, self._dopplers_hz)
        shares = np.repeat(weights / 2 / hertz.shape[1], hertz.shape[1])
        size = 1 << (2 * self.length).bit_length()  # So long that the convolution does not wrap.
        apart = np.fft.fftfreq(size, 1 / size)
        kernels = ramp(apart / 2) * np.sinc(hertz.reshape(-1, 1) / (1e3 * self.spacing_khz) - apart)
        return np.fft.fft(self._strong(_modes(kernels * np.sqrt(shares)[:, None])))

    def _leaked(self, cells: Complexes) -> Complexes:
        """A factor of each cell's covariance that also covers the frequency offsets."""
        spectra = np.fft.fft(cells, self._leakage.shape[1])[:, :, None] * self._leakage
        return np.fft.ifft(spectra)[..., : self.length].reshape(len(cells), -1, self.length)

    @cached_property
    def _paths(self) -> int:
        """As many as the loudest choices of any preamble need."""
        factors = (self._leaked(sequence * self._cells[:1])[0] for sequence in self.sequences.T)
        energies = np.array([np.linalg.norm(_modes(factor), axis=1) ** 2 for factor in factors])
        left_out = np.cumsum(energies[:, ::-1], axis=1).max(axis=0) * self._loudest / self.length
        return max(int(np.count_nonzero(left_out > _NEGLIGIBLE)), 1)

    def _strong(self, modes: Complexes) -> Complexes:
        energies = np.linalg.norm(modes, axis=1) ** 2
        return modes[: max(np.count_nonzero(energies / energies.sum() * self._loudest > _FAINT), 1)]

    @cached_property
    def _probes(self) -> tuple[Reals, Complexes]:
        """Every delay that a path can have, and the matched filter of each."""
        step = _TIMING_STEP * self._sample_us
        delays = np.arange(0, self.timing_offset_us + self._taps[0].max() + step, step)
        return delays, self._delayed(-delays)

    def _delayed(self, delays_us: Reals) -> Complexes:
        """(delays, length): the frequency response of each delay."""
        return ramp(-1e-3 * self.spacing_khz * np.outer(delays_us, centred(np.arange(self.length))))

    def _number(self, name: str, least: float, most: float = np.inf, default: Any = None) -> None:
        given = getattr(self, name)
        vars(self)[name] = _arguments.within(name, default if given is None else given, least, most)

    def _check_sequences(self) -> None:
        vars(self)["length"] = length = _arguments.count("length", self.length)
        if length not in _SPACINGS_KHZ:
            raise ValueError(f"length is {length}; expected 839 or 139")
        roots = _arguments.distinct_integers("roots", self.roots).tolist()
        vars(self).update(
            roots=tuple(_arguments.count("a root", root, length - 1) for root in roots),
            cyclic_shift=_arguments.count("cyclic_shift", self.cyclic_shift, length, least=0),
        )
        offered = len(roots) * self._per_root
        wanted = min(offered, _PREAMBLES) if self.preambles is None else self.preambles
        vars(self)["preambles"] = _arguments.count("preambles", wanted)
        if self.preambles > offered:
            raise ValueError(
                f"preambles is {wanted}, but each root gives {self._per_root}; "
                f"expected at most {offered}, or more roots"
            )

    def _check_timing(self) -> None:
        zone = (self.cyclic_shift or self.length) * self._sample_us
        spread, guard = self._taps[0].max(), _GUARD * self._sample_us
        if spread > zone:
            raise ValueError(
                f"the last tap is at {spread:.3g} us; expected it within the {zone:.3g} us of "
                f"cyclic_shift {self.cyclic_shift}, past which it looks like another preamble"
            )
        self._number("timing_offset_us", 0, zone - spread, default=max(zone - spread - guard, 0))


def _modes(factor: Complexes, count: int | None = None) -> Complexes:
    """Orthogonal rows with the same covariance as those of `factor`, the strongest first."""
    _, vectors = np.linalg.eigh(factor @ factor.conj().swapaxes(-1, -2))
    return np.asarray(vectors[..., ::-1][..., :count].conj().swapaxes(-1, -2) @ factor)


def _each(name: str, value: ArrayLike, count: int) -> Reals:
    values = _arguments.finite(name, _arguments.real_array(name, value)).ravel()
    if values.size not in (1, count):
        raise ValueError(
            f"{name} has {values.size} values; expected one, or one for each of {count} preambles"
        )
    return np.broadcast_to(values, count)
