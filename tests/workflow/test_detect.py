"""`grantfree detect` on every layout of the same slots, and on more slots than fit in a batch."""

import json
import signal
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat, savemat

import grantfree as gf
from grantfree.cli import detect, main, slots
from grantfree.files import writing

SCENARIO = """antennas = 4
pilot_length = 20
pilots = "qpsk"
groups = [{ devices = 60, activity = 0.05, gain_db = 30 }]
"""
MODEL, PILOTS = gf.Model([gf.Group(60, 0.05, 1000.0)], 4, 20), gf.pilots.qpsk(20, 60)
SENT = gf.draw(MODEL, PILOTS, seed=0, slots=7, active=3)
Y = SENT.received.astype(np.complex64)


@pytest.fixture(autouse=True)
def _small_reads_and_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slots, "_ELEMENTS_PER_READ", 3 * Y[0].size)
    monkeypatch.setattr(detect, "_MOST_SLOTS_PER_BATCH", 2)
    Path("cell.toml").write_text(SCENARIO)


def run(received, *options, output="out.npz"):
    return main(["detect", "cell.toml", "--received", received, "-o", output, *options])


def parts(array, axis):
    return np.stack([array.real, array.imag], axis)


def save_hdf5(name, array):
    with h5py.File(name, "w") as file:
        file["Y"] = array


def save_cells(name, array):
    cells = np.empty(len(array), object)
    cells[:] = list(array)
    savemat(name, {"Y": cells, "W": array[0]})


def save_sigmf(name, array):
    array.tofile(name)
    about = {"core:datatype": "cf32_le", "core:num_channels": 4}
    Path(name).with_suffix(".sigmf-meta").write_text(json.dumps({"global": about}))


WRITERS = {
    ".npy": np.save,
    ".npz": np.savez_compressed,
    ".mat": save_cells,
    ".h5": save_hdf5,
    ".txt": np.savetxt,
    ".cf32": lambda name, array: array.tofile(name),
    ".sigmf-data": save_sigmf,
}


@pytest.mark.parametrize(
    ("suffix", "array", "axes"),
    [
        *[(suffix, Y, None) for suffix in (".npy", ".npz", ".mat", ".h5", ".sigmf-data")],
        (".npy", np.asfortranarray(Y), None),
        (".npy", np.asfortranarray(np.moveaxis(Y, 0, 2)), None),
        (".h5", np.moveaxis(Y, 0, 2), None),
        (".h5", Y.swapaxes(1, 2), "slots,antennas,symbols"),
        (".npy", parts(Y, 3), "slots,symbols,antennas,parts"),
        (".npz", parts(Y, 0)[:, :, None], "Parts, slots, symbols, antennas"),
        (".txt", Y.reshape(-1, 4), "slots,symbols,antennas"),
        (".cf32", Y, "slots,symbols,antennas"),
        (".cf32", Y.swapaxes(1, 2), "slots,antennas,symbols"),
        (".cf32", np.moveaxis(Y, 2, 0), "antennas,slots,symbols"),
    ],
)
def test_every_layout_finds_who_sent(suffix, array, axes):
    WRITERS[suffix](f"Y{suffix}", array)
    assert run(f"Y{suffix}", *(["--axes", axes] if axes else [])) == 0
    assert_array_equal(np.load("out.npz")["active"], SENT.active)


@pytest.mark.parametrize(
    ("suffix", "array", "options", "message"),
    [
        (".npy", parts(Y[0], 2), [], "pass --axes symbols,antennas,parts or"),
        (".npy", parts(Y[0], 0), [], "pass --axes parts,symbols,antennas or"),
        (".npy", parts(Y, 3), [], "name each axis with --axes"),
        (".npy", Y[0].T, [], "looks transposed"),
        (".npy", Y, ["--axes", "slots,antennas,symbols"], "expected 20 symbols and 4 antennas"),
        (".npy", Y, ["--axes", "slot,symbols,antennas"], "did you mean 'slots'"),
        (".npy", np.concatenate([Y, Y[:1] * np.nan]), [], "slot 8 of received holds NaN"),
        (".npy", Y, ["--omit", "active"], "unknown array in --omit"),
        (".cf32", Y, [], "does not say how its 4 antennas are ordered"),
        (".sigmf-data", Y.reshape(-1, 4)[:-1], [], "20 values for each whole slot"),
    ],
)
def test_a_doubt_is_one_line_and_leaves_no_file(tmp_path, capsys, suffix, array, options, message):
    WRITERS[suffix](f"Y{suffix}", array)
    before = set(tmp_path.iterdir())
    assert run(f"Y{suffix}", *options) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert set(tmp_path.iterdir()) == before


def test_one_block_and_pilots_in_parts():
    np.save("Y.npy", parts(Y[0], 2))
    np.save("F.npy", parts(PILOTS.T, 0))
    pilots = ["--pilots", "F.npy", "--pilot-axes", "parts,devices,symbols"]
    assert run("Y.npy", "--axes", "symbols,antennas,parts", *pilots, output="out.h5") == 0
    assert_array_equal(gf.files.read("out.h5:active"), SENT.active[0], strict=True)


def test_batches_give_what_one_call_gives_in_every_format():
    np.save("Y.npy", Y)
    expected = gf.Receiver(MODEL, PILOTS, learn="gain", threshold=-10)(Y).arrays()
    for output in ("out.npz", "out.mat", "out.h5"):
        assert run("Y.npy", "--omit", "llr,posterior_mean", output=output) == 0
        assert "llr" not in gf.files.names(output)
        assert run("Y.npy", "--set", "learn=gain", "--threshold", "-1e1", output=output) == 0
    with np.load("out.npz") as npz, h5py.File("out.h5") as hdf5:
        mat = loadmat("out.mat", simplify_cells=True)
        for name, array in expected.items():
            assert_array_equal(npz[name], array, strict=True)
            assert_array_equal(hdf5[name].asstr() if array.dtype.kind == "U" else hdf5[name], array)
            assert_array_equal(mat[name], array.squeeze())
    assert mat["iterations"].dtype == float


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5", ".sigmf-data"])
def test_memory_does_not_grow_with_the_slots(monkeypatch, suffix):
    monkeypatch.setattr(slots, "_ELEMENTS_PER_READ", 100 * Y[0].size)
    monkeypatch.setattr(detect, "_MOST_SLOTS_PER_BATCH", 100)
    peaks = []
    for repeats in (1, 30, 300):  # The first run imports what is needed.
        WRITERS[suffix](f"Y{suffix}", np.tile(Y, (repeats, 1, 1)))
        tracemalloc.start()
        assert run(f"Y{suffix}", "--algorithm", "amp") == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 270 * Y.nbytes / 2
    with np.load("out.npz") as found:
        assert Path("out.npz").stat().st_size < sum(a.nbytes for a in found.values()) * 0.75


def test_a_job_that_is_ended_while_it_writes_leaves_no_file(tmp_path, monkeypatch):
    np.save("Y.npy", Y)
    before = set(tmp_path.iterdir())
    monkeypatch.setattr(writing, "_npz", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert run("Y.npy") == 130
    assert set(tmp_path.iterdir()) == before


def test_a_percentage_is_turned_into_advice(capsys):
    with pytest.raises(SystemExit):
        run("Y.npy", "--false-alarm", "5%")
    assert run("Y.npy", "--set", "activity=5%") == 1
    assert capsys.readouterr().err.count("write 5% as 0.05") == 2
