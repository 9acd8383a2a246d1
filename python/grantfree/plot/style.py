"""What all plots share. Series differ in marker or dash as well as in colour."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

# The palette of Okabe and Ito, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^P<X>"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))

_LABELS = {
    "pilot_length": "Pilot length T (symbols)",
    "antennas": "Antennas M",
    "devices": "Devices N",
    "active": "Active devices",
    "activity": "Activity (probability)",
    "power": "Power (factor on every gain)",
    "power_dbm": "Pilot power (dBm)",
}
_UNITS = {"db": "dB", "dbm": "dBm", "deg": "degrees", "km": "km", "hz": "Hz"}


def axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.grid(color="0.9")
    return ax


def legend(ax: Axes, **options: Any) -> Axes:
    for text in ax.legend(fontsize="small", **options).get_texts():
        text.set_parse_math(False)  # Users' names stay text, dollar signs included.
    return ax


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line(index: int) -> dict[str, Any]:
    return {"color": colour(index), "linestyle": _DASHES[index % len(_DASHES)]}


def points(index: int) -> dict[str, Any]:
    marker = _MARKERS[index % len(_MARKERS)]
    # Every other marker is large and hollow, so that equal results do not hide each other.
    look = {"markersize": 7.5, "markerfacecolor": "none"} if index % 2 else {"markersize": 4.5}
    return {"color": colour(index), "marker": marker, "linestyle": "none", **look}


def axis_label(parameter: str) -> str:
    *words, last = parameter.replace(".", " ").split("_")
    if words and last in _UNITS and "per" not in words:
        return _LABELS.get(parameter, f"{' '.join(words).capitalize()} ({_UNITS[last]})")
    return _LABELS.get(parameter, " ".join([*words, last]).capitalize())


def decibels(power: Any) -> Any:
    with np.errstate(divide="ignore"):
        return 10 * np.log10(power)
