"""Plots of simulated points against a swept parameter, with their 95 % intervals and the theory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

from .. import _arguments
from ..model import Model
from ..simulation import Estimate, Result, Sweep
from ..simulation.contenders import is_bound
from ..simulation.prediction import Theory
from ..simulation.printing import label
from ..simulation.tally import ENERGIES, RATES
from . import series, style
from .style import decibels

_LABELS = {
    "missed_detection": "Missed-detection probability",
    "false_alarm": "False-alarm probability",
    "equal_error_rate": "Equal error rate",
    "wrong_choice": "Probability of a wrong choice",
    "nmse": "NMSE (dB)",
    "channel_error": "Channel error of active devices (dB)",
}
_NO_ERRORS: dict[str, Any] = {"marker": "v", "markersize": 4, "linestyle": "none", "mew": 0.8}
_SAME = 0.01  # Curves this close, relative to their height, look like one.
_THEORY_POINTS = 120  # Along a curve: enough to make a jump look like one.


def mse(
    results: Sweep,
    x: str | None = None,
    *,
    metric: str = "nmse",
    receivers: str | Iterable[str] | None = None,
    group: str | int | None = None,
    theory: bool = True,
    bayes: bool = True,
    large_system: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The "nmse" or the "channel_error" against the swept parameter `x`, in the cell or one group.

    Receivers that the theory describes have its curve for the finite cell under them, and the Bayes
    optimum's. `large_system` adds AMP's curve in that limit, and draws the optimum's in it.
    """
    x, metric = _parameter(results, x), _arguments.choice("metric", metric, ENERGIES)
    curves, part = _curves(results, x), _part(results, group)
    key = series.Key(results, receivers, list(curves))
    ax = style.column(ax, style.axis_label(x), _LABELS[metric])
    for index, points in enumerate(curves.values()):
        for receiver, own in _by_receiver(points, key):
            measured = [_estimate(point, receiver, part, metric) for point in own]
            if any(estimate.total for estimate in measured):
                draw_decibels(ax, _places(own, x), measured, key.look(receiver, index))
        described = _described(points, key) if theory else {}
        # Receivers with the same theory share the curve of the first of them.
        modes = {bool(own.get("per_group")): name for name, own in reversed(described.items())}
        for per_group, first in sorted(modes.items()):
            options, colour = {"per_group": per_group}, key.colour(first)
            curve = _predicted(points, x, metric, part, options)
            series.draw_theory(ax, *curve, colour, index, "theory" + ", per group" * per_group)
            if large_system:
                curve = _predicted(points, x, metric, part, options, large_system=True)
                series.draw_limit(ax, *curve)
        if bayes and described:
            curve = _predicted(
                points, x, metric, part, {}, estimator="bayes", large_system=large_system
            )
            name = "_" * bool(index) + "Bayes optimum" + ", large system" * large_system
            ax.plot(*curve, "k:", lw=0.9, label=name)
    ax.relim()  # Leaves out the bars, of which one can be far longer than the curves are high.
    ax.autoscale_view()
    return _finish(ax, key, results, x)


def errors(
    results: Sweep,
    x: str | None = None,
    *,
    metric: str | None = None,
    receivers: str | Iterable[str] | None = None,
    group: str | int | None = None,
    theory: bool = True,
    large_system: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Error rates against the swept parameter `x`, in the cell or one group.

    `metric` is "missed_detection", "false_alarm", "equal_error_rate" or "wrong_choice"; by default
    the first two are shown together. A point without errors has no place on the scale, so a
    triangle on the lower edge marks it. The theory is that of the finite cell, and `large_system`
    adds the limit.
    """
    x, known = _parameter(results, x), (*RATES, "equal_error_rate", "wrong_choice")
    metrics = RATES if metric is None else [_arguments.choice("metric", metric, known)]
    curves, part = _curves(results, x), _part(results, group)
    if part and metric == "equal_error_rate":
        raise ValueError(f"group is {group!r}, but the equal error rate is that of the whole cell")
    variants = list(product(curves, metrics))
    names = [
        ", ".join(filter(None, [None if metric else shown.replace("_", " "), others]))
        for others, shown in variants
    ]
    key = series.Key(results, receivers, names)
    ax = style.column(ax, style.axis_label(x), _LABELS[metric] if metric else "Error probability")
    seen, spotless = [], []
    for index, (others, shown) in enumerate(variants):
        predictions: list[Any] = []
        for receiver, points in _by_receiver(curves[others], key):
            if is_bound(points[0].settings["receivers"][receiver]):
                continue
            places = np.array(_places(points, x))
            value, low, high, predicted = _columns(
                [_estimate(p, receiver, part, shown) for p in points]
            )
            if np.isnan(value).all():
                continue
            look, positive = key.look(receiver, index), np.where(value > 0, value, np.nan)
            ax.errorbar(places, positive, (value - low, high - value), **look, **style.BARS)
            seen += [*value[value > 0]]
            if (value == 0).any():
                spotless.append((places[value == 0], look))
            repeated = any(np.allclose(predicted, other, _SAME, 0) for other in predictions)
            if (
                theory
                and receiver in _described(points, key)
                and predicted.sum() > 0
                and not repeated
            ):
                predictions.append(predicted)
                series.draw_theory(ax, places, predicted, key.colour(receiver), index, "theory")
                if large_system:
                    series.draw_limit(
                        ax, places, [_limit(p, receiver, shown)[part] for p in points]
                    )
    ax.set_yscale("log")
    ax.set_ylim(min(seen, default=0.01) / 10, min(max(seen, default=1) * 4, 1.2))
    _mark_spotless(ax, spotless)
    return _finish(ax, key, results, x)


def draw_decibels(
    ax: Axes, x: Iterable[Any], found: Sequence[Estimate], look: dict[str, Any]
) -> None:
    value, low, high = decibels(_columns(found)[:3])
    ax.errorbar(list(x), value, (value - low, high - value), **look, **style.BARS)


def _mark_spotless(ax: Axes, curves: list[tuple[Any, dict[str, Any]]]) -> None:
    """Marks side by side along the lower edge, where their height says nothing."""
    size = _NO_ERRORS["markersize"]
    for index, (places, look) in enumerate(curves):
        shift = 0.7 * size * (index - (len(curves) - 1) / 2)
        edge = offset_copy(ax.get_xaxis_transform(), ax.figure.figure, shift, 0.7 * size, "points")
        shades = {name: look[name] for name in ("color", "markerfacecolor")}
        ax.plot(places, np.zeros(len(places)), transform=edge, scaley=False, **shades, **_NO_ERRORS)
    if curves:
        ax.plot([], [], color="0.25", label="no errors seen", **_NO_ERRORS)


def _finish(ax: Axes, key: series.Key, results: Sweep, x: str) -> Axes:
    places = _places(results, x)
    if not isinstance(places[0], str):
        ax.update_datalim([(place, 1) for place in places], updatey=False)
        ax.autoscale_view(scaley=False)
    if all(isinstance(place, int) for place in places):
        ax.locator_params(axis="x", integer=True)
    return key.explain(ax)


def _columns(estimates: Sequence[Estimate]) -> Any:
    return np.array([[e.value, e.low, e.high, e.predicted] for e in estimates]).T


def _part(results: Sweep, group: str | int | None) -> int:
    """0 for the cell, and from 1 for the groups."""
    if group is None:
        return 0
    names = results[0].model.names
    if isinstance(group, str):
        group = names.index(_arguments.choice("group", group, names))
    return 1 + _arguments.count("group", group, len(names) - 1, least=0)


def _estimate(point: Result, receiver: str, part: int, metric: str) -> Estimate:
    performance = point[receiver]
    estimate: Estimate = getattr([performance, *performance.groups][part], metric)
    return estimate


def _parameter(results: Sweep, x: str | None) -> str:
    if not isinstance(results, Sweep) or not results[0].parameters:
        raise ValueError(f"results is a {type(results).__name__} with no axis; expected a sweep")
    names = list(results[0].parameters)
    most_varied = max(names, key=lambda name: len(set(_places(results, name))))
    return most_varied if x is None else _arguments.choice("parameter", x, names)


def _places(points: Iterable[Result], x: str) -> list[Any]:
    """Numbers, or else texts for all, as when one value is None."""
    places = [label(point.parameters[x]) for point in points]
    numeric = all(isinstance(place, int | float) and np.isfinite(place) for place in places)
    return places if numeric else list(map(str, places))


def _curves(results: Sweep, x: str) -> dict[str, list[Result]]:
    """The points in the order of `x`, for each value of the other parameters."""
    curves: dict[str, list[Result]] = {}
    places = _places(results, x)
    order = range(len(places)) if isinstance(places[0], str) else np.argsort(places, kind="stable")
    for point in (results[index] for index in order):
        others = {key: value for key, value in point.parameters.items() if key != x}
        curves.setdefault(series.variant(others), []).append(point)
    return curves


def _by_receiver(points: list[Result], key: series.Key) -> Iterator[tuple[str, list[Result]]]:
    for receiver in key.receivers:
        if own := [point for point in points if receiver in point.receivers]:
            yield receiver, own


def _described(points: list[Result], key: series.Key) -> dict[str, dict[str, Any]]:
    """The options of the chosen receivers that the theory describes at all of these points."""
    return {
        receiver: own[0].settings["receivers"][receiver]
        for receiver, own in _by_receiver(points, key)
        if all(
            Theory(p.model, p.settings).describes(p.settings["receivers"][receiver]) for p in own
        )
    }


def _predicted(
    points: list[Result], x: str, metric: str, part: int, options: dict[str, Any], **how: Any
) -> tuple[Any, Any]:
    places, figures = [], []
    for place, model, settings in _between(points, x):
        places.append(place)
        figures.append(Theory(model, settings, **how).figures(metric, options)[part])
    return places, decibels(figures)


def _limit(point: Result, receiver: str, metric: str) -> Any:
    theory = Theory(point.model, point.settings, large_system=True)
    return theory.figures(metric, point.settings["receivers"][receiver])


def _between(points: list[Result], x: str) -> Iterator[tuple[Any, Model, dict[str, Any]]]:
    """The points' models, and along pilot length or power more between them, to show the jumps."""
    known = [
        (place, p.model, p.settings) for place, p in zip(_places(points, x), points, strict=True)
    ]
    yield known[0]
    for (start, first, settings), (stop, last, last_settings) in pairwise(known):
        # A signature may not fit the lengths in between.
        smooth = first.slices == last.slices and first.signature is None
        if smooth and x.endswith(("pilot_length", "power_dbm", "gain_offset_db")):
            for place in np.linspace(start, stop, 2 + _THEORY_POINTS // len(known))[1:-1]:
                length = round(place) if x == "pilot_length" else first.pilot_length
                place = length if x == "pilot_length" else place
                share = (place - start) / (stop - start or 1)
                pairs = zip(first.groups, last.groups, strict=True)
                groups = [a.replace(gain=a.gain ** (1 - share) * b.gain**share) for a, b in pairs]
                yield place, first.replace(groups=groups, pilot_length=length), settings
        yield stop, last, last_settings
