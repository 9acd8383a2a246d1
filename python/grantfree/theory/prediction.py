"""What the theory says about a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from .._core import theory
from .._tables import Table
from ..model import Model
from ._native import Reals, decibels, vector


class Roc(NamedTuple):
    """Points of a receiver operating characteristic."""

    false_alarm: Reals
    missed_detection: Reals
    threshold: Reals


@dataclass(frozen=True, eq=False, repr=False)
class GroupPrediction:
    """What the devices of one group see. Figures average over them unless `per_device`.

    A device is declared active when its log-likelihood ratio, without the prior odds, exceeds
    `threshold`; the default is log((1 - activity) / activity) for its own activity. An array of
    thresholds or rates gives an array of its shape, and `per_device` adds an axis (devices,).
    """

    _native: theory.GroupPrediction
    name: str

    @property
    def nmse(self) -> float:
        """The error of the posterior mean, on all of a device's columns, over their energy."""
        return self._native.nmse

    @property
    def nmse_per_device(self) -> Reals:
        return self._native.nmse_per_device()

    @property
    def channel_nmse_per_device(self) -> Reals:
        return self._native.channel_nmse_per_device()

    @property
    def activity_per_device(self) -> Reals:
        """The model's, or what a given count of active devices makes of it."""
        return self._native.activity_per_device()

    @property
    def channel_nmse(self) -> float:
        """The trace of `channel_error` over the energy of the channel."""
        return self._native.channel_nmse

    @cached_property
    def channel_error(self) -> NDArray[np.complex128]:
        """The error covariance of an active device's channel estimate, (M, M).

        It takes the device's choice as known, and is the sum over its paths.
        """
        return self._native.channel_error()

    @property
    def mode_snr(self) -> Reals:
        """The eigenvalues of the covariance against the equivalent noise at the mean gain.

        Each path has all of them, times its share.
        """
        if not self._native.multiplicity.size:
            raise ValueError(
                "each device of this group has its own modes; ask `device(n).mode_snr`"
            )
        modes = np.repeat(self._native.mean_load.snr, self._native.multiplicity.astype(int))
        snr: Reals = np.outer(self._native.paths, modes)
        return np.sort(snr[snr > 0])[::-1] * float(self._native.gain.mean())

    @property
    def least_error_threshold(self) -> float:
        """That of the mean activity, if each device has its own."""
        return self._native.least_error_threshold()

    def missed_detection(self, threshold: ArrayLike | None = None, per_device: bool = False) -> Any:
        native = self._native
        rate = native.missed_detection_per_device if per_device else native.missed_detection
        return _each(rate, "threshold", threshold)

    def false_alarm(self, threshold: ArrayLike | None = None, per_device: bool = False) -> Any:
        rate = self._native.false_alarm_per_device if per_device else self._native.false_alarm
        return _each(rate, "threshold", threshold)

    def wrong_choice(self, per_device: bool = False) -> Any:
        """That the best choice of an active device, detected or not, is not the one it sent."""
        return self._native.wrong_choice_per_device() if per_device else self._native.wrong_choice()

    def threshold_for(self, false_alarm: ArrayLike, per_device: bool = False) -> Any:
        """The one threshold that gives the group this false-alarm rate, or each device's own."""
        solve = self._native.threshold_per_device if per_device else self._native.threshold_for
        return _each(solve, "false_alarm", _arguments.real_array("false_alarm", false_alarm))

    def missed_detection_at(self, false_alarm: ArrayLike) -> Any:
        """When each device has its own threshold for this rate, as a `Receiver` gives it."""
        rates = _arguments.real_array("false_alarm", false_alarm)
        return _each(self._native.missed_detection_at, "false_alarm", rates)

    def roc(self, false_alarm: ArrayLike | None = None) -> Roc:
        """The curve at these false-alarm rates; by default 57 of them from 1e-7 to 1."""
        rates = np.logspace(-7, 0, 57) if false_alarm is None else false_alarm
        return Roc(**self._native.roc(vector("false_alarm", rates)))

    def device(self, device: int) -> GroupPrediction:
        """All figures of one device, counted from the start of the group."""
        index = _arguments.count("device", device, least=0)
        return GroupPrediction(self._native.device(index), self.name)

    def __repr__(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        return (
            f"GroupPrediction({name}nmse={decibels(self.nmse):.2f} dB, "
            f"channel_nmse={decibels(self.channel_nmse):.2f} dB, "
            f"missed_detection={self.missed_detection():.3g}, false_alarm={self.false_alarm():.3g})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The performance of `model`: at its own size, or in the limit of a large system.

    In a finite cell, the noise and the free entropy are those of a slot with the mean load.
    """

    _native: theory.Prediction
    model: Model

    @property
    def nmse(self) -> float:
        """The error of the posterior mean over the energy of the signal."""
        return self._native.nmse

    @property
    def noise(self) -> float:
        """The mean diagonal of `noise_covariance`."""
        return self._native.noise

    @property
    def thermal_noise(self) -> float:
        """The part of `noise` that is the receiver's own."""
        return self._native.noise_variance

    @cached_property
    def noise_covariance(self) -> NDArray[np.complex128]:
        """Noise plus the interference that is left, (M, M), in the unit of the gains."""
        return self._native.noise_covariance()

    @property
    def free_entropy(self) -> float:
        """In nats per device."""
        return self._native.free_entropy

    @property
    def stable(self) -> bool:
        """Whether state evolution returns here when disturbed."""
        return self._native.stable

    @property
    def converged(self) -> bool:
        """Whether `uncertainty` is below 1e-6."""
        return self._native.converged

    @property
    def uncertainty(self) -> float:
        """The estimated relative error of the equivalent noise."""
        return self._native.uncertainty

    @property
    def large_system(self) -> bool:
        return self._native.large_system

    @property
    def scope(self) -> str:
        return "large-system limit" if self.large_system else "finite cell"

    @property
    def caveat(self) -> str:
        """Why the figures of this finite cell are less sure than usual, or empty."""
        return self._native.caveat

    @cached_property
    def groups(self) -> tuple[GroupPrediction, ...]:
        names = [group.name for group in self.model.groups]
        return tuple(map(GroupPrediction, self._native.groups, names, strict=True))

    def table(self, thresholds: Iterable[float | None]) -> Table:
        """A row for as many groups as there are thresholds. None is that of least error."""
        flags = ", unstable" * (not self.stable) + ", NOT CONVERGED" * (not self.converged)
        title = (
            f"Prediction({self.scope}, nmse={decibels(self.nmse):.2f} dB, noise={self.noise:.4g}, "
            f"free_entropy={self.free_entropy:.6g}{flags})"
        )
        header = ["group", "NMSE dB", "channel dB", "missed detection", "false alarm", "threshold"]
        rows = [
            [
                name,
                f"{decibels(group.nmse):.2f}",
                f"{decibels(group.channel_nmse):.2f}",
                f"{group.missed_detection(threshold):.3g}",
                f"{group.false_alarm(threshold):.3g}",
                f"{group.least_error_threshold if threshold is None else threshold:.4g}",
            ]
            for name, group, threshold in zip(
                self.model.names, self.groups, thresholds, strict=False
            )
        ]
        if self.model.choices > 1:
            header.append("wrong choice")
            for row, group in zip(rows, self.groups, strict=False):
                row.append(f"{group.wrong_choice():.3g}")
        rest = len(self.groups) - len(rows)
        notes = [f"and {rest} more groups" if rest else "", self.caveat]
        return Table(title, header, rows, [note for note in notes if note])

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> Table:
        return self.table(None for _ in self.groups[:20])


def _each(function: Any, name: str, values: ArrayLike | None) -> Any:
    if values is None:
        return function(None)
    array = _arguments.real_array(name, values)
    if array.ndim == 0:
        return function(float(array))
    results = np.array([function(value) for value in array.flat])
    return results.reshape(array.shape + results.shape[1:])
