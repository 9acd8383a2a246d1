"""Where slots come from: the model, or the user's function."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .._random import generator
from ..draws import Slot, Traffic, flags
from ..model import Model
from .schedule import Schedule

SUPPLIED = ("model", "pilots", "rng")


class Batch(NamedTuple):
    received: NDArray[np.complex128]  # (slots, T, M)
    active: NDArray[np.bool_]  # (slots, N)
    channels: NDArray[np.complex128] | None  # (active.sum(), M), or None if they are not known


class ModelSource:
    """Draws whole blocks of slots, each from its own stream, and hands out parts of them."""

    def __init__(self, traffic: Traffic, schedule: Schedule, seed: int) -> None:
        self._traffic, self._schedule, self._seed = traffic, schedule, seed
        self._block = range(0)

    def __call__(self, pilots: NDArray[Any], slots: range) -> Batch:
        if slots.start not in self._block:
            index, self._block = self._schedule.block_of(slots.start)
            rng = generator(self._seed, "slots", index)
            self._drawn = self._traffic.draw(pilots, len(self._block), rng)
        drawn, first = self._drawn, slots.start - self._block.start
        part = slice(first, first + len(slots))
        before, within = map(np.count_nonzero, (drawn.active[:first], drawn.active[part]))
        channels = drawn.active_channels[before : before + within]
        return Batch(drawn.received[part], drawn.active[part], channels)


class UserSource:
    """Calls a function with a stream for each slot, or takes the slots of a generator in order."""

    def __init__(self, function: "partial[Any]", model: Model, seed: int) -> None:
        self._function, self._model, self._seed = function, model, seed
        self._sequence: Iterator[Any] | None = None

    def __call__(self, pilots: NDArray[Any], slots: range) -> Batch:
        with _arguments.about("source"):
            drawn = [self._checked(self._draw(pilots, slot)) for slot in slots]
        received, active, channels = zip(*drawn, strict=True)
        known = all(part is not None for part in channels)
        return Batch(np.array(received), np.array(active), np.vstack(channels) if known else None)

    def _draw(self, pilots: NDArray[Any], slot: int) -> Any:
        if self._sequence is None:
            drawn = self._function(self._model, pilots, generator(self._seed, "source", slot))
            if not has_memory(self._function):
                return drawn
            self._sequence = drawn
        for drawn in self._sequence:
            return drawn
        raise ValueError(f"ended after {slot} slots; expected one for every trial")

    def _checked(self, drawn: Any) -> tuple[Any, Any, Any]:
        """Copies, since the function may use its arrays again."""
        if isinstance(drawn, Slot):
            drawn = drawn.received, drawn.active, drawn.signal
        if not isinstance(drawn, tuple | list) or len(drawn) != 3:
            raise ValueError(
                f"gave {description(drawn)}; expected (received, active, signal), "
                "where signal may be None"
            )
        model, (received, active, signal) = self._model, drawn
        block = {"pilot_length": model.pilot_length, "antennas": model.antennas}
        received = shaped("received", _arguments.finite("received", received), **block)
        active = flags("active", shaped("active", active, devices=model.devices))
        if signal is not None:
            signal = shaped("signal", signal, devices=model.devices, antennas=model.antennas)
            signal = _arguments.finite("signal", signal[active]).astype(complex, order="C")
        return received.astype(complex, order="C"), active, signal


def has_memory(source: "partial[Any]") -> bool:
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
