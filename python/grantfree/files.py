"""Arrays in .npy, .npz and .mat files (v5 and v7.3). Nothing is ever unpickled."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _arguments

File: TypeAlias = str | os.PathLike[str]
_Loaders: TypeAlias = dict[str, Callable[[], NDArray[Any]]]

_SYMBOLS = {"pilots": "F", "received": "Y", "channels": "H"}
_MATLAB_NUMBERS = re.compile(r"double|single|logical|u?int\d+")


def read(reference: File, role: str = "") -> NDArray[Any]:
    """The array in `FILE` or `FILE:NAME`, shaped as NumPy or MATLAB shows it.

    `NAME` may lead into MATLAB structs, as in `run.mat:setup.F`. Without it, the file must hold
    one numeric array, or one named after its `role`: pilots or F, received or Y, channels or H.
    """
    path, name = split(reference)
    with _opened(path, name) as loaders:
        usual = [key for key in loaders if key in (role, _SYMBOLS.get(role))]
        matches = [name] if name else usual or list(loaders)
        if len(matches) == 1 and matches[0] in loaders:
            return _arguments.numeric(matches[0], loaders[matches[0]]())
    held = ", ".join(list(loaders)[:60]) + (", ..." if len(loaders) > 60 else "") or "none"
    problem = f"no numeric array is named {name!r}" if name else "name an array as FILE:NAME"
    raise ValueError(f"{path}: {problem}; the numeric arrays it holds are: {held}")


def names(path: File) -> list[str]:
    """The numeric arrays in a file."""
    with _opened(Path(path)) as loaders:
        return list(loaders)


def write(path: File, arrays: Mapping[str, Any]) -> None:
    """Writes a .npz or .mat (v5) file whole or not at all. MATLAB gets vectors as columns."""
    kind = suffix(path, [".npz", ".mat"])
    with replacing(path) as stream:
        if kind == ".npz":
            np.savez(stream, **arrays)
            return
        from scipy.io import savemat

        variables = {name: _for_matlab(name, value) for name, value in arrays.items()}
        savemat(stream, variables, oned_as="column", long_field_names=True)


def split(reference: File) -> tuple[Path, str]:
    """`FILE:NAME` as its two parts; other colons, such as a drive's, belong to the file."""
    text = os.fspath(reference)
    match = re.fullmatch(r"(.*\.(?:npy|npz|mat)):([^/\\]*)", text, re.IGNORECASE)
    return Path(match[1] if match else text).expanduser(), match[2] if match else ""


def suffix(path: File, known: Sequence[str]) -> str:
    kind = Path(path).suffix.lower()
    if kind not in known:
        raise ValueError(f"{Path(path).name!r} does not end in {' or '.join(known)}")
    return kind


@contextmanager
def replacing(path: File) -> Iterator[IO[bytes]]:
    """A stream that takes the place of `path` only once all of it is on the disk."""
    target = Path(path).resolve()
    temporary = target.with_name(f".grantfree-{os.urandom(6).hex()}.part")
    try:
        with open(temporary, "xb") as stream:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _opened(path: Path, wanted: str = "") -> Iterator[_Loaders]:
    kind = suffix(path, [*_NUMPY_READERS, ".mat"])
    with open(path, "rb") as stream:
        try:
            yield _mat(stream, wanted) if kind == ".mat" else _NUMPY_READERS[kind](stream)
        except MemoryError:
            raise
        except Exception as error:  # Each library has a dozen ways to fail on a damaged file.
            cause = error if type(error) is ValueError else f"cut short or damaged ({error})"
            raise ValueError(f"cannot read {path} as {kind}: {cause}") from error


def _npy(stream: IO[bytes]) -> _Loaders:
    return {"array": partial(_load_npy, stream, os.fstat(stream.fileno()).st_size)}


def _npz(stream: IO[bytes]) -> _Loaders:
    import zipfile

    archive = zipfile.ZipFile(stream)

    def load(member: zipfile.ZipInfo) -> NDArray[Any]:
        with archive.open(member) as inner:
            return _load_npy(inner, member.file_size)

    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    return {member.filename.removesuffix(".npy"): partial(load, member) for member in members}


def _load_npy(stream: IO[bytes], size: int) -> NDArray[Any]:
    """Checks the header first, as NumPy would allocate whatever it claims."""
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, _, dtype = header(stream)
    if dtype.kind not in "biufc":
        raise ValueError(f"the array holds {dtype}; expected numbers")
    _arguments.check_elements("the array", *shape)
    if (missing := math.prod(shape) * dtype.itemsize + stream.tell() - size) > 0:
        raise ValueError(f"cut short: an array of shape {shape} needs {missing} more bytes")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _mat(stream: IO[bytes], wanted: str) -> _Loaders:
    from scipy.io import matlab

    if matlab.matfile_version(stream)[0] == 2:
        return _mat_hdf5(stream)

    def load(name: str, shape: tuple[int, ...]) -> Any:
        _arguments.check_elements(name, *shape)
        return matlab.loadmat(stream, variable_names=[name])[name]

    def fields(name: str, value: Any) -> _Loaders:
        if not isinstance(value, np.ndarray):
            return {}
        if value.dtype.names and value.size == 1:
            inner = [fields(f"{name}.{key}", value.flat[0][key]) for key in value.dtype.names]
            return {key: loader for found in inner for key, loader in found.items()}
        return {name: lambda: value} if value.dtype.kind in "biufc" else {}

    loaders: _Loaders = {}
    variables = matlab.whosmat(stream)
    # A struct is read whole to list its fields, so leave the others alone if we know which.
    asked = [variable for variable in variables if variable[0] == wanted.partition(".")[0]]
    for name, shape, kind in asked or variables:
        if kind == "struct" and shape == (1, 1):
            loaders |= fields(name, load(name, shape))
        elif _MATLAB_NUMBERS.fullmatch(kind) and name != "__function_workspace__":
            loaders[name] = partial(load, name, shape)
    return loaders


def _mat_hdf5(stream: IO[bytes]) -> _Loaders:
    import h5py

    def load(name: str, dataset: Any) -> NDArray[Any]:
        _arguments.check_elements(name, *dataset.shape[::-1])
        if dataset.dtype.names:  # HDF5 converts the (real, imag) pairs by name as it reads.
            single = dataset.dtype["real"] == np.float32
            part, whole = (np.float32, np.complex64) if single else (np.float64, np.complex128)
            values = dataset.astype([("real", part), ("imag", part)])[()].view(whole)
        else:
            values = dataset[()]
        return np.transpose(values)  # MATLAB stores columns first, so HDF5 sees reversed axes.

    def visit(key: str, item: Any) -> None:
        if key.startswith("#") or not isinstance(item, h5py.Dataset):
            return
        kind = np.asarray(item.attrs.get("MATLAB_class", "double"), "S").item().decode()
        full = "MATLAB_empty" not in item.attrs and "MATLAB_sparse" not in item.parent.attrs
        if full and _MATLAB_NUMBERS.fullmatch(kind) and item.dtype.kind != "O":
            name = key.replace("/", ".")
            loaders[name] = partial(load, name, item)

    loaders: _Loaders = {}
    h5py.File(stream, "r").visititems(visit)
    return loaders


def _for_matlab(name: str, value: Any) -> NDArray[Any]:
    array = np.asarray(value)
    if array.nbytes >= 2**31:
        raise ValueError(f"{name} takes {array.nbytes} bytes; the limit in .mat is 2 GB: use .npz")
    # A cell array, as a character matrix would pad the shorter texts.
    return array.astype(object) if array.dtype.kind == "U" and array.ndim else array


_NUMPY_READERS = {".npy": _npy, ".npz": _npz}
