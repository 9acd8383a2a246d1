"""A scenario: the tables of a TOML file, and the model that they describe."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, _axes, _core, covariance, files, pilots
from .._random import generator
from ..files.paths import open_input
from ..model import FLAT, Group, Model, antenna_counts
from ..pilots import Fourier, Pilots
from ..signatures.signature import KINDS, Signature
from . import keys
from .layouts import Layout, layout
from .link import Link, ring

MAX_FILE_BYTES = 20_000_000

_SUFFIX = re.compile(r"\.([a-zA-Z]{2}|[hH]5)")
_LIMITS = {"antennas": _core.MAX_ANTENNAS, "pilot_length": _core.MAX_PILOT_LENGTH}
_COORDINATES = {"devices_km": "devices", "points_km": "access_points"}
_PER_DEVICE = ("azimuth_deg", "half_width_deg", "spread_deg", "correlation")
_COVARIANCES: dict[str, Any] = {
    "one_ring": covariance.one_ring,
    "gaussian": covariance.gaussian,
    "laplacian": covariance.laplacian,
    "exponential": covariance.exponential,
    "planar": covariance.planar,
    "dft_block": covariance.dft_block,
    "from_samples": covariance.from_samples,
}


def load(path: files.File) -> Model:
    """The model in a scenario file."""
    return read(path).model


def read(path: files.File) -> Scenario:
    """A scenario file with its settings, whose parameters can be changed and swept."""
    import tomllib

    path = Path(path)
    with _arguments.about(path), open_input(path) as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"the limit is {MAX_FILE_BYTES} bytes; refer to large arrays by file")
        try:
            text = content.decode("utf-8-sig")
            document = tomllib.loads(text)
        except (UnicodeDecodeError, RecursionError) as error:
            raise ValueError("not a scenario; expected TOML text saved as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            quoted = text.split("\n")[int(line[1]) - 1 if line else -1].strip()
            raise ValueError(
                f"not valid TOML: {error}: {quoted[:80]!r}{_advice(quoted)}"
            ) from error
        keys.check(document, toml=True)
    return Scenario(document, path)


def _advice(line: str) -> str:
    """How to write what a line that is not valid TOML seems to mean."""
    if "\\" in line:
        return "; write / between folders, or put a path with backslashes in 'single quotes'"
    hint = _arguments.number_hint(line.partition("=")[2].partition("#")[0])
    return f"; expected a number{hint}" if hint and "quotes" not in hint else ""


class Scenario:
    """The tables of a scenario file as a dictionary, in which arrays may stand for file names."""

    def __init__(self, document: Mapping[str, Any], path: Path | None = None) -> None:
        self.document = dict(document)
        self.path = path
        self._folder = path.parent if path else Path()
        self._arrays: dict[tuple[str, str], NDArray[Any]] = {}
        with _arguments.about(path):
            keys.check(document)

    @classmethod
    def of(cls, source: Model | Scenario | files.File) -> Scenario:
        if isinstance(source, Scenario):
            return source
        if isinstance(source, str | os.PathLike):
            return read(source)
        if not isinstance(source, Model):
            raise ValueError(f"got a {type(source).__name__}; expected a model or a scenario")
        return cls(tables(source))

    def replace(self, changes: Mapping[str, Any] | None = None, /, **more: Any) -> Scenario:
        """A copy with parameters changed, such as `power_dbm` or `{"groups.0.activity": 0.2}`."""
        document = self.document
        for name, value in {**(changes or {}), **more}.items():
            document = keys.changed(document, name, value)
        changed = Scenario(document, self.path)
        changed._arrays = self._arrays
        return changed

    @cached_property
    def model(self) -> Model:
        document = self.document
        with _arguments.about(self.path):
            antennas, pilot_length, sizes = self._sizes()
            link, placed, groups = self.link, self.layout, []
            points = antenna_counts(antennas, self._numbers(document, "access_points", 1))
            for index, (first, end) in enumerate(pairwise([0, *accumulate(sizes)])):
                distance = placed.distance_km(slice(first, end)) if placed else None
                with _arguments.about(f"groups[{index}]"):
                    groups.append(self._group(index, end - first, points, pilot_length, distance))
            noise = link.noise_variance if link else self._numbers(document, "noise_variance", 1.0)
            columns = {key: self._numbers(document, key, default) for key, default in FLAT.items()}
            signature = document.get("signature")
            if isinstance(signature, Mapping):
                signature = {key: self._numbers(signature, key) for key in signature}
            columns["signature"] = signature_of(signature)
            return Model(groups, antennas, pilot_length, noise, points, **columns)

    @cached_property
    def layout(self) -> Layout | None:
        """Where the points and the devices stand, if there is an [area]."""
        if "area" not in self.document:
            return None
        antennas, _, sizes = self._sizes()
        points = antenna_counts(antennas, self._numbers(self.document, "access_points", 1))
        table, seed = dict(self.document["area"]), self.document.get("link", {}).get("seed", 0)
        with _arguments.about("area"):
            places: list[Any] = [sum(sizes), len(points)]
            for at, (key, name) in enumerate(_COORDINATES.items()):
                if key in table:
                    own = self.array(key, table.pop(key))
                    _arguments.check_shape(key, own.shape, **{name: places[at], "coordinates": 2})
                    places[at] = own
            return layout(*places, **table, seed=seed)

    @cached_property
    def link(self) -> Link | None:
        """The link budget, if the groups are placed by distance or in an area."""
        area = "area" in self.document
        placed = [area or "distance_km" in g or "ring_km" in g for g in self.document["groups"]]
        if not any(placed) and not self.document.get("link"):
            return None
        if not all(placed):
            raise ValueError(
                f"groups[{placed.index(False)}] has no distance_km or ring_km, which a link budget "
                f"({', '.join(self.document.get('link', ['distances']))}) needs for every group; "
                "to scale gains that are given directly, use gain_offset_db"
            )
        if "noise_variance" in self.document:
            raise ValueError(
                "noise_variance is given, but with distances the link budget sets the noise; "
                "use noise_dbm_per_hz, bandwidth_hz or noise_figure_db"
            )
        with _arguments.about("link"):
            return Link(**self.document.get("link", {}))

    @property
    def pilots(self) -> str | Pilots:
        """The name of a builder in `grantfree.pilots`, or the pilots themselves."""

        def fourier(kind: Any, rows: Any) -> Fourier:
            _arguments.choice("kind of pilots with rows", kind, ["fourier"])
            return Fourier(self.array("rows", rows), sum(self._sizes()[2]))

        value = self.document.get("pilots", "gaussian")
        if isinstance(value, str) and "." not in value:
            return _arguments.choice("pilots", value, pilots.NAMES)
        if isinstance(value, Mapping) and {"kind", "rows"} & set(value):
            with _arguments.about("pilots"):
                value = keys.call(fourier, value)
        return value if isinstance(value, Fourier) else self.array("pilots", value)

    @property
    def channels(self) -> NDArray[Any] | None:
        """The channels, (snapshots, N, M), that a simulation takes in place of Gaussian ones."""
        groups = self.document["groups"]
        if (given := self.document.get("simulation", {}).get("channels")) is not None:
            channels = self.array("channels", given)
        elif any("channels" in group for group in groups):
            parts = [self._samples(group["channels"]) for group in groups if "channels" in group]
            if len(parts) < len(groups) or len({len(part) for part in parts}) > 1:
                raise ValueError("every group needs channels, of as many snapshots, if one has")
            channels = np.concatenate(parts, axis=1)
        else:
            return None
        return channels if self._offset == 1 else channels * self._offset**0.5

    @property
    def inputs(self) -> list[Path]:
        """The files that the scenario may refer to."""

        def texts(node: Any) -> list[str]:
            if isinstance(node, Mapping | list):
                items = node.values() if isinstance(node, Mapping) else node
                return [text for item in items for text in texts(item)]
            return [node] if isinstance(node, str) else []

        paths = [files.split(text)[0] for text in texts(self.document)]
        return [self._folder / path for path in paths if path.suffix]

    def check_slot_size(self) -> None:
        """Refuses a cell that the theory could take but no receiver could."""
        with _arguments.about(self.path):
            antennas, pilot_length, sizes = self._sizes()
            given = self.document.get("pilots")
            kind = given.get("kind") if isinstance(given, Mapping) else given
            if not (isinstance(kind, Fourier) or (isinstance(kind, str) and kind == "fourier")):
                _arguments.check_elements("pilots", pilot_length, sum(sizes))
                _arguments.check_elements("signal", sum(sizes), antennas)
            _arguments.check_elements("received", pilot_length, antennas)

    def array(self, key: str, value: Any) -> NDArray[Any]:
        """Numbers, "FILE", "FILE:NAME" or {file = ..., axes or transpose = ...}, as an array."""

        def from_file(file: Any, transpose: Any = False, axes: Any = None) -> NDArray[Any]:
            if not isinstance(file, str | os.PathLike) or not isinstance(transpose, bool):
                raise ValueError("expected a file name, and true or false for transpose")
            if transpose and axes is not None:
                raise ValueError("both transpose and axes are given; expected one")
            path, name = files.split(file)
            reference = f"{self._folder / path}{':' * bool(name)}{name}"
            if (reference, key) not in self._arrays:
                self._arrays[reference, key] = files.read(reference, key)
            array = self._arrays[reference, key]
            if axes is not None:
                return _axes.arrange(key, array, axes)
            return array.swapaxes(-1, -2) if transpose and array.ndim > 1 else array

        if isinstance(value, str) and not _SUFFIX.search(value):
            hint = _arguments.number_hint(value)
            raise ValueError(f"{key} is {value!r}; expected a file name or numbers{hint}")
        if isinstance(value, str | os.PathLike):
            value = {"file": value}
        if not isinstance(value, Mapping):
            return _arguments.numeric(key, value)
        with _arguments.about(key):
            return np.asarray(keys.call(from_file, value))

    def __repr__(self) -> str:
        return f"Scenario({str(self.path or '')!r}) of {self.model!r}"

    @property
    def _offset(self) -> float:
        offset_db = self.document.get("gain_offset_db", 0)
        return 10 ** (_arguments.within("gain_offset_db", offset_db, -500, 500) / 10)

    def _numbers(self, table: Mapping[str, Any], key: str, default: Any = None) -> Any:
        """A value as it is written, or the array in the file that it names."""
        value = keys.required(table, key) if default is None else table.get(key, default)
        names_file = isinstance(value, str) and _SUFFIX.search(value)
        return self.array(key, value) if names_file or isinstance(value, Mapping | Path) else value

    def _samples(self, value: Any) -> NDArray[Any]:
        return _arguments.snapshots("channels", self.array("channels", value))

    def _sizes(self) -> tuple[int, int, list[int]]:
        """Antennas, pilot length and the groups' devices, checked before anything is built."""
        antennas, pilot_length = (
            _arguments.count(key, keys.required(self.document, key), limit)
            for key, limit in _LIMITS.items()
        )
        groups, sizes = self.document["groups"], []
        for index, table in enumerate(groups):
            with _arguments.about(f"groups[{index}]"):
                devices = keys.required(table, "devices")
                sizes.append(_arguments.count("devices", devices, _core.MAX_DEVICES))
        _arguments.count("the number of devices", sum(sizes), _core.MAX_DEVICES)
        correlated = sum("covariance" in table or "channels" in table for table in groups)
        _arguments.check_elements("the groups' covariance", correlated, antennas, antennas)
        return antennas, pilot_length, sizes

    def _group(
        self, index: int, devices: int, points: list[int], pilot_length: int, distance_km: Any
    ) -> Group:
        """`points` has the antennas of each, and `distance_km` comes from an [area], if any."""
        table, antennas = self.document["groups"][index], sum(points)
        given = [key for key in keys.GAINS if key in table]
        if distance_km is not None:
            if given:
                raise ValueError(f"has {given[0]}; expected none, since the [area] sets the gains")
        elif len(given) > 1 or not (given or "channels" in table):
            raise ValueError(
                f"has {' and '.join(given) or 'no gain'}; expected one of {', '.join(keys.GAINS)}"
            )
        elif self.link and len(points) > 1:
            raise ValueError(f"has {given[0]}, but there are several access_points; give an [area]")
        shape = self._covariance(table["covariance"], antennas) if "covariance" in table else None
        if "channels" in table:
            samples = self._samples(table["channels"])
            written = self.array("channels", table["channels"]).shape
            try:
                _arguments.check_shape("channels", written, devices=devices, antennas=antennas)
            except ValueError as error:
                raise ValueError(f"{error}; for another order, give the file's axes") from None
            gain = mean_powers(samples, points)
            if "covariance" not in table and len(points) == 1:
                shape = shared_covariance(samples)
        if self.link and distance_km is not None:
            rng = generator(self.link.seed, "placement", index)
            gain = self.link.gains(distance_km, pilot_length, rng)
        for key in given:
            gain = _arguments.real_array(key, _arguments.finite(key, self.array(key, table[key])))
            if key == "gain_db":
                gain = 10 ** (gain.clip(max=3000) / 10)
            elif self.link:
                rng = generator(self.link.seed, "placement", index)
                distance = ring(gain, devices, rng) if key == "ring_km" else gain
                gain = self.link.gain(distance, devices, pilot_length, rng)
        activity = self._numbers(table, "activity")
        return Group(devices, activity, gain * self._offset, shape, table.get("name", ""))

    def _covariance(self, value: Any, antennas: int) -> Any:
        if isinstance(value, str) and "." not in value:
            value = {"kind": value}
        if not isinstance(value, Mapping) or ("file" in value and "kind" not in value):
            return self.array("covariance", value)
        with _arguments.about("covariance"):
            table = dict(value)
            kinds = ["isotropic", *_COVARIANCES]
            kind = _arguments.choice("kind", keys.required(table, "kind"), kinds)
            del table["kind"]
            if kind == "isotropic":
                return keys.call(lambda: None, table)
            if kind == "from_samples":
                table["channels"] = self.array("channels", keys.required(table, "channels"))
            elif kind != "planar":
                table |= {key: self._numbers(table, key) for key in _PER_DEVICE if key in table}
                table["antennas"] = antennas
            return keys.call(_COVARIANCES[kind], table)


def mean_powers(samples: NDArray[Any], points: list[int]) -> NDArray[np.float64]:
    """(devices, access_points), from channels (snapshots, devices, M) and each point's antennas."""
    parts = np.split(abs(samples) ** 2, np.cumsum(points)[:-1], axis=2)
    return np.stack([part.mean(axis=(0, 2)) for part in parts], axis=1)


def shared_covariance(samples: NDArray[Any], shrinkage: float = 0.0) -> NDArray[Any] | None:
    """That of a group's channels. A group with no path at all has none, and counts as isotropic."""
    return covariance.from_samples(samples, shrinkage) if samples.any() else None


def signature_of(value: Any) -> Signature | None:
    """The signature that a [signature] table describes."""
    if value is None or isinstance(value, Signature):
        return value
    with _arguments.about("signature"):
        table = dict(keys.as_table(value))
        kind = KINDS[_arguments.choice("kind", keys.required(table, "kind"), KINDS)]
        del table["kind"]
        for key, item in table.items():
            if isinstance(item, bool):
                raise ValueError(f"{key} is {item}; expected a value, not true or false")
        signature: Signature = keys.call(kind, table)
        return signature


def tables(model: Model) -> keys.Document:
    """The scenario whose model is `model`."""
    groups = [
        {key: value for key, value in group._arguments().items() if value is not None}
        for group in model.groups
    ]
    document = model._arguments() | {"groups": groups}
    for key, default in (FLAT | {"signature": None}).items():
        if document[key] == default:
            del document[key]
    if model.signature:
        document["signature"] = model.signature.table()
    if model.points == 1:
        del document["access_points"]
    return document
