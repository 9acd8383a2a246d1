"""Puts an array in the library's order, given the caller's name for each of its axes."""

import math
import re
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from . import _arguments

type Axes = str | Sequence[str]

PARTS = "parts"  # An axis of length 2: the real part, then the imaginary part.
ORDER = {
    "pilots": ("symbols", "devices", "choices", "paths"),
    "received": ("slots", "symbols", "antennas"),
    "channels": ("snapshots", "devices", "antennas"),
}
_OPTIONAL = ("slots", "snapshots", "choices", "paths")


def parse(role: str, axes: Axes) -> list[str]:
    """The names in a list, or in a text such as "antennas, devices"."""
    if role not in ORDER:
        raise ValueError(f"axes can be named only for {', '.join(ORDER)}")
    words = re.findall(r"\w+", axes) if isinstance(axes, str) else axes
    if not isinstance(words, Sequence):
        raise ValueError(f"axes is {axes!r}; expected names, such as {', '.join(ORDER[role])!r}")
    return [_arguments.choice("axis", str(word).lower(), [*ORDER[role], PARTS]) for word in words]


def fit(role: str, shape: tuple[int, ...], names: list[str]) -> tuple[int, ...]:
    """`shape` with one length for each name. Axes of length 1 need no name."""
    lengths = shape if len(shape) == len(names) else tuple(n for n in shape if n != 1)
    if len(lengths) != len(names):
        raise ValueError(
            f"{role} has shape {shape}, but the axes named are ({', '.join(names)}); "
            "expected one name for each axis"
        )
    parts = [length for name, length in zip(names, lengths, strict=True) if name == PARTS]
    if parts not in ([], [2]):
        raise ValueError(
            f"{role} has shape {shape} and axes ({', '.join(names)}); "
            f"expected {PARTS} to be one axis of length 2, the real and the imaginary part"
        )
    return lengths


def arrange(role: str, value: Any, axes: Axes) -> NDArray[Any]:
    """`value` with the axes `ORDER[role]`, less the optional ones that are not named.

    Axes of the same name become one, and an axis that is not named has length 1.
    """
    array, names = _arguments.numeric(role, value), parse(role, axes)
    array = array.reshape(fit(role, array.shape, names))
    if PARTS in names:
        if array.dtype.kind == "c":
            raise ValueError(f"{role} is complex already; expected no axis of {PARTS}")
        array = array.take(0, names.index(PARTS)) + 1j * array.take(1, names.index(PARTS))
        names.remove(PARTS)
    wanted = [name for name in ORDER[role] if name in names or name not in _OPTIONAL]
    merged = [[axis for axis, name in enumerate(names) if name == target] for target in wanted]
    shape = [math.prod(array.shape[axis] for axis in group) for group in merged]
    return array.transpose([axis for group in merged for axis in group]).reshape(shape)
