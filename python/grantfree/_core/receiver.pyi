from collections.abc import Sequence
from typing import Any, ClassVar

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
    def __init__(self, model: Model, pilots: NDArray[Any], options: Options, /) -> None: ...
    def detect(self, received: object, arrays: list[Any], /) -> Any:
        """Fills `arrays`, making those that are None.

        Returns the report as a tuple, a list of them for a batch, or None if `received` needs
        converting first.
        """
    def known_activity(
        self, received: NDArray[Any], active: NDArray[np.bool_], /
    ) -> NDArray[np.complex128]: ...
    def update(self, model: Model, /) -> None: ...
    def groups(self) -> list[tuple[NDArray[np.float64], NDArray[np.complex128]]]: ...
    def transposed_pilots(self) -> NDArray[np.complex128]: ...
