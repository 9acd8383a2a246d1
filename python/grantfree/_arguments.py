"""Turns what callers pass into numbers and arrays, or says which argument cannot be one."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import MAX_ELEMENTS

_TYPED_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?) *(%|[a-zA-Z]*)")
_EXACT = 2**53  # Up to here a float holds every whole number.


def numeric(name: str, value: Any) -> NDArray[Any]:
    """`value` as a real or complex array, without a copy where it already is one."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers") from error
    if array.dtype.kind not in "biufc":
        came = repr(value) if array.ndim == 0 else f"an array of {array.dtype}"
        hint = number_hint(value) if isinstance(value, str) else ""
        raise ValueError(f"{name} is {came}; expected numbers{hint}")
    check_elements(name, *array.shape)
    return array


def number_hint(text: str) -> str:
    """How to write the number that `text` seems to stand for, as the end of a message."""
    if not (match := _TYPED_NUMBER.fullmatch(text.strip())):
        return ""
    number, unit = match.groups()
    if unit == "%":
        return f"; write {text.strip()} as {float(number.replace(',', '.')) / 100:g}"
    if "," in number:
        return ", with a decimal point and no comma"
    return ", without a unit" if unit else ", without quotes"


def real_array(name: str, value: Any) -> NDArray[np.float64]:
    """A new float64 array."""
    array = numeric(name, value)
    if array.dtype.kind == "c" and array.imag.any():
        raise ValueError(f"{name} is complex; expected real numbers")
    return np.array(array.real, np.float64)


def real(name: str, value: Any) -> float:
    array = real_array(name, value)
    if array.size != 1:
        raise ValueError(f"{name} has shape {array.shape}; expected one number")
    return float(array.item())


def count(name: str, value: Any, limit: int = MAX_ELEMENTS, least: int = 1) -> int:
    """A whole number from `least` to `limit`; 1e3 and 40.0 are whole."""
    number = value if type(value) is int else real(name, value)
    if not (number >= least and number % 1 == 0):
        raise ValueError(f"{name} is {value}; expected a whole number of at least {least}")
    if number > limit:
        raise ValueError(f"{name} is {value}; the limit is {limit}")
    return int(number)


def distinct_integers(name: str, value: Any) -> NDArray[np.int64]:
    """A new vector of whole numbers, none of which repeats."""
    array = real_array(name, value)
    if not 0 < array.size == max(array.shape, default=1):
        raise ValueError(f"{name} has shape {array.shape}; expected a list of whole numbers")
    array = array.ravel()
    if (broken := array[(array != np.rint(array)) | (abs(array) > _EXACT)]).size:
        raise ValueError(f"{name} holds {broken[0]}; expected whole numbers below 2^53")
    values, counts = np.unique(array, return_counts=True)
    if counts.max() > 1:
        raise ValueError(
            f"{name} holds {values[counts.argmax()]:.0f} more than once; expected each once"
        )
    return array.astype(np.int64)


def check_elements(name: str, *shape: int) -> None:
    """Refuses an array past the size limit before it is made."""
    if np.prod(shape, dtype=float) > MAX_ELEMENTS:
        raise ValueError(f"{name} has shape {shape}; the limit is {MAX_ELEMENTS} elements")


def choice(name: str, value: Any, known: Iterable[str]) -> str:
    """`value` if it is one of `known`; otherwise an error that suggests the nearest."""
    known = list(known)
    if isinstance(value, str) and value in known:
        return value
    nearest = difflib.get_close_matches(str(value).lower(), known, n=1)
    hint = f"did you mean {nearest[0]!r}? Expected" if nearest else "expected"
    raise ValueError(f"unknown {name} {value!r}; {hint} one of {', '.join(known)}")


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_):
        raise ValueError(f"{name} is {value!r}; expected True or False")
    return bool(value)


def flags(name: str, value: Any) -> NDArray[np.bool_]:
    """Booleans, or numbers that are all 0 or 1, as booleans."""
    array = numeric(name, value)
    chosen = array.astype(bool)
    if not np.array_equal(array, chosen):
        raise ValueError(f"{name} holds other values than 0 and 1; expected a flag for each device")
    return chosen


def finite(name: str, value: Any) -> NDArray[Any]:
    """As `numeric`, without NaN or infinity."""
    array = numeric(name, value)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity; expected finite values")
    return array


def within(name: str, value: Any, least: float = -np.inf, most: float = np.inf) -> float:
    """A finite number from `least` to `most`."""
    number = real(name, value)
    if not (least <= number <= most and np.isfinite(number)):
        raise ValueError(f"{name} is {value}; expected a finite number in [{least:g}, {most:g}]")
    return number


def check_shape(name: str, shape: tuple[int, ...], **expected: int) -> None:
    """Requires the last axes of `shape` to have the `expected` lengths."""
    lengths = tuple(expected.values())
    last = shape[-len(lengths) :]
    if last != lengths:
        hint = "; it looks transposed" if last[::-1] == lengths else ""
        axes = ", ".join(expected)
        raise ValueError(f"{name} has shape {shape}; expected ({axes}) = {lengths}{hint}")


def snapshots(name: str, value: Any) -> NDArray[np.complex128]:
    """Channels (devices, antennas) or (snapshots, devices, antennas), always as the latter."""
    array = finite(name, value)
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(
            f"{name} has shape {array.shape}; expected (devices, antennas) "
            "or (snapshots, devices, antennas)"
        )
    return np.asarray(array, complex).reshape(-1, *array.shape[-2:])


@contextmanager
def about(place: object) -> Iterator[None]:
    """Puts `place`, such as a file or a key, in front of a ValueError's message."""
    try:
        yield
    except ValueError as error:
        if not place:
            raise
        raise ValueError(f"{place}: {error}") from error
