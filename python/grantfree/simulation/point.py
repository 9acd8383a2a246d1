"""One point of a simulation: what it was asked, what it counted, and the estimates from that."""

import math
import platform
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments, _core
from ..model import Model
from . import estimates
from .estimates import Estimate
from .roc import Curve, Roc
from .tally import COUNTERS, ENERGIES, METRICS, RATES, Tally


@dataclass(frozen=True)
class Scores:
    """The measured figures of one receiver, in the whole cell or in one group."""

    missed_detection: Estimate
    false_alarm: Estimate
    nmse: Estimate
    """The summed squared error of the posterior mean over the summed energy of the signal."""
    channel_error: Estimate
    """The same for the active devices' channels, given that they are active."""
    wrong_choice: Estimate
    """The rate among the active devices, detected or not. It is NaN with one choice."""


@dataclass(frozen=True)
class Performance(Scores):
    """One receiver over the whole cell. Every slot is scored, whether it converged or not."""

    groups: list[Scores]
    unconverged: int
    mismatched: int
    """The slots in which the receiver found that the data contradict the model."""
    iterations: float
    """The mean number in a slot."""
    seconds_per_slot: float
    _curve: Curve = field(repr=False, compare=False)

    @cached_property
    def equal_error_rate(self) -> Estimate:
        """Where one threshold on the scores makes both error rates equal; NaN without scores."""
        return self._curve.equal_error_rate()

    def missed_detection_at(self, false_alarm: float) -> Estimate:
        """At the one threshold that gave this false-alarm rate; NaN if too few slots show it."""
        return self._curve.missed_detection_at(false_alarm)

    def roc(self, false_alarm: ArrayLike | None = None) -> Roc:
        """The measured curve at these false-alarm rates, or by default all of it."""
        return self._curve.roc(false_alarm)


class Point:
    """The data of a `Result`, which adds the tables and the exports."""

    def __init__(self, parameters: dict[str, Any], model: Model, settings: dict[str, Any]) -> None:
        self.parameters, self.model, self.settings = parameters, model, settings
        self.version = _core.__version__
        self.tally = Tally.empty(len(self.receivers), len(self.model.groups))
        self.predicted = np.full(self.tally.moments.shape[:-1], np.nan)
        self.stopped: str | None = None  # By "trials", "errors" or "seconds"; None if unfinished.
        self.versions = dict(versions())  # With which its latest slots were run.

    @property
    def slots(self) -> int:
        return self.tally.slots

    @property
    def receivers(self) -> list[str]:
        return list(self.settings["receivers"])

    def index(self, receiver: str) -> int:
        """The place of a receiver, whose name may come in another case."""
        names = self.receivers
        alike = [name for name in names if name.lower() == str(receiver).lower()]
        name = alike[0] if len(alike) == 1 else receiver
        return names.index(_arguments.choice("receiver", name, names))

    def __getitem__(self, receiver: str) -> Performance:
        index = self.index(receiver)
        counters = dict(zip(COUNTERS, self.tally.counters[index].tolist(), strict=True))
        moments = self.tally.moments[index].copy()
        if counters["undecided"]:  # Slots whose scores happened to be 0 and 1 do not count either.
            moments[:, : len(RATES)] = 0
        estimators = [estimates.ratio if name in ENERGIES else estimates.rate for name in METRICS]
        cell, *groups = (
            [f(m, self.slots, p) for f, m, p in zip(estimators, sums, predicted, strict=True)]
            for sums, predicted in zip(
                moments.tolist(), self.predicted[index].tolist(), strict=True
            )
        )
        return Performance(
            **dict(zip(METRICS, cell, strict=True)),
            groups=[Scores(*scores) for scores in groups],
            unconverged=int(counters["unconverged"]),
            mismatched=int(counters["mismatched"]),
            iterations=counters["iterations"] / (self.slots or math.nan),
            seconds_per_slot=counters["seconds"] / (self.slots or math.nan),
            _curve=Curve(self.tally.rankings[index], self.slots),
        )

    def _lines(self, groups: bool) -> Iterator[tuple[str, Performance, str, Scores]]:
        """Each receiver's name and performance, with the cell's scores and then each group's."""
        for receiver in self.receivers:
            performance = self[receiver]
            yield receiver, performance, "all", performance
            if groups:
                for name, scores in zip(self.model.names, performance.groups, strict=True):
                    yield receiver, performance, name, scores


@cache
def versions() -> dict[str, str]:
    import scipy

    return {
        "grantfree": _core.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
    }
