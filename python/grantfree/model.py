"""The uplink Y = F S + W: groups of devices, access points, pilot length and noise."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments, _core
from ._tables import Table
from .pilots import Fourier, Pilots, PilotsLike
from .signatures import Basis, Signature, Transmissions, transmissions

# Living models by the hashes of their covariances. A scenario builds a model anew for each point of
# a sweep, and these then share one factorisation. The core compares the covariances themselves.
_FACTORISED: WeakValueDictionary[tuple[int, ...], _core.Model] = WeakValueDictionary()
FLAT: dict[str, Any] = {"choices": 1, "paths": (1.0,), "grid": False}  # One column for a device.


class _Value:
    """Value semantics for a frozen dataclass whose fields are its arguments."""

    def _arguments(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._arguments().values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return False
        ours, theirs = self._arguments(), other._arguments()
        return all(np.array_equal(value, theirs[name]) for name, value in ours.items())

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
    """Devices that are reported together. An active one has h ~ CN(0, gain * covariance).

    `activity` is the probability that a device transmits in a slot, a scalar or (devices,). `gain`
    is a linear power: a scalar, (devices,) or (devices, access_points). `covariance` is E[h h^H]
    at gain 1: (M, M), (devices, M, M), or None for the identity.
    """

    devices: int
    activity: float | NDArray[np.float64]
    gain: float | NDArray[np.float64]
    covariance: NDArray[np.complex128] | None
    name: str

    def __init__(
        self,
        devices: int,
        activity: ArrayLike,
        gain: ArrayLike = 1.0,
        covariance: ArrayLike | None = None,
        name: str = "",
    ) -> None:
        devices = _arguments.count("devices", devices, _core.MAX_DEVICES)
        gains = _arguments.real_array("gain", gain)
        if not (gains.ndim == 2 and len(gains) == devices == 1 < gains.size):
            gains = gains.squeeze()
        if gains.ndim > 2 or gains.size == 0:
            raise ValueError(
                f"gain has shape {gains.shape}; "
                "expected a scalar, (devices,) or (devices, access_points)"
            )
        gains.flags.writeable = False
        vars(self).update(
            devices=devices,
            activity=_scalar_or_vector("activity", activity, "devices"),
            gain=gains if gains.ndim else float(gains),
            covariance=None if covariance is None else _covariance(covariance, devices),
            name=str(name),
        )
        shape = np.empty((0, 0), complex) if self.covariance is None else self.covariance
        self._native: _core.Group
        vars(self)["_native"] = _core.Group(
            devices,
            np.atleast_1d(self.activity),
            np.ones(1) if gains.ndim == 2 else np.atleast_1d(gains),
            shape if shape.ndim == 2 else np.empty((0, 0), complex),
            self.name.encode(errors="replace"),
            gains if gains.ndim == 2 else np.empty((0, 0)),
            list(shape) if shape.ndim == 3 else [],
        )
        if gains.ndim == 2:  # The core's copy serves both.
            vars(self)["gain"] = self._native.link_gain
        self._shape_hash: int
        vars(self)["_shape_hash"] = hash(shape.tobytes())

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. A new activity alone copies nothing else."""
        if changes.keys() != {"activity"}:
            return super().replace(**changes)
        group = object.__new__(type(self))
        activity = _scalar_or_vector("activity", changes["activity"], "devices")
        native = self._native.with_activity(np.atleast_1d(activity))
        vars(group).update(vars(self), activity=activity, _native=native)
        return group

    def _changed_to(self, native: _core.Group) -> Group:
        links, own = native.link_gain, native.device_covariance
        return self.replace(
            activity=native.device_activity if native.device_activity.size else native.activity,
            gain=native.gain[:, None] * links if links.size else native.gain,
            covariance=own or (native.covariance if native.covariance.size else None),
        )

    def __repr__(self) -> str:
        gain, activity = _span(self.gain, ".4g", ".."), _span(self.activity, "g", "..")
        shape = "isotropic" if self.covariance is None else "correlated"
        name = f"{self.name!r}, " if self.name else ""
        return f"Group({name}devices={self.devices}, activity={activity}, gain={gain}, {shape})"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model(_Value):
    """A checked, immutable uplink. Devices are numbered group by group, antennas point by point.

    `access_points` is the number of places that share the `antennas` evenly, or a count of antennas
    for each. `noise_variance` is per antenna and pilot symbol, in the unit of the gains: a scalar
    or (access_points,).

    An active device sends one of its `choices` of pilot, and is heard over all `paths`, which are
    the shares of its gain. `grid` states that the choices are neighbouring points, such as offsets,
    and not unrelated pilots; receivers then take several paths to cover the cell around each point.
    A `signature` from `grantfree.signatures` sets these three from the physics, and then the model
    takes the pilots as they are sent.
    """

    groups: tuple[Group, ...]
    antennas: int
    pilot_length: int
    noise_variance: float | NDArray[np.float64]
    access_points: int | tuple[int, ...]
    choices: int
    paths: tuple[float, ...]
    grid: bool
    signature: Signature | None

    def __init__(
        self,
        groups: Iterable[Group] | Group,
        antennas: int,
        pilot_length: int,
        noise_variance: ArrayLike = 1.0,
        access_points: ArrayLike = 1,
        choices: int = 1,
        paths: ArrayLike = (1.0,),
        grid: bool = False,
        signature: Signature | None = None,
    ) -> None:
        self._build(
            None,
            groups,
            antennas,
            pilot_length,
            noise_variance,
            access_points,
            choices,
            paths,
            grid,
            signature,
        )

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | (FLAT if self.signature else {})

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. Covariances that stay are not factorised again."""
        return self._derived(self._native, changes)

    def with_activity(self, activity: ArrayLike) -> Self:
        """A copy with one activity for all devices, or one for each, (N,)."""
        values = _scalar_or_vector("activity", activity, "devices")
        if isinstance(values, float):
            return self.replace(groups=[group.replace(activity=values) for group in self.groups])
        _arguments.check_shape("activity", values.shape, devices=self.devices)
        pairs = zip(self.groups, self.slices, strict=True)
        return self.replace(groups=[group.replace(activity=values[part]) for group, part in pairs])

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
        noise_variance: ArrayLike,
        access_points: ArrayLike,
        choices: int,
        paths: ArrayLike,
        grid: bool,
        signature: Signature | None,
    ) -> None:
        groups = (groups,) if isinstance(groups, Group) else tuple(groups)
        for group in groups:
            if not isinstance(group, Group):
                raise ValueError(f"groups holds a {type(group).__name__}; expected Group objects")
        antennas = _arguments.count("antennas", antennas, _core.MAX_ANTENNAS)
        counts = antenna_counts(antennas, access_points)
        noise = _scalar_or_vector("noise_variance", noise_variance, "access_points")
        noises = [noise] * len(counts) if isinstance(noise, float) else noise.tolist()
        if len(noises) != len(counts):
            raise ValueError(
                f"noise_variance has shape ({len(noises)},); "
                f"expected one number, or one for each of {len(counts)} access_points"
            )
        vars(self).update(
            groups=groups,
            antennas=antennas,
            pilot_length=_arguments.count("pilot_length", pilot_length, _core.MAX_PILOT_LENGTH),
            noise_variance=noise,
            access_points=len(counts) if min(counts) == max(counts) else tuple(counts),
            choices=_arguments.count("choices", choices, _core.MAX_COLUMNS),
            paths=tuple(np.ravel(_scalar_or_vector("paths", paths, "paths")).tolist()),
            grid=_arguments.flag("grid", grid),
            signature=signature,
        )
        shapes = tuple(g._shape_hash for g in groups if g.covariance is not None)
        factorised = factorised or _FACTORISED.get(shapes)
        construct = factorised.replace if factorised else _core.Model
        arguments = (
            [g._native for g in groups],
            list(zip(counts, noises, strict=True)),
            self.pilot_length,
        )
        self._native: _core.Model
        vars(self)["_native"] = construct(*arguments, self._native_signature())
        self.basis: Basis | None
        vars(self)["basis"] = None
        if signature is not None:  # It needs the SNR, and so a model that is known to be sound.
            self._adopt(signature)
            vars(self)["_native"] = self._native.replace(*arguments, self._native_signature())
        _FACTORISED.setdefault(shapes, self._native)

    def _native_signature(self) -> _core.Signature:
        return _core.Signature(self.choices, self.paths, self.grid)

    def _adopt(self, signature: Signature) -> None:
        if not isinstance(signature, Signature):
            raise ValueError(
                f"signature is a {type(signature).__name__}; expected one from grantfree.signatures"
            )
        for name, default in FLAT.items():
            if getattr(self, name) != default:
                raise ValueError(f"both {name} and a signature are given; a signature sets {name}")
        snr_db = signature.snr_db
        if snr_db is None:  # In whole decibels, so that similar models share a basis.
            peak = max(self._snr(index).max() for index in range(len(self.groups)))
            snr_db = math.ceil(round(10 * math.log10(max(peak, 1)), 9))
        basis = Basis.of(signature, self.pilot_length, snr_db)
        vars(self).update(
            basis=basis, choices=basis.choices, paths=basis.paths, grid=basis.cells > 1
        )

    def _with_columns_of(self, other: Model) -> Self:
        """A copy that keeps the paths and the grid which the same signature has in `other`.

        They otherwise follow the gains, but those of a receiver are fixed when it is set up.
        """
        if not (self.signature and other.signature and other.basis):
            return self
        own, kept = (
            s.replace(snr_db=other.basis.snr_db) for s in (self.signature, other.signature)
        )
        changed = self.basis is not other.basis and own == kept
        return self.replace(signature=kept) if changed else self

    @property
    def devices(self) -> int:
        return sum(group.devices for group in self.groups)

    @property
    def columns(self) -> int:
        """The number of columns that each device has in the pilots: choices times paths."""
        return self.choices * len(self.paths)

    @property
    def flat(self) -> bool:
        """Whether an active device adds just its one pilot times one channel vector."""
        return self.paths == FLAT["paths"] and self.choices == 1 and self.signature is None

    @property
    def channel_axes(self) -> dict[str, int]:
        """The names and lengths of the axes of one device's channel."""
        return ({"columns": self.columns} if self.columns > 1 else {}) | {"antennas": self.antennas}

    @property
    def pilot_shape(self) -> tuple[int, ...]:
        """That of the pilots: (T, N), with a third axis if each device has several."""
        basis = self.basis
        length, own = (
            (basis.sent_length, basis.messages) if basis else (self.pilot_length, self.columns)
        )
        return (length, self.devices, own) if own > 1 else (length, self.devices)

    def checked_pilots(self, pilots: PilotsLike) -> Pilots:
        """The pilots, in `pilot_shape`."""
        shape = self.pilot_shape
        if isinstance(pilots, Fourier):
            if self.columns > 1 or self.signature:
                raise ValueError(
                    "Fourier pilots need a model without choices, paths or a signature"
                )
            _arguments.check_shape("pilots", pilots.shape, pilot_length=shape[0], devices=shape[1])
            return pilots
        array = _arguments.numeric("pilots", pilots)
        apart = None if self.signature else (*shape[:2], self.choices, len(self.paths))
        if array.shape in (shape, (*shape, 1), apart) or (*array.shape, 1) == shape:
            return array.reshape(shape)
        names = ["pilot_length", "devices", "2^bits" if self.signature else "choices * paths"]
        if shape[0] < self.pilot_length:
            names[0] += " less the largest delay"
        hint = "; it looks transposed" if array.shape[::-1] == shape else ""
        raise ValueError(
            f"pilots has shape {array.shape}; "
            f"expected ({', '.join(names[: len(shape)])}) = {shape}{hint}"
        )

    def pilot_columns(self, pilots: PilotsLike) -> Pilots:
        """The matrix (T, N * columns), with each device's columns side by side."""
        checked = self.checked_pilots(pilots)
        if isinstance(checked, Fourier):
            return checked
        if self.basis:
            checked = self.basis.columns(np.atleast_3d(checked))
        return checked.reshape(self.pilot_length, -1)

    def interpret(self, found: Any) -> Transmissions:
        """The bits, offsets and responses of the devices in a `Detection`, in their order."""
        if self.basis is None:
            raise ValueError("the model has no signature, which would give its columns a meaning")
        channels = found.active_channels
        expected = tuple(self.channel_axes.values())
        if channels.shape[1:] != expected:
            raise ValueError(
                f"found has channels of shape {channels.shape[1:]}; expected {expected}, "
                "from a receiver for this model"
            )
        choice = found.choice[found.active] if self.choices > 1 else np.zeros(len(channels), int)
        snr = np.concatenate([self._snr(index) for index in range(len(self.groups))])
        return transmissions.estimated(self.basis, choice, channels, snr[found.devices])

    @property
    def points(self) -> int:
        """The number of access points."""
        return len(self.point_antennas)

    @property
    def point_antennas(self) -> NDArray[np.int64]:
        """The number of antennas of every access point, (access_points,)."""
        return np.array(antenna_counts(self.antennas, self.access_points))

    @property
    def activity(self) -> NDArray[np.float64]:
        """The activity of every device, (N,)."""
        return np.concatenate([np.broadcast_to(g.activity, g.devices) for g in self.groups])

    @property
    def gain(self) -> NDArray[np.float64]:
        """The gain of every device: (N,), or (N, access_points) if there are several."""
        gains = np.concatenate([self._link_gains(group) for group in self.groups])
        return gains if self.points > 1 else gains[:, 0]

    def _link_gains(self, group: Group) -> NDArray[np.float64]:
        """A group's gains as (devices, access_points), without a copy."""
        gain = group.gain if np.ndim(group.gain) == 2 else np.reshape(group.gain, (-1, 1))
        return np.broadcast_to(gain, (group.devices, self.points))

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

    def _changed_to(self, native: _core.Model) -> Model:
        """What the core made of this model, by learning or by varying a parameter."""
        groups = map(Group._changed_to, self.groups, native.groups, strict=True)
        sizes = {"antennas": native.antennas, "pilot_length": native.pilot_length}
        points = self.point_antennas * native.antennas // self.antennas
        changes = {"groups": groups, "access_points": points} | sizes
        return self._derived(native, changes)._with_columns_of(self)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> Table:
        points = f", access_points={self.points}" if self.points > 1 else ""
        title = (
            f"Model(devices={self.devices}, antennas={self.antennas}, "
            f"pilot_length={self.pilot_length}, "
            f"noise_variance={_span(self.noise_variance, '.4g', '..')}{points})"
        )
        rows = [[name, *self._row(index)] for index, name in enumerate(self.names[:20])]
        rest = [f"and {len(self.groups) - 20} more groups"] if len(self.groups) > 20 else []
        if not self.flat:
            origin = f", from {self.signature}" if self.signature else ""
            rest.append(f"choices={self.choices}, paths={len(self.paths)}{origin}")
        snr = "best SNR dB" if points else "SNR dB"
        return Table(title, ["group", "devices", "activity", snr, "covariance"], rows, rest)

    def _factors(self, index: int) -> list[NDArray[np.complex128]]:
        """Of a group's distinct covariances."""
        covariance = self.groups[index].covariance
        distinct = 0 if covariance is None else len(covariance) if covariance.ndim == 3 else 1
        return [self._native.factor(index, device) for device in range(distinct)]

    def _snr(self, index: int) -> NDArray[np.float64]:
        """Of each device in a group, for each antenna of its best access point."""
        group = self.groups[index]
        snr = np.max(self._link_gains(group) / self.noise_variance, axis=1)
        if group.covariance is not None:
            snr *= group.covariance.trace(axis1=-2, axis2=-1).real / self.antennas
        return np.asarray(snr)

    def _row(self, index: int) -> list[str]:
        group, ranks = self.groups[index], [factor.shape[1] for factor in self._factors(index)]
        shape = "rank " + _span(ranks, "d") if ranks else "isotropic"
        with np.errstate(divide="ignore"):
            snr_db = _span(10 * np.log10(self._snr(index)), "z.1f")
        return [str(group.devices), _span(group.activity, "g"), snr_db, shape]


def checked_model(model: Model) -> Model:
    if not isinstance(model, Model):
        raise ValueError(f"model is a {type(model).__name__}; expected a Model")
    return model


def _span(values: ArrayLike, style: str, between: str = " to ") -> str:
    array = np.asarray(values)
    return between.join(dict.fromkeys(format(x, style) for x in (array.min(), array.max())))


def _scalar_or_vector(name: str, value: ArrayLike, axis: str) -> float | NDArray[np.float64]:
    array = _arguments.real_array(name, value).squeeze()
    if array.ndim > 1 or array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}; expected one number or ({axis},)")
    array.flags.writeable = False
    return array if array.ndim else float(array)


def _covariance(value: ArrayLike, devices: int) -> NDArray[np.complex128]:
    array = np.array(_arguments.numeric("covariance", value), complex, ndmin=2, order="C")
    if array.ndim > 3 or array.size == 0:
        raise ValueError(f"covariance has shape {array.shape}; expected (M, M) or (devices, M, M)")
    if array.ndim == 3 and len(array) not in (1, devices):
        hint = "; it looks transposed" if array.shape[2] == devices else ""
        raise ValueError(
            f"covariance has shape {array.shape}; expected (M, M) or ({devices}, M, M){hint}"
        )
    array.flags.writeable = False
    return array[0] if array.shape[:-2] == (1,) else array


def antenna_counts(antennas: int, access_points: Any) -> list[int]:
    """The antennas of each access point, from their number or from those counts."""
    if type(access_points) is int or _arguments.numeric("access_points", access_points).ndim == 0:
        points = _arguments.count("access_points", access_points, _core.MAX_ANTENNAS)
        if antennas % points:
            raise ValueError(
                f"antennas is {antennas}; expected a multiple of the {points} access_points, "
                "or a count of antennas for each point"
            )
        return [antennas // points] * points
    counts = [_arguments.count("access_points", n) for n in np.ravel(access_points).tolist()]
    if sum(counts) != antennas:
        raise ValueError(f"access_points has {sum(counts)} antennas in all; expected {antennas}")
    return counts
