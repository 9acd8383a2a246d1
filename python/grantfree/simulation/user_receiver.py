"""Runs the user's function on a batch, and reads its decisions, scores and estimates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from ..detection import Detection
from ..model import Model
from ..pilots import Pilots
from .scoring import Answer
from .sources import Batch, description, joined, shaped, strongest_choice

SUPPLIED = ("received", "pilots", "model")
_DIVERGED = 1e30  # Times the noise amplitude: far above any channel, and its square is finite.


class _Found(NamedTuple):
    """One slot of an `Answer`."""

    active: Any
    estimate: Any
    scores: Any
    probability: Any
    converged: bool
    reported: Any = None  # If None, `estimate` has a row for every device.
    choice: Any = None


def thresholds(threshold: Any, model: Model) -> NDArray[np.float64]:
    """One for each device, from one for the cell or for each group."""
    values = _arguments.real_array("threshold", threshold).ravel()
    if len(values) not in (1, len(model.groups)) or np.isnan(values).any():
        raise ValueError(
            f"threshold is {threshold}; expected a number, or one for each of "
            f"{len(model.groups)} groups"
        )
    sizes = [group.devices for group in model.groups]
    return np.repeat(np.broadcast_to(values, len(sizes)), sizes)


def answer(
    function: Callable[..., Any], threshold: Any, model: Model, pilots: Pilots, batch: Batch
) -> Answer:
    found = [_read(function(block.copy(), pilots, model), model) for block in batch.received]

    def stacked(name: str) -> Any:
        items = [getattr(slot, name) for slot in found]
        return None if any(item is None for item in items) else np.array(items)

    active, scores = stacked("active"), stacked("scores")
    if threshold is not None:
        if scores is None:
            raise ValueError(
                "returned decisions, to which threshold cannot apply; return scores as floats, "
                "or set threshold among the options of the other receivers only"
            )
        active = scores > thresholds(threshold, model)
    elif active is None and scores is not None and np.isin(scores, (0, 1)).all():
        active = scores == 1
    return Answer(
        active,
        stacked("reported"),
        joined([slot.estimate for slot in found]),
        scores,
        stacked("probability"),
        stacked("choice"),
        sum(not slot.converged for slot in found),
    )


def _read(returned: Any, model: Model) -> _Found:
    """Copies, since the function may use its arrays again."""
    active, estimate, scores, probability, converged, reported, choice = _parts(returned)
    if active is not None:
        active = _arguments.flags("active", shaped("active", active, devices=model.devices))
    if probability is not None:
        probability = np.array(shaped("probability", probability, devices=model.devices), float)
    # What diverged, perhaps to NaN, is scored as if the function had found nothing.
    if scores is not None:
        scores = _arguments.real_array("scores", shaped("scores", scores, devices=model.devices))
        if not np.isfinite(scores).all():
            converged = converged and not np.isnan(scores).any()
            scores = np.nan_to_num(scores, nan=np.finfo(float).min)
    if estimate is not None:
        reported = np.ones(model.devices, bool) if reported is None else reported.copy()
        rows = int(np.count_nonzero(reported))
        estimate = shaped("estimate", estimate, devices=rows, **model.channel_axes)
        estimate = estimate.astype(complex, order="C")
        limit = _DIVERGED * np.max(model.noise_variance) ** 0.5
        if not abs(estimate.view(float)).max(initial=0) < limit:
            estimate[:], converged = 0, False
    return _Found(
        active,
        estimate,
        scores,
        probability,
        bool(converged),
        reported,
        _choice(choice, estimate, model),
    )


def _choice(stated: Any, estimate: Any, model: Model) -> Any:
    if model.choices == 1 or stated is None:
        return None if estimate is None else strongest_choice(model, estimate)
    choice = shaped("choice", stated, devices=model.devices)
    if not np.isin(choice, range(model.choices)).all():
        raise ValueError(f"choice holds other values than 0 to {model.choices - 1}")
    return choice.astype(np.int64)


def _parts(returned: Any) -> _Found:
    if isinstance(returned, Detection):
        rows, own = returned._reported_means(), (returned.reported, returned.choice)
        return _Found(
            returned.active, rows, returned.llr, returned.probability, returned.converged, *own
        )
    if hasattr(returned, "active"):  # Something like a Detection.
        names = ("posterior_mean", "llr", "probability", "choice")
        estimate, scores, probability, choice = (getattr(returned, name, None) for name in names)
        converged = getattr(returned, "converged", True)
        return _Found(returned.active, estimate, scores, probability, converged, None, choice)
    if isinstance(returned, np.ndarray):
        returned = returned, None
    if not isinstance(returned, tuple) or len(returned) not in (2, 3):
        raise ValueError(
            f"returned {description(returned)}; expected (active, estimate) or (scores, estimate)"
        )
    first, estimate, converged = (*returned, True)[:3]
    if _arguments.numeric("active", first).dtype.kind in "fc":
        return _Found(None, estimate, first, None, converged)
    if np.asarray(first).dtype != bool and not np.isin(first, (0, 1)).all():
        raise ValueError(
            "returned other integers than 0 and 1; expected decisions, or scores as floats"
        )
    return _Found(first, estimate, None, None, converged)
