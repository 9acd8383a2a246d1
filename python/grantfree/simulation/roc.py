"""A receiver's errors at every threshold on its scores, with intervals."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments
from . import estimates, ranking
from .estimates import Estimate

_RESOLUTION = ranking.BATCH_STEP / 2  # The counts may be off by this share, so no bound is closer.


class Roc(NamedTuple):
    """Points of a measured curve. `low` and `high` bound the missed detection at `false_alarm`."""

    false_alarm: NDArray[np.float64]
    missed_detection: NDArray[np.float64]
    threshold: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class Curve:
    """Both error rates, from the highest threshold down.

    The bounds are the curves through the lower ends of both rates' intervals, and through their
    upper ends. That allows for an uncertain threshold, and for slots that err in both ways at once.
    """

    def __init__(self, scores: ranking.Ranking, slots: int) -> None:
        self._scores, self._slots = scores, slots
        self._silent, self._active = map(round, scores[:, [ranking.ALARMS, ranking.MISSES]].sum(0))

    def __bool__(self) -> bool:
        """Whether there are scores, of both silent and active devices."""
        return bool(self._silent and self._active)

    def roc(self, false_alarm: ArrayLike | None) -> Roc:
        if not self:
            raise ValueError(
                "there is no ROC, which needs a receiver that gives scores, and slots with both "
                "active and silent devices"
            )
        (alarms, misses), low, high = self._curves
        thresholds = self._thresholds
        if false_alarm is not None:
            rates = _arguments.real_array("false_alarm", false_alarm).ravel()
            if not np.all((rates >= 0) & (rates <= 1)):
                raise ValueError(f"false_alarm is {false_alarm}; expected rates in [0, 1]")
            shown = rates * self._silent >= 1  # A lower rate cannot be told from zero.
            misses = np.where(shown, np.interp(rates, alarms, misses), np.nan)
            thresholds = np.where(shown, np.interp(rates, alarms, thresholds), np.nan)
            alarms = rates
        least, most = np.interp(alarms, *low), np.interp(alarms, high[0], high[1], 1.0)
        return Roc(alarms, misses, thresholds, np.fmin(least, misses), np.fmax(most, misses))

    def missed_detection_at(self, false_alarm: float) -> Estimate:
        _, [value], _, [low], [high] = self.roc(_arguments.real("false_alarm", false_alarm))
        return self._estimate(value, low, high)

    def equal_error_rate(self) -> Estimate:
        if not self:
            return self._estimate(math.nan, 0.0, 1.0)
        return self._estimate(*(np.interp(0, x - y, x) for x, y in self._curves))

    def _estimate(self, value: Any, low: Any, high: Any) -> Estimate:
        if math.isnan(value):
            return Estimate(math.nan, 0.0, 1.0, 0, 0, math.nan)
        if value == 0:  # As for any rate without errors, allow for a slot that fails as a whole.
            high = max(high, estimates.rate(self._moments[1][:, -1].tolist(), self._slots).high)
        count = max(round(value * self._active), int(value > 0))
        return Estimate(float(value), float(low), float(high), count, self._active, math.nan)

    @cached_property
    def _rows(self) -> ranking.Ranking:
        return ranking.finished(self._scores)[::-1]

    @property
    def _thresholds(self) -> Any:
        scores = self._rows[:, ranking.SCORE]
        return np.concatenate([scores[:1], scores[1:] / 2 + scores[:-1] / 2, [-np.inf]])

    @cached_property
    def _moments(self) -> tuple[Any, Any]:
        """Those that `estimates.rate` takes, (5, thresholds), of false alarms and of misses."""

        def running(steps: Any) -> Any:
            count, squares, products = np.cumsum(np.pad(steps, [(1, 0), (0, 0)]), axis=0).T
            # Once every chance is an error, e is n.
            return np.array(np.broadcast_arrays(count, count[-1], squares, products, squares[-1]))

        alarms, misses = np.hsplit(self._rows[:, ranking.ALARMS :], 2)
        return running(alarms), running(misses[::-1])[:, ::-1]

    @cached_property
    def _curves(self) -> Any:
        """By value, lower bound and upper bound; false alarm and missed detection; threshold."""

        def rising(moments: Any) -> Any:
            value = moments[0] / moments[1]
            low, high = estimates.rate_bounds(moments, self._slots)
            margin = _RESOLUTION * value
            low, high = np.minimum(low, value - margin), np.clip(high, value + margin, 1)
            # The true rate rises, so a bound at one threshold holds on one side of it too.
            return np.array(
                [value, np.maximum.accumulate(low), np.minimum.accumulate(high[::-1])[::-1]]
            )

        alarms, misses = self._moments
        return np.stack([rising(alarms), rising(misses[:, ::-1])[:, ::-1]], axis=1)
