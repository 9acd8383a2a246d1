"""One point of a simulation: what it was asked, what it counted, and the estimates from that."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _arguments, _core
from ..model import Model
from . import estimates
from .estimates import Estimate
from .tally import COUNTERS, METRICS, Tally


@dataclass(frozen=True)
class Scores:
    missed_detection: Estimate
    false_alarm: Estimate
    nmse: Estimate  # Of the posterior mean: summed squared error over summed energy.


@dataclass(frozen=True)
class Performance(Scores):
    """One receiver over the whole cell. Every slot is scored, whether it converged or not."""

    groups: list[Scores]
    unconverged: int
    mismatched: int  # Slots in which the receiver found that the data contradict the model.
    iterations: float  # Per slot.
    seconds_per_slot: float


class Point:
    def __init__(self, parameters: dict[str, Any], model: Model, settings: dict[str, Any]) -> None:
        self.parameters, self.model, self.settings = parameters, model, settings
        self.version = _core.__version__
        self.clear()

    def clear(self) -> None:
        self.tally = Tally.empty(len(self.receivers), len(self.model.groups))
        self.predicted = np.full(self.tally.moments.shape[:-1], np.nan)
        self.stopped: str | None = None  # By "trials", "errors" or "seconds"; None if unfinished.

    @property
    def slots(self) -> int:
        return self.tally.slots

    @property
    def receivers(self) -> list[str]:
        return list(self.settings["receivers"])

    def __getitem__(self, receiver: str) -> Performance:
        index = self.receivers.index(_arguments.choice("receiver", receiver, self.receivers))
        estimators = estimates.rate, estimates.rate, estimates.ratio
        cell, *groups = (
            [f(m, self.slots, p) for f, m, p in zip(estimators, moments, predicted, strict=True)]
            for moments, predicted in zip(
                self.tally.moments[index].tolist(), self.predicted[index].tolist(), strict=True
            )
        )
        counters = dict(zip(COUNTERS, self.tally.counters[index].tolist(), strict=True))
        return Performance(
            **dict(zip(METRICS, cell, strict=True)),
            groups=[Scores(*scores) for scores in groups],
            unconverged=int(counters["unconverged"]),
            mismatched=int(counters["mismatched"]),
            iterations=counters["iterations"] / (self.slots or math.nan),
            seconds_per_slot=counters["seconds"] / (self.slots or math.nan),
        )

    def lines(self, groups: bool) -> Iterator[tuple[str, Performance, str, Scores]]:
        """Each receiver's name and performance, with the cell's scores and then each group's."""
        for receiver in self.receivers:
            performance = self[receiver]
            yield receiver, performance, "all", performance
            if groups:
                for name, scores in zip(self.model.names, performance.groups, strict=True):
                    yield receiver, performance, name, scores
