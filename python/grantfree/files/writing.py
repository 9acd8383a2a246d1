"""Arrays to .npz, .mat and HDF5 files, at once or batch by batch."""

import math
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .paths import File, naming, replacing, suffix

MAX_MAT_BYTES = 2**31 - 1  # MATLAB loads no larger variable from a file of v7.

_MATLAB_KEYWORDS = (
    "break|case|catch|classdef|continue|else|elseif|end|for|function|global|if|otherwise|parfor|"
    "persistent|return|spmd|switch|try|while"
)
_NAMES = {
    ".npz": (r"[^\0\\]+(?<!\.npy)", "has no backslash and does not end in .npy"),
    ".mat": (
        rf"(?!({_MATLAB_KEYWORDS})\Z)[A-Za-z][A-Za-z0-9_]{{0,62}}",
        "is a letter and up to 62 more letters, digits or underscores, and not a MATLAB keyword",
    ),
    ".h5": (r"(?!\.\Z)[^\0/]+", "has no slash"),
}
SUFFIXES = tuple(_NAMES)

# Deflate takes long and saves little on noisy numbers, so it is kept for arrays of many zeros.
_COMPRESS_BELOW_DENSITY = 0.75
_DEFLATE_LEVEL = 1


@dataclass(frozen=True)
class _Variable:
    """An array as pieces that follow each other along its first axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    pieces: Iterable[NDArray[Any]]
    compress: bool


def write(path: File, arrays: Mapping[str, Any], compress: bool = False) -> None:
    """Writes a .npz, .mat (v7) or .h5 file whole or not at all.

    MATLAB gets vectors as columns, and integers as doubles. A name that the format cannot hold
    is refused.
    """
    converted = {name: np.asarray(value) for name, value in arrays.items()}
    _write(path, {n: _Variable(a.shape, a.dtype, [a], compress) for n, a in converted.items()})


@contextmanager
def in_batches(
    path: File, report: Callable[[int], object] = lambda size: None
) -> Iterator[Callable[[Mapping[str, NDArray[Any]]], None]]:
    """Gives a function that appends to each array's first axis, and writes `path` on leaving.

    The formats want one array after another, so until then each waits in a nameless file.
    `report` is told the bytes of each piece as it goes from there into `path`.
    """
    spools: dict[str, _Spool] = {}

    def append(arrays: Mapping[str, NDArray[Any]]) -> None:
        with naming(path):
            for name, array in arrays.items():
                if name not in spools:
                    file = streams.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
                    spools[name] = _Spool(file, report)
                spools[name].append(array)

    folder = Path(path).resolve().parent
    with ExitStack() as streams:
        yield append
        _write(path, {name: spool.variable() for name, spool in spools.items()})


def check(path: File, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuses an array that the file could not hold."""
    kind = suffix(path, SUFFIXES)
    _check_name(kind, name)
    if dtype.kind not in ("biufcSUO" if kind == ".mat" else "biufcSU"):
        raise ValueError(f"{name} holds {dtype}; expected numbers or text")
    size = math.prod(shape) * (8 if dtype.kind in "iu" else dtype.itemsize)
    if kind == ".mat" and size > MAX_MAT_BYTES:
        raise ValueError(f"{name} takes {size} bytes; the limit in .mat is 2 GB: use .npz or .h5")


def _check_name(kind: str, name: Any) -> None:
    pattern, rule = _NAMES[kind]
    if not isinstance(name, str) or not re.fullmatch(pattern, name):
        raise ValueError(f"{name!r} cannot be a name in {kind}; expected text that {rule}")


class _Spool:
    """Keeps the pieces of an array on the disk, without their zeros."""

    def __init__(self, file: IO[bytes], report: Callable[[int], object]) -> None:
        self._file, self._report = file, report
        self._shapes: list[tuple[int, ...]] = []
        self._dtypes: set[np.dtype[Any]] = set()  # Texts differ in length.
        self._nonzero = 0

    def append(self, piece: NDArray[Any]) -> None:
        kept = piece != np.zeros((), piece.dtype)
        values = piece[kept]
        np.save(self._file, np.packbits(kept))
        np.save(self._file, values)
        self._shapes.append(piece.shape)
        self._dtypes.add(piece.dtype)
        self._nonzero += values.size

    def variable(self) -> _Variable:
        shape = (sum(shape[0] for shape in self._shapes), *self._shapes[0][1:])
        dtype = np.result_type(*self._dtypes)
        noisy = dtype.kind in "fc" and self._nonzero > _COMPRESS_BELOW_DENSITY * math.prod(shape)
        return _Variable(shape, dtype, self._pieces(dtype), compress=not noisy)

    def _pieces(self, dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
        self._file.seek(0)
        for shape in self._shapes:
            piece = np.zeros(shape, dtype)
            kept = np.unpackbits(np.load(self._file), count=piece.size).view(bool)
            piece.reshape(-1)[kept] = np.load(self._file)
            yield piece
            self._report(piece.nbytes)


def _write(path: File, variables: Mapping[str, _Variable]) -> None:
    kind = suffix(path, SUFFIXES)
    for name, variable in variables.items():
        check(path, name, variable.shape, variable.dtype)
    with replacing(path) as stream:
        {".npz": _npz, ".mat": _mat, ".h5": _hdf5}[kind](stream, variables)


def _npz(stream: IO[bytes], variables: Mapping[str, _Variable]) -> None:
    import zipfile

    with zipfile.ZipFile(stream, "w", compresslevel=_DEFLATE_LEVEL) as archive:
        for name, variable in variables.items():
            archive.compression = zipfile.ZIP_DEFLATED if variable.compress else zipfile.ZIP_STORED
            header = {"descr": variable.dtype.str, "fortran_order": False, "shape": variable.shape}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for piece in variable.pieces:
                    member.write(piece.ravel().view(np.uint8).data)


def _hdf5(stream: IO[bytes], variables: Mapping[str, _Variable]) -> None:
    import h5py

    with h5py.File(stream, "w") as file:
        for name, variable in variables.items():
            is_text = variable.dtype.kind == "U"
            dtype = h5py.string_dtype() if is_text else variable.dtype
            dataset, start = None, 0
            for piece in variable.pieces:
                if dataset is None:
                    packed = {"compression": _DEFLATE_LEVEL, "chunks": piece.shape}
                    options = packed if variable.compress and piece.ndim and piece.size else {}
                    dataset = file.create_dataset(name, variable.shape, dtype, **options)
                rows = slice(start, start := start + len(piece)) if piece.ndim else ()
                dataset[rows] = piece.astype(object) if is_text else piece


def _mat(stream: IO[bytes], variables: Mapping[str, _Variable]) -> None:
    """The first axis is the fastest in this format, so a variable must be whole in memory."""
    from scipy.io import savemat

    savemat(stream, {})  # The header. SciPy appends to a stream that has one.
    for name, variable in variables.items():
        pieces = list(variable.pieces)
        array = _for_matlab(name, pieces.pop() if len(pieces) == 1 else np.concatenate(pieces))
        del pieces
        options = {"oned_as": "column", "long_field_names": True}
        savemat(stream, {name: array}, do_compression=variable.compress, **options)


def _for_matlab(name: str, value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind in "iu":
        # MATLAB's integers round every result that they take part in.
        exact = not array.size or max(-int(array.min()), int(array.max())) <= 2**53
        return array.astype(float) if exact else array
    if array.dtype.kind == "O" and not array.ndim:
        if not isinstance(fields := array.item(), Mapping):
            raise ValueError(f"{name} is {fields!r:.60}; expected numbers or text")
        for key in fields:
            _check_name(".mat", key)
        return {key: _for_matlab(key, field) for key, field in fields.items()}
    # A cell array, as a character matrix would pad the shorter texts.
    return array.astype(object) if array.dtype.kind == "U" and array.ndim else array
