"""Plots of missed detection against false alarm."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..model import Model
from ..simulation import Result, Sweep
from ..simulation.prediction import Theory
from . import series, style

_THEORY_RATES = np.geomspace(1e-6, 0.9, 61)
_POINTS = 40  # Of a measured curve, evenly spaced on the logarithmic axis.
_LEAST_ALARMS = 3  # With fewer, the place of the threshold is mostly chance.


def roc(
    source: Model | Result | Sweep,
    *,
    receivers: str | Iterable[str] | None = None,
    theory: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Each receiver's measured curve with its 95 % band, or for a model each group's in theory.

    A sweep over `threshold` or `false_alarm` gives the groups' curves, with one receiver's points.
    """
    if not isinstance(source, Model | Result | Sweep):
        raise ValueError(f"source is a {type(source).__name__}; expected a Model, Result or Sweep")
    ax = style.column(ax, "False-alarm probability", "Missed-detection probability")
    ax.set(xscale="log", yscale="log")
    if isinstance(source, Model):
        _draw_groups(ax, source, Theory(source, {}), {})
        return _finish_groups(ax)
    points = source._sweep().points
    key = series.Key(points, receivers, [series.variant(point.parameters) for point in points])
    swept = {name.rpartition(".")[2] for point in points for name in point.parameters}
    scored = any(len(ranking) for point in points for ranking in point.tally.rankings)
    if (swept and swept <= {"threshold", "false_alarm"}) or not scored:
        return _operating_points(ax, points, key.receivers[0], theory)
    seen = [rate for index, p in enumerate(points) for rate in _draw(ax, p, index, key, theory)]
    ax.set_ylim(min(seen, default=0.01) / 3, min(max(seen, default=1) * 3, 1.2))
    return key.explain(ax)


def _draw(ax: Axes, point: Result, variant: int, key: series.Key, theory: bool) -> list[float]:
    """The curves of one point. Returns the missed detections that they show."""
    expected, modes, seen = Theory(point.model, point.settings), set(), []
    for receiver in (name for name in key.receivers if name in point.receivers):
        performance, options = point[receiver], point.settings["receivers"][receiver]
        if not performance.equal_error_rate.total:
            continue
        whole = performance.roc()
        least = min(_LEAST_ALARMS * whole.false_alarm[whole.false_alarm > 0].min(), 0.5)
        curve = performance.roc(np.geomspace(least, 1, _POINTS))
        shown = curve.missed_detection > 0
        rates, missed, _, low, high = (values[shown] for values in curve)
        look = key.look(receiver, variant)
        ax.plot(rates, missed, markevery=(variant, 6), **look)
        ax.fill_between(rates, low, high, color=look["color"], alpha=0.12, linewidth=0)
        seen += [*missed]
        per_group = bool(options.get("per_group"))
        if theory and shown.any() and expected.describes(options) and per_group not in modes:
            modes.add(per_group)
            alarms, misses = expected.roc(rates, options)
            series.draw_theory(ax, alarms, misses, look["color"], variant, "theory")
    return seen


def _operating_points(ax: Axes, points: Sequence[Result], receiver: str, theory: bool) -> Axes:
    first = points[0]
    if any(point.model != first.model for point in points):
        raise ValueError(
            "the sweep changes the model, and has no scores; expected a sweep over threshold"
        )
    expected, options = Theory(first.model, first.settings), first.settings["receivers"][receiver]
    described = theory and expected.describes(options)
    if described:
        _draw_groups(ax, first.model, expected, options)
    for index, name in enumerate(first.model.names):
        look = style.points(index) | style.BARS
        for scores in (point[receiver].groups[index] for point in points):
            x, y = scores.false_alarm, scores.missed_detection
            if x.count and y.count:
                up, across = ([[e.value - e.low], [e.high - e.value]] for e in (y, x))
                ax.errorbar(x.value, y.value, up, across, **look)
        if not described:
            ax.plot([], [], label=f"group {name}", **style.points(index))
    ax.plot([], [], "ko", markersize=4.5, label=f"{receiver}, simulated")
    return _finish_groups(ax)


def _draw_groups(ax: Axes, model: Model, theory: Theory, options: dict[str, Any]) -> None:
    for index, (name, group) in enumerate(zip(model.names, theory.groups(options), strict=True)):
        curve = group.roc(_THEORY_RATES)
        ax.plot(*curve[:2], label=f"group {name}", linewidth=1.2, **style.line(index))


def _finish_groups(ax: Axes) -> Axes:
    ax.set_ylim(max(ax.get_ylim()[0], 1e-12), min(ax.get_ylim()[1], 1.5))
    return style.legend_below(ax, ax.get_legend_handles_labels()[0])
