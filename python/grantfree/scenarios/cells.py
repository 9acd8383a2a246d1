"""Ready-made cells and networks. Gains and noise are in milliwatts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _arguments, _axes, _core, covariance
from .._random import generator
from ..model import Group, Model, antenna_counts
from . import keys
from .layouts import Layout
from .link import Link
from .scenario import Scenario, mean_powers, shared_covariance

_DISTANCES_KM = (0.15, 0.3, 0.5, 0.7, 0.95)


def isotropic_cell(
    *,
    devices: ArrayLike = 10_000,
    antennas: int = 2,
    pilot_length: int = 1500,
    activity: ArrayLike = 0.1,
    distance_km: ArrayLike | None = None,
    ring_km: ArrayLike | None = None,
    **link: Any,
) -> Model:
    """Rayleigh fading, with a group at each distance: by default five, from 0.15 to 0.95 km.

    `ring_km`, as (inner, outer) or one such pair per group, spreads devices over an area instead.
    `devices` is the total, split evenly, or one count per group; `activity` is one value or one per
    group. Other keywords, such as `power_dbm`, are those of `Link`.
    """
    groups = _placed(devices, activity, distance_km, ring_km)
    return _cell(groups, antennas, pilot_length, link)


def correlated_cell(
    *,
    devices: ArrayLike = 10_000,
    antennas: int = 64,
    pilot_length: int = 300,
    activity: ArrayLike = 0.1,
    distance_km: ArrayLike | None = None,
    ring_km: ArrayLike | None = None,
    azimuth_deg: ArrayLike | None = None,
    half_width_deg: ArrayLike | None = None,
    rank: int | None = None,
    **link: Any,
) -> Model:
    """As `isotropic_cell`, with each group in a subspace of a linear array.

    By default the subspaces are exactly orthogonal blocks of `rank` DFT beams. With an
    `azimuth_deg` per group they are one-ring covariances of `half_width_deg` (5), which overlap.
    """
    shapes: Sequence[Any]
    if azimuth_deg is None and half_width_deg is None:
        groups = _placed(devices, activity, distance_km, ring_km)
        shapes = covariance.dft_blocks(antennas, len(groups), rank)
    elif azimuth_deg is None or rank is not None:
        raise ValueError("give azimuth_deg with half_width_deg, or rank, but not a mixture")
    else:
        groups = _placed(devices, activity, distance_km, ring_km, np.size(azimuth_deg))
        azimuths = _per_group("azimuth_deg", azimuth_deg, len(groups))
        width = 5 if half_width_deg is None else half_width_deg
        shapes = [
            {"kind": "one_ring", "azimuth_deg": azimuth, "half_width_deg": half_width}
            for azimuth, half_width in zip(
                azimuths, _per_group("half_width_deg", width, len(groups)), strict=True
            )
        ]
    groups = [group | {"covariance": shape} for group, shape in zip(groups, shapes, strict=True)]
    return _cell(groups, antennas, pilot_length, link)


def network(
    layout: Layout,
    *,
    antennas: ArrayLike,
    pilot_length: int,
    activity: ArrayLike = 0.1,
    **link: Any,
) -> Model:
    """Rayleigh fading between the devices and the access points of a `layout`.

    `antennas` is the total, which the points share evenly, or a count for each point. `activity` is
    one value or one per device. Other keywords, such as `shadowing_db` and `target_snr_db`, are
    those of `Link`.
    """
    if not isinstance(layout, Layout):
        raise ValueError(f"layout is a {type(layout).__name__}; expected a Layout")
    budget, points = keys.call(Link, link), len(layout.points_km)
    counts = _arguments.real_array("antennas", antennas).squeeze()
    if counts.shape not in [(), (points,)]:
        raise ValueError(
            f"antennas has shape {counts.shape}; expected the total, or a count for each of "
            f"{points} access points"
        )
    length = _arguments.count("pilot_length", pilot_length, _core.MAX_PILOT_LENGTH)
    gain = budget.gains(layout.distance_km(), length, generator(budget.seed, "placement", 0))
    group, shares = Group(len(gain), activity, gain), counts if counts.ndim else points
    total = _arguments.count("antennas", counts.sum(), _core.MAX_ANTENNAS)
    return Model(group, total, length, budget.noise_variance, shares)


class GroupedChannels(NamedTuple):
    """Device n of `model` and of `channels` is the caller's device `order[n]`."""

    model: Model
    channels: NDArray[np.complex128]
    order: NDArray[np.intp]


def from_channels(
    channels: ArrayLike,
    *,
    activity: ArrayLike,
    pilot_length: int,
    axes: _axes.Axes | None = None,
    groups: ArrayLike = 1,
    access_points: ArrayLike = 1,
    noise_variance: ArrayLike | None = None,
    median_snr_db: float | None = None,
    shrinkage: float = 0.0,
) -> GroupedChannels:
    """A model with each device's own gain and each group's covariance, estimated from channels.

    `channels` is (N, M), or has the `axes` that you name, such as "antennas, devices, snapshots".
    They come back as (N, M) or (snapshots, N, M). `groups` is a label per device, or a number of
    groups to find by subspace. Give the noise as `noise_variance`, or as `median_snr_db` over the
    devices whose channel is not zero. With several `access_points`, as in `Model`, a device gets a
    gain at each and no covariance, and its SNR is that of its best point.
    """
    if (noise_variance is None) == (median_snr_db is None):
        raise ValueError("expected one of noise_variance and median_snr_db")
    if axes is not None:
        channels = _axes.arrange("channels", channels, axes)
    elif len(shape := _arguments.numeric("channels", channels).shape) > 2:
        raise ValueError(
            f"channels has shape {shape}, which does not say which axis is which; name them in "
            'order, such as axes="snapshots, devices, antennas"'
        )
    samples = _arguments.snapshots("channels", channels)
    if not samples.any():
        raise ValueError("channels are all zero; expected at least one that is not")
    _, devices, antennas = samples.shape
    points, labels = antenna_counts(antennas, access_points), np.squeeze(groups)
    if labels.ndim == 0 and len(points) > 1:
        if labels != 1:
            raise ValueError(
                f"groups is {labels}, but several access_points have no common subspaces to find; "
                "expected 1, or a label for each device"
            )
        labels = np.zeros(devices, int)
    elif labels.ndim == 0:
        labels = covariance.group_by_subspace(samples, labels.item())
    _arguments.check_shape("groups", (labels.size,), devices=devices)
    order = np.argsort(labels.ravel(), kind="stable")
    names, starts = np.unique(labels.ravel()[order], return_index=True)
    samples = samples[:, order]
    gain = mean_powers(samples, points)
    if noise_variance is None:
        snr_db, best = (
            _arguments.within("median_snr_db", median_snr_db, -200, 200),
            gain.max(axis=1),
        )
        noise_variance = np.median(best[best > 0]) / 10 ** (snr_db / 10)
    chances = _arguments.real_array("activity", activity).ravel()
    if len(chances) != 1:
        _arguments.check_shape("activity", chances.shape, devices=devices)
    built = []
    for name, start, end in zip(names, starts, [*starts[1:], devices], strict=True):
        part = slice(start, end)
        shared = shared_covariance(samples[:, part], shrinkage) if len(points) == 1 else None
        own = chances if len(chances) == 1 else chances[order[part]]
        built.append(Group(len(gain[part]), own, gain[part], shared, name))
    model = Model(built, antennas, pilot_length, noise_variance, points)
    return GroupedChannels(model, samples.reshape(np.shape(channels)), order)


def _placed(
    devices: Any, activity: Any, distance_km: Any, ring_km: Any, least: int = 1
) -> list[dict[str, Any]]:
    if ring_km is None:
        distances = _DISTANCES_KM if distance_km is None else distance_km
        key, places = "distance_km", list(_arguments.real_array("distance_km", distances).ravel())
    elif distance_km is None:
        key, places = "ring_km", list(np.atleast_2d(_arguments.real_array("ring_km", ring_km)))
    else:
        raise ValueError("both distance_km and ring_km are given; expected one")
    if len(places) == 1:
        places *= max(least, np.size(devices), np.size(activity))
    count = _arguments.count("the number of groups", len(places), _core.MAX_GROUPS)
    sizes = keys.split_devices(devices, [1] * count) if np.ndim(devices) == 0 else devices
    columns = _per_group("devices", sizes, count), _per_group("activity", activity, count), places
    return [
        dict(zip(("devices", "activity", key), row, strict=True))
        for row in zip(*columns, strict=True)
    ]


def _per_group(name: str, value: Any, groups: int) -> NDArray[np.float64]:
    values = _arguments.real_array(name, value).ravel()
    if len(values) not in (1, groups):
        raise ValueError(f"{name} has {len(values)} values; expected 1 or one for each of {groups}")
    return np.broadcast_to(values, groups)


def _cell(groups: list[Any], antennas: int, pilot_length: int, link: dict[str, Any]) -> Model:
    keys.call(Link, link)  # Its mistakes are those of a keyword, not of a scenario.
    sizes = {"antennas": antennas, "pilot_length": pilot_length}
    return Scenario({**sizes, "link": link, "groups": groups}).model
