"""Brings the contents of a results file of an older format up to the present one."""

import math
from typing import Any


def upgraded(document: dict[str, Any]) -> dict[str, Any]:
    for point in document["points"]:
        if document["format"] <= 1:
            _from_format_1(point, document["version"])
        if document["format"] <= 2:
            _add_unmeasured(point, "wrong_choice")
    return document


def _from_format_1(point: dict[str, Any], version: str) -> None:
    """What format 1 did not measure is left empty."""
    point |= {"versions": {"grantfree": version}, "digest": []}
    point["settings"] |= {"source": None, "channel_gain_db": 0.0}
    for options in point["settings"]["receivers"].values():
        while isinstance(options.get("function"), list):  # A fingerprint, which began with a name.
            options["function"] = options["function"][0]
    for receiver in point["receivers"].values():
        receiver |= {"undecided": 0, "ranking": []}
    _add_unmeasured(point, "channel_error")


def _add_unmeasured(point: dict[str, Any], metric: str) -> None:
    for receiver in point["receivers"].values():
        parts = len(receiver["nmse"]["sums"])
        receiver[metric] = {"sums": [[0.0] * 5] * parts, "predicted": [math.nan] * parts}
