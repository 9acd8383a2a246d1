"""The least resources that meet a target."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from .. import _arguments
from .._core import theory
from ..model import Model
from ._native import PARAMETERS, Reals, native, options, progress, warn_unless
from .prediction import Prediction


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
    Parameters mean what they do in `phase_diagram`, and the other options are those of `predict`.
    """
    with progress() as report:
        found = theory.dimension(
            native(model),
            PARAMETERS[_arguments.choice("parameter", parameter, PARAMETERS)],
            _target("missed_detection", missed_detection),
            _target("false_alarm", false_alarm),
            _target("channel_error", channel_error),
            _target("wrong_choice", wrong_choice),
            options(estimator, per_group, subspace_energy, many_antennas, large_system, active),
            bool(symbol_power),
            bool(confirm),
            report,
        )
    warn_unless(found["converged"])
    found["prediction"] = Prediction(found["prediction"], model._changed_to(found.pop("model")))
    if parameter in ("pilot_length", "antennas"):
        found["value"] = int(found["value"])
    if not found.pop("feasible"):
        found["value"] = None
    return Dimensioning(parameter, **found)


def _target(name: str, value: float | None) -> float | None:
    return None if value is None else _arguments.real(name, value)
