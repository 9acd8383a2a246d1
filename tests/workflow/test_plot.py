"""Plots show the numbers that they are given, and the figures show the paper's findings."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_allclose

import grantfree as gf
from grantfree import figures
from grantfree.cli import main

MODEL = gf.Model([gf.Group(60, 0.1, 8, name="$a_$"), gf.Group(40, 0.1, 4)], 2, 30)


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()  # Fails if a group's name is taken for a formula.


def curves(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


@pytest.mark.parametrize("key", ["pilot_length", "gain_offset_db"])
def test_mse_draws_theory_between_the_simulated_points(ax, key):
    results = gf.sweep(MODEL, {key: [30, 20]}, algorithm="amp", trials=5, workers=1)
    assert gf.plot.mse(results, ax=ax) is ax
    place, nmse_db = curves(ax)["theory"][25]
    between = gf.scenarios.Scenario.of(MODEL).replace({key: place}).model
    assert 20 < place < 30
    assert_allclose(10 ** (nmse_db / 10), gf.predict(between).nmse)
    drawn = 10 ** (ax.containers[0][0].get_ydata().astype(float) / 10)
    assert_allclose(drawn, [results[1].nmse.value, results[0].nmse.value])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def matched(received, pilots, model):
    estimate = pilots.conj().T @ received
    return np.mean(abs(estimate) ** 2, axis=1), estimate


@pytest.fixture(scope="module")
def comparison():
    receivers = ["auto", "amp", "ep", "covariance_ml", matched]
    axes = {"antennas": [2, 4, 8], "pilot_length": [20, 30]}
    return gf.sweep(MODEL, **axes, receivers=receivers, threshold=3, trials=10, workers=1)


def test_a_point_without_errors_has_no_height(ax):
    results = gf.sweep(MODEL, gain_offset_db=[-6, 40], antennas=8, trials=5, workers=1)
    gf.plot.errors(results, metric="missed_detection", group="$a_$", ax=ax)
    drawn = ax.containers[0][0].get_ydata().astype(float)
    assert_allclose(drawn, [results[0].groups[0].missed_detection.value, np.nan])
    assert "no errors seen" in legend(ax)
    assert ax.get_xlim()[1] > 40


@pytest.mark.parametrize(
    ("plot", "metric"), [(gf.plot.errors, "equal_error_rate"), (gf.plot.mse, "channel_error")]
)
def test_a_comparison_fits_a_column(comparison, plot, metric):
    ax = Figure(figsize=(3.5, 3.5)).subplots()
    plot(comparison, metric=metric, ax=ax).figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert 0 <= box.x0 < box.x1 <= ax.figure.bbox.x1
    assert 0 <= box.y0 < box.y1 <= ax.xaxis.label.get_window_extent().y0
    assert len(legend(ax)) <= 10
    lines = [container[0] for container in ax.containers]
    assert [line.get_color() for line in lines] == 2 * list(gf.plot.style.COLOURS[:5])
    assert [line.get_linestyle() for line in lines] == 5 * ["-"] + 5 * ["--"]


@pytest.mark.parametrize("plot", [gf.plot.errors, gf.plot.mse])
def test_a_subset_keeps_its_colours_and_has_no_foreign_theory(ax, comparison, plot):
    plot(comparison, receivers="matched", ax=ax)
    assert {line.get_color() for line, *_ in ax.containers} == {gf.plot.style.colour(4)}
    assert not [name for name in legend(ax) if "theory" in name or "Bayes" in name or "amp" in name]


def test_the_roc_of_one_run(ax, comparison):
    gf.plot.roc(comparison[0], receivers=["matched", "amp"], ax=ax)
    rates, missed = ax.lines[0].get_data()
    assert_allclose(missed, comparison[0]["matched"].roc(rates).missed_detection)
    assert "theory" in legend(ax)


@pytest.mark.parametrize("covariance", [None, gf.covariance.dft_block(4, 1, 2)])
def test_the_free_entropy_has_its_maxima_at_the_stable_fixed_points(ax, covariance):
    model = gf.Model(gf.Group(2000, 0.1, 300, covariance), 2 if covariance is None else 4, 250)
    noise_db, entropy = curves(gf.plot.free_entropy(model, ax=ax))["T = 250"].T
    peaks = np.flatnonzero(np.diff(np.sign(np.diff(entropy))) < 0) + 1
    stable = [point.noise for point in gf.fixed_points(model) if point.stable]
    assert len(stable) == 2
    assert_allclose(10 ** (noise_db[peaks] / 10), stable)


def test_a_spectrum_peaks_at_the_groups_azimuth(ax):
    group = gf.Group(1, 0.1, 1, gf.covariance.one_ring(32, 30, 1), name="$a_$")
    sine, snr_db = curves(gf.plot.spectra(gf.Model(group, 32, 1), ax=ax))["group $a_$"].T
    assert sine[snr_db.argmax()] == 0.5


def test_plots_refuse_what_they_would_misread(comparison):
    found = gf.Receiver(MODEL, gf.pilots.for_model(MODEL))(np.zeros((30, 2)))
    with pytest.raises(ValueError, match="expected a flag for each device"):
        gf.plot.llr(found, np.full(MODEL.devices, 0.1))
    with pytest.raises(ValueError, match="source is a list"):
        gf.plot.roc(comparison[:2])


def test_the_papers_cell_has_its_transition():
    [jump] = gf.transitions(gf.scenarios.isotropic_cell(power_dbm=43))
    assert (round(jump.appears), round(jump.amp)) == (1102, 1140)


@pytest.mark.parametrize("name", figures.FIGURES)
def test_every_panel_of_a_figure_has_labels_and_data(name):
    figure = figures.build(name, effort=0, workers=1)
    panels = [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]
    assert len(panels) >= 2
    for ax in panels:
        assert ax.get_xlabel()
        assert ax.get_ylabel()
        assert np.all(np.isfinite(ax.dataLim.size) & (ax.dataLim.size > 0))


def test_the_help_names_every_figure(capsys):
    with pytest.raises(SystemExit):
        main(["figures", "--help"])
    assert set(figures.FIGURES) <= set(re.findall(r"\w+", capsys.readouterr().out))


def test_the_command_writes_a_picture(tmp_path, capsys):
    assert main(["figures", "free_entropy", "-o", str(tmp_path)]) == 0
    [path] = tmp_path.iterdir()
    pixels = imread(path)[..., :3]
    assert np.mean(np.ptp(pixels, axis=2) > 0.2) > 0.005  # Coloured curves, not only black text.
    assert "Ours:" in capsys.readouterr().out
