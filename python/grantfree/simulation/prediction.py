"""The theory's figures for what a simulation measures."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..draws import is_mask
from ..model import Group, Model
from ..theory import GroupPrediction, predict
from .contenders import is_users

_DESCRIBED = ("auto", "amp", "ep")  # They share AMP's fixed point.
_DEPARTURES = ("model", "max_iterations", "time_limit")  # These keep a receiver from reaching it.


class Theory:
    """Predictions for a model under the settings of a simulation."""

    def __init__(self, model: Model, settings: Mapping[str, Any], estimator: str = "amp") -> None:
        self._model, self._settings, self._estimator = model, settings, estimator
        self._predictions: dict[bool, tuple[GroupPrediction, ...]] = {}

    def describes(self, receiver: dict[str, Any]) -> bool:
        if self._settings.get("source") or is_mask(self._model, self._settings.get("active")):
            return False
        departs = is_users(receiver) or any(key in receiver for key in _DEPARTURES)
        return not departs and receiver.get("algorithm", "auto") in _DESCRIBED

    def groups(self, receiver: Mapping[str, Any]) -> tuple[GroupPrediction, ...]:
        per_group = bool(receiver.get("per_group"))
        if per_group not in self._predictions:
            found = predict(self._equivalent, estimator=self._estimator, per_group=per_group)
            self._predictions[per_group] = found.groups
        return self._predictions[per_group]

    def figures(self, metric: str, receiver: Mapping[str, Any]) -> NDArray[np.float64]:
        """For the cell and then each group, at the receiver's own thresholds."""
        pairs = list(zip(self._equivalent.groups, self._model.groups, strict=True))
        thresholds, rates = (
            np.broadcast_to(np.ravel(np.array(receiver.get(key), object)), len(pairs))
            for key in ("threshold", "false_alarm")
        )
        columns = zip(self.groups(receiver), pairs, thresholds, rates, strict=True)
        groups = np.array([_figure(metric, found, *pair, *rule) for found, pair, *rule in columns])
        weights = np.array([_weight(metric, *pair, self._model.antennas) for pair in pairs])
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

    @cached_property
    def _equivalent(self) -> Model:
        """The theory knows only unit-norm pilots and Bernoulli activity."""
        model, groups = self._model, self._model.groups
        pilots, active = self._settings.get("pilots", "gaussian"), self._settings.get("active")
        if not isinstance(pilots, str):
            energy = np.linalg.norm(pilots, axis=0) ** 2
            if not np.allclose(energy, 1):
                parts = zip(groups, model.slices, strict=True)
                groups = tuple(g.replace(gain=g.gain * energy[part]) for g, part in parts)
        if active is not None:
            counts = np.ravel(active)
            if len(counts) == 1:
                shares = np.array([group.devices * group.activity for group in groups])
                counts = counts * shares / (shares.sum() or 1)
            pairs = zip(groups, counts, strict=True)
            groups = tuple(g.replace(activity=min(count / g.devices, 1)) for g, count in pairs)
        return model if groups is model.groups else model.replace(groups=groups)


def _weight(metric: str, equivalent: Group, group: Group, antennas: int) -> float:
    """The expected denominator of the metric."""
    active = equivalent.devices * equivalent.activity
    if metric == "missed_detection":
        return active
    if metric == "false_alarm":
        return group.devices - active
    power = antennas if group.covariance is None else group.covariance.trace().real
    return float(active * np.mean(group.gain) * power)


def _figure(
    metric: str, found: GroupPrediction, equivalent: Group, group: Group, threshold: Any, rate: Any
) -> Any:
    # With a rate, each device has its own threshold for it.
    if metric == "missed_detection":
        return (
            found.missed_detection(threshold) if rate is None else found.missed_detection_at(rate)
        )
    if metric == "false_alarm":
        return found.false_alarm(threshold) if rate is None else rate
    if np.array_equal(equivalent.gain, group.gain) or not np.any(group.gain):
        return found.nmse if metric == "nmse" else found.channel_nmse
    # The pilots' norms decide each device's error, but its own gain decides how much that counts.
    errors = found.nmse_per_device if metric == "nmse" else _channel_errors(found, equivalent)
    return np.mean(errors * group.gain) / np.mean(group.gain)


def _channel_errors(found: GroupPrediction, group: Group) -> NDArray[np.float64]:
    _, first, alike = np.unique(group.gain, return_index=True, return_inverse=True)
    return np.array([found.device(device).channel_nmse for device in first])[alike]
