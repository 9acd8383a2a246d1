"""The theory's figures for what a simulation measures."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..draws import is_mask
from ..model import Model
from ..theory import GroupPrediction, covers, predict
from .contenders import is_users

_DESCRIBED = ("auto", "amp", "ep")  # They share AMP's fixed point, and agree in large cells.
_DEPARTURES = ("model", "max_iterations", "time_limit")  # These keep a receiver from reaching it.


class Theory:
    """Predictions for a model under the settings of a simulation."""

    def __init__(self, model: Model, settings: Mapping[str, Any], **options: Any) -> None:
        """`options` are those of `predict`."""
        self._model, self._settings = model, settings
        self._options = {"active": settings.get("active"), **options}
        self._predictions: dict[bool, tuple[GroupPrediction, ...]] = {}

    def describes(self, receiver: dict[str, Any]) -> bool:
        if self._settings.get("source") or is_mask(self._model, self._settings.get("active")):
            return False
        departs = is_users(receiver) or any(key in receiver for key in _DEPARTURES)
        covered = covers(self._model, bool(receiver.get("per_group")))
        if not covered or departs or receiver.get("algorithm", "auto") not in _DESCRIBED:
            return False
        try:
            return self._model.flat or bool(self.groups(receiver))
        except ValueError:  # It has no theory of these columns.
            return False

    def groups(self, receiver: Mapping[str, Any]) -> tuple[GroupPrediction, ...]:
        per_group = bool(receiver.get("per_group"))
        if per_group not in self._predictions:
            found = predict(self._equivalent, per_group=per_group, **self._options)
            self._predictions[per_group] = found.groups
        return self._predictions[per_group]

    def figures(self, metric: str, receiver: Mapping[str, Any]) -> NDArray[np.float64]:
        """For the cell and then each group, at the receiver's own thresholds."""
        parts = self._model.slices
        if metric == "wrong_choice" and self._model.choices == 1:
            return np.full(len(parts) + 1, np.nan)
        thresholds, rates = (
            np.broadcast_to(np.ravel(np.array(receiver.get(key), object)), len(parts))
            for key in ("threshold", "false_alarm")
        )
        columns = zip(self.groups(receiver), parts, thresholds, rates, strict=True)
        groups, weights = np.transpose([self._figure(metric, *column) for column in columns])
        with np.errstate(invalid="ignore"):
            cell = np.where(weights > 0, weights * groups, 0).sum() / weights.sum()
        return np.array([cell, *groups])

    def roc(self, rates: NDArray[np.float64], receiver: Mapping[str, Any]) -> NDArray[np.float64]:
        """The cell's false alarm and missed detection under one threshold, about at these rates."""
        # The threshold that gives the cell a rate lies among those that give it to each group.
        own = np.sort([group.threshold_for(rates) for group in self.groups(receiver)], axis=None)
        own = own[np.isfinite(own)]
        rules = [
            {"per_group": receiver.get("per_group"), "threshold": threshold}
            for threshold in own[:: max(len(own) // (2 * len(rates)), 1)]
        ]
        metrics = ("false_alarm", "missed_detection")
        curve = np.array([[self.figures(metric, rule)[0] for rule in rules] for metric in metrics])
        return np.asarray(curve[:, curve[0] >= rates.min() / 2])

    def _figure(
        self, metric: str, found: GroupPrediction, part: slice, threshold: Any, rate: Any
    ) -> tuple[float, float]:
        """A group's figure, and its expected denominator."""
        activity = found.activity_per_device
        # With a rate, each device has its own threshold for it.
        if metric == "missed_detection":
            missed = (
                found.missed_detection(threshold)
                if rate is None
                else found.missed_detection_at(rate)
            )
            return missed, activity.sum()
        if metric == "false_alarm":
            return found.false_alarm(threshold) if rate is None else rate, (1 - activity).sum()
        if metric == "wrong_choice":
            return found.wrong_choice(), activity.sum()
        energy = activity * self._channel_energy[part]
        if self._equivalent is self._model or not energy.any():
            return found.nmse if metric == "nmse" else found.channel_nmse, energy.sum()
        # The pilots' norms decide each device's error, and its own gain how much that counts.
        errors = found.nmse_per_device if metric == "nmse" else found.channel_nmse_per_device
        return errors @ energy / energy.sum(), energy.sum()

    @cached_property
    def _channel_energy(self) -> NDArray[np.float64]:
        """Of each device, over all antennas. A part of the block also has its pilot's energy."""
        model = self._model if self._model.flat else self._equivalent
        energy: NDArray[np.float64] = model.gain.reshape(model.devices, -1) @ model.point_antennas
        for group, part in zip(model.groups, model.slices, strict=True):
            if group.covariance is not None:
                energy[part] *= group.covariance.trace(axis1=-2, axis2=-1).real / model.antennas
        return energy

    @cached_property
    def _equivalent(self) -> Model:
        """The theory knows only unit-norm pilots."""
        model, pilots = self._model, self._settings.get("pilots", "gaussian")
        if not isinstance(pilots, np.ndarray):  # A kind, or Fourier pilots.
            return model
        energy = np.linalg.norm(np.atleast_3d(pilots), axis=0) ** 2
        shares = None if model.signature else np.tile(model.paths, model.choices)
        if np.allclose(energy := np.average(energy, axis=1, weights=shares), 1):
            return model
        gain = (model.gain.T * energy).T
        parts = zip(model.groups, model.slices, strict=True)
        return model.replace(groups=[group.replace(gain=gain[part]) for group, part in parts])
