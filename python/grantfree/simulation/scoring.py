"""Compares what a receiver made of a batch with what was sent."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import Model
from ..pilots import Pilots
from . import digest
from .sources import Batch
from .tally import METRICS

_TINY = np.finfo(float).tiny  # A smaller probability has no finite reciprocal.
_ELEMENTS_AT_ONCE = 2**20  # Of the silent devices' parts of the block: 16 MB.
_INAUDIBLE = 1e-10  # Of the noise variance: a silent device's part that is not worth computing.


class Answer(NamedTuple):
    """What a receiver made of a batch, or None for what it lacks. Scoring overwrites `estimate`."""

    active: NDArray[np.bool_] | None  # (slots, N)
    reported: NDArray[np.bool_] | None  # (slots, N): the devices whose estimate is not zero
    estimate: NDArray[Any] | None  # (reported.sum(), M), or with an axis of columns; complex
    scores: NDArray[np.float64] | None = None  # (slots, N), higher if more likely active
    # (slots, N), if `estimate` is this times the estimate of the channel given activity.
    probability: NDArray[np.float64] | None = None
    choice: NDArray[Any] | None = None  # (slots, N)
    unconverged: int = 0
    mismatched: int = 0
    iterations: int = 0

    def outputs(self) -> list[digest.Output]:
        """For a digest, in which the largest scores must not drown the others."""
        estimate = None
        if self.reported is not None and self.estimate is not None:
            estimate = digest.Rows(self.reported, self.estimate)
        scores = None if self.scores is None else np.arcsinh(self.scores)
        return [self.active, estimate, scores]


class Scorer:
    """Scores a receiver that has the `believed` model, on slots of the true `model`.

    Unless both are flat, channels are compared as the devices' parts of the block, which do not
    depend on the columns that describe them.
    """

    def __init__(self, model: Model, believed: Model, pilots: Pilots) -> None:
        self._model = model
        self._sizes = np.array([group.devices for group in model.groups])
        self._ends = np.cumsum(self._sizes)
        self._amplitude = float(np.mean(model.noise_variance)) ** 0.5
        self._counts_choices = model.choices > 1 and same_choices(model, believed)
        self._believed, self._pilots = believed, pilots

    def __call__(self, batch: Batch, answer: Answer) -> tuple[list[int], NDArray[np.float64]]:
        """One receiver's counters but for the seconds, and its moments."""
        slots, devices = batch.active.shape
        groups = len(self._sizes)
        sent = np.flatnonzero(batch.active)

        def by_group(flat: NDArray[np.intp], weights: Any = None) -> NDArray[Any]:
            slot, device = np.divmod(flat, devices)
            group = np.searchsorted(self._ends, device, side="right")
            return np.bincount(group * slots + slot, weights, groups * slots).reshape(groups, slots)

        # By the cell and each group, metric, numerator or denominator, and slot.
        terms = np.zeros((groups + 1, len(METRICS), 2, slots))
        missed, alarms, nmse, channel, wrong = terms[1:].transpose(1, 2, 0, 3)
        if answer.active is not None:
            missed[0] = by_group(np.flatnonzero(batch.active > answer.active))
            missed[1] = by_group(sent)
            alarms[0] = by_group(np.flatnonzero(answer.active > batch.active))
            alarms[1] = self._sizes[:, None] - missed[1]
        if self._counts_choices and answer.choice is not None and batch.choice is not None:
            differ = self._model.basis.differ if self._model.basis else np.not_equal
            wrong[0] = by_group(sent[differ(answer.choice.ravel()[sent], batch.choice)])
            wrong[1] = by_group(sent)
        in_parts = batch.parts is not None or not (self._model.flat and self._believed.flat)
        truth = self._truth(batch, sent % devices, in_parts)
        if answer.reported is not None and answer.estimate is not None and truth is not None:
            reported = np.flatnonzero(answer.reported)
            # Squares of physical values could underflow in float32.
            estimate = np.multiply(answer.estimate, 1 / self._amplitude, out=answer.estimate)
            heard = answer.reported.ravel()[sent]
            rows = np.searchsorted(reported, sent[heard])
            mean = np.zeros((len(sent), *estimate.shape[1:]), complex)
            mean[heard], estimate[rows] = estimate[rows], 0
            if in_parts:
                mean = _parts(self._columns, sent % devices, mean)
            stray = (
                self._part_energy(reported % devices, estimate) if in_parts else _energy(estimate)
            )
            nmse[0] = by_group(sent, _energy(mean - truth)) + by_group(reported, stray)
            if answer.probability is not None:
                probability = answer.probability.ravel()[sent]
                mean = (mean.T * (1 / np.where(probability > _TINY, probability, np.inf))).T
            channel[0] = by_group(sent, _energy(mean - truth))
            nmse[1] = channel[1] = by_group(sent, _energy(truth))
        terms[1:].sum(axis=0, out=terms[0])

        products = (terms @ terms.swapaxes(2, 3))[:, :, [0, 0, 1], [0, 1, 1]]
        erroneous = int(np.count_nonzero((missed[0] + alarms[0] + wrong[0]).sum(axis=0)))
        undecided = slots if answer.active is None else 0
        counters = [answer.unconverged, answer.mismatched, erroneous, undecided, answer.iterations]
        return counters, np.concatenate([terms.sum(axis=3), products], axis=2)

    @cached_property
    def _columns(self) -> NDArray[Any]:
        return _by_device(self._believed, self._pilots)

    @cached_property
    def _true_columns(self) -> NDArray[Any]:
        same = self._believed is self._model
        return self._columns if same else _by_device(self._model, self._pilots)

    @cached_property
    def _column_energy(self) -> NDArray[Any]:
        return np.asarray(np.linalg.norm(self._columns, axis=(1, 2)) ** 2)

    def _truth(self, batch: Batch, devices: NDArray[np.intp], in_parts: bool) -> Any:
        """What the estimates of the active devices should be, over the noise amplitude."""
        truth = batch.channels if batch.parts is None else batch.parts
        if truth is not None and in_parts and batch.parts is None:
            truth = _parts(self._true_columns, devices, truth)
        return None if truth is None else truth * (1 / self._amplitude)

    def _part_energy(self, devices: NDArray[np.intp], rows: NDArray[Any]) -> NDArray[Any]:
        energy = _energy(rows)
        audible = np.flatnonzero(energy * self._column_energy[devices] > _INAUDIBLE)
        _, length, columns = self._columns.shape
        step = max(_ELEMENTS_AT_ONCE // (length * max(columns, rows.shape[-1])), 1)
        energy[:] = 0
        for run in np.split(audible, range(step, len(audible), step)):
            energy[run] = _energy(_parts(self._columns, devices[run], rows[run]))
        return energy


def same_choices(first: Model, second: Model) -> bool:
    """Whether a choice means the same in both."""
    if first.basis and second.basis:
        return first.basis.same_choices(second.basis)
    return first.choices == second.choices


def _by_device(model: Model, pilots: Pilots) -> NDArray[Any]:
    """The columns as (N, T, columns)."""
    columns = np.asarray(model.pilot_columns(pilots))
    return columns.reshape(model.pilot_length, model.devices, -1).swapaxes(0, 1)


def _parts(columns: NDArray[Any], devices: NDArray[np.intp], rows: NDArray[Any]) -> Any:
    """The devices' parts of the block, (K, T, M), from their channels."""
    return columns[devices] @ rows.reshape(len(rows), columns.shape[2], rows.shape[-1])


def _energy(rows: NDArray[Any]) -> NDArray[Any]:
    values = np.ascontiguousarray(rows).view(rows.real.dtype)
    values = values.reshape(len(rows), np.prod(values.shape[1:]))
    return np.asarray(np.einsum("km,km->k", values, values))
