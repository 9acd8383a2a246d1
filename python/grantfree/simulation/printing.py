"""Results as tables for people."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._tables import Table
from .estimates import Estimate
from .point import Point
from .tally import ENERGIES, METRICS

_EQUAL = "equal_error_rate"
_NAMES = {
    "missed_detection": "missed detection",
    "false_alarm": "false alarm",
    "nmse": "NMSE dB",
    "channel_error": "channel error dB",
    "wrong_choice": "wrong choice",
    _EQUAL: "equal error rate",
}
_NOTHING = "-"
_LIMIT_ONLY = "0.1.0"  # The version that had no other theory.


def one(result: Point) -> Table:
    """A line for each receiver, group and metric that was measured."""
    rows, notes, spotless = [], [], False
    for receiver, performance, group, scores in result._lines(len(result.model.groups) > 1):
        labels = [receiver, group]
        for metric in (*METRICS, _EQUAL) if scores is performance else METRICS:
            estimate = getattr(scores, metric)
            if estimate.total or not math.isnan(estimate.predicted):
                rows.append([*labels, _NAMES[metric], *_in_full(metric, estimate)])
                labels = ["", ""]
                spotless |= _saw_no_error(metric, estimate)
        if scores is performance:
            notes.append(
                f"{receiver}: {1e3 * performance.seconds_per_slot:.3g} ms a slot, "
                f"{performance.unconverged} slots did not converge"
            )
    if spotless:
        notes.append(
            f"Where no error was seen, failures rarer than one in {result.slots:,} slots may still "
            "occur, and their size is unknown."
        )
    title = f"{result.slots:,} slots, seed {result.settings['seed']}"
    header = ["receiver", "group", "", "simulated", "theory", "95 % interval", "errors"]
    return Table(
        title, header, rows, [*notes, *_scope([result]), *_warnings([result])]
    ).without_empty(_NOTHING)


def many(results: Sequence[Point]) -> Table:
    """A line for each point and receiver."""
    header = [*results[0].parameters, "receiver", "slots"]
    header += [text for metric in METRICS for text in (_NAMES[metric], "theory")]
    rows = []
    for result in results:
        values = map(label, result.parameters.values())
        swept = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
        for receiver, performance, *_ in result._lines(groups=False):
            row = [*swept, receiver, str(result.slots)]
            for metric in METRICS:
                estimate = getattr(performance, metric)
                row += [_briefly(metric, estimate), _number(metric, estimate.predicted)]
            cost = f"{1e3 * performance.seconds_per_slot:.3g}" if result.slots else _NOTHING
            row += [
                _briefly(_EQUAL, performance.equal_error_rate),
                str(performance.unconverged),
                cost,
            ]
            rows.append(row)
    title = "The number of errors stands in brackets. Print one point for its intervals and groups."
    header += [_NAMES[_EQUAL], "unconverged", "ms/slot"]
    return Table(title, header, rows, [*_scope(results), *_warnings(results)]).without_empty(
        _NOTHING
    )


def describe(parameters: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={label(value)}" for name, value in parameters.items())


def label(value: Any) -> Any:
    """A parameter's value as a number or a text."""
    if isinstance(value, int | float | str):
        return value
    return " ".join(str(getattr(value, "__name__", value)).split())


def _number(metric: str, value: float) -> str:
    if math.isnan(value):
        return _NOTHING
    if metric in ENERGIES:
        return f"{10 * math.log10(value) if value else -math.inf:.2f}"
    return f"{value:.2e}".replace("e-0", "e-").replace("e+00", "") if value else "0"


def _saw_no_error(metric: str, estimate: Estimate) -> bool:
    """Its bound is then that on a whole slot failing, which other bounds cannot be ranked with."""
    return metric not in ENERGIES and estimate.value == 0


def _count(estimate: Estimate) -> str:
    return f"{estimate.count:,} of {estimate.total:,}"


def _in_full(metric: str, estimate: Estimate) -> list[str]:
    value, theory, low, high = (
        _number(metric, x)
        for x in (estimate.value, estimate.predicted, estimate.low, estimate.high)
    )
    bounded = estimate.total and not _saw_no_error(metric, estimate)
    errors = "" if metric in ENERGIES else _count(estimate)
    return [value, theory, f"{low} to {high}" if bounded else _NOTHING, errors]


def _briefly(metric: str, estimate: Estimate) -> str:
    if _saw_no_error(metric, estimate):
        return _count(estimate)
    counted = metric not in ENERGIES and estimate.total
    return _number(metric, estimate.value) + (f" ({estimate.count:,})" if counted else "")


def _scope(results: Sequence[Point]) -> list[str]:
    """Which theory the table shows. Stored results keep that of the version which made them."""
    made_by = {r.versions["grantfree"] for r in results if not np.isnan(r.predicted).all()}
    scopes = {"the large-system limit" if v == _LIMIT_ONLY else "this finite cell" for v in made_by}
    return [f"Theory is for {scope}." for scope in sorted(scopes)]


def _warnings(results: Sequence[Point]) -> Iterator[str]:
    for result in results:
        for receiver, performance, *_ in result._lines(groups=False):
            if performance.mismatched:
                place = ", ".join(filter(None, [describe(result.parameters), receiver]))
                yield f"{place}: {performance.mismatched} slots contradict the model"
    undecided = (
        name
        for result in results
        for name, slots in zip(result.receivers, result.tally.counter("undecided"), strict=True)
        if slots
    )
    for name in dict.fromkeys(undecided):
        yield f"{name} gives scores, which need a threshold for missed detection and false alarm"
    if unfinished := sum(not result.stopped for result in results):
        yield f"{unfinished} of {len(results)} points are unfinished"
