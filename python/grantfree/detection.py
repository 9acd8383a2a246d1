"""What a receiver found in a slot or a batch."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(slots=True, eq=False, repr=False)
class Detection:
    """The result of a slot. For a batch, every field is an array with a leading axis of slots."""

    active: NDArray[np.bool_]
    """(N,): the decisions."""
    llr: NDArray[np.float64]
    """(N,): natural log-likelihood ratios, without the prior odds."""
    probability: NDArray[np.float64]
    """(N,): of being active, given the slot."""
    channels: NDArray[np.complexfloating[Any, Any]]
    """(N, M): E[h | active] where detected, zero elsewhere."""
    error_variance: NDArray[np.float64]
    """(N,): the mean square error per antenna of a row of `channels`, if its device is active."""
    posterior_mean: NDArray[np.complexfloating[Any, Any]]
    """(N, M): E[s | Y]."""
    activity: NDArray[np.float64]
    """(groups,): estimated from the slot."""
    converged: Any
    iterations: Any
    """Over all attempts."""
    status: Any
    """One of converged, ambiguous, inconsistent, iteration_limit, time_limit and diverged."""
    algorithm: Any
    """The algorithm that produced this result, or most of it."""
    attempts: Any
    """Runs made: more than one after a retry, or to learn."""
    mismatch: Any
    """Whether the slot contradicts the model's noise, activity or gains, or has other structure."""
    noise_variance: Any
    """Estimated from the slot."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every field as an array, by name."""
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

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
