"""Ratios of sums over slots, with 95 % intervals that treat only the slots as independent.

One failed slot can miss every device at once. So the variance between slots sets an effective
number of independent events, which then goes into the exact interval for independent ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """`value` = `count` / `total`, between `low` and `high`; NaN where `total` is zero."""

    value: float
    low: float
    high: float
    count: float  # Errors, or for the NMSE the squared error over the noise variance.
    total: float  # Chances to err, or the signal's energy over the noise variance.
    predicted: float  # For AMP in the large-system limit; NaN if not asked for.

    def __float__(self) -> float:
        return self.value


def rate(moments: Sequence[float], slots: int, predicted: float = math.nan) -> Estimate:
    """An error rate from Σe, Σn, Σe², Σen and Σn², for e errors in a slot's n chances."""
    from scipy.special import betaincinv

    count, total = moments[:2]
    if not total:
        return Estimate(math.nan, 0.0, 1.0, count, total, predicted)
    value = count / total
    if count in (0, total):  # No variance to go by, so assume that a slot fails as a whole.
        trials = total**2 / moments[4]
    else:
        trials = min(total, (1 - value) * _effective_events(moments, slots) / value)
    events, others = max(value * trials, 1e-9), max((1 - value) * trials, 1e-9)
    low = betaincinv(events, others + 1, _TAIL) if count else 0.0
    high = betaincinv(events + 1, others, 1 - _TAIL) if count < total else 1.0
    return Estimate(value, float(low), float(high), count, total, predicted)


def ratio(moments: Sequence[float], slots: int, predicted: float = math.nan) -> Estimate:
    """As `rate` for energies, whose ratio may pass 1: the Poisson limit of the same interval."""
    from scipy.special import gammaincinv

    count, total = moments[:2]
    value = count / total if total else math.nan
    events = min(_effective_events(moments, slots), 1e15) if count and total else 0
    if not events:
        return Estimate(value, 0.0, math.inf, count, total, predicted)
    low, high = gammaincinv([events, events + 1], [_TAIL, 1 - _TAIL]) * value / events
    return Estimate(value, float(low), float(high), count, total, predicted)


def _effective_events(moments: Sequence[float], slots: int) -> float:
    """1 / (relative variance of the ratio), less Student's allowance for few slots."""
    from scipy.special import ndtri, stdtrit

    if slots < 2:
        return 0.0
    count, total, count_squares, products, total_squares = moments
    value = count / total
    scatter = count_squares - 2 * value * products + value**2 * total_squares  # Σ (e - value n)²
    allowance = (ndtri(_TAIL) / stdtrit(slots - 1, _TAIL)) ** 2 * (slots - 1) / slots
    return float(allowance * count**2 / scatter) if scatter > 0 else math.inf
