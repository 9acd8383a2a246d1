"""`grantfree predict` and `dimension`."""

import argparse
import json
import math
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from .._tables import Table
from ..scenarios import Scenario
from ..theory import Dimensioning, Prediction, Transition, dimension, predict, transitions
from ..theory._native import ESTIMATORS, PARAMETERS, decibels
from . import arguments as shared

_MOST_ANTENNAS = 512
_OPTIONS = ("per_group", "many_antennas", "large_system", "active")


def add_parsers(subparsers: Any) -> None:
    forward = subparsers.add_parser("predict", help="a cell's errors, without simulation")
    inverse = subparsers.add_parser("dimension", help="the least resources that meet a target")
    for parser in (forward, inverse):
        shared.add_scenario(parser)
        parser.add_argument("--estimator", choices=ESTIMATORS, help="by default both")
        parser.add_argument("--per-group", action="store_true", help="process each group alone")
        parser.add_argument("--many-antennas", action="store_true", help="take that limit")
        parser.add_argument("--large-system", action="store_true", help="the limit of many devices")
        parser.add_argument(
            "--active",
            type=int,
            nargs="+",
            metavar="COUNT",
            help="exactly so many: in all, or by group",
        )
        parser.add_argument("--json", action="store_true", help="print JSON, in linear units")

    decision = forward.add_mutually_exclusive_group()
    decision.add_argument("--threshold", type=float, help="by default that of least error")
    decision.add_argument("--false-alarm", type=float, metavar="RATE", help="sets the threshold")
    forward.add_argument("--transitions", action="store_true", help="list the phase transitions")
    forward.set_defaults(run=_predict)

    inverse.add_argument(
        "parameter",
        choices=PARAMETERS,
        type=lambda text: text.replace("-", "_"),
        help="to solve for",
    )
    inverse.add_argument("--missed-detection", type=float, metavar="RATE")
    inverse.add_argument("--false-alarm", type=float, metavar="RATE")
    inverse.add_argument("--channel-error", type=float, metavar="NMSE", help="linear, not dB")
    inverse.add_argument("--wrong-choice", type=float, metavar="RATE")
    inverse.set_defaults(run=_dimension)


def _predict(arguments: argparse.Namespace) -> None:
    scenario = shared.scenario(arguments)
    if arguments.transitions and (arguments.per_group or arguments.many_antennas):
        raise ValueError("--transitions is for joint processing with the scenario's own antennas")
    document: dict[str, Any] = {}
    parts = [repr(scenario.model)]
    for estimator, prediction in _solve(arguments, predict, scenario.model).items():
        if arguments.false_alarm is not None:
            thresholds = [group.threshold_for(arguments.false_alarm) for group in prediction.groups]
        elif arguments.threshold is not None:
            thresholds = [arguments.threshold for _ in prediction.groups]
        else:
            thresholds = [None for _ in prediction.groups]
        document[estimator] = _record(prediction, thresholds)
        title = f"{_title(estimator, prediction)}: {_headline(scenario, prediction)}"
        parts.append(prediction.table(thresholds)._replace(title=title).text())
    if arguments.transitions:
        found = transitions(scenario.model)
        document["transitions"] = list(map(asdict, found))
        parts.append(_describe_transitions(found))
    _print(arguments, document, parts)


def _dimension(arguments: argparse.Namespace) -> int:
    """Exits with 1 if no estimator meets the targets."""
    scenario = shared.scenario(arguments)
    link = scenario.link
    symbol_power = link is not None and link.symbol_power_dbm is not None
    if arguments.parameter == "pilot_length" and _has_target_snr(scenario) and not symbol_power:
        raise ValueError(
            "target_snr_db fixes the power of a symbol and power_dbm the energy of a pilot, so the "
            "gains follow neither as pilot_length changes; give the limit as symbol_power_dbm"
        )
    results: dict[str, Dimensioning] = _solve(
        arguments,
        _dimension_growing,
        scenario,
        arguments.parameter,
        missed_detection=arguments.missed_detection,
        false_alarm=arguments.false_alarm,
        channel_error=arguments.channel_error,
        wrong_choice=arguments.wrong_choice,
        symbol_power=symbol_power,
    )
    document, parts = {}, []
    for estimator, result in results.items():
        key, value = _in_scenario_units(scenario, result)
        fields = [
            "parameter",
            "value",
            "feasible",
            "limiting_group",
            "limiting_target",
            "reason",
            "converged",
            "confirmed",
        ]
        document[estimator] = {name: getattr(result, name) for name in fields} | {
            key: value,
            "prediction": _record(result.prediction, result.thresholds),
        }
        answer = "infeasible" if value is None else f"{key} = {round(value, 12):.8g}"
        flag = ", NOT CONVERGED" * (not result.converged)
        title = f"{_title(estimator, result.prediction)}: {answer}{flag}"
        notes = [_headline(scenario, result.prediction), *result.notes]
        table = result.prediction.table(result.thresholds)
        parts.append(table._replace(title=title, notes=notes).text())
    _print(arguments, document, parts)
    return 0 if any(result.feasible for result in results.values()) else 1


def _dimension_growing(scenario: Scenario, parameter: str, **options: Any) -> Dimensioning:
    """A correlated model cannot gain antennas, but its scenario may describe a larger array."""
    model = scenario.model
    while True:
        result = dimension(model, parameter, **options)
        if result.feasible or parameter != "antennas" or model.antennas > _MOST_ANTENNAS // 2:
            return result
        try:
            larger = scenario.replace(antennas=2 * model.antennas).model
        except ValueError:  # Its covariances are given as numbers.
            return result
        nested = [
            np.allclose(new.covariance[: model.antennas, : model.antennas], old.covariance)
            for new, old in zip(larger.groups, model.groups, strict=True)
            if new.covariance is not None and old.covariance is not None
        ]
        if not (nested and all(nested)):
            return result
        model = larger


def _solve(arguments: argparse.Namespace, function: Any, *values: Any, **options: Any) -> Any:
    options |= {key: getattr(arguments, key) for key in _OPTIONS}
    # The output itself says what did not converge.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        estimators = [arguments.estimator] if arguments.estimator else ESTIMATORS
        return {name: function(*values, estimator=name, **options) for name in estimators}


def _in_scenario_units(scenario: Scenario, result: Dimensioning) -> tuple[str, float | None]:
    """The key to set in the scenario, and its value."""
    if result.parameter != "power" or result.value is None:
        return result.parameter, result.value
    key, level = "gain_offset_db", scenario.document.get("gain_offset_db", 0)
    for name in ("power_dbm", "symbol_power_dbm"):
        if getattr(scenario.link, name, None) is not None and not _has_target_snr(scenario):
            key, level = name, getattr(scenario.link, name)
    # Rounding up keeps it feasible.
    return key, math.ceil(1000 * (level + decibels(result.value))) / 1000


def _has_target_snr(scenario: Scenario) -> bool:
    """If so, the link's power is only a limit, and the gains do not grow with it."""
    return scenario.link is not None and scenario.link.target_snr_db is not None


def _title(estimator: str, prediction: Prediction) -> str:
    receiver = "AMP" if prediction.large_system else "Default receiver"
    return f"{receiver if estimator == 'amp' else 'Bayes optimum'}, {prediction.scope}"


def _headline(scenario: Scenario, prediction: Prediction) -> str:
    rise = decibels(prediction.noise / prediction.thermal_noise)
    level = f"{decibels(prediction.noise):.2f} dBm, " if scenario.link else ""
    return (
        f"NMSE {decibels(prediction.nmse):.2f} dB, equivalent noise {level}{rise:.2f} dB above "
        f"thermal{', NOT CONVERGED' * (not prediction.converged)}"
    )


def _describe_transitions(found: list[Transition]) -> str:
    if not found:
        return (
            "The large-system limit has no transition: AMP is Bayes-optimal at every pilot length."
        )
    header = ["better fixed point appears", "it is optimal", "AMP reaches it"]
    rows = [[f"{length:.2f}" for length in (t.appears, t.bayes, t.amp)] for t in found]
    return Table(
        "Phase transitions of the large-system limit, as pilot lengths", header, rows
    ).text()


def _record(prediction: Prediction, thresholds: Iterable[float | None]) -> dict[str, Any]:
    fields = ("nmse", "noise", "free_entropy", "converged", "uncertainty", "large_system", "caveat")
    groups = zip(prediction.model.names, prediction.groups, thresholds, strict=True)
    return {name: getattr(prediction, name) for name in fields} | {
        "groups": [
            {
                "name": name,
                "nmse": group.nmse,
                "channel_nmse": group.channel_nmse,
                "missed_detection": group.missed_detection(threshold),
                "false_alarm": group.false_alarm(threshold),
                "wrong_choice": group.wrong_choice(),
                "threshold": _finite(
                    group.least_error_threshold if threshold is None else threshold
                ),
            }
            for name, group, threshold in groups
        ]
    }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _print(arguments: argparse.Namespace, document: dict[str, Any], parts: list[str]) -> None:
    print(json.dumps(document, indent=2) if arguments.json else "\n\n".join(parts))
