"""State evolution, its fixed points and their free entropy."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .._core import theory
from ..model import Model
from ._native import Reals, decibels, elementwise, native, options, progress, vector, warn_unless
from .prediction import Prediction


def predict(
    model: Model,
    estimator: str = "amp",
    *,
    per_group: bool = False,
    subspace_energy: float = 1.0,
    many_antennas: bool = False,
    large_system: bool = False,
    active: ArrayLike | None = None,
) -> Prediction:
    """What the default receiver reaches, or with `estimator="bayes"` what no estimator beats.

    The figures are for the cell at its own size, averaged over its slots. `large_system` gives the
    limit of many devices instead. `active` fixes the number of active devices, in all or in each
    group, as in `draw`. `per_group` treats each group by itself, with the others as noise, in the
    subspace that holds the share `subspace_energy` of its channel energy. `many_antennas` takes the
    limit in which errors of detection no longer add to the interference.
    """
    settings = options(estimator, per_group, subspace_energy, many_antennas, large_system, active)
    with progress() as report:
        found = theory.predict(native(model), settings, report)
    warn_unless(found.converged)
    return Prediction(found, model)


def covers(model: Model, per_group: bool = False) -> bool:
    """Whether `predict` takes the model, or would refuse it for its size or its kind.

    Every function of the theory refuses choices that are points of a grid.
    """
    return theory.covers(native(model), bool(per_group))


def fixed_points(
    model: Model,
    *,
    per_group: bool = False,
    subspace_energy: float = 1.0,
    many_antennas: bool = False,
) -> list[Prediction]:
    """The stable and unstable fixed points, in order of rising noise. Options as in `predict`."""
    found = theory.fixed_points(
        native(model), options("amp", per_group, subspace_energy, many_antennas)
    )
    warn_unless(all(point.converged for point in found))
    return [Prediction(point, model) for point in found]


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """Entry t of each array describes iteration t + 1 of undamped AMP."""

    nmse: Reals
    """After the iteration."""
    noise: Reals
    """The mean equivalent noise that the iteration works against, in the unit of the gains."""
    free_entropy: Reals
    group_nmse: Reals
    """(iterations, groups)."""
    converged: bool
    """Whether the last entry has reached `limit`."""
    limit: Prediction
    """Where the recursion ends, however many iterations that takes."""

    def __repr__(self) -> str:
        return (
            f"Trajectory(iterations={len(self.nmse)}, nmse={decibels(self.nmse[-1]):.2f} dB, "
            f"converged={self.converged}, limit={decibels(self.limit.nmse):.2f} dB)"
        )


def state_evolution(
    model: Model,
    iterations: int = 1000,
    *,
    informed: bool = False,
    per_group: bool = False,
    subspace_energy: float = 1.0,
    many_antennas: bool = False,
) -> Trajectory:
    """The recursion from knowing nothing, or if `informed` from knowing the signal.

    It stops at its limit or after `iterations`. The other options are those of `predict`.
    """
    found = theory.state_evolution(
        native(model),
        _arguments.count("iterations", iterations),
        bool(informed),
        options("amp", per_group, subspace_energy, many_antennas),
    )
    limit = Prediction(found.pop("limit"), model)
    warn_unless(limit.converged)
    return Trajectory(**found, limit=limit)


def free_entropy(model: Model, noise_covariance: ArrayLike, *, many_antennas: bool = False) -> Any:
    """Nats per device at an equivalent noise covariance (M, M), in the unit of the gains.

    A number stands for that multiple of the identity, and a list of numbers gives an array.
    """
    noise = _arguments.numeric("noise_covariance", noise_covariance)
    core, limit = native(model), bool(many_antennas)
    if noise.ndim > 2:
        raise ValueError(f"noise_covariance has shape {noise.shape}; expected (M, M) or numbers")
    if noise.ndim == 2:
        return theory.free_entropy(core, np.array(noise, complex), limit)
    return elementwise(
        lambda levels: theory.free_entropy_curve(core, levels, limit), "noise_covariance", noise
    )


class DecoupledChannel(NamedTuple):
    information: float
    """Between the signal and its observation, in nats."""
    mmse: Reals
    """Of each mode, summed over the choices."""


def decoupled_channel(snr: ArrayLike, activity: float, choices: int = 1) -> DecoupledChannel:
    """One device in unit white noise: when active, its modes have the variances `snr`.

    With several `choices`, each has such modes of its own, and an active device uses one of them.
    """
    return DecoupledChannel(
        **theory.decoupled_channel(
            vector("snr", snr),
            _arguments.real("activity", activity),
            _arguments.count("choices", choices),
        )
    )
