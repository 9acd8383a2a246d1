"""Array files as NumPy and MATLAB write them, whole and damaged."""

import zipfile

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat, savemat

import grantfree as gf

ARRAY = np.arange(24).reshape(2, 3, 4) * (1 - 2j)


def save_v73(path, arrays):
    """MATLAB's layout: a 512-byte header, reversed axes and (real, imag) records."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if isinstance(array, tuple):  # A shape with no data behind it.
                dataset = file.create_dataset(name, array, float, chunks=True)
            elif np.iscomplexobj(array):
                records = np.rec.fromarrays([array.real.T, array.imag.T], names="real,imag")
                dataset = file.create_dataset(name, data=records)
            else:
                dataset = file.create_dataset(name, data=array.T)
            dataset.attrs["MATLAB_class"] = np.bytes_("char" if name == "text" else "double")
    with open(path, "r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


WRITERS = {
    "a.npy": lambda path: np.save(path, ARRAY),
    "swapped.npy": lambda path: np.save(path, np.asfortranarray(ARRAY.astype(">c8"))),
    "a.npz": lambda path: np.savez_compressed(path, Y=ARRAY, F=np.eye(2)),
    "v5.MAT": lambda path: savemat(str(path), {"Y": ARRAY, "text": "hello"}, appendmat=False),
    "packed.mat": lambda path: savemat(path, {"run": {"data": ARRAY}}, do_compression=True),
    "v73.mat": lambda path: save_v73(path, {"run/data": ARRAY, "text": np.uint16([[104, 105]])}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_keeps_orientation_and_imaginary_parts(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_array_equal(gf.files.read(tmp_path / name, "received"), ARRAY)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_anywhere_is_refused_by_name_or_still_right(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    whole, refused = path.read_bytes(), 0
    for size in np.linspace(0, len(whole) - 1, 25, dtype=int):
        path.write_bytes(whole[:size])
        try:
            assert_array_equal(gf.files.read(path, "received"), ARRAY)
        except ValueError as error:
            assert name in str(error)
            refused += 1
    assert refused >= 20


def test_a_missing_name_lists_what_the_file_holds(tmp_path):
    save_v73(tmp_path / "a.mat", {"setup/F": np.eye(2), "H": ARRAY})
    assert_array_equal(gf.files.read(f"{tmp_path}/a.mat:setup.F"), np.eye(2))
    for reference in ("a.mat", "a.mat:Y"):
        with pytest.raises(ValueError, match=r"holds are: H, setup\.F"):
            gf.files.read(tmp_path / reference, "received")


def test_absurd_headers_are_refused_before_allocating(tmp_path):
    for name, shape in [("huge.npy", (10**6, 10**6)), ("short.npy", (10**4, 10**5))]:
        with open(tmp_path / name, "wb") as stream:
            header = {"descr": "<c16", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(stream, header)
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.write(tmp_path / "huge.npy", "Y.npy")
    save_v73(tmp_path / "huge.mat", {"Y": (10**6, 10**6)})
    for name in ("huge.npy", "huge.npz", "huge.mat"):
        with pytest.raises(ValueError, match="the limit is 2000000000"):
            gf.files.read(tmp_path / name)
    with pytest.raises(ValueError, match="cut short"):
        gf.files.read(tmp_path / "short.npy")


def test_pickled_objects_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(ValueError, match="holds object; expected numbers"):
        gf.files.read(tmp_path / "a.npy")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.mat"
    gf.files.write(path, {"Y": ARRAY, "status": np.array(["ok", "diverged"])})
    with pytest.raises(ValueError, match="the limit"):
        gf.files.write(path, {"Y": np.broadcast_to(0j, (2**28,))})
    assert list(tmp_path.iterdir()) == [path]
    stored = loadmat(path, simplify_cells=True)
    assert_array_equal(stored["Y"], ARRAY)
    assert list(stored["status"]) == ["ok", "diverged"]
