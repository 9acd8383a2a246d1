"""Plots of what a receiver does within a slot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import SymmetricalLogLocator
from numpy.typing import ArrayLike

from .. import _arguments, theory
from ..detection import Detection
from ..model import Model
from ..simulation import simulate
from . import style, sweeps


def state_evolution(
    model: Model, iterations: int = 15, trials: int = 20, seed: int = 0, *, ax: Axes | None = None
) -> Axes:
    """The NMSE after each iteration of plain AMP, over `trials` slots, against state evolution."""
    ax = style.axes(ax, "Iteration", "NMSE (dB)")
    steps = range(1, _arguments.count("iterations", iterations, 1000) + 1)
    receivers = {str(step): {"max_iterations": step} for step in steps}
    plain: Any = {"algorithm": "amp", "damping": 0, "screening": False, "predict": False}
    result = simulate(model, trials, seed, receivers=receivers, **plain)
    nmse = theory.state_evolution(model, len(steps)).nmse
    nmse = np.pad(nmse, (0, len(steps) - len(nmse)), "edge")
    ax.plot(steps, style.decibels(nmse), "k-", label="state evolution")
    look = style.points(0) | {"label": "AMP, simulated"}
    sweeps.draw_decibels(ax, steps, [result[name].nmse for name in receivers], look)
    ax.locator_params(axis="x", integer=True)
    return style.legend(ax)


def llr(found: Detection, active: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Each device's log-likelihood ratio in one slot; the true `active` marks the errors."""
    kinds = outcomes(found, active)
    ax = style.axes(ax, "Device", "Log-likelihood ratio (nats)")
    for devices, look in kinds:
        ax.plot(devices, found.llr[devices], **look)
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=10, subs=(1, 3)))
    ax.yaxis.set_major_formatter("{x:g}")
    return style.legend_below(ax, ax.get_legend_handles_labels()[0])


def outcomes(found: Detection, active: ArrayLike | None) -> list[tuple[Any, dict[str, Any]]]:
    """The devices with each outcome in one slot, and how to draw and label them."""
    if found.llr.ndim != 1:
        raise ValueError(f"found holds {len(found.llr)} slots; expected one")
    decided = found.active
    kinds = {"declared silent": ~decided, "declared active": decided}
    if active is not None:
        truth = _arguments.flags("active", active)
        _arguments.check_shape("active", (truth.size,), devices=len(decided))
        truth = truth.ravel()
        kinds = {"silent": ~decided & ~truth, "detected": decided & truth}
        kinds |= {"missed": ~decided & truth, "false alarm": decided & ~truth}
    looks = [(".", "0.65", 3), ("o", style.colour(0), 4), ("v", style.colour(1), 7), ("x", "k", 7)]
    drawn = []
    for (name, chosen), (marker, shade, size) in zip(kinds.items(), looks, strict=False):
        look = {"marker": marker, "color": shade, "markersize": size, "linestyle": "none"}
        drawn.append((np.flatnonzero(chosen), look | {"label": f"{name} ({chosen.sum()})"}))
    return drawn
