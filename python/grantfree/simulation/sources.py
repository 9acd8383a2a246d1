"""Where slots come from: the model, or the user's function."""

import inspect
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._random import generator
from ..draws import Slot, Traffic
from ..model import Model
from ..pilots import Pilots
from .schedule import Schedule

SUPPLIED = ("model", "pilots", "rng")


class Batch(NamedTuple):
    received: NDArray[np.complex128]  # (slots, T, M)
    active: NDArray[np.bool_]  # (slots, N)
    # The rest has a row for each active device, and is None where it is not known.
    channels: NDArray[np.complex128] | None  # (K, M), or (K, columns, M)
    choice: NDArray[np.int64] | None  # (K,)
    parts: NDArray[np.complex128] | None  # (K, T, M), if the channels are only a projection of them

    def outputs(self) -> list[NDArray[Any] | None]:
        """For a digest."""
        return [self.received, self.active, self.channels if self.parts is None else self.parts]


class ModelSource:
    """Draws whole blocks of slots, each from its own stream, and hands out parts of them."""

    def __init__(self, traffic: Traffic, schedule: Schedule, seed: int) -> None:
        self._traffic, self._schedule, self._seed = traffic, schedule, seed
        self._block = range(0)

    def __call__(self, pilots: Pilots, slots: range) -> Batch:
        if slots.start not in self._block:
            index, self._block = self._schedule.block_of(slots.start)
            rng = generator(self._seed, "slots", index)
            self._drawn = self._traffic.draw(pilots, len(self._block), rng)
        drawn, first = self._drawn, slots.start - self._block.start
        part = slice(first, first + len(slots))
        before, within = map(np.count_nonzero, (drawn.active[:first], drawn.active[part]))
        rows = slice(before, before + within)
        return Batch(
            drawn.received[part],
            drawn.active[part],
            drawn.active_channels[rows],
            None if drawn.active_choice is None else drawn.active_choice[rows],
            None if drawn.sent is None else drawn.sent.parts_of(rows),
        )


class UserSource:
    """Calls a function with a stream for each slot, or takes the slots of a generator in order."""

    def __init__(self, function: partial[Any], model: Model, seed: int) -> None:
        self._function, self._model, self._seed = function, model, seed
        self._sequence: Iterator[Any] | None = None

    def __call__(self, pilots: Pilots, slots: range) -> Batch:
        with _arguments.about("source"):
            drawn = [self._checked(self._draw(pilots, slot)) for slot in slots]
        return Batch(*map(joined, zip(*drawn, strict=True)))

    def _draw(self, pilots: Pilots, slot: int) -> Any:
        if self._sequence is None:
            drawn = self._function(self._model, pilots, generator(self._seed, "source", slot))
            if not has_memory(self._function):
                return drawn
            self._sequence = drawn
        for drawn in self._sequence:
            return drawn
        raise ValueError(f"ended after {slot} slots; expected one for every trial")

    def _checked(self, drawn: Any) -> Batch:
        """Copies, since the function may use its arrays again."""
        is_slot = isinstance(drawn, Slot)
        if not is_slot and (not isinstance(drawn, tuple | list) or len(drawn) != 3):
            raise ValueError(
                f"gave {description(drawn)}; expected (received, active, signal), "
                "where signal may be None"
            )
        received, active, channels = (drawn.received, drawn.active, None) if is_slot else drawn
        model, parts, choice = self._model, None, None
        block = {"pilot_length": model.pilot_length, "antennas": model.antennas}
        received = shaped("received", _arguments.finite("received", received), **block)
        active = _arguments.flags("active", shaped("active", active, devices=model.devices))
        if is_slot and drawn.sent is not None:  # Its columns may be others, but not its parts.
            parts = drawn.sent.parts
            if model.basis and model.basis.same_choices(drawn.sent.basis):
                choice = drawn.sent.choice
        elif is_slot and "signal" in vars(drawn):
            # The function has read that cached array, and may have changed it.
            return self._checked((received, active, drawn.signal))
        elif is_slot:
            rows = {"active": int(np.count_nonzero(active)), **model.channel_axes}
            channels = shaped("active_channels", drawn.active_channels, **rows)
        elif channels is not None:
            channels = shaped("signal", channels, devices=model.devices, **model.channel_axes)
            channels = channels[active]
        if channels is not None:
            channels = _arguments.finite("signal", channels).astype(complex, order="C")
            choice = strongest_choice(model, channels)
        return Batch(
            received.astype(complex, order="C")[None], active[None], channels, choice, parts
        )


def joined(parts: Sequence[Any]) -> Any:
    """Arrays along their first axis, or None if one is missing."""
    return None if any(part is None for part in parts) else np.concatenate(parts)


def strongest_choice(model: Model, channels: NDArray[Any]) -> NDArray[np.int64] | None:
    """The choice with the most energy in each row of (K, columns, M), if there are several."""
    if model.choices == 1:
        return None
    by_choice = channels.reshape(len(channels), model.choices, len(model.paths) * model.antennas)
    return np.asarray(np.linalg.norm(by_choice, axis=2).argmax(axis=1), np.int64)


def has_memory(source: partial[Any]) -> bool:
    """Whether it is a generator function, or an object whose call is one."""
    return any(map(inspect.isgeneratorfunction, (source.func, type(source.func).__call__)))


def shaped(name: str, value: Any, **axes: int) -> NDArray[Any]:
    """An array from a user's function, which may have more or fewer axes of length 1."""
    array, shape = _arguments.numeric(name, value), tuple(axes.values())
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        _arguments.check_shape(name, array.shape, **axes)
        raise ValueError(f"{name} has shape {array.shape}; expected {shape}, for one slot")
    return array.reshape(shape)


def description(value: Any) -> str:
    return f"{len(value)} items" if isinstance(value, tuple | list) else f"a {type(value).__name__}"
