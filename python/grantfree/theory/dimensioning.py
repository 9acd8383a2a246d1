"""The least resources that meet a target."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .._core import theory
from ..model import Model, checked_model
from ..signatures import Bits, Signature
from ._native import PARAMETERS, Reals, native, options, progress, warn_unless
from .evolution import covers
from .prediction import GroupPrediction, Prediction

_LONGEST = 4096  # Of the pilots that are tried with a signature, whose paths get dear to find.


@dataclass(frozen=True, eq=False, repr=False)
class Dimensioning:
    """If nothing is feasible, `prediction` is that of the most favourable value that was tried."""

    parameter: str
    value: float | None
    """None if nothing is feasible. An int for a count; a factor on every gain for the power."""
    limiting_group: int
    """The one that misses its target by most just past `value`."""
    limiting_target: str
    reason: str
    """One sentence on what limits the value."""
    converged: bool
    confirmed: bool
    """Whether a simulation has met the targets."""
    prediction: Prediction
    thresholds: Reals
    """Each group's, at which its error rates were judged."""

    @property
    def feasible(self) -> bool:
        return self.value is not None

    @property
    def model(self) -> Model:
        """With the value in place."""
        return self.prediction.model

    @property
    def notes(self) -> list[str]:
        """The reason, and how far the answer can be trusted."""
        trust = "A simulation confirms the answer." if self.confirmed else self.prediction.caveat
        return [self.reason, trust] if trust else [self.reason]

    def __repr__(self) -> str:
        value = "infeasible" if self.value is None else f"{self.value:.8g}"
        flag = ", NOT CONVERGED" * (not self.converged)
        title = f"Dimensioning({self.parameter}={value}, {self.prediction.scope}{flag})"
        return "\n  ".join([title, *self.notes])


def dimension(
    model: Model,
    parameter: str,
    *,
    missed_detection: float | None = None,
    false_alarm: float | None = None,
    channel_error: float | None = None,
    wrong_choice: float | None = None,
    symbol_power: bool = False,
    confirm: bool = True,
    estimator: str = "amp",
    per_group: bool = False,
    subspace_energy: float = 1.0,
    many_antennas: bool = False,
    large_system: bool = False,
    active: ArrayLike | None = None,
) -> Dimensioning:
    """The least "pilot_length", "antennas" or "power", or the greatest "activity", for the targets.

    The targets bound every group's average. With both error rates, each group takes the threshold
    that meets `false_alarm`; with one, the threshold of least error. `channel_error` bounds
    `channel_nmse`, and `wrong_choice` the rate of that name.
    With `symbol_power`, the gains grow in proportion to the pilot length.
    Where the prediction has a caveat and the cell is small, `confirm` checks the answer by a
    simulation of up to a minute, and asks for more resources until that meets the targets too.
    A signature has the paths of the answer, which is a length that it allows, up to 4096.
    Parameters mean what they do in `phase_diagram`, and the other options are those of `predict`.
    """
    checked_model(model)
    targets = _Targets(
        _target("missed_detection", missed_detection),
        _target("false_alarm", false_alarm),
        _target("channel_error", channel_error),
        _target("wrong_choice", wrong_choice),
    )
    search = _Search(
        _arguments.choice("parameter", parameter, PARAMETERS),
        targets,
        options(estimator, per_group, subspace_energy, many_antennas, large_system, active),
        bool(symbol_power),
        bool(confirm),
    )
    signature = model.signature
    if signature is None or isinstance(signature, Bits) or parameter in ("antennas", "activity"):
        found = search.run(model)
    elif parameter == "power":
        found = search.power(model, signature)
    else:
        found = search.pilot_length(model, signature)
    warn_unless(found.converged)
    return found


class _Targets(NamedTuple):
    missed_detection: float | None
    false_alarm: float | None
    channel_error: float | None
    wrong_choice: float | None


@dataclass(frozen=True)
class _Search:
    """The core searches with fixed paths, so those of a signature take several of its searches."""

    parameter: str
    targets: _Targets
    options: theory.Options
    symbol_power: bool
    confirm: bool

    def run(self, model: Model) -> Dimensioning:
        found = self._with_fixed_paths(model)
        found["prediction"] = Prediction(found["prediction"], model._changed_to(found.pop("model")))
        if self.parameter in ("pilot_length", "antennas"):
            found["value"] = int(found["value"])
        if not found.pop("feasible"):
            found["value"] = None
        return Dimensioning(self.parameter, **found)

    def power(self, model: Model, signature: Signature) -> Dimensioning:
        """Takes the paths of each answer, until they stand or an answer comes round again."""
        tried = []
        while True:
            found = self.run(model)
            rebuilt = found.model.replace(signature=signature)
            assert model.basis and rebuilt.basis
            if (rebuilt.choices, rebuilt.paths) == (model.choices, model.paths):
                return replace(found, prediction=replace(found.prediction, model=rebuilt))
            snr_db = rebuilt.basis.snr_db
            if snr_db in tried and snr_db < model.basis.snr_db:
                return found  # It keeps the paths of the higher SNR, which serve both.
            tried.append(model.basis.snr_db)
            model = model.replace(signature=signature.replace(snr_db=snr_db))

    def pilot_length(self, model: Model, signature: Signature) -> Dimensioning:
        """A length serves if it is no less than the one that its own paths need."""
        lengths = _lengths(signature, max(_LONGEST, model.pilot_length))

        @cache
        def answer(index: int, confirm: bool) -> dict[str, Any]:
            return replace(self, confirm=confirm)._with_fixed_paths(self._at(model, lengths[index]))

        def needed(index: int, confirm: bool = False) -> int:
            """The index of that length, but at most of twice this one."""
            found = answer(index, confirm)
            length = found["value"] if found["feasible"] else np.inf
            return bisect_left(lengths, min(length, 2 * lengths[index]))

        bad, good, index = -1, len(lengths), lengths.index(model.pilot_length)
        while good - bad > 1:
            # A length that the theory does not cover is refused only if no shorter one serves.
            if lengths[index] > model.pilot_length and not covers(self._at(model, lengths[index])):
                good, guess = index, (bad + index) // 2
            elif (guess := needed(index)) <= index:
                good = index
            else:
                bad = index
            index = min(max(guess, bad + 1), good - 1)
        limit = answer(max(bad, 0), False)
        while good < len(lengths) and (index := needed(good, self.confirm)) > good:
            bad, good, limit = good, index, answer(good, self.confirm)

        feasible, last = good < len(lengths), min(good, len(lengths) - 1)
        group, target = limit["limiting_group"], limit["limiting_target"]
        where = f"pilot_length = {lengths[bad]}, group {group} misses its target for {target}"
        if bad < 0:
            reason = "The shortest pilot that the signature allows meets the targets."
        elif feasible:
            reason = f"At {where}."
        else:
            reason = f"Nothing tried meets the targets: even at {where}."
        prediction = self._predict(self._at(model, lengths[last]))
        return Dimensioning(
            self.parameter,
            lengths[good] if feasible else None,
            group,
            target,
            reason,
            prediction.converged and limit["converged"],
            feasible and answer(good, self.confirm)["confirmed"],
            prediction,
            np.array(list(map(self._threshold, prediction.groups))),
        )

    def _with_fixed_paths(self, model: Model) -> dict[str, Any]:
        with progress() as report:
            return theory.dimension(
                native(model),
                PARAMETERS[self.parameter],
                *self.targets,
                self.options,
                self.symbol_power,
                self.confirm,
                report,
            )

    def _at(self, model: Model, length: int) -> Model:
        power = length / model.pilot_length if self.symbol_power else 1
        groups = [group.replace(gain=power * group.gain) for group in model.groups]
        return model.replace(groups=groups, pilot_length=length)

    def _predict(self, model: Model) -> Prediction:
        with progress() as report:
            return Prediction(theory.predict(native(model), self.options, report), model)

    def _threshold(self, group: GroupPrediction) -> float:
        if self.targets.missed_detection and self.targets.false_alarm:
            return float(group.threshold_for(self.targets.false_alarm))
        return group.least_error_threshold


def _lengths(signature: Signature, longest: int) -> list[int]:
    """Those that the signature allows, in rising order."""
    lengths = []
    for length in range(1, longest + 1):
        with suppress(ValueError):
            signature.sent_length(length)
            lengths.append(length)
    if len(lengths) == 1:
        raise ValueError(
            f"{signature} fixes pilot_length at {lengths[0]}; "
            "expected a signature that leaves it free, such as one without `subcarriers`"
        )
    return lengths


def _target(name: str, value: float | None) -> float | None:
    return None if value is None else _arguments.real(name, value)
