"""Random slots of the uplink Y = F S + W."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments
from ._random import Seed, complex_normal, generator
from .model import Model

_GATHERED_SYMBOLS = 2**20  # Pilots are copied for a few slots at a time: 16 MB, or one slot's.


@dataclass(frozen=True, eq=False)
class Slot:
    """What was sent and received. A batch has a leading axis on `received`, `active`, `signal`."""

    received: NDArray[np.complex128]  # (T, M)
    active: NDArray[np.bool_]  # (N,)
    active_channels: NDArray[np.complex128]  # (active.sum(), M), in the order of `active`

    @cached_property
    def signal(self) -> NDArray[np.complex128]:
        """S, (N, M): the channels of the active devices, and zero for the rest."""
        signal = np.zeros((*self.active.shape, self.received.shape[-1]), complex)
        signal[self.active] = self.active_channels
        return signal

    def __repr__(self) -> str:
        return f"Slot(received={self.received.shape}, {self.active.sum()} active)"


def draw(
    model: Model,
    pilots: ArrayLike,
    seed: Seed = None,
    *,
    slots: int | None = None,
    active: ArrayLike | None = None,
    channels: ArrayLike | None = None,
) -> Slot:
    """One slot, or a batch of `slots`, with pilots (T, N).

    Devices are active independently, unless `active` is a count for the cell, a count for each
    group, or a mask of the active devices, (N,) or (slots, N).
    `channels`, (N, M) or (snapshots, N, M) and with their gains, replace the Gaussian ones; each
    slot takes one snapshot at random.
    """
    count = 1 if slots is None else _arguments.count("slots", slots)
    _arguments.check_elements("received", count, model.pilot_length, model.antennas)
    _arguments.check_elements("signal", count, model.devices, model.antennas)
    pilots = checked_pilots(model, pilots)
    traffic = Traffic(model, active, channels, mask_slots=count)
    batch = traffic.draw(pilots, count, generator(seed, "slots"))
    if slots is None:
        return Slot(batch.received[0], batch.active[0], batch.active_channels)
    return batch


def checked_pilots(model: Model, pilots: ArrayLike) -> NDArray[Any]:
    array = _arguments.finite("pilots", pilots)
    shape = array.shape
    _arguments.check_shape("pilots", shape, pilot_length=model.pilot_length, devices=model.devices)
    if array.ndim != 2:
        raise ValueError(f"pilots has shape {shape}; expected one matrix")
    return array


def is_mask(model: Model, active: ArrayLike | None) -> bool:
    """Whether `active` says who is active, and not how many."""
    if active is None:
        return False
    given = _arguments.numeric("active", active)
    counts = given.size in (1, len(model.groups))
    return given.dtype == bool or (not counts and model.devices in given.shape)


def flags(name: str, value: ArrayLike) -> NDArray[np.bool_]:
    """Booleans, or numbers that are all 0 or 1, as booleans."""
    array = _arguments.numeric(name, value)
    chosen = array.astype(bool)
    if not np.array_equal(array, chosen):
        raise ValueError(f"{name} holds other values than 0 and 1; expected a flag for each device")
    return chosen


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
        sizes = [group.devices for group in model.groups]
        self._group = np.repeat(np.arange(len(sizes)), sizes)
        self._activity, self._gain = model.activity, model.gain.reshape(model.devices, -1)
        self._point = np.repeat(np.arange(model.points), model.point_antennas)
        self._factors = {
            index: model._native.factor(index).T
            for index, group in enumerate(model.groups)
            if group.covariance is not None and group.covariance.ndim == 2
        }
        own = [g.covariance is not None and g.covariance.ndim == 3 for g in model.groups]
        self._has_own_factor = np.array(own)[self._group]
        self._first = [part.start for part in model.slices]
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

    def draw(self, pilots: NDArray[Any], slots: int, rng: "np.random.Generator") -> Slot:
        model = self.model
        active = self._draw_active(slots, rng)
        slot, device = np.divmod(np.flatnonzero(active), model.devices)
        if self._channels is None:
            channels = self._draw_channels(device, rng)
        else:
            channels = self._channels[rng.integers(len(self._channels), size=slots)[slot], device]
            channels *= self._channel_amplitude

        # F S over the active devices only, padded with zero channels to the busiest slot.
        counts = np.bincount(slot, minlength=slots)
        used = np.arange(counts.max()) < counts[:, None]
        columns = np.zeros(used.shape, np.intp)
        signal = np.zeros((*used.shape, model.antennas), complex)
        columns[used], signal[used] = device, channels
        shape = (slots, model.pilot_length, model.antennas)
        if isinstance(model.noise_variance, float):
            received = complex_normal(rng, shape, model.noise_variance)
        else:
            received = complex_normal(rng, shape) * np.sqrt(model.noise_variance)[self._point]
        step = max(_GATHERED_SYMBOLS // max(used.shape[1] * model.pilot_length, 1), 1)
        for part in (slice(first, first + step) for first in range(0, slots, step)):
            received[part] += pilots.T[columns[part]].transpose(0, 2, 1) @ signal[part]
        return Slot(received, active, channels)

    def _checked_mask(self, active: Any, slots: int) -> NDArray[np.bool_]:
        mask, devices = flags("active", active), self.model.devices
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

    def _draw_active(self, slots: int, rng: "np.random.Generator") -> NDArray[np.bool_]:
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

    def _draw_channels(self, device: NDArray[np.intp], rng: "np.random.Generator") -> NDArray[Any]:
        channels = np.empty((len(device), self.model.antennas), complex)
        group, isotropic = self._group[device], np.ones(len(device), bool)
        for index, factor in self._factors.items():
            rows = np.flatnonzero(group == index)
            channels[rows] = complex_normal(rng, (len(rows), len(factor))) @ factor
            isotropic[rows] = False
        for row in np.flatnonzero(self._has_own_factor[device]):
            factor = self.model._native.factor(group[row], device[row] - self._first[group[row]])
            channels[row] = factor @ complex_normal(rng, factor.shape[1:])
            isotropic[row] = False
        channels[isotropic] = complex_normal(rng, (int(isotropic.sum()), self.model.antennas))
        amplitude = np.sqrt(self._gain[device])
        channels *= amplitude if amplitude.shape[1] == 1 else amplitude[:, self._point]
        return channels
