"""The points of a sweep: every combination of the parameters' values."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _arguments
from ..scenarios import keys

MAX_POINTS = 10_000


def grid(axes: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not axes:
        raise ValueError("nothing to sweep; give a parameter a list of values")
    values = [_values(name, given) for name, given in axes.items()]
    _arguments.count("the number of points", math.prod(map(len, values)), MAX_POINTS)
    return [dict(zip(axes, row, strict=True)) for row in itertools.product(*values)]


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `link.power_dbm = [...]` as nested tables; this joins the names again."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, Mapping) and not {"start", "stop", "step"} & set(value)
        flat |= dotted(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _values(name: str, given: Any) -> list[Any]:
    with _arguments.about(f"sweep of {name}"):
        if isinstance(given, Mapping):
            return list(keys.call(_spaced, given))
        if isinstance(given, str) or not np.iterable(given):
            raise ValueError(f"got {given!r}; expected a list, or {{start, stop, step}}")
        values = list(itertools.islice(given, MAX_POINTS + 1))
        if not 0 < len(values) <= MAX_POINTS:
            raise ValueError(f"expected 1 to {MAX_POINTS} values, which is the limit")
        return [value.item() if isinstance(value, np.generic) else value for value in values]


def _spaced(start: Any, stop: Any, step: Any = 1) -> list[Any]:
    """Both ends are included, and 0.1 + 0.2 is 0.3."""
    span = _arguments.within("stop", stop) - _arguments.within("start", start)
    if not _arguments.within("step", step) or span / step < 0:
        raise ValueError(f"step is {step}; expected one that leads from {start} to {stop}")
    count = _arguments.count("the number of values", (span / step + 1e-9) // 1 + 1, MAX_POINTS)
    digits = 12 - math.floor(math.log10(abs(step)))
    return [round(start + k * step, digits) for k in range(count)]
