"""The order of a receiver's scores, in a table of bounded size from which its ROC follows.

A row stands for neighbouring scores. It has their median, and then what they add to Σe, Σe² and Σen
over slots, first for false alarms and then for missed detections. A slot has e such errors in n
chances, and its k-th error adds 2k - 1 to e², so the sums at every threshold are running totals.

Rows are cut by counts of errors and never by the scores' values, so any scale of score will do.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Ranking = NDArray[np.float64]

COLUMNS = 7
SCORE, ALARMS, MISSES = 0, 1, 4  # The first column of each part.
EMPTY: Ranking = np.empty((0, COLUMNS))

# The share by which either count of errors may grow within a row. Rows are put in order by their
# medians, which misplaces up to half of this. The running total is merged again and again, so it
# needs the finest rows. The last step only drops thresholds, and leaves the others' counts alone.
BATCH_STEP, _RUNNING_STEP, _FINISHED_STEP = 0.02, 0.01, 0.04
_MOST_ROWS = 3000  # Twice what a million scores condense to, so that most merges only append.
_LEVELS_PER_ERROR = 4  # Gives each of the first few errors a row of its own.


def of(scores: NDArray[np.float64] | None, active: NDArray[np.bool_]) -> Ranking:
    """Ranks the finite scores of a batch, (slots, N), given who was active."""
    if scores is None:
        return EMPTY
    # False alarms set in from the highest score, and missed detections from the lowest.
    (highest, alarms), (lowest, misses) = _runs(-scores, ~active), _runs(scores, active)
    table = np.zeros((len(highest) + len(lowest), COLUMNS))
    table[:, SCORE] = np.concatenate([-highest, lowest])
    table[: len(highest), ALARMS:MISSES], table[len(highest) :, MISSES:] = alarms.T, misses.T
    return _condensed(table, BATCH_STEP)


def merged(first: Ranking, second: Ranking) -> Ranking:
    both = np.concatenate([first, second])
    return _condensed(both, _RUNNING_STEP) if len(first) and len(both) > _MOST_ROWS else both


def finished(ranking: Ranking) -> Ranking:
    """In order of score, with a few hundred rows."""
    return _condensed(ranking, _FINISHED_STEP) if len(ranking) else ranking


def _runs(scores: Any, chosen: Any) -> tuple[Any, Any]:
    """Each slot's chosen scores in short runs, from the lowest: their medians and their sums."""
    chances = np.count_nonzero(chosen, axis=1)
    ordered = np.where(chosen, scores, np.inf)
    ordered.sort(axis=1)
    edges = _run_edges(1 << int(chances.max()).bit_length())  # Rounded up, to be found again.
    slot, run = np.nonzero(edges[:-1] < chances[:, None])
    total = chances[slot]
    first, end = edges[run], np.minimum(edges[run + 1], total)
    count = end - first
    return ordered[slot, (first + end) // 2], np.array(
        [count, count * (first + end), count * total]
    )


@cache
def _run_edges(chances: int) -> Any:
    """A count of k errors varies by its root from slot to slot, which hides runs of half that."""
    edges = [0]
    while edges[-1] < chances:
        edges.append(edges[-1] + 1 + 2 * (math.isqrt(edges[-1]) // 4))  # Odd, to have a median.
    return np.array(edges)


def _condensed(ranking: Ranking, step: float) -> Ranking:
    ordered = ranking.take(np.argsort(ranking[:, SCORE]), axis=0)
    edges, medians = _rows(ordered[:, SCORE], ordered[:, ALARMS], ordered[:, MISSES], step)
    return np.column_stack([medians, np.add.reduceat(ordered[:, ALARMS:], edges[:-1])])


def _rows(scores: Any, silent: Any, active: Any, step: float) -> tuple[Any, Any]:
    """The edges and medians of rows, for rising scores with these numbers of devices at each."""
    # Equal scores stay together, since no threshold parts them.
    ends = np.append(np.flatnonzero(scores[1:] != scores[:-1]), len(scores) - 1)
    silent_below, misses = (np.append(0.0, np.cumsum(count)[ends]) for count in (silent, active))
    alarms = silent_below[-1] - silent_below[::-1]
    outer = [0, len(ends)]
    cuts = np.unique(np.concatenate([outer, _cuts(misses, step), len(ends) - _cuts(alarms, step)]))
    below = silent_below + misses
    middles = np.searchsorted(below, (below[cuts[:-1]] + below[cuts[1:]]) / 2) - 1
    return np.append(0, ends + 1)[cuts], scores[ends[middles]]


def _cuts(errors: Any, step: float) -> Any:
    """The places at which a rising count of errors is nearest to each of a ladder of levels."""
    scale = _LEVELS_PER_ERROR * step
    levels = np.expm1(np.arange(step, np.log1p(scale * errors[-1]) + step, step)) / scale
    return np.searchsorted(errors[:-1] + errors[1:], 2 * levels)
