"""The uplink Y = F S + W: groups of devices, antennas, pilot length and noise."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _core
from ._tables import Table

# Living models by the hashes of their covariances. A scenario builds a model anew for each point of
# a sweep, and these then share one factorisation. The core compares the covariances themselves.
_FACTORISED: WeakValueDictionary[tuple[int, ...], _core.Model] = WeakValueDictionary()


class _Value:
    """Value semantics for a frozen dataclass whose fields are its arguments."""

    def _arguments(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._arguments().values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and all(
            map(np.array_equal, self._arguments().values(), other._arguments().values())
        )

    def __hash__(self: Any) -> int:
        return hash((type(self), self.devices))

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        return type(self)(**self._arguments_with(changes))

    def _arguments_with(self, changes: dict[str, Any]) -> dict[str, Any]:
        arguments = self._arguments()
        for key in changes:
            _arguments.choice("key", key, arguments)
        return arguments | changes


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Group(_Value):
    """Devices that share an activity and a covariance shape: h ~ CN(0, gain * covariance).

    `activity` is the probability that a device transmits in a slot. `gain` is a linear power, a
    scalar or (devices,). `covariance` is (M, M), E[h h^H] at gain 1, or None for the identity.
    """

    devices: int
    activity: float
    gain: float | NDArray[np.float64]
    covariance: NDArray[np.complex128] | None
    name: str

    def __init__(
        self,
        devices: int,
        activity: float,
        gain: ArrayLike = 1.0,
        covariance: ArrayLike | None = None,
        name: str = "",
    ) -> None:
        gains = _arguments.real_array("gain", gain).squeeze()
        if gains.ndim > 1:
            raise ValueError(f"gain has shape {gains.shape}; expected a scalar or (devices,)")
        gains.flags.writeable = False
        if covariance is not None:
            covariance = np.array(_arguments.numeric("covariance", covariance), complex, ndmin=2)
            if covariance.ndim != 2 or covariance.size == 0:
                raise ValueError(f"covariance has shape {covariance.shape}; expected (M, M)")
            covariance.flags.writeable = False
        vars(self).update(
            devices=_arguments.count("devices", devices, _core.MAX_DEVICES),
            activity=_arguments.real("activity", activity),
            gain=gains if gains.ndim else float(gains),
            covariance=covariance,
            name=str(name),
        )

    def __repr__(self) -> str:
        low, high = np.min(self.gain), np.max(self.gain)
        gain = f"{low:.4g}" if low == high else f"{low:.4g}..{high:.4g}"
        shape = "isotropic" if self.covariance is None else "correlated"
        name = f"{self.name!r}, " if self.name else ""
        return (
            f"Group({name}devices={self.devices}, activity={self.activity:g}, gain={gain}, {shape})"
        )


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model(_Value):
    """A checked, immutable uplink. Devices are numbered group by group.

    `noise_variance` is per antenna and pilot symbol, in the unit of the gains.
    """

    groups: tuple[Group, ...]
    antennas: int
    pilot_length: int
    noise_variance: float

    def __init__(
        self,
        groups: Iterable[Group] | Group,
        antennas: int,
        pilot_length: int,
        noise_variance: float = 1.0,
    ) -> None:
        self._build(None, groups, antennas, pilot_length, noise_variance)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. Covariances that stay are not factorised again."""
        return self._derived(self._native, changes)

    def _derived(self, factorised: _core.Model, changes: dict[str, Any]) -> Self:
        model = object.__new__(type(self))
        model._build(factorised, **self._arguments_with(changes))
        return model

    def _build(
        self,
        factorised: _core.Model | None,
        groups: Iterable[Group] | Group,
        antennas: int,
        pilot_length: int,
        noise_variance: float,
    ) -> None:
        groups = (groups,) if isinstance(groups, Group) else tuple(groups)
        for group in groups:
            if not isinstance(group, Group):
                raise ValueError(f"groups holds a {type(group).__name__}; expected Group objects")
        vars(self).update(
            groups=groups,
            antennas=_arguments.count("antennas", antennas, _core.MAX_ANTENNAS),
            pilot_length=_arguments.count("pilot_length", pilot_length, _core.MAX_PILOT_LENGTH),
            noise_variance=_arguments.real("noise_variance", noise_variance),
        )
        native = [_native(group) for group in groups]
        shapes = tuple(hash(g.covariance.tobytes()) for g in groups if g.covariance is not None)
        factorised = factorised or _FACTORISED.get(shapes)
        construct = factorised.replace if factorised else _core.Model
        self._native: _core.Model
        vars(self)["_native"] = construct(
            native, self.antennas, self.pilot_length, self.noise_variance
        )
        _FACTORISED.setdefault(shapes, self._native)

    @property
    def devices(self) -> int:
        return sum(group.devices for group in self.groups)

    @property
    def gain(self) -> NDArray[np.float64]:
        """The gain of every device, (N,)."""
        return np.concatenate([np.broadcast_to(g.gain, g.devices) for g in self.groups])

    @property
    def slices(self) -> list[slice]:
        """Where each group's devices stand in an array over all devices."""
        ends = np.cumsum([group.devices for group in self.groups]).tolist()
        return [slice(end - g.devices, end) for g, end in zip(self.groups, ends, strict=True)]

    @property
    def names(self) -> list[str]:
        """A label for each group: its name or else its index, and both where names repeat."""
        names = [group.name or str(index) for index, group in enumerate(self.groups)]
        if len({*names, "all"}) > len(names):  # Tables call the whole cell "all".
            return names
        return [f"{index} {group.name}".strip() for index, group in enumerate(self.groups)]

    def _changed_to(self, native: _core.Model) -> "Model":
        """What the core made of this model, by learning or by varying a parameter."""
        groups = [
            group.replace(
                activity=changed.activity,
                gain=changed.gain,
                covariance=changed.covariance if changed.covariance.size else None,
            )
            for group, changed in zip(self.groups, native.groups, strict=True)
        ]
        sizes = {"antennas": native.antennas, "pilot_length": native.pilot_length}
        return self._derived(native, {"groups": groups} | sizes)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> Table:
        title = (
            f"Model(devices={self.devices}, antennas={self.antennas}, "
            f"pilot_length={self.pilot_length}, noise_variance={self.noise_variance:.4g})"
        )
        rows = []
        for index, (name, group) in enumerate(zip(self.names[:20], self.groups, strict=False)):
            factor = self._native.factor(index)
            power = 1 if group.covariance is None else np.sum(abs(factor) ** 2) / self.antennas
            with np.errstate(divide="ignore"):
                snr_db = 10 * np.log10(np.multiply(group.gain, power / self.noise_variance))
            snr = " to ".join(dict.fromkeys(f"{x:z.1f}" for x in (snr_db.min(), snr_db.max())))
            shape = "isotropic" if group.covariance is None else f"rank {factor.shape[1]}"
            rows.append([name, str(group.devices), f"{group.activity:g}", snr, shape])
        rest = [f"and {len(self.groups) - 20} more groups"] if len(self.groups) > 20 else []
        return Table(title, ["group", "devices", "activity", "SNR dB", "covariance"], rows, rest)


def _native(group: Group) -> _core.Group:
    covariance = np.empty((0, 0), complex) if group.covariance is None else group.covariance
    gain, name = np.atleast_1d(group.gain), group.name.encode(errors="replace")
    return _core.Group(group.devices, group.activity, gain, covariance, name)
