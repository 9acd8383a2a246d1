"""A map of a network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from numpy.typing import ArrayLike

from .. import _arguments, theory
from ..detection import Detection
from ..model import Model
from ..scenarios import Layout
from . import receiver, style

_DECADES = 4  # Of miss rates that get colours of their own, down from the highest.


def network(
    layout: Layout,
    shown: Detection | Model | None = None,
    active: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The access points and the devices.

    Given a slot's `Detection`, it marks the decisions, and with the true `active` the errors. Given
    the `Model`, it colours each device by its predicted miss rate.
    """
    if not isinstance(layout, Layout):
        raise ValueError(f"layout is a {type(layout).__name__}; expected a Layout")
    if not isinstance(shown, Detection | Model | None):
        raise ValueError(f"shown is a {type(shown).__name__}; expected a Detection or a Model")
    if active is not None and not isinstance(shown, Detection):
        raise ValueError("active is given without a Detection; expected the slot's result too")
    places = layout.devices_km
    if shown is not None:
        shape = (shown.devices,) if isinstance(shown, Model) else shown.active.shape
        _arguments.check_shape("shown", shape, devices=len(places))

    ax = style.axes(ax, "x (km)", "y (km)")
    if isinstance(shown, Model):
        _colour_by_misses(ax, places, shown)
    elif shown is None:
        ax.plot(*places.T, ".", color="0.65", markersize=3, label=f"devices ({len(places)})")
    else:
        for chosen, look in receiver.outcomes(shown, active):
            ax.plot(*places[chosen].T, **look)
    look = {"color": "k", "markerfacecolor": "white", "markersize": 7, "zorder": 1.9}
    ax.plot(*layout.points_km.T, "^", label=f"access points ({len(layout.points_km)})", **look)
    ax.set_aspect("equal")
    return style.legend_below(ax, ax.get_legend_handles_labels()[0])


def _colour_by_misses(ax: Axes, places: Any, model: Model) -> None:
    pairs = zip(theory.predict(model).groups, model.groups, strict=True)
    rates = np.concatenate(
        [np.broadcast_to(found.missed_detection(per_device=True), g.devices) for found, g in pairs]
    )
    highest = max(float(np.nanmax(rates)), float(np.finfo(np.float32).tiny))
    lowest = min(max(float(np.nanmin(rates)), highest * 10.0**-_DECADES), highest / 10)
    order = np.argsort(rates)  # The worst come last, and so lie on top.
    dots = ax.scatter(
        places[order, 0],
        places[order, 1],
        c=np.maximum(rates[order], lowest),
        s=14,
        cmap="viridis_r",
        norm=LogNorm(lowest, highest),
        linewidths=0,
    )
    extend = "min" if np.nanmin(rates) < lowest else "neither"
    ax.figure.colorbar(dots, ax=ax, label="Predicted missed detection", extend=extend)
