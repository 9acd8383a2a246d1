"""Random slots of the uplink Y = F S + W."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments
from ._random import Seed, complex_normal, generator
from .model import Model, checked_model
from .pilots import Fourier, Pilots, PilotsLike
from .signatures import Sent

_GATHERED_SYMBOLS = 2**20  # Pilots are copied for a few slots at a time: 16 MB, or one slot's.


@dataclass(frozen=True, eq=False)
class Slot:
    """What was sent and received. In a batch, arrays over T or N have a leading axis of slots.

    With several columns for a device, its channel is (columns, M), and zero outside its choice.
    With a signature, `sent` is the truth, and the channels are its projection on the columns.
    """

    received: NDArray[np.complex128]
    """(T, M): the block at the antennas."""
    active: NDArray[np.bool_]
    """(N,): which devices transmitted."""
    active_channels: NDArray[np.complex128]
    """(active.sum(), M): their channels, in the order of `active`."""
    active_choice: NDArray[np.int64] | None = None
    """(active.sum(),): their choices, if there are several."""
    sent: Sent | None = None

    @cached_property
    def signal(self) -> NDArray[np.complex128]:
        """S, (N, M): the channels of the active devices, and zero for the rest."""
        shape = (*self.active.shape, *self.active_channels.shape[1:])
        _arguments.check_elements("signal", *shape)
        signal = np.zeros(shape, complex)
        signal[self.active] = self.active_channels
        return signal

    @cached_property
    def choice(self) -> NDArray[np.int64]:
        """(N,): the choices of the active devices, and zero for the rest."""
        choice = np.zeros(self.active.shape, np.int64)
        if self.active_choice is not None:
            choice[self.active] = self.active_choice
        return choice

    def __repr__(self) -> str:
        return f"Slot(received={self.received.shape}, {self.active.sum()} active)"


def draw(
    model: Model,
    pilots: PilotsLike,
    seed: Seed = None,
    *,
    slots: int | None = None,
    active: ArrayLike | None = None,
    channels: ArrayLike | None = None,
) -> Slot:
    """One slot, or a batch of `slots`, with pilots of the model's `pilot_shape`.

    Devices are active independently, unless `active` is a count for the cell, a count for each
    group, or a mask of the active devices, (N,) or (slots, N).
    `channels`, (N, M) or (snapshots, N, M) and with their gains, replace the Gaussian ones; each
    slot takes one snapshot at random.
    """
    checked_model(model)
    count = 1 if slots is None else _arguments.count("slots", slots)
    _arguments.check_elements("received", count, model.pilot_length, model.antennas)
    _arguments.check_elements("active", count, model.devices)
    if not isinstance(pilots, Fourier):
        _arguments.check_elements("signal", count, model.devices, model.columns, model.antennas)
    pilots = checked_pilots(model, pilots)
    traffic = Traffic(model, active, channels, mask_slots=count)
    batch = traffic.draw(pilots, count, generator(seed, "slots"))
    if slots is None:
        return replace(batch, received=batch.received[0], active=batch.active[0])
    return batch


def checked_pilots(model: Model, pilots: PilotsLike) -> Pilots:
    checked = model.checked_pilots(pilots)
    return checked if isinstance(checked, Fourier) else _arguments.finite("pilots", checked)


def is_mask(model: Model, active: ArrayLike | None) -> bool:
    """Whether `active` says who is active, and not how many."""
    if active is None:
        return False
    given = _arguments.numeric("active", active)
    counts = given.size in (1, len(model.groups))
    return given.dtype == bool or (not counts and model.devices in given.shape)


class Traffic:
    """Who transmits over which channel: checks the arguments of `draw` once for many batches.

    `channel_gain` is a power factor on `channels`. A mask may have a row for each of `mask_slots`.
    """

    def __init__(
        self,
        model: Model,
        active: ArrayLike | None,
        channels: ArrayLike | None,
        channel_gain: float = 1.0,
        mask_slots: int = 1,
    ) -> None:
        self.model = model
        self._channel_amplitude = channel_gain**0.5
        self._activity = _joined([np.broadcast_to(g.activity, g.devices) for g in model.groups])
        self._gain = _joined([model._link_gains(group) for group in model.groups])
        self._taps = model.basis.taps.shape[1] if model.basis else len(model.paths)
        self._point = np.repeat(np.arange(model.points), model.point_antennas)
        self._factors = {
            index: model._native.factor(index).T
            for index, group in enumerate(model.groups)
            if group.covariance is not None and group.covariance.ndim == 2
        }
        own = [g.covariance is not None and g.covariance.ndim == 3 for g in model.groups]
        self._has_own_factor = np.array(own)
        self._first = np.array([part.start for part in model.slices])
        self._mask = self._counts = None
        if is_mask(model, active):
            self._mask = self._checked_mask(active, mask_slots)
        elif active is not None:
            self._counts = self._checked_counts(active)
        self._channels = None if channels is None else _arguments.snapshots("channels", channels)
        if channels is not None:
            _arguments.check_shape(
                "channels", np.shape(channels), devices=model.devices, antennas=model.antennas
            )
            if self._taps > 1:
                raise ValueError(
                    f"channels has one vector for a device, but the model has {self._taps} paths "
                    "or taps; expected one, or a source that draws the slots"
                )

    def draw(self, pilots: Pilots, slots: int, rng: np.random.Generator) -> Slot:
        model = self.model
        active = self._draw_active(slots, rng)
        slot, device = np.divmod(np.flatnonzero(active), model.devices)
        if self._channels is None:
            channels = self._draw_channels(np.repeat(device, self._taps), rng)
        else:
            channels = self._channels[rng.integers(len(self._channels), size=slots)[slot], device]
            channels *= self._channel_amplitude
        channels = channels.reshape(len(device), self._taps, model.antennas)
        received = self._draw_noise(slots, rng)

        sent, paths = None, len(model.paths)
        if model.basis:
            sent = Sent(model.basis, np.asarray(pilots), device, channels, rng)
            choice, channels = sent.choice, sent.path_channels()
            for rows in sent.runs():
                _add_by_slot(received, slot[rows], sent.parts_of(rows))
        else:
            choice = rng.integers(model.choices, size=len(device))  # One choice draws nothing.
            if not model.flat:
                channels *= np.sqrt(model.paths)[:, None]
            column = ((device * model.choices + choice) * paths)[:, None] + np.arange(paths)
            matrix, flat = model.pilot_columns(pilots), channels.reshape(-1, model.antennas)
            _add_columns(received, np.repeat(slot, paths), matrix, column.ravel(), flat)
        spread = _over_columns(model, choice, channels)
        return Slot(received, active, spread, choice if model.choices > 1 else None, sent)

    def _draw_noise(self, slots: int, rng: np.random.Generator) -> NDArray[Any]:
        model = self.model
        shape = (slots, model.pilot_length, model.antennas)
        if isinstance(model.noise_variance, float):
            return complex_normal(rng, shape, model.noise_variance)
        return np.asarray(complex_normal(rng, shape) * np.sqrt(model.noise_variance)[self._point])

    def _checked_mask(self, active: Any, slots: int) -> NDArray[np.bool_]:
        mask, devices = _arguments.flags("active", active), self.model.devices
        if mask.size == devices == max(mask.shape, default=1):
            return mask.reshape(devices)
        if mask.shape != (slots, devices):
            batch = f" or (slots, devices) = {slots, devices}" if slots > 1 else ""
            raise ValueError(
                f"active is a mask of shape {mask.shape}; expected (devices,) = ({devices},){batch}"
            )
        return mask

    def _checked_counts(self, active: ArrayLike) -> list[tuple[slice, int]]:
        counts = np.ravel(_arguments.numeric("active", active))
        parts = [slice(0, self.model.devices)] if len(counts) == 1 else self.model.slices
        if len(counts) != len(parts):
            raise ValueError(
                f"active has {len(counts)} values; expected one count, one for each of "
                f"{len(self.model.groups)} groups, or a mask of {self.model.devices} devices"
            )
        able = self._activity > 0
        return [
            (part, _arguments.count("active", count, int(able[part].sum()), least=0))
            for part, count in zip(parts, counts, strict=True)
        ]

    def _draw_active(self, slots: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        uniform = rng.random((slots, self.model.devices))
        if self._mask is not None:
            return np.broadcast_to(self._mask, uniform.shape).copy()
        if self._counts is None:
            return uniform < self._activity
        # The K least of U / activity: a device is chosen about in proportion to its activity.
        with np.errstate(divide="ignore"):
            uniform /= self._activity
        active = np.zeros(uniform.shape, bool)
        for part, count in self._counts:
            chosen = np.argpartition(uniform[:, part], count - 1)[:, :count]
            np.put_along_axis(active[:, part], chosen, True, axis=1)
        return active

    def _draw_channels(self, device: NDArray[np.intp], rng: np.random.Generator) -> NDArray[Any]:
        channels = np.empty((len(device), self.model.antennas), complex)
        group = np.searchsorted(self._first, device, side="right") - 1
        isotropic = np.ones(len(device), bool)
        for index, factor in self._factors.items():
            rows = np.flatnonzero(group == index)
            channels[rows] = complex_normal(rng, (len(rows), len(factor))) @ factor
            isotropic[rows] = False
        for row in np.flatnonzero(self._has_own_factor[group]):
            factor = self.model._native.factor(group[row], device[row] - self._first[group[row]])
            channels[row] = factor @ complex_normal(rng, factor.shape[1:])
            isotropic[row] = False
        channels[isotropic] = complex_normal(rng, (int(isotropic.sum()), self.model.antennas))
        amplitude = np.sqrt(self._gain[device])
        channels *= amplitude if amplitude.shape[1] == 1 else amplitude[:, self._point]
        return channels


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """A single group's array is not copied, and so takes no memory where it is one number."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _add_columns(received: Any, slot: Any, matrix: Pilots, column: Any, rows: Any) -> None:
    """Adds F S over the sent columns only, padded with zero channels to the busiest slot."""
    slots, length, antennas = received.shape
    counts = np.bincount(slot, minlength=slots)
    used = np.arange(counts.max()) < counts[:, None]
    columns = np.zeros(used.shape, np.intp)
    signal = np.zeros((*used.shape, antennas), complex)
    columns[used], signal[used] = column, rows
    step = max(_GATHERED_SYMBOLS // max(used.shape[1] * length, 1), 1)
    for part in (slice(first, first + step) for first in range(0, slots, step)):
        received[part] += matrix[:, columns[part]].swapaxes(0, 1) @ signal[part]


def _add_by_slot(received: Any, slot: Any, parts: Any) -> None:
    starts = np.flatnonzero(np.diff(slot, prepend=-1))
    received[slot[starts]] += np.add.reduceat(parts, starts)


def _over_columns(model: Model, choice: Any, channels: NDArray[Any]) -> NDArray[Any]:
    """The channels (K, paths, M) of the choices, among zeros for the devices' other columns."""
    if model.columns == 1:
        return channels[:, 0]
    spread = np.zeros((len(choice), model.choices, *channels.shape[1:]), complex)
    spread[np.arange(len(choice)), choice] = channels
    return spread.reshape(len(choice), model.columns, model.antennas)
