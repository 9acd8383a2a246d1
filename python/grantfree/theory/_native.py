"""What the calls into the C++ theory share."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _core
from .._core import theory
from ..model import Model, checked_model

type Reals = NDArray[np.float64]

ESTIMATORS = ("amp", "bayes")
PARAMETERS = theory.Parameter.__members__


def native(model: Model) -> _core.Model:
    return checked_model(model)._native


def options(
    estimator: str,
    per_group: bool,
    subspace_energy: float,
    many_antennas: bool,
    large_system: bool = True,
    active: ArrayLike | None = None,
) -> theory.Options:
    counts = np.ravel(_arguments.numeric("active", () if active is None else active))
    if active is not None and not len(counts):
        raise ValueError("active is empty; expected one count, or one for each group")
    return theory.Options(
        bayes=_arguments.choice("estimator", estimator, ESTIMATORS) == "bayes",
        per_group=bool(per_group),
        subspace_energy=_arguments.real("subspace_energy", subspace_energy),
        many_antennas=bool(many_antennas),
        large_system=bool(large_system),
        active=[_arguments.count("active", count, least=0) for count in counts],
    )


def vector(name: str, value: ArrayLike) -> Reals:
    array = _arguments.real_array(name, value)
    if array.size != max(array.shape, default=1):
        raise ValueError(f"{name} has shape {array.shape}; expected a list of numbers")
    return array.reshape(-1)


def elementwise(function: Callable[[Reals], Reals], name: str, value: ArrayLike) -> Any:
    """A function of vectors applied to any shape; a scalar gives a float."""
    array = _arguments.real_array(name, value)
    result = function(array.reshape(-1))
    return result.reshape(array.shape) if array.ndim else float(result[0])


@contextmanager
def progress() -> Iterator[Callable[[float], object]]:
    """Takes the share that is done, and shows it on a terminal once a call has run for a second."""
    with ExitStack() as stack:
        bars: list[Any] = []

        def report(done: float) -> None:
            if not bars:
                from tqdm import tqdm  # Not before it is needed, as it is slow to import.

                layout = "{l_bar}{bar}| {elapsed}<{remaining}"
                bar = tqdm(total=1, delay=1, leave=False, disable=None, bar_format=layout)
                bars.append(stack.enter_context(bar))
            bars[0].update(done - bars[0].n)

        yield report


def warn_unless(converged: bool | np.bool_) -> None:
    if not converged:
        message = (
            "state evolution did not converge to 1e-6: the model sits on a threshold, or its SNR "
            "is past the precision of its covariances; see `converged` in the result"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def decibels(ratio: float) -> float:
    return float(10 * np.log10(ratio)) if ratio > 0 else -np.inf
