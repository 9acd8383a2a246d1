from collections.abc import Callable
from typing import Any, ClassVar, overload

import numpy as np
from numpy.typing import NDArray

from . import Model

type _Reals = NDArray[np.float64]
type _Fields = dict[str, Any]
type _Progress = Callable[[float], object]

class _Elementwise:
    @overload
    def __call__(self, x: float, /) -> float: ...
    @overload
    def __call__(self, x: _Reals, /) -> _Reals: ...

class GeneralizedChiSquare:
    def __init__(self, weights: _Reals, dof: _Reals, /) -> None: ...
    def cumulant(self, order: int, /) -> float: ...
    def moment(self, order: int, /) -> float: ...
    cdf: _Elementwise
    sf: _Elementwise
    pdf: _Elementwise
    logcdf: _Elementwise
    logsf: _Elementwise
    logpdf: _Elementwise
    ppf: _Elementwise
    isf: _Elementwise

class Parameter:
    __members__: ClassVar[dict[str, Parameter]]

class Options:
    def __init__(
        self,
        bayes: bool,
        per_group: bool,
        subspace_energy: float,
        many_antennas: bool,
        large_system: bool,
        active: list[int],
    ) -> None: ...

class Load:
    snr: _Reals

class GroupPrediction:
    nmse: float
    channel_nmse: float
    devices: int
    activity: float
    gain: _Reals
    mean_load: Load
    multiplicity: _Reals
    paths: list[float]
    def wrong_choice(self) -> float: ...
    def wrong_choice_per_device(self) -> _Reals: ...
    def missed_detection(self, threshold: float | None, /) -> float: ...
    def false_alarm(self, threshold: float | None, /) -> float: ...
    def least_error_threshold(self) -> float: ...
    def threshold_for(self, false_alarm: float, /) -> float: ...
    def missed_detection_per_device(self, threshold: float | None, /) -> _Reals: ...
    def false_alarm_per_device(self, threshold: float | None, /) -> _Reals: ...
    def threshold_per_device(self, false_alarm: float, /) -> _Reals: ...
    def device(self, device: int, /) -> GroupPrediction: ...
    def channel_error(self) -> NDArray[np.complex128]: ...
    def roc(self, false_alarms: _Reals, /) -> _Fields: ...
    def missed_detection_at(self, false_alarm: float, /) -> float: ...
    def nmse_per_device(self) -> _Reals: ...
    def channel_nmse_per_device(self) -> _Reals: ...
    def activity_per_device(self) -> _Reals: ...

class Prediction:
    nmse: float
    noise: float
    noise_variance: float
    free_entropy: float
    stable: bool
    converged: bool
    uncertainty: float
    large_system: bool
    caveat: str
    groups: list[GroupPrediction]
    antennas: int
    pilot_length: int
    def noise_covariance(self) -> NDArray[np.complex128]: ...

def predict(model: Model, options: Options, progress: _Progress, /) -> Prediction: ...
def covers(model: Model, per_group: bool, /) -> bool: ...
def fixed_points(model: Model, options: Options, /) -> list[Prediction]: ...
def free_entropy(model: Model, noise: NDArray[np.complex128], many_antennas: bool, /) -> float: ...
def free_entropy_curve(model: Model, noise: _Reals, many_antennas: bool, /) -> _Reals: ...
def state_evolution(
    model: Model, iterations: int, informed: bool, options: Options, /
) -> _Fields: ...
def decoupled_channel(snr: _Reals, activity: float, choices: int, /) -> _Fields: ...
def transitions(model: Model, /) -> list[_Fields]: ...
def phase_diagram(
    model: Model,
    row: Parameter,
    rows: _Reals,
    column: Parameter,
    columns: _Reals,
    threads: int,
    progress: _Progress,
    /,
) -> _Fields: ...
def dimension(
    model: Model,
    parameter: Parameter,
    missed_detection: float | None,
    false_alarm: float | None,
    channel_error: float | None,
    wrong_choice: float | None,
    options: Options,
    symbol_power: bool,
    confirm: bool,
    progress: _Progress,
    /,
) -> _Fields: ...
