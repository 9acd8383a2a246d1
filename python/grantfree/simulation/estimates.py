"""Ratios of sums over slots, with 95 % intervals that treat only the slots as independent.

One failed slot can miss every device at once. So the variance between slots sets an effective
number of independent events, which then goes into the exact interval for independent ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """`value` = `count` / `total`, between `low` and `high`; NaN where `total` is zero."""

    value: float
    low: float
    high: float
    count: float
    """A whole number of errors, or the squared error over the noise variance."""
    total: float
    """The chances to err, or the signal's energy over the noise variance."""
    predicted: float
    """The theory's figure. It is NaN if not asked for, or if it does not describe the receiver."""

    def __float__(self) -> float:
        return self.value


def rate(moments: Sequence[float], slots: int, predicted: float = math.nan) -> Estimate:
    """An error rate from Σe, Σn, Σe², Σen and Σn², for e errors in a slot's n chances."""
    count, total = map(round, moments[:2])
    if not total:
        return Estimate(math.nan, 0.0, 1.0, count, total, predicted)
    low, high = map(float, rate_bounds(moments, slots))
    return Estimate(count / total, low, high, count, total, predicted)


def rate_bounds(moments: ArrayLike, slots: int) -> tuple[Any, Any]:
    """The interval of `rate`. Each moment may be an array; Σn must be positive."""
    from scipy.special import betaincinv

    sums = np.asarray(moments, float)
    count, total = sums[:2]
    value = count / total
    with np.errstate(divide="ignore", invalid="ignore"):
        trials = np.minimum(total, (1 - value) * _effective_events(sums, slots) / value)
    # Without any variance to go by, assume that a slot fails as a whole.
    trials = np.where((count == 0) | (count == total), total**2 / sums[4], trials)
    events, others = np.maximum([value * trials, (1 - value) * trials], 1e-9)
    low = np.where(count > 0, betaincinv(events, others + 1, _TAIL), 0.0)
    return low, np.where(count < total, betaincinv(events + 1, others, 1 - _TAIL), 1.0)


def ratio(moments: Sequence[float], slots: int, predicted: float = math.nan) -> Estimate:
    """As `rate` for energies, whose ratio may pass 1: the Poisson limit of the same interval."""
    from scipy.special import gammaincinv

    count, total = moments[:2]
    value = count / total if total else math.nan
    events = min(float(_effective_events(moments, slots)), 1e15) if count and total else 0
    if not events:
        return Estimate(value, 0.0, math.inf, count, total, predicted)
    low, high = gammaincinv([events, events + 1], [_TAIL, 1 - _TAIL]) * value / events
    return Estimate(value, float(low), float(high), count, total, predicted)


def _effective_events(moments: Any, slots: int) -> Any:
    """1 / (relative variance of the ratio), less Student's allowance for few slots."""
    from scipy.special import ndtri, stdtrit

    if slots < 2:
        return 0.0
    count, total, count_squares, products, total_squares = moments
    value = count / total
    scatter = count_squares - 2 * value * products + value**2 * total_squares  # Σ (e - value n)²
    allowance = (ndtri(_TAIL) / stdtrit(slots - 1, _TAIL)) ** 2 * (slots - 1) / slots
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(scatter > 0, allowance * count**2 / scatter, math.inf)
