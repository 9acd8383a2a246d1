"""What all plots share. Series differ in marker or dash as well as in colour."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

# The palette of Okabe and Ito, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^P<X>"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))

BARS: dict[str, Any] = {"elinewidth": 0.6}

# A column of an IEEE journal, with the type of its captions. Sizes are in inches and points.
_COLUMN: dict[str, Any] = {"figsize": (3.5, 3.2), "dpi": 200}
_COLUMN_TYPE = 8
_LEGEND_DROP = 3.6  # In heights of type: past the ticks, their labels and the label of the axis.
_LEGEND_COLUMNS = 4
_LEGEND_WIDTH = 1.1  # Of the axes, which widen once the layout has been worked out.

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


def column(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """As `axes`, but a new figure is ready to print in one column."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained", **_COLUMN)[1]
        ax.tick_params(which="both", labelsize=_COLUMN_TYPE)
        for axis in (ax.xaxis, ax.yaxis):
            axis.label.set_fontsize(_COLUMN_TYPE)
    return axes(ax, xlabel, ylabel)


def legend_below(ax: Axes, handles: list[Any]) -> Axes:
    """Under the axes, where it hides neither data nor a title, in as many columns as fit."""
    figure: Any = ax.figure.figure
    if figure.get_layout_engine() is None:  # Nothing else would make room for it.
        figure.set_layout_engine("constrained")
    size = float(ax.xaxis.label.get_fontsize())
    below = offset_copy(ax.transAxes, figure, y=-_LEGEND_DROP * size, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    spacing = {"borderpad": 0, "columnspacing": 1.2, "labelspacing": 0.3, "handletextpad": 0.5}
    look = {"frameon": False, "fontsize": 0.875 * size, "handlelength": 2.6, **place, **spacing}
    for columns in range(min(_LEGEND_COLUMNS, len(handles)), 0, -1):
        shown: Any = legend(ax, handles=handles, ncols=columns, **look).get_legend()
        if shown.get_window_extent().width <= _LEGEND_WIDTH * ax.bbox.width:
            break
    return ax


def legend(ax: Axes, **options: Any) -> Axes:
    for text in ax.legend(**{"fontsize": "small"} | options).get_texts():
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


def curve(shade: str, marker: int, variant: int, depth: float = 0) -> dict[str, Any]:
    """Joined points, bolder with a `depth` up to 1. Every other variant is hollow."""
    return {
        "color": shade,
        "linestyle": _DASHES[variant % len(_DASHES)],
        "linewidth": 0.8 + 0.7 * depth,
        "marker": _MARKERS[marker % len(_MARKERS)],
        "markersize": 3.2 + 2.8 * depth,
        "markeredgewidth": 0.8,
        "markerfacecolor": "white" if variant % 2 else shade,
    }


def theory(shade: str, variant: int) -> dict[str, Any]:
    """A broad, pale line under the curves."""
    look = {"linewidth": 3, "alpha": 0.3, "zorder": 1.6, "solid_capstyle": "butt"}
    return {"color": shade, "linestyle": _DASHES[variant % len(_DASHES)], **look}


def axis_label(parameter: str) -> str:
    *words, last = parameter.removeprefix("source.").replace(".", " ").split("_")
    if words and last in _UNITS and "per" not in words:
        return _LABELS.get(parameter, f"{' '.join(words).capitalize()} ({_UNITS[last]})")
    return _LABELS.get(parameter, " ".join([*words, last]).capitalize())


def decibels(power: Any) -> Any:
    with np.errstate(divide="ignore"):
        return 10 * np.log10(power)
