"""The results file: JSON, as docs/simulations.md specifies it. Older formats are upgraded."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import files
from ..model import Group, Model
from ..pilots import Fourier
from ..scenarios.scenario import signature_of, tables
from ..signatures import Signature
from . import functions, migration, ranking
from .point import Point
from .tally import COUNTERS, METRICS, Tally

KIND = "grantfree results"
FORMAT = 3


class Encoder:
    """Writes a sweep again and again, encoding anew only the points that have advanced."""

    def __init__(self, sweep: Sequence[Point], scenario: Mapping[str, Any] | None) -> None:
        self._sweep = sweep
        self._arrays: dict[str, Any] = {}
        self._seen: dict[int, tuple[Any, str]] = {}
        head = {"kind": KIND, "format": FORMAT, "version": sweep[0].version}
        self._head = self._members(head | {"scenario": scenario})
        self._set_ups = [self._members(set_up(result)) for result in sweep]
        self._outcomes: list[tuple[Any, bytes]] = [(None, b"")] * len(sweep)
        self._tail = self._members({"arrays": self._arrays})
        self._arrays.clear()

    def write(self, path: files.File) -> None:
        with files.replacing(path) as stream:
            stream.write(b'{%b,\n"points": [' % self._head)
            for index, result in enumerate(self._sweep):
                if self._outcomes[index][0] is not result.tally:
                    self._outcomes[index] = result.tally, self._members(_outcome(result))
                parts = b"," * bool(index), self._set_ups[index], self._outcomes[index][1]
                stream.write(b"%b\n{%b,\n %b}" % parts)
            stream.writelines([b"],\n", self._tail, b"}\n"])

    def _members(self, table: Mapping[str, Any]) -> bytes:
        import json

        return json.dumps(self._encoded(table), allow_nan=False)[1:-1].encode()

    def _encoded(self, value: Any) -> Any:
        value = plain(value)
        if isinstance(value, dict):
            return {key: self._encoded(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._encoded(item) for item in value]
        if isinstance(value, np.ndarray):
            return {"$array": self._stored(value)}
        finite = not isinstance(value, float) or math.isfinite(value)
        return value if finite else {"$float": str(value)}

    def _stored(self, array: Any) -> str:
        """The key under which the array is kept, once however many points use it."""
        import hashlib

        if id(array) not in self._seen:
            digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
            key = digest.hexdigest()[:20]
            if key not in self._arrays:
                self._arrays[key] = _entry(array)
            self._seen[id(array)] = array, key
        return self._seen[id(array)][1]


def set_up(result: Point) -> dict[str, Any]:
    """What a point was asked to do."""
    model = tables(result.model)
    return {"parameters": result.parameters, "model": model, "settings": result.settings}


def plain(value: Any) -> Any:
    """The outermost level of `value`, in the types that the file has."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | float | str | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    if isinstance(value, list | tuple | range | set):
        return sorted(value) if isinstance(value, set) else list(value)
    if isinstance(value, Model):
        return tables(value)
    if isinstance(value, Signature):
        return value.table()
    if isinstance(value, Fourier):
        return {"kind": "fourier", "rows": value.rows}
    if callable(value):
        return functions.name(value)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array if array.dtype.kind in "biufc" else array.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


@contextmanager
def opened(path: files.File) -> Iterator[dict[str, Any]]:
    """The decoded file. Whatever goes wrong with its contents becomes one ValueError."""
    import json

    with open(path, "rb") as stream:
        try:
            starts_well = b"{" in stream.read(16)  # Spares reading a huge file of another kind.
            stream.seek(0)
            document = json.load(stream) if starts_well else {}
            if document.get("kind") != KIND:
                raise ValueError("it is some other file")
            if (found := document["format"]) not in range(1, FORMAT + 1):
                raise ValueError(f"it has format {found}; this version reads 1 to {FORMAT}")
            if not document["points"]:
                raise ValueError("it has no points")
            arrays = {key: _array(entry) for key, entry in document.pop("arrays").items()}
            yield migration.upgraded(_decoded(document, arrays))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = error if type(error) is ValueError else f"cut short or damaged ({error})"
            raise ValueError(f"cannot read {path} as results: {cause}") from error


def model_of(point: Mapping[str, Any]) -> Model:
    table = point["model"]
    groups = [Group(**group) for group in table["groups"]]
    return Model(**table | {"groups": groups, "signature": signature_of(table.get("signature"))})


def restore(point: Mapping[str, Any], result: Point) -> None:
    """Gives `result` the outcome of a stored point."""
    receivers = [point["receivers"][name] for name in result.receivers]

    def by_metric(part: str, like: Any) -> Any:
        values = np.array([[r[metric][part] for metric in METRICS] for r in receivers], float)
        return values.swapaxes(1, 2).reshape(like.shape)

    counters = np.array([[receiver[name] for name in COUNTERS] for receiver in receivers], float)
    moments = by_metric("sums", result.tally.moments)
    rankings = tuple(np.reshape(r["ranking"], (-1, ranking.COLUMNS)) for r in receivers)
    digest = np.array(point["digest"], float)
    slots, seconds = int(point["slots"]), float(point["seconds"])
    result.tally = Tally(slots, seconds, counters, moments, rankings, digest)
    result.predicted = by_metric("predicted", result.predicted)
    result.stopped, result.versions = point["stopped"], point["versions"]


def _outcome(result: Point) -> dict[str, Any]:
    tally, receivers = result.tally, {}
    for index, name in enumerate(result.receivers):
        receivers[name] = dict(zip(COUNTERS, tally.counters[index].tolist(), strict=True))
        for column, metric in enumerate(METRICS):
            receivers[name][metric] = {
                "sums": tally.moments[index, :, column].tolist(),
                "predicted": result.predicted[index, :, column].tolist(),
            }
        receivers[name]["ranking"] = _entry(tally.rankings[index])
    progress = {"slots": tally.slots, "seconds": tally.seconds, "stopped": result.stopped}
    checks = {"versions": result.versions, "digest": tally.digest.tolist()}
    return progress | checks | {"receivers": receivers}


def _entry(array: Any) -> dict[str, Any]:
    import base64

    little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    text = base64.b64encode(little.tobytes()).decode()
    return {"dtype": little.dtype.str, "shape": list(array.shape), "base64": text}


def _array(entry: Mapping[str, Any]) -> Any:
    import base64

    return np.frombuffer(base64.b64decode(entry["base64"]), entry["dtype"]).reshape(entry["shape"])


def _decoded(value: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_decoded(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) == ["$array"]:
        return arrays[value["$array"]]
    if list(value) == ["dtype", "shape", "base64"]:
        return _array(value)
    if list(value) == ["$float"]:
        return float(value["$float"])
    return {key: _decoded(item, arrays) for key, item in value.items()}
