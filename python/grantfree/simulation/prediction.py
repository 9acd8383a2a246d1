"""The theory's figures for what a simulation measures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model import Group, Model
from ..theory import GroupPrediction, predict
from .contenders import Contender


def equivalent_model(model: Model, pilots: str | NDArray[Any], active: Any) -> Model:
    """The theory knows only unit-norm pilots and Bernoulli activity."""
    groups = model.groups
    if not isinstance(pilots, str):
        energy = np.linalg.norm(pilots, axis=0) ** 2
        if not np.allclose(energy, 1):
            parts = zip(groups, model.slices, strict=True)
            groups = tuple(group.replace(gain=group.gain * energy[part]) for group, part in parts)
    if active is not None:
        counts = np.ravel(active)
        if len(counts) == 1:
            shares = np.array([group.devices * group.activity for group in groups])
            counts = counts * shares / (shares.sum() or 1)
        pairs = zip(groups, counts, strict=True)
        groups = tuple(g.replace(activity=min(count / g.devices, 1)) for g, count in pairs)
    return model if groups is model.groups else model.replace(groups=groups)


def predicted(equivalent: Model, model: Model, receivers: list[Contender]) -> NDArray[np.float64]:
    """(receivers, the cell and then each group, METRICS), each at the receiver's own thresholds."""
    options = [{} if callable(receiver) else receiver for receiver in receivers]
    modes = {bool(own.get("per_group")) for own in options}
    predictions = {mode: predict(equivalent, per_group=mode).groups for mode in modes}
    pairs = list(zip(equivalent.groups, model.groups, strict=True))
    weights = np.array([_weights(*pair, model.antennas) for pair in pairs])
    figures = []
    for own in options:
        thresholds, rates = (
            np.broadcast_to(np.ravel(np.array(own.get(key), object)), len(pairs))
            for key in ("threshold", "false_alarm")
        )
        columns = predictions[bool(own.get("per_group"))], pairs, thresholds, rates
        groups = np.array([_figures(p, *g, *rest) for p, g, *rest in zip(*columns, strict=True)])
        with np.errstate(invalid="ignore"):
            cell = np.where(weights > 0, weights * groups, 0).sum(axis=0) / weights.sum(axis=0)
        figures.append([cell, *groups])
    return np.array(figures)


def _weights(equivalent: Group, group: Group, antennas: int) -> list[float]:
    """The expected denominator of each metric."""
    active = equivalent.devices * equivalent.activity
    power = antennas if group.covariance is None else group.covariance.trace().real
    return [active, group.devices - active, active * np.mean(group.gain) * power]


def _figures(
    prediction: GroupPrediction, equivalent: Group, group: Group, threshold: Any, rate: Any
) -> list[float]:
    if rate is None:
        missed, alarms = prediction.missed_detection(threshold), prediction.false_alarm(threshold)
    else:  # Each device has its own threshold for the rate.
        missed, alarms = prediction.missed_detection_at(rate), rate
    if np.array_equal(equivalent.gain, group.gain) or not np.any(group.gain):
        return [missed, alarms, prediction.nmse]
    # The pilots' norms decide each device's error, but its own gain decides how much that counts.
    nmse = np.mean(prediction.nmse_per_device * group.gain) / np.mean(group.gain)
    return [missed, alarms, float(nmse)]
