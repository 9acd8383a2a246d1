"""Scores slots into sums that merge, so that memory does not grow with their number."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..draws import Slot
from ..model import Model

METRICS = ("missed_detection", "false_alarm", "nmse")
COUNTERS = ("unconverged", "mismatched", "erroneous", "iterations", "seconds")


class Answer(NamedTuple):
    """What a receiver made of a batch. Scoring overwrites `estimate`."""

    active: NDArray[np.bool_]  # (slots, N)
    estimate: NDArray[Any] | None  # (slots, N, M), complex and contiguous
    unconverged: int = 0
    mismatched: int = 0
    iterations: int = 0


@dataclass(frozen=True, eq=False)
class Tally:
    slots: int
    seconds: float
    counters: NDArray[np.float64]  # (receivers, COUNTERS)
    # (receivers, the cell and then each group, METRICS, 5): Σe, Σn, Σe², Σen and Σn² over slots,
    # where a slot has the numerator e and the denominator n.
    moments: NDArray[np.float64]

    @classmethod
    def empty(cls, receivers: int, groups: int) -> "Tally":
        moments = np.zeros((receivers, groups + 1, len(METRICS), 5))
        return cls(0, 0.0, np.zeros((receivers, len(COUNTERS))), moments)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.slots + other.slots,
            self.seconds + other.seconds,
            self.counters + other.counters,
            self.moments + other.moments,
        )

    def errors(self) -> NDArray[np.float64]:
        """Wrong decisions of each receiver."""
        return np.asarray(self.moments[:, 0, :2, 0].sum(axis=1))


class Scorer:
    def __init__(self, model: Model) -> None:
        self._parts = model.slices
        self._sizes = np.array([group.devices for group in model.groups])
        self._group = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self._noise_variance = model.noise_variance

    def __call__(self, batch: Slot, answer: Answer) -> tuple[list[int], NDArray[np.float64]]:
        """One receiver's counters but for the seconds, and its moments."""
        slots, devices = batch.active.shape
        groups = len(self._sizes)
        sent = np.flatnonzero(batch.active)

        def by_group(flat: NDArray[np.intp], weights: Any = None) -> NDArray[Any]:
            slot, device = np.divmod(flat, devices)
            sums = np.bincount(self._group[device] * slots + slot, weights, groups * slots)
            return sums.reshape(groups, slots)

        # By the cell and each group, metric, numerator or denominator, and slot.
        terms = np.zeros((groups + 1, len(METRICS), 2, slots))
        missed, alarms, nmse = terms[1:].transpose(1, 2, 0, 3)
        missed[0] = by_group(np.flatnonzero(batch.active > answer.active))
        missed[1] = by_group(sent)
        alarms[0] = by_group(np.flatnonzero(answer.active > batch.active))
        alarms[1] = self._sizes[:, None] - missed[1]
        if answer.estimate is not None:
            error = answer.estimate.reshape(slots * devices, -1)
            error[sent] -= batch.active_channels
            nmse[0] = self._group_energy(error, slots)
            parts = batch.active_channels.view(np.float64)
            nmse[1] = by_group(sent, np.einsum("km,km->k", parts, parts)) / self._noise_variance
        terms[1:].sum(axis=0, out=terms[0])

        products = (terms @ terms.swapaxes(2, 3))[:, :, [0, 0, 1], [0, 1, 1]]
        erroneous = int(np.count_nonzero(terms[0, 0, 0] + terms[0, 1, 0]))
        counters = [answer.unconverged, answer.mismatched, erroneous, answer.iterations]
        return counters, np.concatenate([terms.sum(axis=3), products], axis=2)

    def _group_energy(self, error: NDArray[Any], slots: int) -> NDArray[Any]:
        """(groups, slots), over the noise variance."""
        parts = error.view(error.real.dtype).reshape(slots, len(self._group), -1)
        if self._noise_variance != 1:  # Squares of physical values could underflow in float32.
            parts *= self._noise_variance**-0.5
        rows = (parts[:, part].reshape(slots, 1, -1) for part in self._parts)
        return np.array([(row @ row.swapaxes(1, 2)).ravel() for row in rows])
