"""Compares what a receiver made of a batch with what was sent."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import Model
from .sources import Batch
from .tally import METRICS

_TINY = np.finfo(float).tiny  # A smaller probability has no finite reciprocal.


class Answer(NamedTuple):
    """What a receiver made of a batch, or None for what it lacks. Scoring overwrites `estimate`."""

    active: NDArray[np.bool_] | None  # (slots, N)
    estimate: NDArray[Any] | None  # (slots, N, M), complex and contiguous
    scores: NDArray[np.float64] | None = None  # (slots, N), higher if more likely active
    # (slots, N), if `estimate` is this times the estimate of the channel given activity.
    probability: NDArray[np.float64] | None = None
    unconverged: int = 0
    mismatched: int = 0
    iterations: int = 0

    def outputs(self) -> list[NDArray[Any] | None]:
        """For a digest, in which the largest scores must not drown the others."""
        return [
            self.active,
            self.estimate,
            None if self.scores is None else np.arcsinh(self.scores),
        ]


class Scorer:
    def __init__(self, model: Model) -> None:
        self._parts = model.slices
        self._sizes = np.array([group.devices for group in model.groups])
        self._group = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self._noise_variance = float(np.mean(model.noise_variance))

    def __call__(self, batch: Batch, answer: Answer) -> tuple[list[int], NDArray[np.float64]]:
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
        missed, alarms, nmse, channel = terms[1:].transpose(1, 2, 0, 3)
        if answer.active is not None:
            missed[0] = by_group(np.flatnonzero(batch.active > answer.active))
            missed[1] = by_group(sent)
            alarms[0] = by_group(np.flatnonzero(answer.active > batch.active))
            alarms[1] = self._sizes[:, None] - missed[1]
        if answer.estimate is not None and batch.channels is not None:
            error = answer.estimate.reshape(slots * devices, -1)
            given_active = error[sent].astype(complex)
            if answer.probability is not None:
                probability = answer.probability.ravel()[sent]
                given_active *= 1 / np.where(probability > _TINY, probability, np.inf)[:, None]
            given_active -= batch.channels
            channel[0] = by_group(sent, self._energy(given_active))
            error[sent] -= batch.channels
            nmse[0] = self._group_energy(error, slots)
            nmse[1] = channel[1] = by_group(sent, self._energy(batch.channels))
        terms[1:].sum(axis=0, out=terms[0])

        products = (terms @ terms.swapaxes(2, 3))[:, :, [0, 0, 1], [0, 1, 1]]
        erroneous = int(np.count_nonzero(terms[0, 0, 0] + terms[0, 1, 0]))
        undecided = slots if answer.active is None else 0
        counters = [answer.unconverged, answer.mismatched, erroneous, undecided, answer.iterations]
        return counters, np.concatenate([terms.sum(axis=3), products], axis=2)

    def _energy(self, rows: NDArray[np.complex128]) -> NDArray[Any]:
        """Of each row, over the noise variance."""
        parts = rows.view(np.float64)
        return np.asarray(np.einsum("km,km->k", parts, parts) / self._noise_variance)

    def _group_energy(self, error: NDArray[Any], slots: int) -> NDArray[Any]:
        """(groups, slots), over the noise variance."""
        parts = error.view(error.real.dtype).reshape(slots, len(self._group), -1)
        if self._noise_variance != 1:  # Squares of physical values could underflow in float32.
            parts *= self._noise_variance**-0.5
        rows = (parts[:, part].reshape(slots, 1, -1) for part in self._parts)
        return np.array([(row @ row.swapaxes(1, 2)).ravel() for row in rows])
