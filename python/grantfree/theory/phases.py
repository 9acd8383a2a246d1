"""Where AMP is Bayes-optimal in a large system, and where it is not."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from .._core import theory
from ..model import Model, checked_model
from ._native import PARAMETERS, Reals, decibels, native, progress, vector, warn_unless


@dataclass(frozen=True)
class Transition:
    """A jump between two branches of fixed points, as three pilot lengths in rising order."""

    appears: float
    """The better fixed point exists from here on."""
    bayes: float
    """It is the optimum from here on."""
    amp: float
    """The worse one, where AMP stops, exists up to here."""
    noise: float
    """The equivalent noise of the worse one at `amp`, in the unit of the gains."""
    converged: bool


def transitions(model: Model) -> list[Transition]:
    """Of the large system, in order of rising noise. Ignores the model's own pilot length."""
    core = native(model)
    _require_same_paths_at_any_length(model, "transitions")
    found = [Transition(**row) for row in theory.transitions(core)]
    warn_unless(all(transition.converged for transition in found))
    return found


@dataclass(frozen=True, eq=False, repr=False)
class PhaseDiagram:
    """Each array has a row for each value of the first axis and a column for each of the second."""

    axes: dict[str, Reals]
    amp_nmse: Reals
    bayes_nmse: Reals
    optimal: NDArray[np.bool_]
    """Whether AMP reaches the Bayes optimum."""
    unique: NDArray[np.bool_]
    """Whether there is only one fixed point."""
    converged: NDArray[np.bool_]

    def __repr__(self) -> str:
        axes = " x ".join(f"{len(values)} {name}" for name, values in self.axes.items())
        missed = np.sum(~self.optimal)
        return f"PhaseDiagram(large-system limit, {axes}, AMP is suboptimal at {missed} points)"


def phase_diagram(model: Model, *, threads: int | None = None, **axes: ArrayLike) -> PhaseDiagram:
    """AMP against the optimum over two parameters, such as `pilot_length=..., power_db=...`.

    `pilot_length` need not be whole. `power` is a factor on every gain, and `power_db` the same in
    decibels. `activity` is the mean over all devices, and the groups keep their ratios. For
    `antennas`, a correlated model keeps its first ones. `threads` is by default one for each core.
    A signature with a delay spread or offsets allows no axis of `pilot_length`.
    """
    if len(axes) != 2:
        raise ValueError(f"the axes are {list(axes)}; expected two of {', '.join(PARAMETERS)}")
    grids = {name: vector(name, values) for name, values in axes.items()}
    rows, columns = (_axis(name, values) for name, values in grids.items())
    threads = _arguments.count("threads", (os.cpu_count() or 1) if threads is None else threads)
    checked_model(model)
    if "pilot_length" in grids:
        _require_same_paths_at_any_length(model, "axis of pilot_length")
    for parameter, values in (rows, columns):
        if parameter == PARAMETERS["power"]:
            model = _with_paths_for(model, values.max(initial=1))
    with progress() as report:
        diagram = PhaseDiagram(
            grids, **theory.phase_diagram(native(model), *rows, *columns, threads, report)
        )
    warn_unless(diagram.converged.all())
    return diagram


def _require_same_paths_at_any_length(model: Model, what: str) -> None:
    basis = model.basis
    if basis and (basis.taps.shape[1] > 1 or any(o.high > o.low for o in basis.offsets)):
        raise ValueError(
            f"the theory has no {what} for {model.signature}, whose paths and choices change with "
            "the pilot length; use `dimension`, or `predict` at each length"
        )


def _with_paths_for(model: Model, power: float) -> Model:
    """Those that a signature has at this power serve every lower one too."""
    basis = model.basis
    if basis is None or basis.signature.snr_db is not None or not np.isfinite(power):
        return model
    snr_db = basis.snr_db + np.ceil(decibels(power))
    return model.replace(signature=basis.signature.replace(snr_db=snr_db))


def _axis(name: str, values: Reals) -> tuple[theory.Parameter, Reals]:
    if _arguments.choice("axis", name, [*PARAMETERS, "power_db"]) == "power_db":
        name, values = "power", 10 ** (values / 10)
    return PARAMETERS[name], values
