"""Sweeps give one answer however they are run, interrupted, stored and exported."""

import contextlib
import csv
import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.io import loadmat

import grantfree as gf
from grantfree.cli import main

DATA = Path(__file__).parent / "data"
MODEL = gf.Model([gf.Group(40, 0.1, 8, name="=1+1"), gf.Group(20, 0.2, 3)], 2, 24)
run = partial(gf.sweep, MODEL, pilot_length=[16, 24, 32], trials=1500, algorithm="amp", workers=1)


def assert_same(first, second):
    assert_equal(*([row | {"seconds_per_slot": 0} for row in s.rows()] for s in (first, second)))


@pytest.mark.parametrize("settings", [{}, {"errors": 1000}, {"learn": ["gain"], "trials": 600}])
def test_workers_change_nothing(settings):
    alone = run(**settings)
    assert_same(alone, run(workers=2, **settings))
    for executor in (ThreadPoolExecutor(7), ProcessPoolExecutor(3, get_context("spawn"))):
        with executor:
            assert_same(alone, run(executor=executor, workers=None, **settings))


def test_a_dask_cluster_that_loses_a_worker(tmp_path):
    from dask.distributed import Client, LocalCluster

    def fragile(received, pilots, model):
        with contextlib.suppress(FileNotFoundError):
            if model.pilot_length == 32:
                (tmp_path / "fuse").unlink()
                os._exit(1)
        return abs(pilots.conj().T @ received)[:, 0] > 3, None

    settings = {"receivers": ["amp", fragile], "trials": 600}
    expected = run(**settings)
    cluster = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        for place in ({"executor": client, "workers": None}, {"workers": 2}):
            (tmp_path / "fuse").touch()
            assert_same(expected, run(**settings, **place))
            assert not (tmp_path / "fuse").exists()


def test_a_point_equals_a_simulation_of_its_model():
    build = partial(gf.scenarios.isotropic_cell, devices=50, pilot_length=20)
    results = gf.sweep(build, power_dbm=[10, 20], antennas=range(1, 3), trials=20, workers=1)
    assert results[1].parameters == {"power_dbm": 10, "antennas": 2}
    assert results[1].nmse == gf.simulate(build(power_dbm=10, antennas=2), 20).nmse


def test_a_killed_sweep_resumes_to_the_same_result(tmp_path):
    scenario, output = DATA / "scenario_format_1.toml", tmp_path / "a.json"
    options = ["--over", "pilot_length=10:30:2", "--trials", "1000", "--workers", "1"]
    command = [sys.executable, "-m", "grantfree", "sweep", scenario, *options, "-o", output]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (output.exists() and gf.load_results(output)[0].slots):
            time.sleep(0.002)
        process.kill()
    before = gf.load_results(output)
    assert not before[-1].stopped
    again = partial(gf.sweep, scenario, pilot_length=range(10, 31, 2), trials=1000, workers=1)
    resumed = again(output=output)
    assert resumed[0].tally.seconds == before[0].tally.seconds
    assert_same(resumed, again())
    assert_same(resumed, gf.load_results(output))


def test_an_interrupted_point_goes_on_where_it_was(tmp_path):
    calls = []

    def counting(received, pilots, model):
        calls.append(None)
        if len(calls) == 2100:
            raise KeyboardInterrupt
        return abs(pilots.conj().T @ received)[:, 0] > 3, None

    with pytest.raises(KeyboardInterrupt):
        run(receivers=counting, output=tmp_path / "a.json")
    resumed = run(receivers=counting, output=tmp_path / "a.json")
    assert len(calls) <= 4500 + 3 * 128  # The batch that was cut, and a replay of two points.
    assert_same(resumed, run(receivers=counting))


def test_a_full_disk_loses_no_finished_point(tmp_path, monkeypatch):
    output = tmp_path / "a.json"

    def fsync(_):
        if output.exists() and gf.load_results(output)[0].stopped:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(gf.simulation.Unfinished, match="No space left") as caught:
            run(output=output, trials=6000)
    assert caught.value.results[1].stopped
    assert list(tmp_path.iterdir()) == [output]
    assert gf.load_results(output)[0].stopped
    assert_same(run(output=output, trials=6000), run(trials=6000))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0"),
        ({"gain_offset_db": 1e-6}, "gain was 8"),
        ({"pilot_length": [16, 24]}, "had 3 items"),
        ({"receivers": lambda y, f, m: (abs(f.T @ y)[:, 0] > 4, None)}, "function"),
    ],
)
def test_another_scenario_is_refused(tmp_path, change, message):
    output = tmp_path / "a.json"
    first = partial(run, trials=3, receivers=lambda y, f, m: (abs(f.T @ y)[:, 0] > 3, None))
    first(output=output)
    content = output.read_bytes()
    with pytest.raises(ValueError, match=f"another scenario.*{message}"):
        first(output=output, **change)
    assert output.read_bytes() == content


@pytest.mark.parametrize("content", ['{"mine": 1}', "notes", '{"kind": "grantfree results", "f'])
def test_other_files_are_never_replaced(tmp_path, content):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(ValueError, match=r"cannot read .*a\.json as results"):
        run(output=tmp_path / "a.json")
    with pytest.raises(FileExistsError):
        gf.simulate(MODEL, 1).save(tmp_path / "a.json")
    assert (tmp_path / "a.json").read_text() == content


def test_the_file_is_strict_json_and_self_contained(tmp_path):
    slot = gf.draw(gf.Model(gf.Group(60, 1.0), 2, 1), np.ones((1, 60)), seed=0)
    results = run(trials=5, channels=slot.signal, predict=False, seed=2**70)
    results.save(tmp_path / "a.json")
    document = json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
    assert (document["version"], len(document["arrays"])) == (gf.__version__, 1)
    loaded = gf.load_results(tmp_path / "a.json")
    assert_same(results, loaded)
    assert loaded[1].model == MODEL
    assert gf.simulate(loaded[1].model, **loaded[1].settings).nmse.value == loaded[1].nmse.value


def test_format_1_keeps_its_meaning():
    results = gf.load_results(DATA / "results_format_1.json")
    assert [result.parameters for result in results] == [{"pilot_length": n} for n in (10, 20)]
    assert_allclose(results[1].model.gain, gf.scenarios.load(DATA / "scenario_format_1.toml").gain)
    far = results[0]["amp"].groups[1]
    assert (results[0].slots, far.missed_detection.count, far.missed_detection.total) == (40, 8, 9)
    assert_allclose([far.nmse.value, far.false_alarm.predicted], [1.0269111, 0.00424454], rtol=1e-6)


def test_a_large_seed_is_exported_exactly(tmp_path):
    seeds = [2**60, 2**60 + 1]
    gf.sweep(MODEL, seed=seeds, trials=1, workers=1).save(tmp_path / "a.mat")
    columns = loadmat(tmp_path / "a.mat")
    assert columns["seed"][::3, 0].tolist() == seeds
    assert columns["slots"].dtype == float


def test_exports_agree(tmp_path):
    results = run(trials=50, false_alarm=[0.01, 0.1])
    results.save(tmp_path / "a.csv")
    results.save(tmp_path / "a.mat")
    expected = results[3].groups[0].nmse.value
    with open(tmp_path / "a.csv", newline="") as stream:
        row = list(csv.DictReader(stream))[10]
    assert (row["group"], row["swept_false_alarm"], float(row["nmse"])) == (
        "'=1+1",
        "0.1",
        expected,
    )
    columns = loadmat(tmp_path / "a.mat", simplify_cells=True)
    assert (columns["group"][10], columns["nmse"][10]) == ("=1+1", expected)
    assert results.to_pandas().nmse[10] == expected
    place = {"pilot_length": 24, "swept_false_alarm": 0.1, "receiver": "amp", "group": "=1+1"}
    assert results.to_xarray().nmse.sel(place) == expected


def test_one_group_has_one_row_with_whole_counts():
    [row] = gf.simulate(gf.Model(MODEL.groups[0], 2, 24), 5, active=3).rows()
    assert (row["group"], repr(row["missed_detection_total"])) == ("all", "15")
    assert isinstance(row["false_alarm_count"], int)


@pytest.mark.parametrize("values", ["0:5:20", "-10:2:10", "-20:10:30", "30:-5:10"])
def test_a_range_in_matlabs_order_is_refused(values, capsys):
    command = ["sweep", str(DATA / "scenario_format_1.toml"), "--trials", "1", "--workers", "1"]
    assert main([*command, "--over", f"gain_offset_db={values}"]) == 1
    assert "start:stop:step" in capsys.readouterr().err
    start, step, stop = values.split(":")
    assert main([*command, "--over", f"gain_offset_db={start}:{stop}:{step}"]) == 0


def test_absurd_grids_are_refused():
    for axes in [{"antennas": range(1, 10**15)}, {"antennas": range(1, 200), "seed": range(200)}]:
        with pytest.raises(ValueError, match=r"10000\b"):
            run(**axes)
