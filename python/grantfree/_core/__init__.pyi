from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

__version__: str
MAX_DEVICES: int
MAX_COLUMNS: int
MAX_GROUPS: int
MAX_ANTENNAS: int
MAX_PILOT_LENGTH: int
MAX_ELEMENTS: int

class Group:
    activity: float
    device_activity: NDArray[np.float64]
    gain: NDArray[np.float64]
    link_gain: NDArray[np.float64]
    covariance: NDArray[np.complex128]
    device_covariance: list[NDArray[np.complex128]]
    def __init__(
        self,
        devices: int,
        activity: NDArray[np.float64],
        gain: NDArray[np.float64],
        covariance: NDArray[np.complex128],
        name: bytes,
        link_gain: NDArray[np.float64],
        device_covariance: Sequence[NDArray[np.complex128]],
    ) -> None: ...
    def with_activity(self, activity: NDArray[np.float64], /) -> Group: ...

class Signature:
    def __init__(self, choices: int, paths: Sequence[float], grid: bool) -> None: ...

class Model:
    groups: list[Group]
    antennas: int
    pilot_length: int
    def __init__(
        self,
        groups: Sequence[Group],
        access_points: Sequence[tuple[int, float]],
        pilot_length: int,
        signature: Signature,
    ) -> None: ...
    def replace(
        self,
        groups: Sequence[Group],
        access_points: Sequence[tuple[int, float]],
        pilot_length: int,
        signature: Signature,
        /,
    ) -> Model: ...
    def factor(self, group: int, device: int = 0) -> NDArray[np.complex128]: ...
