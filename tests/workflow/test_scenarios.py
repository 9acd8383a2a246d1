"""Cells against link budgets worked out by hand, and scenario files as people type them."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.io import savemat

import grantfree as gf

STORED = Path(__file__).parent / "data" / "scenario_format_1.toml"
MINIMAL = "antennas = 2\npilot_length = 8\n[[groups]]\ndevices = 3\nactivity = 0.1\ngain_db = 10\n"


def snr_db(model):
    return 10 * np.log10(model.gain / model.noise_variance)


def test_format_1_keeps_its_meaning():
    model = gf.scenarios.load(STORED)
    edge = 10 + 10 * np.log10(20) - 128.1 + 169 - 60 - 5
    assert_allclose(snr_db(model), [edge + 36.7 / 2] * 30 + [edge, edge - 36.7])
    assert_allclose(model.groups[1].covariance[0], [1, 0.5, 0.25, 0.125])
    assert model.names == ["near", "far"]


def test_the_papers_cell():
    model = gf.scenarios.isotropic_cell(power_dbm=43, distance_km=[0.1, 1], devices=5)
    assert_allclose(snr_db(model), [60.6] * 2 + [23.9] * 3)
    a, b, *_ = gf.scenarios.correlated_cell(devices=50).groups
    assert_allclose(a.covariance @ b.covariance, 0, atol=1e-12)
    model = gf.scenarios.correlated_cell(distance_km=0.5, azimuth_deg=[-30, 20], antennas=8)
    assert_array_equal(model.groups[1].covariance, gf.covariance.one_ring(8, 20, 5))


def test_positions_are_uniform_over_the_area_and_shadowing_is_log_normal():
    distance = 10 ** ((3.9 - snr_db(gf.scenarios.isotropic_cell(ring_km=(0.2, 1)))) / 36.7)
    assert stats.kstest(distance**2, stats.uniform(0.04, 0.96).cdf).pvalue > 0.01
    shadowed = gf.scenarios.isotropic_cell(distance_km=1, shadowing_db=8)
    assert stats.kstest(snr_db(shadowed), stats.norm(3.9, 8).cdf).pvalue > 0.01


def test_a_model_from_channels_keeps_track_of_the_devices():
    channels = np.array([[3, 0], [0, 1j], [2, 0], [0, 4]])
    model, ordered, order = gf.scenarios.from_channels(
        channels, groups=list("baba"), activity=0.1, pilot_length=4, median_snr_db=10
    )
    assert_array_equal(order, [1, 3, 0, 2])
    assert_array_equal(ordered, channels[order])
    assert_allclose(model.gain, [0.5, 8, 4.5, 2])
    assert_allclose(model.groups[0].covariance, np.diag([0, 2]))
    assert_allclose(model.noise_variance, 0.325)


def test_arrays_are_found_beside_the_scenario(tmp_path):
    channels = np.array([[1, 1j], [2, 2j], [3, 3j]])
    savemat(tmp_path / "data.mat", {"H": channels.T, "beta": [[1], [2], [3]]})
    path = tmp_path / "cell.toml"
    path.write_text(MINIMAL.replace("gain_db = 10", 'gain = "data.mat:beta"'))
    assert_allclose(gf.scenarios.load(path).gain, [1, 2, 3])
    line = 'channels = { file = "data.mat", transpose = true }'
    path.write_text(MINIMAL.replace("gain_db = 10", line))
    scenario = gf.scenarios.read(path).replace(gain_offset_db=20)
    assert_allclose(scenario.model.gain, [100, 400, 900])
    assert_allclose(scenario.model.groups[0].covariance, [[1, -1j], [1j, 1]])
    assert_allclose(scenario.channels, 10 * channels[None])


def test_parameters_are_found_by_name():
    scenario = gf.scenarios.read(STORED)
    changed = scenario.replace({"groups.far.activity": 0.5, "groups.0.devices": 7}, power_dbm=0)
    assert [(g.devices, g.activity) for g in changed.model.groups] == [(7, 0.1), (2, 0.5)]
    assert_allclose(snr_db(changed.model)[-2], -24.1)
    assert scenario.model == gf.scenarios.load(STORED)
    resized = scenario.replace(distance_km=1, devices=64).model
    assert [group.devices for group in resized.groups] == [60, 4]


def test_a_file_saved_on_windows_gives_the_same_model(tmp_path):
    (tmp_path / "a.toml").write_text(STORED.read_text(), "utf-8-sig", newline="\r\n")
    assert gf.scenarios.load(tmp_path / "a.toml") == gf.scenarios.load(STORED)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("antennas", "antenas", "did you mean 'antennas'"),
        ("activity", "Activity", r"groups\[0\].*did you mean 'activity'"),
        ("gain_db = 10", "gain_db = 10\nnoise_variance = 2", "belongs above the first table"),
        ("antennas", "power_dbm = 3\nantennas", r"power_dbm belongs under \[link\]"),
        ("[[groups]]", "[link]\npower_dbm = 3\n[[groups]]", "no distance_km or ring_km"),
        ("[[groups]]", "[groups]", r"start each group with \[\[groups\]\]"),
        ("0.1", "0,1", "line 5.*activity = 0,1"),
        ("0.1", "10", r"activity is 10; expected a probability"),
        ("0.1", "5%", "line 5.*write 5% as 0.05"),
        ("0.1", '"2.5 %"', "write 2.5 % as 0.025"),
        ("= 10", "= 10 dB", "line 6.*without a unit"),
        ("= 10", r'= "C:\Users\me\g.npy"', "line 6.*'single quotes'"),
        ("0.1", "true", "activity is True"),
        ("= 10", '= "10 dB"', "gain_db is '10 dB'"),
        ("= 10", "= 10\ngain = 1", "has gain and gain_db"),
        ("= 10", "= [1, 2]", "gain has 2 values"),
        ("devices = 3\n", "", r"groups\[0\]: devices is missing"),
        ("= 3", "= 1e12", "the limit is 100000000"),
        ("= 2", "= 1_000_000", "the limit is 4096"),
        ("antennas", "format = 2\nantennas", "reads format 1"),
        ("= 10", "= 10\ncovariance = {kind = 'onering'}", "did you mean 'one_ring'"),
        ("= 10", "= 10\ncovariance = 'one_ring'", "azimuth_deg is missing"),
    ],
)
def test_mistakes_name_the_key_and_the_cause(tmp_path, old, new, message):
    (tmp_path / "a.toml").write_text(MINIMAL.replace(old, new))
    with pytest.raises(ValueError, match=rf"a\.toml.*{message}"):
        gf.scenarios.load(tmp_path / "a.toml")


@pytest.mark.parametrize("path", [r'"data\new.npy"', r"'data\gains.npy'"])
def test_a_path_with_backslashes_that_is_not_found_says_why(tmp_path, path):
    if os.sep != "/" and path.startswith("'"):
        pytest.skip("backslashes separate folders here")
    (tmp_path / "a.toml").write_text(MINIMAL.replace("= 10", f"= {path}"))
    with pytest.raises(OSError, match="write / between folders"):
        gf.scenarios.load(tmp_path / "a.toml")


@pytest.mark.parametrize(
    "call",
    [
        lambda model: gf.scenarios.isotropic_cell(noise_variance=2),
        lambda model: gf.scenarios.correlated_cell(trials=2),
        lambda model: gf.scenarios.Scenario({"antennas": 2}),
        lambda model: gf.scenarios.read(STORED).replace(noise_variance=2).model,
        lambda model: gf.simulate(model, receivers={"mine": {"trials": 2}}),
        lambda model: gf.simulate(model, receivers={"mine": 3}),
        lambda model: gf.sweep(model, {"link.antennas": [1]}),
    ],
)
def test_a_python_call_is_not_told_about_toml(call):
    with pytest.raises(ValueError) as error:
        call(gf.Model([gf.Group(3, 0.1)], 2, 8))
    assert not re.search(r"table|\[[a-z]+\]", str(error.value))


def test_the_axes_of_channels_are_named_and_not_guessed(tmp_path):
    channels = np.random.default_rng(0).normal(size=(5, 3, 2, 2)) @ [1, 1j]
    settings = {"activity": 0.1, "pilot_length": 8, "noise_variance": 1}
    with pytest.raises(ValueError, match="axes="):
        gf.scenarios.from_channels(channels, **settings)
    for array, axes in [
        (channels.T, "antennas, devices, snapshots"),
        (channels[:, None, :, :, None], ["snapshots", "devices", "antennas"]),
        (channels[:, None].swapaxes(1, 3), "snapshots antennas devices antennas"),
        (np.stack([channels.real, channels.imag]), "parts, snapshots, devices, antennas"),
    ]:
        own = gf.scenarios.from_channels(array, axes=axes, **settings)
        assert_array_equal(own.channels, channels)
        assert_allclose(own.model.gain, np.mean(abs(channels) ** 2, (0, 2)))
        np.save(tmp_path / "H.npy", array)
        line = f"channels = {{ file = 'H.npy', axes = {axes!r} }}"
        (tmp_path / "a.toml").write_text(MINIMAL.replace("gain_db = 10", line))
        assert_array_equal(gf.scenarios.read(tmp_path / "a.toml").channels, channels)


def test_devices_with_no_path_set_neither_the_snr_nor_the_groups():
    channels = np.array([[0, 0]] * 20 + [[2, 0], [0, 4], [6, 0]])
    settings = {"activity": 0.1, "pilot_length": 8, "median_snr_db": 10}
    model, _, order = gf.scenarios.from_channels(channels, groups=2, **settings)
    assert_allclose(model.noise_variance, 0.8)
    assert sorted(sum(order[part] >= 20) for part in model.slices) == [1, 2]
    model, *_ = gf.scenarios.from_channels(channels, groups=[0] * 20 + [1] * 3, **settings)
    assert not model.groups[0].gain.any()
