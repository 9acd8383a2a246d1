"""Sums over slots that merge, so that memory does not grow with their number."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from . import digest, ranking

RATES = ("missed_detection", "false_alarm")
ENERGIES = ("nmse", "channel_error")
METRICS = (*RATES, *ENERGIES, "wrong_choice")
COUNTERS = ("unconverged", "mismatched", "erroneous", "undecided", "iterations", "seconds")


@dataclass(frozen=True, eq=False)
class Tally:
    slots: int
    seconds: float
    counters: NDArray[np.float64]  # (receivers, COUNTERS)
    # (receivers, the cell and then each group, METRICS, 5): Σe, Σn, Σe², Σen and Σn² over slots,
    # where a slot has the numerator e and the denominator n.
    moments: NDArray[np.float64]
    rankings: tuple[ranking.Ranking, ...]  # Of each receiver's scores.
    digest: NDArray[np.float64]  # Of the first slots, and empty for a tally of later ones.

    @classmethod
    def empty(cls, receivers: int, groups: int) -> Tally:
        counters = np.zeros((receivers, len(COUNTERS)))
        moments = np.zeros((receivers, groups + 1, len(METRICS), 5))
        return cls(0, 0.0, counters, moments, (ranking.EMPTY,) * receivers, digest.EMPTY)

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.slots + other.slots,
            self.seconds + other.seconds,
            self.counters + other.counters,
            self.moments + other.moments,
            tuple(map(ranking.merged, self.rankings, other.rankings, strict=True)),
            digest.merged(self.digest, other.digest),
        )

    def finished(self) -> Tally:
        """A smaller tally, to which nothing more will be added."""
        return replace(self, rankings=tuple(map(ranking.finished, self.rankings)))

    def counter(self, name: str) -> NDArray[np.float64]:
        return self.counters[:, COUNTERS.index(name)]

    def errors(self) -> NDArray[np.float64]:
        """Wrong decisions and choices of each receiver."""
        counted = [name not in ENERGIES for name in METRICS]
        return np.asarray(self.moments[:, 0, counted, 0].sum(axis=1))
