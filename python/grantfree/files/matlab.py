"""MAT files up to v7, through SciPy. Those of v7.3 are HDF5."""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import IO, Any

import numpy as np

from .. import _arguments
from . import hdf5
from .classes import densified, is_numeric, unread
from .contents import EMPTY, TEXT, Cells, Fields, Node, Stored, Unopened, stored

_HEADER_BYTES = 128


def mat(stream: IO[bytes]) -> Fields:
    from scipy.io import matlab

    # From v5 on, the header ends in a mark of byte order. A v4 file starts with a small int32.
    header = stream.read(_HEADER_BYTES)
    if header[-2:] not in (b"IM", b"MI") and b"\0\0" not in (header[:2], header[2:4]):
        if header.startswith(b"MATLAB"):
            raise EOFError("the header is incomplete")
        raise ValueError(
            "it is not in MATLAB's binary format, and may be in one of Octave's or in plain text; "
            "save it with -v7, as in: save -v7 run.mat"
        )
    if matlab.matfile_version(stream)[0] == 2:
        return hdf5.hdf5(stream, matlab=True)
    try:
        members = dict(_variables(stream))
    except TypeError:  # SciPy cannot list a file that holds an object, but it can split it.
        members = {}
        for name, part in matlab.varmats_from_mat(stream):
            try:
                members |= dict(_variables(part)) if name else {}
            except TypeError:
                value = matlab.loadmat(part)[name]
                if "s0" in value.dtype.names:  # Where older releases of SciPy put the name.
                    name = value["s0"][0].decode()
                members[name] = partial(_object, value)
    return Fields(members)


def _variables(stream: IO[bytes]) -> Iterator[tuple[str, Callable[[], Node]]]:
    from scipy.io import whosmat

    for name, shape, kind in whosmat(stream):
        if name != "__function_workspace__":  # Where MATLAB keeps the insides of objects.
            yield name, cache(partial(_variable, stream, name, shape, kind))


def _variable(stream: IO[bytes], name: str, shape: tuple[int, ...], kind: str) -> Node:
    from scipy.io import loadmat

    read = partial(loadmat, stream, variable_names=[name], spmatrix=False)

    @cache
    def in_its_class() -> Any:
        with warnings.catch_warnings(action="ignore"):
            return read(mat_dtype=True)[name]

    def load() -> Node:
        _arguments.check_elements(name, *shape)
        return _node(read()[name], in_its_class)

    if kind in ("cell", "struct"):
        return load()
    if not (is_numeric(kind) or kind == "sparse"):
        return unread(kind)
    return Unopened(lambda: stored(load(), name)) if all(shape) else EMPTY


def _node(value: Any, in_its_class: Callable[[], Any]) -> Node:
    """MATLAB stores whole doubles as small integers, and `in_its_class` loads them as doubles.

    It also drops imaginary parts, so it serves only for the arrays that came as integers.
    """
    from scipy.io import matlab
    from scipy.sparse import issparse

    def element(index: int, field: str | None = None) -> Node:
        def pick(array: Any) -> Any:
            return (array if field is None else array[field]).flat[index]

        return _node(pick(value), lambda: pick(in_its_class()))

    def struct(index: int) -> Node:
        return Fields({field: partial(element, index, field) for field in value.dtype.names})

    if issparse(value):
        return Unopened(partial(densified, value))
    if isinstance(value, matlab.MatlabFunction):
        return unread("function_handle")
    if isinstance(value, matlab.MatlabOpaque | matlab.MatlabObject):
        return _object(value)
    if not isinstance(value, np.ndarray) or not value.size:
        return EMPTY
    if value.dtype.kind in "biufc":
        return Unopened(lambda: Stored.of(in_its_class() if value.dtype.kind in "iu" else value))
    if value.dtype.kind in "SU":
        return TEXT
    if value.dtype.names and value.size == 1:
        return struct(0)
    indices = np.arange(value.size).reshape(value.shape)
    return Cells(indices, struct if value.dtype.names else element)


def _object(value: Any) -> Node:
    return unread(value["_Class"][0] if "_Class" in (value.dtype.names or ()) else "object")
