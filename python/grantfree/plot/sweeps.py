"""Plots of simulated points, with their 95 % intervals, beside the theory's lines."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .. import _arguments, theory
from ..model import Model
from ..simulation import Estimate, Result, Scores, Sweep
from ..simulation.prediction import equivalent_model
from ..simulation.printing import describe, label
from . import style
from .style import decibels

_BOUND: dict[str, Any] = {"marker": r"$\downarrow$", "linestyle": "none", "markersize": 9}
_THEORIES: list[tuple[str, str, dict[str, Any]]] = [
    ("AMP, theory", "-", {}),
    ("AMP per group, theory", ":", {"per_group": True}),
    ("Bayes optimum, theory", "--", {"estimator": "bayes"}),
]


def mse(
    results: Sweep, x: str | None = None, *, bayes: bool = True, ax: Axes | None = None
) -> Axes:
    """The NMSE against the swept parameter `x`: AMP in theory, the optimum, and each receiver."""
    x = _parameter(results, x)
    ax = style.axes(ax, style.axis_label(x), "NMSE (dB)")
    curves = _curves(results, x)
    index = 0
    for suffix, points in curves.items():
        places, models = zip(*_between(points, x), strict=True)
        options = points[0].settings["receivers"].values()
        split = any(receiver.get("per_group") for receiver in options)
        for name, dash, keywords in compress(_THEORIES, [True, split, bayes]):
            nmse = [theory.predict(model, **keywords).nmse for model in models]
            shade = style.colour(index) if len(curves) > 1 else "k"
            ax.plot(places, decibels(nmse), dash, color=shade, linewidth=1.2, label=name + suffix)
        for receiver in points[0].receivers:
            name = f"{receiver}, simulated{suffix}"
            measured = [point[receiver].nmse for point in points]
            draw_nmse(ax, _places(points, x), measured, index, name + _doubts(points, receiver))
            index += 1
    return style.legend(ax)


def errors(
    results: Sweep, x: str | None = None, *, group: str | int | None = None, ax: Axes | None = None
) -> Axes:
    """Missed detection and false alarm against `x`, in the cell or one group.

    Where no error was seen, an arrow marks the upper bound.
    """
    x = _parameter(results, x)
    ax = style.axes(ax, style.axis_label(x), "Probability per device")
    series = [
        (points, receiver, metric, suffix)
        for suffix, points in _curves(results, x).items()
        for receiver in points[0].receivers
        for metric in ("missed_detection", "false_alarm")
    ]
    floor, bounded = 0.1, False
    for index, (points, receiver, metric, suffix) in enumerate(series):
        places = np.array(_places(points, x))
        rates = [getattr(_scores(point, receiver, group), metric) for point in points]
        value, low, high, count, total, predicted = _columns(rates)
        seen, unseen = count > 0, (count == 0) & (total > 0)
        name = f"{metric.replace('_', ' ')}, {receiver}{suffix}{_doubts(points, receiver)}"
        bars = (value - low)[seen], (high - value)[seen]
        ax.errorbar(places[seen], value[seen], bars, label=name, **style.points(index))
        ax.plot(places[unseen], high[unseen], color=style.colour(index), **_BOUND)
        ax.plot(places, predicted, color=style.colour(index), linewidth=1.2)
        floor = np.min([floor, *value[seen], *high[unseen]])
        bounded |= unseen.any()
    if bounded:
        ax.plot([], [], color="k", label="no error seen: upper bound", **_BOUND)
    ax.plot([], [], "k-", linewidth=1.2, label="AMP, theory")
    ax.set(ylim=(floor / 20, 1.5), yscale="log")
    return style.legend(ax)


def roc(source: Model | Result | Sweep, *, ax: Axes | None = None) -> Axes:
    """Each group's curve in theory; a sweep over `threshold` adds its first receiver's points."""
    ax = style.axes(ax, "False-alarm probability", "Missed-detection probability")
    points = [] if isinstance(source, Model) else source._sweep().points
    model = source if isinstance(source, Model) else _model(points[0])
    if any(point.model != points[0].model for point in points):
        raise ValueError("the sweep changes the model; expected one over threshold or false_alarm")
    for index, (name, group) in enumerate(
        zip(model.names, theory.predict(model).groups, strict=True)
    ):
        curve = group.roc(np.geomspace(1e-6, 0.9, 61))
        ax.plot(*curve[:2], label=f"group {name}", linewidth=1.2, **style.line(index))
        for scores in (point.groups[index] for point in points):
            value, low, high, count, *_ = _columns([scores.false_alarm, scores.missed_detection])
            if count.all():
                across, up = np.transpose([value - low, high - value])[:, :, None]
                ax.errorbar(value[0], value[1], up, across, **style.points(index))
    if points:
        ax.plot([], [], "ko", markersize=4.5, label=f"{points[0].receivers[0]}, simulated")
    ax.set(xscale="log", yscale="log")
    ax.set_ylim(max(ax.get_ylim()[0], 1e-12), min(ax.get_ylim()[1], 1.5))
    return style.legend(ax)


def draw_nmse(ax: Axes, x: Iterable[Any], nmse: Sequence[Estimate], index: int, name: str) -> None:
    value, low, high = decibels(_columns(nmse)[:3])
    ax.errorbar(list(x), value, (value - low, high - value), label=name, **style.points(index))


def _doubts(points: list[Result], receiver: str) -> str:
    unconverged = sum(point[receiver].unconverged for point in points)
    slots = sum(point.slots for point in points)
    return f"\n({unconverged} of {slots} unconverged)" if unconverged else ""


def _columns(estimates: Sequence[Estimate]) -> Any:
    return np.array([list(vars(estimate).values()) for estimate in estimates]).T


def _scores(point: Result, receiver: str, group: str | int | None) -> Scores:
    if group is None:
        return point[receiver]
    names = point.model.names
    if isinstance(group, str):
        group = names.index(_arguments.choice("group", group, names))
    return point[receiver].groups[_arguments.count("group", group, len(names) - 1, least=0)]


def _parameter(results: Sweep, x: str | None) -> str:
    if not isinstance(results, Sweep) or not results[0].parameters:
        raise ValueError(f"results is a {type(results).__name__} with no axis; expected a sweep")
    names = list(results[0].parameters)
    most_varied = max(names, key=lambda name: len(set(_places(results, name))))
    return most_varied if x is None else _arguments.choice("parameter", x, names)


def _places(points: Iterable[Result], x: str) -> list[Any]:
    return [label(point.parameters[x]) for point in points]


def _curves(results: Sweep, x: str) -> dict[str, list[Result]]:
    """The points for each value of the other parameters, by the end of its label."""
    curves: dict[str, list[Result]] = {}
    for point in sorted(results, key=lambda point: label(point.parameters[x])):
        others = describe({key: value for key, value in point.parameters.items() if key != x})
        curves.setdefault(others and f", {others}", []).append(point)
    return curves


def _model(point: Result) -> Model:
    return equivalent_model(point.model, point.settings["pilots"], point.settings["active"])


def _between(points: list[Result], x: str) -> Iterator[tuple[Any, Model]]:
    """The points' models, and along pilot length or power more between them, to show the jumps."""
    known = list(zip(_places(points, x), map(_model, points), strict=True))
    yield known[0]
    for (start, first), (stop, last) in pairwise(known):
        same_devices = first.slices == last.slices
        if same_devices and x.endswith(("pilot_length", "power_dbm", "gain_offset_db")):
            for place in np.linspace(start, stop, 2 + 120 // len(known))[1:-1]:
                length = round(place) if x == "pilot_length" else first.pilot_length
                place = length if x == "pilot_length" else place
                share = (place - start) / (stop - start or 1)
                pairs = zip(first.groups, last.groups, strict=True)
                groups = [a.replace(gain=a.gain ** (1 - share) * b.gain**share) for a, b in pairs]
                yield place, first.replace(groups=groups, pilot_length=length)
        yield stop, last
