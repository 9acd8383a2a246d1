"""What a simulation found, and its tables and exports."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import files
from .._tables import Table
from . import export, printing, storage
from .point import Performance, Point
from .tally import METRICS


class _Tabular:
    """Printing and export, shared by one result and a sweep."""

    def _sweep(self) -> Sweep:
        raise NotImplementedError

    def _table(self) -> Table:
        raise NotImplementedError

    def rows(self) -> list[dict[str, Any]]:
        """A flat record for each point, receiver and group; the cell's has the group "all".

        A cell of one group has only that record.
        """
        return [row for result in self._sweep() for row in result._rows()]

    def save(self, path: files.File, overwrite: bool = False) -> None:
        """Writes .json, which `load_results` reads, or the `rows` as .csv or .mat."""
        kind = export.check_target(path, overwrite)
        if kind == ".json":
            storage.Encoder(self._sweep(), self._sweep().scenario).write(path)
        else:
            export.WRITERS[kind](path, self.rows())

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.rows())

    def to_xarray(self) -> Any:
        """A dataset with a dimension for each swept parameter, the receiver and the group."""
        frame = self.to_pandas()
        return frame.set_index(list(frame.loc[:, :"group"])).to_xarray()

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


class Result(_Tabular, Point):
    """One point. `result["ep"]` is a receiver's `Performance`; attributes are the first one's."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in {
            *Performance.__dataclass_fields__,
            *dir(Performance),
        }:
            raise AttributeError(f"'Result' object has no attribute {name!r}")
        return getattr(self[self.receivers[0]], name)

    def _sweep(self) -> Sweep:
        return Sweep([self])

    def _table(self) -> Table:
        return printing.one(self)

    def _rows(self) -> Iterator[dict[str, Any]]:
        for receiver, performance, group, scores in self._lines(len(self.model.groups) > 1):
            row = {"receiver": receiver, "group": group, "slots": self.slots}
            for metric in METRICS:
                for part, value in vars(getattr(scores, metric)).items():
                    row[metric if part == "value" else f"{metric}_{part}"] = value
            for part, suffix in [("value", ""), ("low", "_low"), ("high", "_high")]:
                figure = getattr(performance.equal_error_rate, part)
                row[f"equal_error_rate{suffix}"] = figure if scores is performance else math.nan
            for name in ("unconverged", "mismatched", "iterations", "seconds_per_slot"):
                row[name] = getattr(performance, name)
            row["stopped"] = self.stopped or "unfinished"
            swept = {  # `false_alarm` may be both a swept target and the measured rate.
                f"swept_{name}" if name in row else name: printing.label(value)
                for name, value in self.parameters.items()
            }
            yield swept | row


class Sweep(_Tabular, Sequence[Result]):
    """The results of a grid, in order with the last parameter changing fastest."""

    def __init__(self, points: list[Result], scenario: Mapping[str, Any] | None = None) -> None:
        self.points, self.scenario = points, scenario

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> Any:
        return self.points[index]

    def _sweep(self) -> Sweep:
        return self

    def _table(self) -> Table:
        return printing.many(self)


def load_results(path: files.File) -> Sweep:
    """The results in a .json file of `simulate`, `sweep` or `save`, finished or not."""
    with storage.opened(path) as document:
        points = []
        for point in document["points"]:
            result = Result(point["parameters"], storage.model_of(point), point["settings"])
            result.version = document["version"]
            storage.restore(point, result)
            points.append(result)
        return Sweep(points, document["scenario"])
