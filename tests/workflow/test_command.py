"""The command line, from files to files."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat, savemat

import grantfree as gf
from grantfree.cli import main

SCENARIO = Path(__file__).parent / "data" / "scenario_format_1.toml"
DETECT = ["detect", str(SCENARIO), "--pilots", "F.npy", "--received", "Y.npz"]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Writes three slots to the working folder, and gives what the library finds in them."""
    monkeypatch.chdir(tmp_path)
    model, pilots = gf.scenarios.load(SCENARIO), gf.pilots.qpsk(20, 32, seed=3)
    batch = gf.draw(model, pilots, seed=0, slots=3)
    np.save("F.npy", pilots)
    np.savez("Y.npz", Y=batch.received, truth=batch.active)
    savemat("run.mat", {"F": pilots, "blocks": np.moveaxis(batch.received, 0, 2)})
    return gf.Receiver(model, pilots, "amp")(batch.received)


def test_detect_writes_the_arrays_of_the_result(expected):
    for _ in range(2):  # The second run replaces the first one's output.
        assert main([*DETECT, "--output", "out.npz"]) == 0
    with np.load("out.npz") as found:
        for name, array in expected.arrays().items():
            assert_array_equal(found[name], array)


@pytest.mark.parametrize("pilots", [["--pilots", "run.mat"], []])
def test_detect_with_matlab_files(expected, pilots):
    command = ["detect", str(SCENARIO), *pilots, "--received", "run.mat:blocks", "-o", "out.mat"]
    assert main(command) == main(command) == 0
    assert_array_equal(loadmat("out.mat")["channels"], expected.channels)


@pytest.mark.usefixtures("expected")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([*DETECT, "-o", "Y.npz", "--force"], "also an input"),
        ([*DETECT, "-o", "run.mat"], "not an earlier detection"),
        ([*DETECT, "-o", "out.txt"], "does not end in .npz, .mat or .h5"),
        ([*DETECT, "-o", "nowhere/out.npz"], "no folder"),
        ([*DETECT, "-o", "out.npz", "--pilots", "G.npy"], "G.npy: No such file"),
        ([*DETECT, "-o", "out.npz", "--pilots", "run.mat:G"], "holds are: F, blocks"),
        ([*DETECT, "-o", "out.npz", "--set", "pilot_length=21"], "pilots has shape (20, 32)"),
        (["simulate", "F.npy"], "expected TOML"),
        (["simulate", str(SCENARIO), "-o", "run.mat"], "--force"),
        (["sweep", str(SCENARIO), "--over", "antenas=1,2"], "did you mean 'antennas'"),
        (["sweep", str(SCENARIO), "--over", "antennas=1:1e12"], "the limit is 10000"),
        (["show", "run.mat"], "some other file"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(tmp_path, capsys, command, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(command) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_sweep_then_show(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    axes = ["--over", "power_control=0.1:0.3:0.1", "--over", "pilots=qpsk,zadoff_chu"]
    assert main(["sweep", str(SCENARIO), *axes, "--workers", "1", "-o", "a.json"]) == 0
    printed = capsys.readouterr().out
    assert gf.load_results("a.json")[-1].parameters == {
        "power_control": 0.3,
        "pilots": "zadoff_chu",
    }
    assert main(["show", "a.json", "-o", "a.csv"]) == 0
    assert capsys.readouterr().out == printed
    assert len(Path("a.csv").read_text().splitlines()) == 1 + 6 * 3


def test_cmake_dir(capsys):
    assert main(["--cmake-dir"]) == 0
    assert Path(capsys.readouterr().out.strip(), "grantfreeConfig.cmake").is_file()


def test_importing_loads_no_heavy_package():
    code = "import sys, grantfree.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "matplotlib", "h5py", "tqdm", "loky", "pandas", "dask"} & set(loaded)
