from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

__version__: str
MAX_DEVICES: int
MAX_GROUPS: int
MAX_ANTENNAS: int
MAX_PILOT_LENGTH: int
MAX_ELEMENTS: int

class Group:
    activity: float
    gain: NDArray[np.float64]
    covariance: NDArray[np.complex128]
    def __init__(
        self,
        devices: int,
        activity: float,
        gain: NDArray[np.float64],
        covariance: NDArray[np.complex128],
        name: bytes,
    ) -> None: ...

class Model:
    groups: list[Group]
    antennas: int
    pilot_length: int
    def __init__(
        self, groups: Sequence[Group], antennas: int, pilot_length: int, noise_variance: float
    ) -> None: ...
    def replace(
        self, groups: Sequence[Group], antennas: int, pilot_length: int, noise_variance: float, /
    ) -> Model: ...
    def factor(self, group: int, /) -> NDArray[np.complex128]: ...
