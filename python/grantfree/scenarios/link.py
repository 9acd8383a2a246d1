"""The link budget: from distances in km to gains and noise in milliwatts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments

_DB = 500  # Far past any link, and far from overflow.
_RANGES = {
    "power_dbm": (-_DB, _DB),
    "symbol_power_dbm": (-_DB, _DB),
    "loss_at_1km_db": (0, _DB),
    "loss_per_decade_db": (0, 100),
    "shadowing_db": (0, 50),
    "power_control": (0, 1),
    "target_snr_db": (-_DB, _DB),
    "edge_km": (1e-6, 1e6),
    "noise_dbm_per_hz": (-_DB, 0),
    "noise_figure_db": (0, 100),
    "bandwidth_hz": (1, 1e15),
}


@dataclass(frozen=True)
class Link:
    """The path loss and noise default to those of Jiang, Wang and Poor.

    Give the power either as `power_dbm`, for the whole unit-norm pilot (23 by default), or as
    `symbol_power_dbm`, which is pilot_length times more energy. Power control aims at a device's
    best access point, and never exceeds that power.
    """

    power_dbm: float | None = None
    symbol_power_dbm: float | None = None
    loss_at_1km_db: float = 128.1
    loss_per_decade_db: float = 36.7
    shadowing_db: float = 0.0
    """The standard deviation of the shadowing, which is independent between links."""
    power_control: float = 0.0
    """A device gives up this share of its advantage in dB over one at `edge_km`."""
    edge_km: float = 1.0
    noise_dbm_per_hz: float = -169.0
    noise_figure_db: float = 0.0
    bandwidth_hz: float = 1e6
    seed: int = 0
    """The seed of the positions and the shadowing."""
    target_snr_db: float | None = None
    """In place of `power_control`, the SNR of a symbol at one antenna that a device aims for."""

    def __post_init__(self) -> None:
        if self.power_dbm is not None and self.symbol_power_dbm is not None:
            raise ValueError("both power_dbm and symbol_power_dbm are given; expected one")
        if self.power_control and self.target_snr_db is not None:
            raise ValueError("both power_control and target_snr_db are given; expected one")
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = _arguments.within(name, value, least, most)

    @property
    def noise_variance(self) -> float:
        return 10 ** ((self.noise_dbm_per_hz + self.noise_figure_db) / 10) * self.bandwidth_hz

    def gain(
        self, distance_km: Any, devices: int, pilot_length: int, rng: np.random.Generator
    ) -> NDArray[np.float64]:
        """The received energy of a pilot per antenna, for one distance or (devices,)."""
        distance = _arguments.real_array("distance_km", distance_km).squeeze()
        if distance.shape not in [(), (devices,)]:
            raise ValueError(f"distance_km has shape {distance.shape}; expected 1 or {devices}")
        for extreme in (distance.min(), distance.max()):
            _arguments.within("distance_km", extreme, *_RANGES["edge_km"])
        if self.shadowing_db:
            distance = np.broadcast_to(distance, devices)
        return self.gains(distance[..., None], pilot_length, rng)[..., 0]

    def gains(
        self, distance_km: NDArray[np.float64], pilot_length: int, rng: np.random.Generator
    ) -> NDArray[np.float64]:
        """The same for distances (devices, access_points)."""
        loss_db = self._loss_db(distance_km)
        if self.shadowing_db:
            loss_db += rng.normal(0, self.shadowing_db, loss_db.shape)
        least_loss_db = loss_db.min(axis=-1, keepdims=True)
        if self.symbol_power_dbm is not None:
            power_dbm = self.symbol_power_dbm + 10 * float(np.log10(pilot_length))
        else:
            power_dbm = 23.0 if self.power_dbm is None else self.power_dbm
        if self.target_snr_db is None:
            advantage_db = self.power_control * (self._loss_db(self.edge_km) - least_loss_db)
        else:
            wanted_dbm = self.target_snr_db + 10 * np.log10(self.noise_variance * pilot_length)
            advantage_db = power_dbm - least_loss_db - wanted_dbm
        return np.asarray(10 ** ((power_dbm - np.maximum(advantage_db, 0) - loss_db) / 10))

    def _loss_db(self, distance_km: Any) -> Any:
        return self.loss_at_1km_db + self.loss_per_decade_db * np.log10(distance_km)


def ring(ring_km: Any, devices: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Distances of devices spread evenly over the area between two radii."""
    radii = _arguments.real_array("ring_km", ring_km)
    if radii.shape != (2,) or not 0 < radii[0] <= radii[1] < np.inf:
        raise ValueError(f"ring_km is {ring_km}; expected [inner, outer] with 0 < inner <= outer")
    return np.sqrt(rng.uniform(radii[0] ** 2, radii[1] ** 2, devices))
