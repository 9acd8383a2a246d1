"""The findings of Jiang, Wang and Poor (IEEE TSP 70, 2022), redrawn with parameters of ours."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from . import files, plot, theory
from .draws import draw
from .model import Model
from .pilots import gaussian
from .plot import style
from .receiver import Receiver
from .scenarios import correlated_cell, isotropic_cell
from .simulation import Sweep, sweep

PARAMETERS = """\
From the paper: activity 0.1, five groups between 0.1 and 1 km, the path loss, the noise, and for
the correlated cell 64 antennas and orthogonal subspaces, of which it shows one group.
Ours: 2,000 devices a group, the distances (0.15, 0.3, 0.5, 0.7 and 0.95 km), all powers, pilot
lengths, ranks and angles, and the isotropic cell's antennas. The findings are the paper's; the
curves are not."""

_isotropic = partial(isotropic_cell, power_dbm=43)
_ISOTROPIC = "Isotropic: 5 groups of 2,000"
_CORRELATED = "Correlated: a group of 2,000 at 0.5 km"

Simulate = Callable[..., Sweep]


def _correlated(antennas: int = 64, power_dbm: float = 23, pilot_length: int = 300) -> Model:
    """The subspace grows with the array, as it does for a fixed angular spread."""
    return correlated_cell(
        devices=2000,
        distance_km=0.5,
        antennas=antennas,
        rank=antennas // 32,
        power_dbm=power_dbm,
        pilot_length=pilot_length,
    )


def _cells(figure: Figure) -> Iterator[tuple[Any, Model]]:
    left, right = figure.subplots(1, 2)
    left.set_title(f"{_ISOTROPIC}\nM = 2, 43 dBm")
    right.set_title(f"{_CORRELATED}\nM = 64, rank 2, 23 dBm")
    return zip((left, right), (_isotropic(), _correlated()), strict=True)


def free_entropy(figure: Figure, _: Simulate) -> None:
    """Two maxima of the free entropy trade places as the pilots lengthen."""
    for ax, model in _cells(figure):
        [jump] = theory.transitions(model)
        step = (jump.amp - jump.appears) / 5
        lengths = [jump.bayes - step, jump.bayes, jump.bayes + step, jump.amp + step]
        plot.free_entropy(model, [round(length) for length in lengths], ax=ax)


def phase_diagram(figure: Figure, _: Simulate) -> None:
    """At high power, there are pilot lengths at which AMP misses the optimum."""
    grids = [((920, 1280), 43), ((160, 320), 23)]
    for (ax, model), (lengths, power_dbm) in zip(_cells(figure), grids, strict=True):
        powers = np.linspace(-13, 17, 120)
        found = theory.phase_diagram(
            model, pilot_length=np.linspace(*lengths, 160), power_db=powers
        )
        found.axes["power_dbm"] = found.axes.pop("power_db") + power_dbm
        plot.phase_diagram(found, ax=ax)
        ax.set_title(ax.get_title().removesuffix(f", {power_dbm} dBm"))


def mse(figure: Figure, simulate: Simulate) -> None:
    """AMP leaves the optimum only near the transition, which a finite cell blurs."""
    runs = [(range(880, 1301, 35), 10), (range(135, 346, 15), 100)]
    for (ax, model), (lengths, trials) in zip(_cells(figure), runs, strict=True):
        results = simulate(model, trials, pilot_length=lengths)
        plot.mse(results, large_system=True, ax=ax)


def channel_error(figure: Figure, simulate: Simulate) -> None:
    """The channels of active devices are estimated well once the pilots pass the transition."""
    runs = [(range(880, 1301, 60), 10), (range(135, 346, 30), 100)]
    for (ax, model), (lengths, trials) in zip(_cells(figure), runs, strict=True):
        results = simulate(model, trials, pilot_length=lengths)
        plot.mse(results, metric="channel_error", large_system=True, ax=ax)


def gap(figure: Figure, _: Simulate) -> None:
    """The gap between AMP and the optimum closes as antennas are added."""
    panels: list[tuple[str, Any, Any, Any]] = [
        (f"{_ISOTROPIC}\n53 dBm", partial(_isotropic, power_dbm=53), (1, 2, 4, 8), (850, 1700)),
        (f"{_CORRELATED}\nrank M / 32, 23 dBm", _correlated, (32, 64, 128, 256), (150, 460)),
    ]
    for ax, (title, cell, counts, span) in zip(figure.subplots(1, 2), panels, strict=True):
        style.axes(ax, style.axis_label("pilot_length"), "NMSE of a large system (dB)").set_title(
            title
        )
        lengths = np.linspace(span[0], span[1], 400)
        for index, antennas in enumerate(counts):
            found = theory.phase_diagram(cell(antennas=antennas), pilot_length=lengths, power=[1])
            amp, bayes = style.decibels([found.amp_nmse[:, 0], found.bayes_nmse[:, 0]])
            ax.plot(lengths, amp, label=f"AMP, M = {antennas}", **style.line(index))
            ax.fill_between(lengths, bayes, amp, color=style.colour(index), alpha=0.25, linewidth=0)
        ax.fill_between([], [], color="k", alpha=0.25, linewidth=0, label="down to the optimum")
        style.legend(ax, loc="upper right")


def many_antennas(figure: Figure, _: Simulate) -> None:
    """With many antennas the transition vanishes, and the error is that of known activity."""
    panels: list[tuple[str, Any, Any, Any]] = [
        (f"{_ISOTROPIC}\n43 dBm", _isotropic, (2, 8, 32), (600, 1300)),
        (f"{_CORRELATED}\nrank M / 32, 23 dBm", _correlated, (64, 256, 512), (100, 330)),
    ]
    for ax, (title, cell, counts, span) in zip(figure.subplots(1, 2), panels, strict=True):
        style.axes(ax, style.axis_label("pilot_length"), "NMSE of a large system (dB)").set_title(
            title
        )
        lengths = np.unique(np.linspace(span[0], span[1], 120).round().astype(int))
        for index, antennas in enumerate(counts):
            model = cell(antennas=antennas)
            found = theory.phase_diagram(model, pilot_length=lengths, power=[1])
            ax.plot(
                lengths,
                style.decibels(found.amp_nmse[:, 0]),
                label=f"AMP, M = {antennas}",
                **style.line(index),
            )
        models = (model.replace(pilot_length=length) for length in lengths)
        limit = [theory.predict(m, many_antennas=True, large_system=True).nmse for m in models]
        ax.plot(lengths, style.decibels(limit), "k:", label="limit of many antennas")
        style.legend(ax, loc="lower left")


def detection(figure: Figure, simulate: Simulate) -> None:
    """Both kinds of wrong decision vanish as antennas are added."""
    left, right = figure.subplots(1, 2)
    left.set_title(f"{_ISOTROPIC}\nT = 1200, 28 dBm")
    model = _isotropic(pilot_length=1200, power_dbm=28)
    plot.errors(simulate(model, 16, antennas=[2, 4, 8, 12, 16, 20, 24]), large_system=True, ax=left)
    right.set_title(f"{_CORRELATED}\nrank M / 32, T = 300, 7 dBm")
    cell = partial(_correlated, power_dbm=7)
    plot.errors(simulate(cell, 100, antennas=range(32, 257, 32)), large_system=True, ax=right)


def per_group(figure: Figure, simulate: Simulate) -> None:
    """Each group can be processed alone if the subspaces are orthogonal; overlap has a cost."""
    cell = partial(correlated_cell, devices=2000, distance_km=[0.5] * 5, power_dbm=10)
    models = {
        "Orthogonal subspaces of rank 8": cell(rank=8),
        "Overlapping one-ring groups, 8° apart and ±5° wide": cell(azimuth_deg=range(-16, 17, 8)),
    }
    receivers = {"joint": {"per_group": False}, "per group": {"per_group": True}}
    for ax, (title, model) in zip(figure.subplots(1, 2, sharey=True), models.items(), strict=True):
        ax.set_title(f"{title}\n5 groups of 400 at 0.5 km, M = 64, 10 dBm")
        results = simulate(model, 24, pilot_length=range(40, 141, 20), receivers=receivers)
        plot.mse(results, bayes=False, large_system=True, ax=ax)


def receiver(figure: Figure, simulate: Simulate) -> None:
    """Inside the receiver: three one-ring groups of 600, M = 32, T = 200, 18 dBm."""
    places: Any = {"distance_km": [0.6, 0.7, 0.8], "azimuth_deg": [-30, 0, 25]}
    model = correlated_cell(devices=1800, antennas=32, pilot_length=200, power_dbm=18, **places)
    figure.set_figheight(8)
    (spectra, iterations), (ratios, roc) = figure.subplots(2, 2)
    plot.spectra(model, ax=spectra)
    plot.state_evolution(model, 10, 50, ax=iterations)
    pilots = gaussian(model.pilot_length, model.devices)
    slot = draw(model, pilots, seed=0)
    plot.llr(Receiver(model, pilots, "amp")(slot.received), slot.active, ax=ratios)
    plot.roc(simulate(model, 100, threshold=[-4, -2, 0, 2, 4, 6]), ax=roc)


FIGURES: dict[str, Callable[[Figure, Simulate], None]] = {
    function.__name__: function
    for function in (
        free_entropy,
        phase_diagram,
        mse,
        channel_error,
        gap,
        many_antennas,
        detection,
        per_group,
        receiver,
    )
}


def build(name: str, effort: float = 1.0, workers: int | None = None) -> Figure:
    """Draws one of `FIGURES`; `effort` scales the number of simulated slots."""

    def simulate(model: Any, trials: int, **settings: Any) -> Sweep:
        trials = max(round(trials * effort), 1)
        return sweep(model, trials=trials, algorithm="amp", workers=workers, **settings)

    figure = Figure(figsize=(10.5, 4.6), layout="constrained")
    figure.suptitle(str(FIGURES[name].__doc__).rstrip("."), fontweight="bold")
    FIGURES[name](figure, simulate)
    return figure


def render(name: str, path: Path, effort: float = 1.0, workers: int | None = None) -> None:
    """Draws it into a file."""
    figure = build(name, effort, workers)
    with files.replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:], dpi=120)
