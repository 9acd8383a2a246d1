"""Workspaces, tables and captures, made here byte by byte as their programs make them."""

import json
import struct
import tarfile

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import loadmat, savemat

import grantfree as gf
from grantfree.files import read, writing

BLOCKS = np.arange(24).reshape(3, 4, 2) * (1 - 2j) + 1j
MATRIX = np.array([[0, 2j, 0], [1.5, 0, 0]])


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cell(*values):
    array = np.empty((1, len(values)), object)
    for index, value in enumerate(values):
        array[0, index] = value
    return array


def append_object(path, name, kind):
    """A variable of class mxOPAQUE, which is how MATLAB saves a string or a table."""

    def element(tag, data):
        return struct.pack("<II", tag, len(data)) + data + bytes(-len(data) % 8)

    def matrix(number, *parts):
        return element(14, element(6, struct.pack("<II", number, 0)) + b"".join(parts))

    handle = matrix(13, element(5, struct.pack("<ii", 1, 1)), element(1, b""), element(6, bytes(4)))
    texts = (element(1, text.encode()) for text in (name, "MCOS", kind))
    with open(path, "ab") as stream:
        stream.write(matrix(17, *texts, handle))


def workspace_v7():
    runs = np.array([[(block, "note") for block in BLOCKS]], [("Y", object), ("note", object)])
    variables = {"Y": cell(*BLOCKS), "W": BLOCKS[0], "runs": runs, "S": sparse.csc_array(MATRIX)}
    savemat("run.mat", variables | {"ragged": cell(MATRIX, BLOCKS[1])}, do_compression=True)
    append_object("run.mat", "title", "string")
    append_object("run.mat", "results", "table")


def workspace_v73():
    with h5py.File("run.mat", "w", userblock_size=512) as file:

        def marked(item, kind):
            item.attrs["MATLAB_class"] = np.bytes_(kind)
            return item

        def pairs(array):
            return np.rec.fromarrays([array.real.T, array.imag.T], names="real,imag")

        def references(name, arrays):
            column = file.create_dataset(name, (len(arrays), 1), h5py.ref_dtype)
            for index, array in enumerate(arrays):
                item = file.create_dataset(f"#refs#/{name}{index}", data=pairs(array))
                column[index, 0] = marked(item, "double").ref
            return column

        marked(references("Y", BLOCKS), "cell")
        marked(references("ragged", [MATRIX, BLOCKS[1]]), "cell")
        marked(references("runs/Y", BLOCKS).parent, "struct")
        marked(file.create_dataset("W", data=pairs(BLOCKS[0])), "double")
        for name, kind in [("title", "string"), ("results", "table")]:
            marked(file.create_dataset(name, (1, 6), np.uint32), kind)
        group = marked(file.create_group("S"), "double")
        group.attrs["MATLAB_sparse"] = np.uint64(2)
        group["data"] = pairs(np.array([1.5, 2j]))
        group["ir"], group["jc"] = np.uint64([1, 0]), np.uint64([0, 1, 2, 2])
    with open("run.mat", "r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("save", [workspace_v7, workspace_v73])
def test_a_workspace_with_cells_structs_sparse_matrices_and_objects(save):
    save()
    assert_array_equal(read("run.mat", "received"), BLOCKS)
    assert_array_equal(read("run.mat:runs.Y"), BLOCKS)
    assert_array_equal(read("run.mat:runs(3).Y"), BLOCKS[2])
    assert_array_equal(read("run.mat:ragged{2}"), BLOCKS[1])
    assert_array_equal(read("run.mat:S"), MATRIX)
    for name, message in [
        ("title", "title is text"),
        ("results", "results is a MATLAB table"),
        ("ragged", r"element 2 of ragged has shape \(4, 2\).*NAME\{1\}"),
        ("Y{0}", "expected 1 to 3"),
        ("runs", r"name one of them: runs\.Y"),
        ("absent", r"holds are: .*runs\.Y"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(f"run.mat:{name}")


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [("Y", "gpuArray", "Y is a MATLAB gpuArray"), ("data", "table", "name an array")],
)
def test_a_numeric_array_does_not_stand_in_for_an_object(name, kind, message):
    savemat("run.mat", {"W": MATRIX, "labels": cell("a", "b")})
    append_object("run.mat", "title", "string")
    assert_array_equal(read("run.mat", "received"), MATRIX)
    append_object("run.mat", name, kind)
    with pytest.raises(ValueError, match=message):
        read("run.mat", "received")


@pytest.mark.filterwarnings("error")
def test_whole_doubles_stay_doubles_though_matlab_stores_them_as_bytes(tmp_path):
    small = np.uint8([[200, 100]])
    savemat("a.mat", {"n": small, "s": {"n": small, "z": MATRIX, "k": np.int16(3)}})
    as_uint8, as_double = (struct.pack("<III", 6, 8, number) for number in (9, 6))
    path = tmp_path / "a.mat"
    path.write_bytes(path.read_bytes().replace(as_uint8, as_double))
    assert loadmat(path)["n"].dtype == np.uint8
    for name in ("n", "s.n"):
        assert_array_equal(read(f"a.mat:{name}") * 2, [[400.0, 200.0]], strict=True)
    assert read("a.mat:s.k").dtype == np.int16
    assert_array_equal(read("a.mat:s.z"), MATRIX)


@pytest.mark.parametrize(
    "start", [b"# Created by Octave", b"Octave-1-L\0", b"\x1f\x8b\x08\0", b"\x89HDF", b" 1.0e+00"]
)
def test_octaves_own_formats_are_told_from_damage(tmp_path, start):
    (tmp_path / "a.mat").write_bytes(start.ljust(300))
    with pytest.raises(ValueError, match="save it with -v7"):
        read("a.mat")


def test_plain_hdf5_keeps_its_axes():
    with h5py.File("run.h5", "w") as file:
        file["Y"], file["title"], file["lost"] = BLOCKS, "text", h5py.SoftLink("/nowhere")
        parts = [np.int16(BLOCKS.imag), np.int16(BLOCKS.real)]
        file["day 1/iq"] = np.rec.fromarrays(parts, names="Im,Re")
    assert gf.files.names("run.h5") == ["Y", "day 1.iq"]
    for name in ("", ":/day 1/iq", ":day 1/iq", ":day 1.iq"):
        assert_array_equal(read(f"run.h5{name}", "received"), BLOCKS)


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1200\n3,4e-1",
        "\ufeffa,b\r\n0.5,-1200\r\n\r\n3,.4\r\n,\r\n",
        "Run of 3 May, hall\n\nx;y\n0,5;\N{MINUS SIGN}1200\n3;0,4\n",
        '"","x","y"\n"1",0.5,-1200\n"2",3,0.4\n',
        "# 2 rows\n  5.0e-01  -1.2e+03\n  3.0e+00   4.0e-01\n",
        '0,5\t-1200\t\n3\t"0,4"\t\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert_array_equal(read("a.csv"), [[0.5, -1200], [3, 0.4]], strict=True)


def test_complex_tables_and_named_columns(tmp_path):
    np.savetxt("numpy.txt", BLOCKS[1])
    pd.DataFrame(BLOCKS[1]).to_csv("pandas.csv")
    for name in ("numpy.txt", "pandas.csv"):
        assert_array_equal(read(name), BLOCKS[1])
    (tmp_path / "matlab.csv").write_text("1+2i,3 - 4e-1i\n")
    assert_array_equal(read("matlab.csv"), [[1 + 2j, 3 - 0.4j]])
    pd.DataFrame({"name": ["a", "b"], "gain": [2, 3], "x.km": [4, 5]}).to_csv("devices.csv")
    assert_array_equal(read("devices.csv", "gain"), [2, 3])
    assert_array_equal(read("devices.csv:x.km", "gain"), [4, 5])
    (tmp_path / "units.csv").write_text("Distance;Gain\nkm;mW\n1;2\n4;3\n")
    assert_array_equal(read("units.csv", "gain"), [2, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"316,2\n25,75\n", "line 1.*two numbers or one with a decimal comma"),
        (b"1,234;5\n2,500;6\n", "line 1, column 1 has '1,234'.*thousands"),
        (b"1.5,2\n3\n", "line 2, column 2 has nothing"),
        (b"gain\n1\n#N/A\n3\n", "line 3, column 1 has '#N/A'"),
        (b"gain\nn/a\n3\n", "line 2, column 1 has 'n/a'"),
        (b"1.5,(2.5)\n", r"column 2 has '\(2.5\)'"),
        (b"1,,2\n3,,4\n", "line 1, column 2 has nothing"),
        (b"5%\n6%\n", "line 1, column 1 has '5%'"),
        ("1\n2\n".encode("utf-16"), "UTF-8"),
        (b"", "no numbers"),
    ],
)
def test_a_doubtful_table_names_the_line(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read("a.csv")


@pytest.mark.parametrize(
    ("reference", "content"),
    [
        ("a.cfile", struct.pack("<4f", 1, -2, 3, 4)),
        ("a.sc16", struct.pack("<4h", 1, -2, 3, 4)),
        ("a.cu8", bytes([129, 126, 131, 132])),
        ("a.bin:cf64_be", struct.pack(">4d", 1, -2, 3, 4)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_raw_captures(tmp_path, reference, content):
    path = tmp_path / reference.partition(":")[0]
    path.write_bytes(content)
    assert_array_equal(read(reference), [1 - 2j, 3 + 4j])
    path.write_bytes(content[:-1])
    with pytest.raises(ValueError, match="cut short, or of another type"):
        read(reference)
    with pytest.raises(ValueError, match="FILE:cf32_le"):
        read(path.rename("a.dat"))


def test_sigmf_by_either_file_and_as_an_archive(tmp_path):
    about = {"core:datatype": "ci16_be", "core:num_channels": 2, "core:version": "1.0.0"}
    (tmp_path / "a.b.sigmf-meta").write_text(json.dumps({"global": about, "captures": []}))
    (tmp_path / "a.b.sigmf-data").write_bytes(struct.pack(">8h", *range(8)))
    with tarfile.open("all.sigmf", "w") as archive:
        for name in ("a.b.sigmf-data", "a.b.sigmf-meta"):
            archive.add(name, f"a.b/{name}")
    for name in ("a.b.sigmf-data", "a.b.sigmf-meta", "all.sigmf"):
        assert_array_equal(read(name), [[1j, 2 + 3j], [4 + 5j, 6 + 7j]])
    about |= {"core:dataset": "a.b.sigmf-data", "core:trailing_bytes": 4}
    metadata = {"global": about, "captures": [{"core:sample_start": 0, "core:header_bytes": 4}]}
    (tmp_path / "c.sigmf-meta").write_text(json.dumps(metadata))
    assert_array_equal(read("c.sigmf-meta"), [[2 + 3j, 4 + 5j]])


def test_counts_go_to_matlab_as_doubles():
    gf.files.write("a.mat", {"n": [1, 2], "seed": 2**53 + 1, "flag": True, "s": {"n": 3}})
    stored = loadmat("a.mat", mat_dtype=True, simplify_cells=True)
    assert stored["n"].dtype == float
    assert (stored["seed"], stored["flag"], stored["s"]["n"]) == (2**53 + 1, True, 3)
    assert isinstance(stored["s"]["n"], float)


@pytest.mark.parametrize(
    ("file", "arrays"),
    [
        *[("a.mat", {name: 1}) for name in ("_x", "2x", "a b", "é", "end", "x" * 64, "")],
        ("a.mat", {"s": {"_x": 1}}),
        ("a.npz", {"a\0b": 1}),
        ("a.npz", {"a": 1, "a.npy": 2}),
        ("a.npz", {"a": [{}]}),
        ("a.h5", {"a/b": 1}),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, file, arrays):
    with pytest.raises(ValueError, match=r"cannot be a name|holds object"):
        gf.files.write(file, arrays)
    assert not list(tmp_path.iterdir())


def test_npz_holds_the_names_of_savezs_own_arguments():
    gf.files.write("a.npz", {"file": MATRIX.T, "allow_pickle": 2, "text": "=1", "none": []})
    with np.load("a.npz") as stored:
        assert_array_equal(stored["file"], MATRIX.T)
        assert (stored["allow_pickle"], stored["text"], stored["none"].size) == (2, "=1", 0)


def test_batches_are_joined_with_the_longest_text():
    with writing.in_batches("a.npz") as append:
        append({"x": MATRIX, "status": np.array(["ok", ""])})
        append({"x": np.full((1, 3), np.nan + 0j), "status": np.array(["diverged"])})
    with np.load("a.npz") as stored:
        assert_allclose(stored["x"], [*MATRIX, [np.nan] * 3])
        assert list(stored["status"]) == ["ok", "", "diverged"]
