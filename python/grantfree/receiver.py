"""The receiver: finds the active devices in a pilot block and estimates their channels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments
from ._core import receiver as core
from .detection import Detection
from .model import Model, checked_model
from .pilots import Fourier, Pilots, PilotsLike

_LEARNABLE = ("activity", "noise_variance", "gain", "covariance")


class Receiver:
    """Set up once for a model and its pilots, (T, N), then call it on each received block.

    With choices or paths, the pilots are (T, N, choices * paths), choice by choice.

    Args:
        model: The devices, antennas and noise that the receiver assumes.
        pilots: An array of the model's `pilot_shape`, or `Fourier` pilots.
        algorithm: "amp", "ep", "covariance_ml", or "auto", which chooses among them, and refits a
            noise or activity that the slot contradicts.
        threads: How many threads share the work of each slot.
        threshold: A device is declared active when its LLR exceeds this; a scalar, or one per
            group. The default, log((1 - activity) / activity), makes the fewest errors.
        false_alarm: In place of `threshold`, the target rate at which a silent device is declared
            active; a scalar, or one per group.
        per_group: Whether to treat each group alone in its subspace, with the others as noise.
        learn: Names among "activity" and "noise_variance", learnt afresh in each slot (`True` means
            these two), and "gain" and "covariance", learnt over many slots.
        precision: "single" or "double". Double is used anyway where the gains need it.
        known_gains: If False, "covariance_ml" ignores the model's gains.
        max_iterations: The most iterations for a slot. The result is then the estimate so far.
        time_limit: The most seconds for a slot, checked between iterations.
        tolerance: A run ends when its last step, relative to the noise, is this small.
        damping: A fixed share of the old state to keep, in place of the adaptive one.
        screening: Whether to skip devices that cannot matter yet, or any more, and a network's weak
            links.
    """

    def __init__(
        self,
        model: Model,
        pilots: PilotsLike,
        algorithm: str = "auto",
        threads: int = 1,
        *,
        threshold: ArrayLike | None = None,
        false_alarm: ArrayLike | None = None,
        per_group: bool = False,
        learn: bool | str | Iterable[str] | None = (),
        precision: str = "single",
        known_gains: bool = True,
        max_iterations: int | None = None,
        time_limit: float | None = None,
        tolerance: float | None = None,
        damping: float | None = None,
        screening: bool = True,
    ) -> None:
        self._options: dict[str, Any] = {
            "algorithm": algorithm_named(algorithm),
            "threads": _arguments.count("threads", threads),
            "precision": _arguments.choice("precision", precision, core.Precision.__members__),
            "threshold": _per_group("threshold", threshold),
            "false_alarm": _per_group("false_alarm", false_alarm),
            "per_group": _arguments.flag("per_group", per_group),
            "learn": _learnt(learn),
            "known_gains": _arguments.flag("known_gains", known_gains),
            "max_iterations": _optional(_arguments.count, "max_iterations", max_iterations),
            "time_limit": _optional(_arguments.real, "time_limit", time_limit),
            "tolerance": _optional(_arguments.real, "tolerance", tolerance),
            "damping": _optional(_arguments.real, "damping", damping),
            "screening": _arguments.flag("screening", screening),
        }
        converted: dict[str, Any] = {
            "algorithm": core.Algorithm.__members__[self._options["algorithm"]],
            "precision": core.Precision.__members__[precision],
            "learn": core.Learning(**dict.fromkeys(self._options["learn"], True)),
        }
        self._model = checked_model(model)
        columns, options = model.pilot_columns(pilots), core.Options(**self._options | converted)
        self._given: Pilots | None = None  # Kept if the core cannot give them back.
        if isinstance(columns, Fourier):
            self._given = columns
            self._native = core.Receiver(
                model._native, columns.rows.tolist(), columns.devices, options
            )
        else:
            if model.signature:
                self._given = np.array(model.checked_pilots(pilots))
            matrix = _complex(
                "pilots", columns, "(pilot_length, devices)", model.devices, most_axes=2
            )
            self._native = core.Receiver(model._native, matrix, options)

    def __call__(self, received: ArrayLike, out: Detection | None = None) -> Detection:
        """Detects in one block, (T, M), or a batch, (B, T, M).

        `out`, an earlier result of the same shape, is overwritten and returned.
        """
        fresh = out is None
        if out is None:
            out = Detection.__new__(Detection)
        elif not isinstance(out, Detection):
            raise ValueError(f"out is a {type(out).__name__}; expected an earlier result")
        if not self._native.detect(received, out, fresh):
            self._native.detect(self._received(received, most_axes=3), out, fresh)
        return out

    def known_activity(
        self, received: ArrayLike, active: ArrayLike, choice: ArrayLike | None = None
    ) -> NDArray[np.complex128]:
        """The MMSE estimate given who is active, (N,): the bound on any receiver.

        It has the shape of `posterior_mean`. A model with choices needs each device's too, (N,).
        """
        mask = _arguments.numeric("active", active).squeeze()
        if mask.ndim > 1 or not np.isin(mask, (0, 1)).all():
            raise ValueError("active is not a vector of 0 and 1; expected one flag per device")
        block = self._received(received, most_axes=2)
        chosen = np.ravel(_arguments.real_array("choice", () if choice is None else choice))
        if (chosen % 1 != 0).any():
            raise ValueError("choice holds fractions; expected whole numbers")
        estimate = self._native.known_activity(
            block, np.atleast_1d(mask != 0), chosen.astype(np.intp)
        )
        return estimate.reshape(*self._columns(), -1)

    def update(self, model: Model | None = None, *, activity: ArrayLike | None = None) -> None:
        """Goes on with other gains, activities, covariances or noise; the pilots stay set up.

        `activity`, one value or (N,), replaces that of the model in use, and costs little.
        """
        if model is None and activity is None:
            raise ValueError("neither model nor activity is given; expected at least one")
        model = self.model if model is None else checked_model(model)._with_columns_of(self._model)
        if activity is not None:
            model = model.with_activity(activity)
        self._native.update(model._native)
        self._model = model

    @property
    def model(self) -> Model:
        """The model in use, with any gains and covariances learnt so far."""
        if {"gain", "covariance"}.isdisjoint(self._options["learn"]):
            return self._model
        return self._model._changed_to(self._native.model())

    def _pilots(self) -> Pilots:
        if self._given is not None:
            return self._given
        return self._native.transposed_pilots().T.reshape(-1, *self._columns())

    def _columns(self) -> tuple[int, ...]:
        """The axes over all columns of the pilots."""
        model = self._model
        return (model.devices, model.columns) if model.columns > 1 else (model.devices,)

    def _received(self, received: ArrayLike, most_axes: int) -> NDArray[Any]:
        return _complex(
            "received", received, "(pilot_length, antennas)", self._model.antennas, most_axes
        )

    def __getstate__(self) -> tuple[Any, ...]:
        return (
            self.model,
            self._pilots(),
            self._options,
            self._native.learning_state,
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        model, pilots, options, learning_state = state
        Receiver.__init__(self, model, pilots, **options)
        self._native.learning_state = learning_state

    def __repr__(self) -> str:
        model = self._model
        return (
            f"Receiver({self._options['algorithm']!r}, devices={model.devices}, "
            f"antennas={model.antennas}, pilot_length={model.pilot_length})"
        )


def algorithm_named(name: Any) -> str:
    """The library's spelling of an algorithm's name, which may come in any case."""
    spelt = name.lower() if isinstance(name, str) else name
    return _arguments.choice("algorithm", spelt, core.Algorithm.__members__)


def _complex(name: str, value: ArrayLike, shape: str, columns: int, most_axes: int) -> NDArray[Any]:
    """An array that the core can read in place. One column may come as a vector."""
    array = _arguments.numeric(name, value)
    if array.ndim == 1 and columns == 1:
        array = array[:, None]
    if not 2 <= array.ndim <= most_axes:
        batch = ", or a batch of those" if most_axes == 3 else ""
        raise ValueError(f"{name} has shape {array.shape}; expected {shape}{batch}")
    if core.viewable(array):
        return array
    return array.astype(np.complex64 if np.can_cast(array.dtype, np.complex64) else np.complex128)


def _per_group(name: str, value: ArrayLike | None) -> list[float]:
    return [] if value is None else list(_arguments.real_array(name, value).flat)


def _optional(convert: Any, name: str, value: Any) -> Any:
    return None if value is None else convert(name, value)


def _learnt(learn: Any) -> tuple[str, ...]:
    if learn is True:
        return _LEARNABLE[:2]
    if isinstance(learn, str) or not isinstance(learn, Iterable):
        learn = [learn] if learn else []
    return tuple(_arguments.choice("name in learn", name, _LEARNABLE) for name in learn)
