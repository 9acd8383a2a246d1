"""Fourier pilots act like their matrix, without ever being one."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grantfree as gf
from grantfree.cli import main
from grantfree.pilots import Fourier

MODEL = gf.Model(gf.Group(101, 0.03, 300.0), 4, 24)
PILOTS = gf.pilots.fourier(24, 101, seed=3)
MATRIX = np.fft.fft(np.eye(101))[PILOTS.rows] / 24**0.5


@pytest.mark.parametrize(
    "key", [7, -1, slice(None, None, -3), [[5, 2], [2, -9]], np.arange(101) % 3 == 0]
)
def test_columns_are_those_of_the_dft(key):
    assert_allclose(PILOTS[:, key], MATRIX[:, key])


def test_phases_stay_exact_at_the_limit_of_devices():
    devices = 10**8 - 11
    assert_allclose(Fourier([devices - 1], devices)[0, -1], np.exp(-2j * np.pi / devices), 1e-14)
    with pytest.raises(IndexError):
        PILOTS[:, 101]


def test_they_are_a_value():
    assert pickle.loads(pickle.dumps(PILOTS)) == PILOTS != Fourier(PILOTS.rows, 102)
    assert_allclose(PILOTS, gf.pilots.partial_dft(24, 101, seed=3))


def test_a_simulation_is_that_of_the_matrix_and_resumes(tmp_path):
    expected, path = gf.simulate(MODEL, 20, pilots=MATRIX), tmp_path / "a.json"
    for _ in range(2):
        result = gf.simulate(MODEL, 20, pilots=PILOTS, output=path)
        assert result.nmse.total == pytest.approx(expected.nmse.total)
        assert result.nmse.value == pytest.approx(expected.nmse.value, rel=0.02)
    assert gf.simulate(MODEL, 20, pilots="fourier", pilot_seed=3).nmse.value == result.nmse.value
    assert gf.plot.roc(gf.load_results(path)[0]).lines
    with pytest.raises(ValueError, match="rows differs"):
        gf.simulate(MODEL, 20, pilots=gf.pilots.fourier(24, 101), output=path)


@pytest.mark.parametrize(
    "given", ['"fourier"\npilot_seed = 3', '{ kind = "fourier", rows = "rows.npy" }']
)
def test_scenario_and_detect(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    group = "groups = [{ devices = 101, activity = 0.03, gain = 300 }]"
    Path("cell.toml").write_text(f"antennas = 4\npilot_length = 24\n{group}\npilots = {given}")
    slot = gf.draw(MODEL, MATRIX, 0, active=3)
    np.save("rows.npy", PILOTS.rows)
    np.save("y.npy", slot.received)
    assert main(["detect", "cell.toml", "--received", "y.npy", "-o", "out.npz"]) == 0
    assert_array_equal(np.load("out.npz")["active"], slot.active)


def test_a_large_cell_takes_a_few_numbers_for_each_device():
    devices = 2**19
    model = gf.Model(gf.Group(devices, 20 / devices), 64, 4096)
    pilots = gf.pilots.fourier(4096, devices)

    def nobody(received, pilots, model):
        return np.zeros(model.devices), None

    gf.simulate(MODEL, 1)  # Imports what a simulation needs.
    tracemalloc.start()
    result = gf.simulate(model, 1, pilots=pilots, receivers=nobody, source=gf.draw)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.missed_detection.value == 1
    assert peak < 100 * devices  # The signal alone would take 1024 bytes for each.


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Fourier([3, 5, 3], 8), "rows holds 3 more than once"),
        (lambda: Fourier([3, 8], 8), "rows holds 8; expected rows from 0 to devices - 1 = 7"),
        (lambda: Fourier([-1], 8), "rows holds -1"),
        (lambda: Fourier([0.5], 8), "whole numbers"),
        (lambda: Fourier([np.nan], 8), "whole numbers"),
        (lambda: Fourier([], 8), "rows has shape"),
        (lambda: Fourier([0], 10**9), "the limit"),
        (lambda: gf.pilots.fourier(9, 8), "pilot_length is 9"),
        (lambda: gf.draw(MODEL, Fourier([0], 101)), r"shape \(1, 101\)"),
        (lambda: gf.simulate(MODEL, choices=2, pilots="fourier"), "without choices"),
        (lambda: np.asarray(Fourier([0, 1], 10**7)), "too large"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
