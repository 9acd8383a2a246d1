"""Results as tables for people."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._tables import Table
from .estimates import Estimate
from .point import Point
from .tally import METRICS

_NAMES = {"missed_detection": "missed detection", "false_alarm": "false alarm", "nmse": "NMSE dB"}
_THEORY = "theory is for AMP in the large-system limit"


def one(result: Point) -> Table:
    """A line for each receiver, group and metric."""
    rows, notes = [], []
    for receiver, performance, group, scores in result.lines(len(result.model.groups) > 1):
        for metric in METRICS:
            estimate = getattr(scores, metric)
            labels = [receiver, group] if metric == METRICS[0] else ["", ""]
            low, high = (_number(metric, bound) for bound in (estimate.low, estimate.high))
            interval = f"{low} to {high}" if estimate.total else "-"
            errors = "" if metric == "nmse" else f"{estimate.count:.0f} of {estimate.total:.0f}"
            value, theory = (_number(metric, x) for x in (estimate.value, estimate.predicted))
            rows.append([*labels, _NAMES[metric], value, theory, interval, errors])
        if scores is performance:
            notes.append(
                f"{receiver}: {1e3 * performance.seconds_per_slot:.3g} ms a slot, "
                f"{performance.unconverged} slots did not converge"
            )
    title = f"{result.slots} slots, seed {result.settings['seed']}; {_THEORY}"
    header = ["receiver", "group", "", "simulated", "theory", "95 % interval", "errors"]
    return Table(title, header, rows, [*notes, *_warnings([result])])


def many(results: Sequence[Point]) -> Table:
    """A line for each point and receiver."""
    header = [*results[0].parameters, "receiver", "slots"]
    header += [text for metric in METRICS for text in (_NAMES[metric], "theory")]
    rows = []
    for result in results:
        values = map(label, result.parameters.values())
        swept = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
        for receiver, performance, *_ in result.lines(groups=False):
            row = [*swept, receiver, str(result.slots)]
            for metric in METRICS:
                estimate = getattr(performance, metric)
                row += [_briefly(metric, estimate), _number(metric, estimate.predicted)]
            cost = f"{1e3 * performance.seconds_per_slot:.3g}" if result.slots else "-"
            row += [str(performance.unconverged), cost]
            rows.append(row)
    title = f"+ leads to the top of the 95 % interval; {_THEORY}"
    return Table(title, [*header, "unconverged", "ms/slot"], rows, list(_warnings(results)))


def describe(parameters: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={label(value)}" for name, value in parameters.items())


def label(value: Any) -> Any:
    """A parameter's value as a number or a text."""
    if isinstance(value, int | float | str):
        return value
    return " ".join(str(getattr(value, "__name__", value)).split())


def _number(metric: str, value: float) -> str:
    if math.isnan(value):
        return "-"
    if metric == "nmse":
        return f"{10 * math.log10(value) if value else -math.inf:.2f}"
    return f"{value:.2e}".replace("e-0", "e-").replace("e+00", "") if value else "0"


def _briefly(metric: str, estimate: Estimate) -> str:
    if not estimate.count:
        return f"< {_number(metric, estimate.high)}" if estimate.total else "-"
    above = estimate.high / estimate.value
    margin = _number(metric, above) if metric == "nmse" else f"{above - 1:.0%}"
    return f"{_number(metric, estimate.value)} +{margin}"


def _warnings(results: Sequence[Point]) -> Iterator[str]:
    for result in results:
        for receiver, performance, *_ in result.lines(groups=False):
            if performance.mismatched:
                place = ", ".join(filter(None, [describe(result.parameters), receiver]))
                yield f"{place}: {performance.mismatched} slots contradict the model"
    if unfinished := sum(not result.stopped for result in results):
        yield f"{unfinished} of {len(results)} points are unfinished"
