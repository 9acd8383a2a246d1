"""The keys of a scenario: which exist, where each belongs, and how a parameter's name finds one."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .. import _arguments, _core
from ..signatures.signature import KINDS, Signature
from .link import Link

FORMAT = 1
GAINS = ("gain", "gain_db", "distance_km", "ring_km")
_ALTERNATIVES = (
    GAINS,
    ("power_dbm", "symbol_power_dbm"),
    ("threshold", "false_alarm"),
    ("power_control", "target_snr_db"),
    ("side_km", "spacing_km"),
)
_SWITCHES = {
    *("redraw_pilots", "predict", "per_group", "learn"),
    *("known_gains", "screening", "wrap", "grid"),
}

Document = dict[str, Any]


@cache
def known(table: str) -> tuple[str, ...]:
    """The keys of a table; "" is the top level."""
    if table == "receiver":
        from ..receiver import Receiver

        return tuple(inspect.signature(Receiver).parameters)[2:]
    return {
        "": (
            *("format", "antennas", "access_points", "pilot_length", "noise_variance"),
            *("choices", "paths", "grid", "signature"),
            *("gain_offset_db", "pilots", "pilot_seed", *_TABLES, "receivers", "sweep"),
        ),
        "groups": ("name", "devices", "activity", *GAINS, "covariance", "channels"),
        "link": tuple(field.name for field in fields(Link)),
        "area": (
            *("placement", "side_km", "spacing_km", "wrap", "height_km"),
            *("points_km", "devices_km"),
        ),
        "simulation": (
            *("trials", "errors", "seconds", "seed"),
            *("active", "channels", "redraw_pilots", "predict"),
        ),
    }[table]


# In the order in which a bare name is looked up: `seed` and `channels` are the simulation's.
_TABLES = ("simulation", "link", "area", "groups", "receiver")


def check(document: Mapping[str, Any], toml: bool = False) -> None:
    """Refuses unknown keys and misshapen tables, in the words of a `toml` file or of Python."""
    if (version := _arguments.count("format", document.get("format", FORMAT))) != FORMAT:
        raise ValueError(f"format is {version!r}; this version of grantfree reads format {FORMAT}")
    check_table("", document, toml)
    for name in ("link", "area", "receiver", "simulation"):
        with _arguments.about(name):
            check_table(name, document.get(name, {}), toml)
    with _arguments.about("sweep"):
        as_table(document.get("sweep", {}))
    groups = document.get("groups")
    if not isinstance(groups, list) or not groups:
        advice = "start each group with [[groups]]" if toml else "expected a dictionary for each"
        raise ValueError(f"groups is missing or not a list; {advice}")
    _arguments.count("the number of groups", len(groups), _core.MAX_GROUPS)
    for index, group in enumerate(groups):
        with _arguments.about(f"groups[{index}]"):
            check_table("groups", group, toml)


def as_table(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"got {value!r:.60}; expected keys with their values")
    return value


def check_table(name: str, table: Any, toml: bool = False) -> None:
    for key, value in as_table(table).items():
        if toml and key not in known(name) and (home := _home(key)) is not None:
            place = {"": "above the first table", "groups": "under each [[groups]]"}
            raise ValueError(f"{key} belongs {place.get(home, f'under [{home}]')}")
        _arguments.choice("key", key, known(name))
        if value is not None and isinstance(value, bool | np.bool_) != (key in _SWITCHES):
            switch = "true or false" if toml else "True or False"
            if key not in _SWITCHES:
                raise ValueError(f"{key} is {value}; expected a value, not {switch}")
            if key != "learn":
                quotes = ", without quotes" * isinstance(value, str)
                raise ValueError(f"{key} is {value!r}; expected {switch}{quotes}")


def required(table: Mapping[str, Any], key: str) -> Any:
    if key not in table:
        raise ValueError(f"{key} is missing")
    return table[key]


def call(function: Callable[..., Any], table: Mapping[str, Any]) -> Any:
    """`function(**table)`, with a ValueError for an unknown or missing key."""
    parameters = inspect.signature(function).parameters
    for key in table:
        _arguments.choice("key", key, parameters)
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty:
            required(table, key)
    return function(**table)


def of_signature(document: Mapping[str, Any]) -> list[str]:
    """The keys that the scenario's [signature] may have, if it has one."""
    table = document.get("signature")
    table = table.table() if isinstance(table, Signature) else table
    kind = str(table.get("kind")) if isinstance(table, Mapping) else ""
    return KINDS[kind].parameters() if kind in KINDS else []


def path_of(name: str, document: Mapping[str, Any]) -> list[str]:
    """Where a parameter lives: `power_dbm` is link.power_dbm, and a dotted name says so itself."""
    if "." in name or name == "devices":
        return name.split(".")
    if name in (own := of_signature(document)):
        return ["signature", name]
    _arguments.choice("parameter", name, dict.fromkeys([*every_key(), *own]))
    return [home, name] if (home := _home(name)) else [name]


def changed(document: Document, name: str, value: Any) -> Document:
    """A copy of `document` with one parameter set, or removed if `value` is None."""
    if name != "devices":
        return dict(_changed(document, path_of(name, document), value))
    groups = document["groups"]
    sizes = split_devices(value, [group.get("devices", 1) for group in groups])
    resized = [group | {"devices": size} for group, size in zip(groups, sizes, strict=True)]
    return document | {"groups": resized}


def split_devices(devices: Any, shares: list[Any]) -> list[int]:
    """Whole sizes, in proportion to `shares`, that add up to `devices`."""
    total = _arguments.count("devices", devices, _core.MAX_DEVICES, least=len(shares))
    ends = [0, *accumulate(_arguments.count("devices", share) for share in shares)]
    return [end * total // ends[-1] - start * total // ends[-1] for start, end in pairwise(ends)]


def _changed(node: Any, path: list[str], value: Any) -> Any:
    key, *rest = path
    node = node.table() if isinstance(node, Signature) else node
    if isinstance(node, list) and all(isinstance(item, Mapping) for item in node):
        # Groups: one by its index or name, or else all of them.
        if key in known("groups"):
            return [_changed(group, path, value) for group in node]
        labels = [(str(index), group.get("name")) for index, group in enumerate(node)]
        names = [str(label) for pair in labels for label in pair if label]
        _arguments.choice("group or key", key, [*names, *known("groups")])
        if not rest:
            raise ValueError(f"groups.{key} is a whole group; expected one of its keys after it")
        return [
            _changed(group, rest, value) if key in pair else group
            for group, pair in zip(node, labels, strict=True)
        ]
    if rest:
        with _arguments.about(key):
            value = _changed(as_table(node).get(key, {}), rest, value)
    rivals = next((keys for keys in _ALTERNATIVES if key in keys and value is not None), ())
    table = {**as_table(node), **dict.fromkeys(rivals), key: value}
    return {name: item for name, item in table.items() if item is not None}


def _home(key: str) -> str | None:
    return next((table for table in ("", *_TABLES) if key in known(table)), None)


def every_key() -> Iterable[str]:
    return (key for table in ("", *_TABLES) for key in known(table))
