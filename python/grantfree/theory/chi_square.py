"""The law of every detection statistic."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .._core import theory
from ._native import elementwise, vector


class GeneralizedChiSquare:
    """The law of `sum(weights * chi-square(dof))`, with the methods of `scipy.stats`.

    `weights` are at least 0 up to rounding, so the eigenvalues of a covariance serve. `dof` is
    positive: a scalar, or one value per weight. Methods take any shape. The smaller tail is right
    to about 1e-11 relative, however small it is.
    """

    def __init__(self, weights: ArrayLike, dof: ArrayLike = 2) -> None:
        self.weights, self.dof = vector("weights", weights), vector("dof", dof)
        self.weights.flags.writeable = self.dof.flags.writeable = False
        self._native = theory.GeneralizedChiSquare(self.weights, self.dof)

    def cdf(self, x: ArrayLike) -> Any:
        return _apply(self._native.cdf, "x", x)

    def sf(self, x: ArrayLike) -> Any:
        return _apply(self._native.sf, "x", x)

    def pdf(self, x: ArrayLike) -> Any:
        return _apply(self._native.pdf, "x", x)

    def logcdf(self, x: ArrayLike) -> Any:
        return _apply(self._native.logcdf, "x", x)

    def logsf(self, x: ArrayLike) -> Any:
        return _apply(self._native.logsf, "x", x)

    def logpdf(self, x: ArrayLike) -> Any:
        return _apply(self._native.logpdf, "x", x)

    def ppf(self, probability: ArrayLike) -> Any:
        """The inverse of `cdf`."""
        return _apply(self._native.ppf, "probability", probability)

    def isf(self, probability: ArrayLike) -> Any:
        """The inverse of `sf`."""
        return _apply(self._native.isf, "probability", probability)

    def mean(self) -> float:
        return self.cumulant(1)

    def var(self) -> float:
        return self.cumulant(2)

    def std(self) -> float:
        return float(np.sqrt(self.var()))

    def cumulant(self, order: int) -> float:
        return self._native.cumulant(_arguments.count("order", order))

    def moment(self, order: int) -> float:
        """E[Q ** order]."""
        return self._native.moment(_arguments.count("order", order, least=0))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.weights, self.dof)

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=8):
            return f"GeneralizedChiSquare(weights={self.weights}, dof={self.dof})"


def _apply(method: Any, name: str, value: ArrayLike) -> Any:
    # Making an array of one number would take longer than the integral.
    return method(value) if isinstance(value, float) else elementwise(method, name, value)
