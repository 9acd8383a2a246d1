"""Plots of the theory alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from .. import theory
from ..model import Model
from . import style
from .style import decibels


def free_entropy(
    model: Model, pilot_length: Iterable[int] | None = None, *, ax: Axes | None = None
) -> Axes:
    """The free entropy against the equivalent noise, for each pilot length, with its maxima.

    For a correlated model the noise is a matrix, and the curve follows the straight path from
    each fixed point to the next.
    """
    ax = style.axes(
        ax,
        "Equivalent noise over thermal noise (dB)",
        "Free entropy less its peak (nats/device)",
    )
    lengths = [model.pilot_length] if pilot_length is None else list(np.ravel([pilot_length]))
    found = [theory.fixed_points(model.replace(pilot_length=length)) for length in lengths]
    noises = [point.noise for points in found for point in points]
    margin = max(2, (max(noises) / min(noises)) ** 0.25)
    span = np.geomspace(max(min(noises) / margin, model.noise_variance), max(noises) * margin, 200)
    depth = 0.0
    for index, (length, points) in enumerate(zip(lengths, found, strict=True)):
        best = max(points, key=lambda point: point.free_entropy)
        levels = np.union1d(span, [point.noise for point in points])
        curve = _along(points, levels) - best.free_entropy
        label = f"T = {length}"
        ax.plot(decibels(levels / model.noise_variance), curve, label=label, **style.line(index))
        maxima = [point for point in points if point.stable] or [best]
        for point in maxima:
            place = decibels(point.noise / model.noise_variance)
            height = point.free_entropy - best.free_entropy
            face = style.colour(index) if point is best else "white"
            ax.plot(place, height, "o", color=style.colour(index), markerfacecolor=face, zorder=3)
            if point is maxima[-1]:
                ax.plot(place, height, "ks", markerfacecolor="none", markersize=11)
        depth = max(depth, best.free_entropy - min(point.free_entropy for point in points))
    if depth:
        ax.set_ylim(-2 * depth, 0.15 * depth)
    ax.plot([], [], "ko", label="global maximum: Bayes optimum")
    ax.plot([], [], "ko", markerfacecolor="white", label="local maximum")
    ax.plot([], [], "ks", markerfacecolor="none", markersize=9, label="where AMP stops")
    return style.legend(ax, ncols=2, loc="lower center")


def phase_diagram(
    source: Model | theory.PhaseDiagram, *, ax: Axes | None = None, **axes: Any
) -> Axes:
    """Where AMP is Bayes-optimal, from a `PhaseDiagram` or a model and two axes; x comes first."""
    diagram = theory.phase_diagram(source, **axes) if isinstance(source, Model) else source
    (across, x), (up, y) = diagram.axes.items()
    ax = style.axes(ax, style.axis_label(across), style.axis_label(up))
    ax.grid(False)
    regions = {
        "one fixed point": "white",
        "several, and AMP finds the best": "#A6D5F2",
        "AMP is not optimal": style.colour(1),
        "theory did not converge": "0.5",
    }
    region = np.select([~diagram.converged, ~diagram.optimal, ~diagram.unique], [3, 2, 1], 0)
    shades = ListedColormap(list(regions.values()))
    ax.pcolormesh(x, y, region.T, cmap=shades, vmin=-0.5, vmax=3.5, rasterized=True)
    handles: list[Any] = [
        Patch(facecolor=shade, edgecolor="0.5", label=name)
        for index, (name, shade) in enumerate(regions.items())
        if (region == index).any()
    ]
    if min(len(x), len(y)) > 1:
        lines: Any = {"colors": "0.25", "linewidths": 0.6, "linestyles": "solid"}
        nmse_db = np.where(diagram.optimal, decibels(diagram.amp_nmse), np.nan)  # Not across jumps.
        contours = ax.contour(x, y, nmse_db.T, 5, **lines)
        ax.clabel(contours, fmt="%g dB", fontsize="x-small")
        handles += ax.plot([], [], color="0.25", linewidth=0.6, label="NMSE of AMP")
    return style.legend(ax, handles=handles, loc="lower left")


def spectra(model: Model, *, ax: Axes | None = None) -> Axes:
    """Each group's mean received power in each DFT beam of a linear array, to show overlaps."""
    if model.points > 1:
        raise ValueError(f"model has {model.points} access_points; expected one array, with beams")
    ax = style.axes(ax, "Sine of the azimuth (half-wavelength array)", "SNR in the beam (dB)")
    sines = np.fft.fftshift(np.fft.fftfreq(model.antennas, 0.5))
    peaks = []
    for index, (name, group) in enumerate(zip(model.names, model.groups, strict=True)):
        power = np.ones(model.antennas)
        if group.covariance is not None:
            by_row = np.fft.fft(group.covariance, axis=-2)
            power = np.diagonal(np.fft.ifft(by_row, axis=-1), axis1=-2, axis2=-1).real
        mean = np.mean(np.reshape(group.gain, (-1, 1)) * power, axis=0)
        snr = np.fft.fftshift(mean) / model.noise_variance
        snr_db = decibels(np.maximum(snr, 1e-30))
        ax.plot(sines, snr_db, drawstyle="steps-mid", label=f"group {name}", **style.line(index))
        peaks.append(snr_db.max())
    ax.set(xlim=(-1, 1), ylim=(min(peaks) - 30, max(peaks) + 5))
    return style.legend(ax)


def _along(points: list[theory.Prediction], levels: Any) -> Any:
    model = points[0].model
    if all(group.covariance is None for group in model.groups):
        return theory.free_entropy(model, levels)
    thermal = model.noise_variance * np.eye(model.antennas)
    stops = [thermal, *(point.noise_covariance for point in points)]
    means = [float(model.noise_variance), *(point.noise for point in points)]
    values = []
    for level in levels:
        # Past the last fixed point, its interference goes on growing in proportion.
        upper = min(max(int(np.searchsorted(means, level)), 1), len(points))
        lower = 0 if level > means[-1] else upper - 1
        share = (level - means[lower]) / (means[upper] - means[lower] or np.inf)
        values.append(theory.free_entropy(model, (1 - share) * stops[lower] + share * stops[upper]))
    return np.array(values)
