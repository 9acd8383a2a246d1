from collections.abc import Sequence
from typing import Any, ClassVar, overload

import numpy as np
from numpy.typing import NDArray

from . import Model

def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def viewable(array: NDArray[Any], /) -> bool: ...

class Algorithm:
    __members__: ClassVar[dict[str, Algorithm]]

class Precision:
    __members__: ClassVar[dict[str, Precision]]

class Learning:
    def __init__(
        self,
        activity: bool = False,
        noise_variance: bool = False,
        gain: bool = False,
        covariance: bool = False,
    ) -> None: ...

class Options:
    def __init__(
        self,
        algorithm: Algorithm,
        threads: int,
        precision: Precision,
        threshold: Sequence[float],
        false_alarm: Sequence[float],
        per_group: bool,
        learn: Learning,
        known_gains: bool,
        max_iterations: int | None,
        time_limit: float | None,
        tolerance: float | None,
        damping: float | None,
        screening: bool,
    ) -> None: ...

class Receiver:
    learning_state: NDArray[np.float64]
    @overload
    def __init__(self, model: Model, pilots: NDArray[Any], options: Options, /) -> None: ...
    @overload
    def __init__(
        self, model: Model, rows: Sequence[int], devices: int, options: Options, /
    ) -> None: ...
    def detect(self, received: object, result: object, fresh: bool, /) -> bool:
        """Sets the fields of `result`, with new arrays if it is `fresh`.

        Does nothing and returns False if `received` needs converting first.
        """
    def known_activity(
        self, received: NDArray[Any], active: NDArray[np.bool_], choice: NDArray[np.intp], /
    ) -> NDArray[np.complex128]: ...
    def update(self, model: Model, /) -> None: ...
    def model(self) -> Model: ...
    def transposed_pilots(self) -> NDArray[np.complex128]: ...
