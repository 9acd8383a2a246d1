"""What a receiver found in a slot or a batch."""

from collections.abc import Container
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Channels = NDArray[np.complexfloating[Any, Any]]


class Detection:
    """The result of a slot. For a batch, fields get a leading axis of slots.

    The exceptions are `devices`, `active_channels` and `reported_channels`, which run slot after
    slot.

    In a model with choices or paths, a device has a row of channels for each of its columns, so
    that (N, M) becomes (N, choices * paths, M). `channels` and `posterior_mean` are nearly all
    zeros, and are made only when they are first read.
    """

    FIELDS: ClassVar = (
        *("active", "llr", "probability", "choice", "choice_probability"),
        *("channels", "error_variance", "posterior_mean", "activity", "converged", "iterations"),
        *("status", "algorithm", "attempts", "mismatch", "noise_variance"),
    )
    """The names that `arrays` can return."""

    active: NDArray[np.bool_]
    """(N,): the decisions."""
    llr: NDArray[np.float64]
    """(N,): natural log-likelihood ratios, without the prior odds."""
    probability: NDArray[np.float64]
    """(N,): the probability of being active, given the slot."""
    error_variance: NDArray[np.float64]
    """(N,): the mean square error per antenna of a device's `channels`, if it is active."""
    activity: NDArray[np.float64]
    """(groups,): each group's activity, estimated from the slot."""
    reported_channels: Channels
    """(reported.sum(), M): E[s | active] of the devices in `reported`, slot after slot."""
    converged: Any
    """Whether the status is converged."""
    iterations: Any
    """The number of iterations, over all attempts."""
    status: Any
    """One of converged, ambiguous, inconsistent, iteration_limit, time_limit and diverged."""
    algorithm: Any
    """The algorithm that produced this result, or most of it."""
    attempts: Any
    """The number of runs, which is more than one after a retry or to learn."""
    mismatch: Any
    """Whether the slot contradicts the model's noise, activity or gains, or has other structure."""
    noise_variance: Any
    """The noise variance, estimated from the slot."""

    _places: NDArray[np.intp]  # Where the reported devices stand in the flattened `active`.
    _has_choices: bool = False  # If so, the receiver has written the two arrays of the choices.

    @property
    def devices(self) -> NDArray[np.intp]:
        """(K,): the detected devices in rising order, slot after slot."""
        return np.asarray(self._places[self._detected] % self.active.shape[-1])

    @property
    def active_channels(self) -> Channels:
        """(K, M): E[h | active] of those devices."""
        return self.reported_channels.compress(self._detected, axis=0)

    @property
    def reported(self) -> NDArray[np.bool_]:
        """(N,): who was detected or has a probability above 1e-12. Others have a mean of zero."""
        mask = np.zeros_like(self.active)
        mask.put(self._places, True)
        return mask

    @cached_property
    def choice(self) -> NDArray[np.intp]:
        """(N,): each device's most probable choice."""
        return np.zeros(self.active.shape, np.intp)

    @cached_property
    def choice_probability(self) -> NDArray[np.float64]:
        """(N,): the probability of that choice, if the device is active."""
        return np.ones(self.active.shape)

    @cached_property
    def channels(self) -> Channels:
        """(N, M): E[h | active] where detected, zero elsewhere."""
        return self._dense(self._places[self._detected], self.active_channels)

    @cached_property
    def posterior_mean(self) -> Channels:
        """(N, M): E[s | Y]."""
        return self._dense(self._places, self._reported_means())

    def arrays(self, omit: Container[str] = ()) -> dict[str, NDArray[Any]]:
        """Every field but those in `omit`, by name. The choices are there if the model has any."""
        names = [name for name in self.FIELDS if self._has_choices or not name.startswith("choice")]
        return {name: np.asarray(getattr(self, name)) for name in names if name not in omit}

    @property
    def _detected(self) -> NDArray[np.bool_]:
        return self.active.take(self._places)

    def _reported_means(self) -> Channels:
        """E[s | Y] of the reported devices, as a new array."""
        rows = self.reported_channels
        weights = self.probability.take(self._places).astype(rows.dtype)
        return np.asarray(rows * weights.reshape(-1, *[1] * (rows.ndim - 1)))

    def _dense(self, places: NDArray[np.intp], rows: Channels) -> Channels:
        dense = np.zeros((self.active.size, *rows.shape[1:]), rows.dtype)
        dense[places] = rows
        return dense.reshape(self.active.shape + rows.shape[1:])

    def __repr__(self) -> str:
        devices = self.active.shape[-1]
        note = ", the data contradict the model" if np.any(self.mismatch) else ""
        if self.active.ndim == 1:
            return (
                f"Detection({self.active.sum()} of {devices} devices active, {self.algorithm}: "
                f"{self.status} after {self.iterations} iterations{note})"
            )
        return (
            f"Detection({len(self.active)} slots of {devices} devices, {self.active.sum()} "
            f"detections, {self.converged.sum()} slots converged{note})"
        )
